"""Find in one or two reports of NCCL's RAS the processes that hold a job up."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ....module_utils._model.ranks import Communicator, RasRank, RasReport

# An earlier kind explains the later ones. `circular` ranks are each behind in one count and ahead in another.
Kind = Literal["dead", "unresponsive", "failed", "absent", "behind", "circular"]


class Process(NamedTuple):
    """A rank's host and process id, which unlike its rank number are the same in every communicator."""

    node: str
    pid: int


@dataclass(frozen=True)
class Straggler:
    process: Process
    kind: Kind
    gpu: int | None
    # The state completes a sentence about the rank, as in "is dead".
    state: str
    # How many operations it is behind.
    lag: int = 0


def process_of(rank: RasRank) -> Process:
    return Process(rank.node, rank.pid)


def job_ranks(report: RasReport, *, job_size: int | None = None) -> dict[Process, int]:
    """Return each process's rank in the whole job, where the report shows it.

    Only a communicator of the whole job numbers the ranks as the framework does, and only the first to be made.
    """
    processes = {process_of(rank) for each in report.communicators for rank in each.ranks}
    size = job_size or (len(processes) if report.lists_every_rank else None)
    numbers: dict[Process, set[int]] = {}
    for communicator in report.communicators:
        for rank in communicator.ranks if size and communicator.size == size else ():
            if rank.rank is not None:
                numbers.setdefault(process_of(rank), set()).add(rank.rank)
    return {process: found.pop() for process, found in numbers.items() if len(found) == 1}


def has_moved(earlier: RasReport, later: RasReport) -> bool | None:
    """Return whether any collective was launched between two reports, or None where they show no counts."""
    before, after = _counts(earlier), _counts(later)
    if not after and not later.lists_every_rank:
        return True if before else None
    return any(before.get(key) != counts for key, counts in after.items())


def find_stragglers(later: RasReport, earlier: RasReport | None = None) -> list[Straggler]:
    """Return the stragglers of the gravest kind, since any others may only be waiting for them."""
    everyone = [rank for communicator in later.communicators for rank in communicator.ranks]
    gone = [
        *_in_state(everyone, "dead", "is dead"),
        *_in_state(everyone, "unresponsive", "does not answer"),
    ]
    if gone:
        return _once_each(gone)
    if failed := _in_state(everyone, "failed", "has had an error in its communicator"):
        return _once_each(failed)
    frozen = _frozen(later, earlier)
    absent = [rank for each in frozen if not _is_closing(each) for rank in each.ranks]
    if absent_ones := _in_state(absent, "absent", "has not joined a communicator that the others are in"):
        return _once_each(absent_ones)
    return _behind([each for each in frozen if not _is_closing(each)])


def _counts(report: RasReport) -> dict[tuple[str, Process | None], list[dict[str, int]]]:
    counts: dict[tuple[str, Process | None], list[dict[str, int]]] = {}
    for communicator in report.communicators:
        if communicator.furthest:
            counts[communicator.name, None] = [communicator.furthest]
        for rank in communicator.ranks:
            if rank.launched:
                counts.setdefault((communicator.name, process_of(rank)), []).append(rank.launched)
    return counts


def _frozen(later: RasReport, earlier: RasReport | None) -> list[Communicator]:
    """Return the communicators whose ranks have launched nothing since the earlier report, in any communicator."""
    if earlier is None:
        return later.communicators
    before = _counts(earlier)
    moved = [key for key, counts in _counts(later).items() if before.get(key) != counts]
    moved_names, moved_processes = {name for name, _ in moved}, {process for _, process in moved}
    known = {communicator.name for communicator in earlier.communicators} - moved_names
    frozen = []
    for communicator in later.communicators:
        if communicator.name in known and moved_processes.isdisjoint(map(process_of, communicator.ranks)):
            frozen.append(communicator)
    return frozen


def _is_closing(communicator: Communicator) -> bool:
    return any(rank.state == "closing" for rank in communicator.ranks)


def _in_state(ranks: Sequence[RasRank], kind: Kind, state: str) -> list[Straggler]:
    return [Straggler(process_of(rank), kind, rank.gpu, state) for rank in ranks if rank.state == kind]


def _behind(communicators: Sequence[Communicator]) -> list[Straggler]:
    """Return the ranks at which the waiting starts: those that are behind somewhere, and ahead nowhere.

    A rank that is ahead of another in some communicator is waiting for it. If every rank that is behind is also ahead
    somewhere, all of them are returned as `circular`.
    """
    behind, ahead = [], set()
    for communicator in communicators:
        for operation, furthest in communicator.furthest.items():
            counts = {}
            for rank in communicator.ranks:
                # A report in text lists a rank once for each operation in which it differs.
                is_listed = operation in rank.launched or len(communicator.ranks) == communicator.size
                if is_listed and rank.state in ("running", "starting"):
                    counts[process_of(rank)] = (rank.launched.get(operation, 0), rank.gpu)
            lowest = min((count for count, _ in counts.values()), default=0)
            for process, (count, gpu) in counts.items():
                if count > lowest:
                    ahead.add(process)
                if count < furthest:
                    state = f"is behind, with {count} of {operation} launched against {furthest}"
                    behind.append(Straggler(process, "behind", gpu, state, furthest - count))
    behind.sort(key=lambda straggler: -straggler.lag)
    starts = [straggler for straggler in behind if straggler.process not in ahead]
    if starts or not behind:
        return _once_each(starts)
    return _once_each([Straggler(each.process, "circular", each.gpu, each.state, each.lag) for each in behind])


def _once_each(stragglers: Sequence[Straggler]) -> list[Straggler]:
    first: dict[Process, Straggler] = {}
    for straggler in stragglers:
        first.setdefault(straggler.process, straggler)
    return list(first.values())
