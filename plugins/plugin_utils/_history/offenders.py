"""Parts, hosts and switches that fail again and again."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import NamedTuple

from .._core import subjects
from .._core.checks.history import HistoryCheck
from .._core.findings import Finding
from .._core.words import counted, listing
from .past import Past, Run
from .slots import Slot
from .trend import subject_of

LOOK_BACK = timedelta(days=180)
# A fault that came back after a pass is a repeat at once. One that only lasted must have been seen this often.
FEWEST_RUNS = 3


class Failure(NamedTuple):
    run: Run
    slot: Slot
    check: str
    layer: str


def read_failures(past: Past) -> list[Failure]:
    """Return the failures that showed a part to be at fault, in the order of time."""
    rows = past.database.execute(
        "SELECT run, slot, check_name, layer FROM findings JOIN runs ON runs.id = run"
        " WHERE is_fault AND inventory = ? ORDER BY time, run",
        [past.inventory],
    )
    return [Failure(past.runs[run], past.slots[slot], check, layer) for run, slot, check, layer in rows]


def offender_findings(past: Past, failures: Sequence[Failure]) -> Iterator[Finding]:
    by_part, by_host = defaultdict(list), defaultdict(list)
    for failure in failures:
        if past.latest.time - failure.run.time <= LOOK_BACK:
            by_part[failure.slot.part].append(failure)
            by_host[failure.slot.host].append(failure)

    findings = []
    for part, own in by_part.items():
        slot = past.installed.get(part)
        if slot and (summary := _record(past, own)):
            if slot.identity:
                summary += f" It is {slot.identity}."
            if elsewhere := {failure.slot.label for failure in own} - {slot.label}:
                summary += f" It failed as {listing(elsewhere)} too, so the fault moved with it."
            findings.append(_finding(subject_of(slot), own, summary, "Find the cause, or have it replaced."))
    for host, own in by_host.items():
        if host and _has_several_causes(own) and (summary := _record(past, own)):
            places = listing(failure.slot.device or "the host" for failure in own)
            summary += f" {len({failure.slot.part for failure in own})} parts were at fault: {places}."
            remedy = "Look for what its parts share: the slot, the riser, the cooling and the power."
            findings.append(_finding(subjects.Host(host), own, summary, remedy))
    yield from sorted(findings, key=lambda finding: -(finding.measured or 0))


def _has_several_causes(failures: Sequence[Failure]) -> bool:
    """Return whether a host failed often, with no one part at fault in every run.

    A bad GPU fails its host's tests too.
    """
    runs_of_part = defaultdict(set)
    for failure in failures:
        runs_of_part[failure.slot.part].add(failure.run)
    runs = {failure.run for failure in failures}
    return len(runs) >= FEWEST_RUNS and runs not in runs_of_part.values()


def _record(past: Past, failures: Sequence[Failure]) -> str | None:
    """Return a sentence about a part's repeated failures, or None if they are no repeat."""
    by_run = list({failure.run: failure for failure in failures}.values())
    returns = sum(_has_passed_between(past, *pair) for pair in itertools.pairwise(by_run))
    if not returns and len(by_run) < FEWEST_RUNS:
        return None
    course = f"and passed in between {counted(returns, 'time')}" if returns else "without a pass in between"
    checks = listing(failure.check for failure in failures)
    return f"It failed {checks} in {len(by_run)} runs from {by_run[0].run.day} to {by_run[-1].run.day}, {course}."


def _has_passed_between(past: Past, earlier: Failure, later: Failure) -> bool:
    """Return whether the part passed between two failures. A switch has no record, and passes in any whole run."""
    for run in past.runs.values():
        if not earlier.run.time < run.time < later.run.time or earlier.layer not in run.layers.split(","):
            continue
        if earlier.slot.host is None:
            if not run.is_partial:
                return True
            continue
        query = "SELECT passed_layers FROM hosts WHERE run = ? AND host = ?"
        row = past.database.execute(query, [run.id, earlier.slot.host]).fetchone()
        if row and earlier.layer in row[0].split(","):
            return True
    return False


def _finding(subject: subjects.Subject, failures: Sequence[Failure], summary: str, remedy: str) -> Finding:
    return Finding(
        check=HistoryCheck.REPEAT_OFFENDER,
        status="warn",
        subject=subject,
        summary=summary,
        remedy=remedy,
        measured=len({failure.run for failure in failures}),
        unit="runs",
    )
