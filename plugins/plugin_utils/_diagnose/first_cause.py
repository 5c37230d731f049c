"""Tell the first cause of a failure from what follows from it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from .._core.checks.check import Check
from .._core.checks.logs import LogCheck
from .causes.cause import Depth
from .fault import Fault


class Sorted(NamedTuple):
    causes: list[Fault]
    consequences: list[Fault]
    warnings: list[Fault]


def sort_faults(faults: Sequence[Fault], *, otherwise: Check | None) -> Sorted:
    """Sort faults into causes, consequences and warnings. `otherwise` is the check that fails if no fault does."""
    failures = [fault for fault in faults if fault.depth is not Depth.HARMLESS and not fault.explains]
    symptom = _nearest_root_first(failures)[0].check if failures else otherwise
    explanations = [fault for fault in faults if symptom in fault.explains and fault.depth < Depth.PEER]
    failures = explanations + failures
    warnings = [fault for fault in faults if fault not in failures and fault.is_notable]
    ordered = _nearest_root_first(failures)
    causes = _independent(ordered)
    return Sorted(causes, _without_repeats([fault for fault in ordered if fault not in causes]), warnings)


def _without_repeats(consequences: Sequence[Fault]) -> list[Fault]:
    """Keep one consequence of each kind, since every layer of a job's software reports the same failure."""
    first_of_each: dict[tuple[Check, Depth], Fault] = {}
    for fault in consequences:
        first_of_each.setdefault((fault.check, fault.depth), fault)
    return list(first_of_each.values())


def _nearest_root_first(faults: Sequence[Fault]) -> list[Fault]:
    # The logs of several hosts come one after the other, so only time stamps give their order.
    untimed = {fault.depth for fault in faults if not fault.time}

    def nearness(fault: Fault) -> tuple[Depth, bool, str | None]:
        return fault.depth, not fault.accused, "" if fault.depth in untimed else fault.time

    ordered = sorted(faults, key=nearness)
    hang = next((fault for fault in ordered if _is_hang_before(fault, ordered[0])), None)
    if hang is None:
        return ordered
    return [hang, *(fault for fault in ordered if fault is not hang)]


def _is_hang_before(fault: Fault, first: Fault) -> bool:
    if first.depth is Depth.STOPPED:
        # A job that hangs runs into its time limit.
        return fault.depth is Depth.LATE or fault.check in (LogCheck.STARTUP, LogCheck.CONNECTION_REFUSED)
    if fault.depth is not Depth.LATE or first.depth <= Depth.DEVICE or first.check is LogCheck.RANK_BEHIND:
        return False
    # A rank that gives up waiting ends its process, which breaks every connection to it.
    return bool(fault.time and first.time and fault.time < first.time and not first.explains)


def _independent(ordered: Sequence[Fault]) -> list[Fault]:
    """Return the first fault, and the faults that it cannot have caused."""
    causes = list(ordered[:1])
    if not causes or causes[0].depth >= Depth.STOPPED:
        return causes
    deepest = max(causes[0].depth, Depth.CRASH)
    accused = set(causes[0].accused)
    for fault in ordered[1:]:
        is_elsewhere = bool(fault.accused) and accused.isdisjoint(fault.accused)
        if fault.depth <= Depth.DEVICE or (fault.depth <= deepest and is_elsewhere):
            causes.append(fault)
            accused.update(fault.accused)
    return causes
