"""The two ways into the history: a run that has just finished, and earlier verify.json files."""

from __future__ import annotations

import glob
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from sqlite3 import Connection, IntegrityError, InterfaceError, ProgrammingError
from typing import Any

from .._core.checks.run import RunCheck
from .._core.inputs import InputError, user_path
from .._core.words import counted, listing
from .._verify.baseline import read_verify_report
from .._verify.clearing.command import Inventory
from .database import HISTORY_FILE, opened
from .recording import AnotherClusterError, add_run
from .thinning import thin

Record = Mapping[str, Any]
# This room is kept for the reports, which are written after the history and matter more.
ROOM_BYTES, ROOM_BYTES_A_HOST = 10**6, 200_000
DAMAGE = (ValueError, LookupError, TypeError, AttributeError, OverflowError)


@dataclass(frozen=True)
class EarlierFailures:
    """The earlier failures of the part that a finding names."""

    times: list[str]
    checks: list[str]

    @property
    def in_words(self) -> str:
        when = f"on {self.times[0][:10]}"
        if len(self.times) > 1:
            when = f"in {counted(len(self.times), 'run')} from {self.times[0][:10]} to {self.times[-1][:10]}"
        return f"It has failed before, {when} ({listing(self.checks)})."


@dataclass(frozen=True)
class Remembered:
    # By the place of each finding in the report.
    earlier: Mapping[int, EarlierFailures] = field(default_factory=dict)
    # Why the run is not in the history.
    trouble: str | None = None


@dataclass
class Imported:
    added: int = 0
    known: int = 0
    refusals: list[str] = field(default_factory=list)


def remember(report: Record, directory: Path, *, inventory: Inventory, now: datetime) -> Remembered:
    """Add a finished run to the history. This raises nothing, because the history must never cost a run its report."""
    path = directory / HISTORY_FILE
    try:
        if shutil.disk_usage(directory).free < ROOM_BYTES + ROOM_BYTES_A_HOST * len(report["hosts"]):
            return Remembered(trouble=f"The history {path} cannot be used: its disk is nearly full.")
        with opened(directory, writes=True) as database:
            added = add_run(database, report, inventory=inventory, may_be_new=True)
            if added is None:
                return Remembered()
            earlier = {place: _failures_of(database, part, added.run) for place, part in added.parts_at_fault.items()}
            thin(database, now=now)
    except InputError as error:
        return Remembered(trouble=error.message)
    except (OSError, *DAMAGE) as error:
        return Remembered(trouble=f"The history {path} cannot take this run: {error}.")
    return Remembered({place: failures for place, failures in earlier.items() if failures.times})


def _failures_of(database: Connection, part: int, run: int) -> EarlierFailures:
    rows = database.execute(
        "SELECT runs.id, time, check_name FROM slots JOIN findings ON slot = slots.id JOIN runs ON runs.id = run"
        " WHERE part = ? AND is_fault AND run != ? ORDER BY time",
        [part, run],
    ).fetchall()
    times = {earlier: time for earlier, time, _ in rows}
    return EarlierFailures(list(times.values()), sorted({check for _, _, check in rows}))


def import_reports(patterns: Sequence[str], directory: Path, *, inventory: Inventory, now: datetime) -> Imported:
    """Import earlier reports. Each is taken whole or not at all, and one that is refused does not stop the others."""
    imported = Imported()
    for pattern in patterns:
        paths = _files(pattern)
        if not paths:
            imported.refusals.append(f"gpu_history_import names {user_path(pattern)}, where there is no verify.json.")
        for path in paths:
            with opened(directory, writes=True) as database:
                database.execute("SAVEPOINT file")
                try:
                    is_new = _import(database, path, inventory, now)
                except InputError as error:
                    database.execute("ROLLBACK TO file")
                    imported.refusals.append(error.message)
                else:
                    imported.added += is_new
                    imported.known += not is_new
    return imported


def _files(pattern: str) -> list[Path]:
    path = user_path(pattern)
    files = []
    for match in [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True))):
        files += sorted(match.rglob("verify*.json")) if match.is_dir() else [match]
    return files


def _import(database: Connection, path: Path, given: Inventory, now: datetime) -> bool:
    where = f"The report {path}"
    report = read_verify_report(path, where=where)
    try:
        if not report["hosts"] or any(_has_stopped(finding) for finding in report["findings"]):
            raise InputError(f"{where} is from a run that did not finish.")
        names = {*report["hosts"], *report["coverage"].get("plan", {}).get("left_out", ())}
        is_first = not database.execute("SELECT 1 FROM runs").fetchone()
        may_be_new = is_first and not (given.hosts and names.isdisjoint(given.hosts))
        inventory = Inventory(hosts=names, sources=report.get("inventory", ()))
        added = add_run(database, report, inventory=inventory, may_be_new=may_be_new)
    except AnotherClusterError:
        raise InputError(f"{where} is of another cluster: its machines are not those that we know here.") from None
    except ValueError as error:
        raise InputError(f"{where} is damaged: {error}.") from None
    except (*DAMAGE, IntegrityError, InterfaceError, ProgrammingError) as error:
        raise InputError(f"{where} is damaged: {error!r}.") from None
    if added:
        thin(database, now=now)
    return added is not None


def _has_stopped(finding: Record) -> bool:
    return bool(finding["check"] == RunCheck.RUN and finding["status"] == "fail")
