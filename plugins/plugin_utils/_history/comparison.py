"""Any two runs, side by side."""

from __future__ import annotations

import re
import statistics
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from .._core.inputs import InputError
from .._core.words import in_order
from .past import Group, Past, Run
from .setups import changes_between
from .slots import Slot

# A part is listed when its figure moved this much more than those of comparable parts.
LEAST_PERCENT = 5
MOST_PARTS = 50
TIME = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d)?)?")


def named_run(past: Past, name: str) -> Run:
    """Return the run that the user names: by number, as `first` or `last`, or as the last of a day or minute in UTC."""
    runs = list(past.runs.values())
    if name.lower() in ("first", "last"):
        return runs[0] if name.lower() == "first" else runs[-1]
    time = name.removesuffix("Z").removesuffix("+00:00")
    if TIME.fullmatch(time):
        runs = [run for run in runs if run.time.isoformat().startswith(time.replace(" ", "T"))]
    else:
        runs = [run for run in runs if str(run.id) == name]
    if not runs:
        first, last = next(iter(past.runs.values())), past.latest
        raise InputError(
            f"gpu_history_compare names {name!r}, which is no run. Give a run's number, its day as YYYY-MM-DD, "
            f"first or last. The runs go from {first.id} ({first.day}) to {last.id} ({last.day})."
        )
    return runs[-1]


def compare(past: Past, earlier: Run, later: Run) -> dict[str, Any]:
    """Return the value of the key `comparison` in history.json."""
    figures, parts = _figures(past, earlier, later)
    before, after = _failures(past, earlier), _failures(past, later)
    measured_again = _dispositions(past, later)
    dispositions = []
    for host, disposition in _dispositions(past, earlier).items():
        if measured_again.get(host, disposition) != disposition:
            dispositions.append({"host": host, "before": disposition, "after": measured_again[host]})
    return {
        "runs": [earlier.id, later.id],
        "is_thinned": bool(earlier.is_thinned or later.is_thinned),
        "figures": figures,
        "parts": sorted(parts, key=lambda part: -abs(part["percent"]))[:MOST_PARTS],
        "dispositions": dispositions,
        "new_failures": in_order(after - before),
        "former_failures": in_order(before - after),
        "changes": [change._asdict() for change in changes_between(past.database, earlier.id, later.id)],
        "replaced_parts": list(_replaced(_slots_in(past, earlier), _slots_in(past, later))),
    }


def _figures(past: Past, earlier: Run, later: Run) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """Return how the medians and the single parts changed between two runs.

    The medians are over the parts that both runs measured, unless one of the runs has been thinned.
    """
    pairs: dict[Group, list[tuple[Slot, float, float]]] = defaultdict(list)
    query = "SELECT test, slot, value FROM results WHERE run = ? AND value != 0"
    before = {(test, past.slots[slot].part): value for test, slot, value in past.database.execute(query, [earlier.id])}
    for test, number, value in past.database.execute(query, [later.id]):
        slot = past.slots[number]
        if (test, slot.part) in before:
            pairs[Group(past.tests[test], slot.cluster, slot.model)].append((slot, before[test, slot.part], value))

    figures, parts = [], []
    for group, medians in past.medians.items():
        own = pairs.get(group, [])
        sides = {median.run: median.value for median in medians if median.run in (earlier, later)}
        if own:
            sides = {
                earlier: statistics.median(each[1] for each in own),
                later: statistics.median(each[2] for each in own),
            }
        if not (sides.get(earlier) and later in sides):
            continue
        figures.append({"test": group.label, **_change(sides[earlier], sides[later], group), "parts": len(own)})
        for slot, old, new in own:
            change = _change(old, new, group)
            if abs(change["percent"] - figures[-1]["percent"]) >= LEAST_PERCENT:
                parts.append({"test": group.test.label, "host": slot.host, "device": slot.device, **change})
    return figures, parts


def _change(before: float, after: float, group: Group) -> dict[str, Any]:
    percent = round(100 * (after - before) / abs(before), 2)
    return {"before": round(before, 3), "after": round(after, 3), "unit": group.test.unit, "percent": percent}


def _dispositions(past: Past, run: Run) -> dict[str, str]:
    query = "SELECT host, disposition FROM hosts WHERE run = ? AND disposition IS NOT NULL"
    return dict(past.database.execute(query, [run.id]))


def _failures(past: Past, run: Run) -> set[str]:
    rows = past.database.execute("SELECT slot, check_name FROM findings WHERE run = ? AND status = 'fail'", [run.id])
    return {f"{past.slots[slot].label} {check}" if slot else check for slot, check in rows}


def _slots_in(past: Past, run: Run) -> dict[tuple[str | None, ...], Slot]:
    query = "SELECT slot FROM results WHERE run = :run UNION SELECT slot FROM counters WHERE run = :run"
    slots = [past.slots[slot] for (slot,) in past.database.execute(query, {"run": run.id})]
    return {slot.place: slot for slot in slots}


def _replaced(before: dict[Any, Slot], after: dict[Any, Slot]) -> Iterator[dict[str, Any]]:
    for place, slot in after.items():
        if place in before and before[place].part != slot.part:
            yield {"host": slot.host, "device": slot.device, "before": before[place].identity, "after": slot.identity}
