"""Bound the history's size. An old run loses its single figures first, and keeps its faults and the fleet's medians."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from datetime import datetime, timedelta
from sqlite3 import Connection

# Past the first age one run of each day stays whole, and past the second one of each week.
DAILY_AFTER, WEEKLY_AFTER = timedelta(days=14), timedelta(days=120)
MOST_BYTES = 900 * 10**6
# However large they are, this many of the latest runs are not thinned for size.
FEWEST_WHOLE_RUNS = 30


def thin(database: Connection, *, now: datetime) -> None:
    rows = database.execute(
        "SELECT id, time, inventory, layers, host_count FROM runs WHERE NOT is_thinned ORDER BY time, id"
    ).fetchall()
    # An archive that is imported keeps its last weeks whole, and a run with a wrong clock ages no other.
    now = min(now, datetime.fromisoformat(rows[-1][1]))
    periods: dict[Hashable, list[tuple[int, int]]] = defaultdict(list)
    for run, text, inventory, layers, host_count in rows:
        time = datetime.fromisoformat(text)
        if now - time > DAILY_AFTER:
            period = time.isocalendar()[:2] if now - time > WEEKLY_AFTER else time.date()
            periods[inventory, layers, period].append((host_count, run))
    for runs in periods.values():
        _, largest = max(runs, key=lambda each: each[0])
        for _, run in runs:
            if run != largest:
                _thin_run(database, run)
    _keep_to_size(database)


def _delete_run(database: Connection, run: int) -> None:
    for table in ("results", "counters", "fleet_results", "findings", "hosts"):
        database.execute(f"DELETE FROM {table} WHERE run = ?", [run])
    database.execute("DELETE FROM runs WHERE id = ?", [run])


def _thin_run(database: Connection, run: int) -> None:
    database.execute("DELETE FROM results WHERE run = ?", [run])
    database.execute("DELETE FROM counters WHERE run = ?", [run])
    database.execute("DELETE FROM findings WHERE run = ? AND status != 'fail'", [run])
    # The versions explain a step in the fleet's figures, so a run that has figures keeps them.
    if not database.execute("SELECT 1 FROM fleet_results WHERE run = ?", [run]).fetchone():
        database.execute("DELETE FROM hosts WHERE run = ? AND disposition = 'ok'", [run])
    database.execute("UPDATE runs SET is_thinned = 1 WHERE id = ?", [run])


def _keep_to_size(database: Connection) -> None:
    """Thin or delete the oldest runs until the history fits. SQLite fills freed pages before it grows the file."""
    while _used_bytes(database) > MOST_BYTES:
        runs = database.execute("SELECT id, is_thinned FROM runs ORDER BY time, id").fetchall()
        whole = [run for run, is_thinned in runs if not is_thinned]
        if len(whole) > FEWEST_WHOLE_RUNS:
            _thin_run(database, whole[0])
        elif len(runs) > 1:
            _delete_run(database, runs[0][0])
        else:
            return


def _used_bytes(database: Connection) -> int:
    pages, free, size = (
        database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
    )
    return int((pages - free) * size)
