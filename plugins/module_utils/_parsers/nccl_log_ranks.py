"""Where a job's ranks ran, and how far each got through its collectives."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, field

from .launchers import rank_in

MAX_RANKS = 200_000
_TIMEOUT = re.compile(r"\[Rank (\d{1,9})\] Watchdog caught collective operation timeout")
# A terminal can wrap the line anywhere, so a field counts only with the comma that ends it.
_WORK = re.compile(r": WorkNCCL\((?:SeqNum=(\d{1,18}), ?)?(?:OpType=(\w{1,40}),(?: NumelIn=(\d{1,18}),)?)?")
# Each process group counts its own collectives. The default group's ranks are the job's.
_ENQUEUED = re.compile(
    r"\[PG (?:ID )?0\b[^\]]{0,80}Rank (\d{1,9})\].*?[Ll]ast enqueued (?:NCCL )?work: (-?\d{1,18})",
)
_TEST_RANK = re.compile(r"# +Rank +(\d{1,9}) (?:Group +\d+ )?Pid +\d+ on +([\w-]{1,100})")


@dataclass(frozen=True)
class Wait:
    """The collective in which PyTorch's watchdog found a rank."""

    rank: int
    # This differs from `rank` in a group that is only part of the job.
    rank_in_group: int
    sequence: int | None
    operation: str | None
    elements: int | None


@dataclass(frozen=True)
class Progress:
    rank: int
    last_enqueued: int


@dataclass(frozen=True)
class Ranks:
    # The number of ranks in the largest communicator, or None when the log shows none.
    count: int | None = None
    by_host: dict[str, list[int]] = field(default_factory=dict)
    waits: list[Wait] = field(default_factory=list)
    progress: list[Progress] = field(default_factory=list)
    # How many ranks of the largest communicator have no line in the log.
    unseen: int = 0

    def hosts(self) -> dict[int, str]:
        return {rank: host for host, ranks in self.by_host.items() for rank in ranks}


class RankReader:
    def __init__(self) -> None:
        self._count = 0
        # Hosts by their number in Speakers. None where two communicators of that size disagree.
        self._in_largest: dict[int, int | None] = {}
        self._stated: dict[int, str] = {}
        self._waits: dict[int, Wait] = {}
        self._enqueued: dict[int, int] = {}

    def note_communicator(self, *, rank: int, count: int, host: int) -> None:
        """Note a rank's host, if its communicator is the largest.

        Only the whole job's numbers ranks as the framework does.
        """
        if count < self._count or not rank < count <= MAX_RANKS:
            return
        if count > self._count:
            self._count = count
            self._in_largest = {}
        if self._in_largest.setdefault(rank, host) != host:
            self._in_largest[rank] = None

    def note_host(self, *, rank: int, host: str) -> None:
        if rank < MAX_RANKS:
            self._stated[rank] = host

    def read(self, line: str) -> None:
        if "Watchdog caught" in line and (timeout := _TIMEOUT.search(line)):
            self._note_wait(line, timeout)
        elif "ast enqueued" in line and (enqueued := _ENQUEUED.search(line)):
            if int(enqueued[1]) < MAX_RANKS:
                self._enqueued[int(enqueued[1])] = int(enqueued[2])
        elif " Pid " in line and (placed := _TEST_RANK.search(line)):
            self.note_host(rank=int(placed[1]), host=placed[2])

    def finished(self, names: list[str]) -> Ranks:
        hosts = {rank: names[host] for rank, host in self._in_largest.items() if host is not None}
        by_host = defaultdict(list)
        for rank, host in sorted({**hosts, **self._stated}.items()):
            by_host[host].append(rank)
        return Ranks(
            count=self._count or None,
            by_host=dict(by_host),
            waits=[self._waits[rank] for rank in sorted(self._waits)],
            progress=[Progress(rank, last) for rank, last in sorted(self._enqueued.items())],
            unseen=self._count - len(self._in_largest),
        )

    def _note_wait(self, line: str, timeout: re.Match[str]) -> None:
        rank = rank_in(line)
        if rank is None:
            rank = int(timeout[1])
        known = self._waits.get(rank)
        if (known and known.operation) or rank >= MAX_RANKS:
            return
        work = _WORK.match(line, timeout.end())
        sequence, operation, elements = work.groups() if work else (None, None, None)
        self._waits[rank] = Wait(
            rank=rank,
            rank_in_group=int(timeout[1]),
            sequence=int(sequence) if sequence else None,
            operation=operation,
            elements=int(elements) if elements else None,
        )
