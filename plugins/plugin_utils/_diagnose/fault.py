"""Something that went wrong, before it is known whether it is the first cause."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from .._core import subjects
from .._core.checks.check import Check
from .._core.findings import Finding
from .._core.vocabulary import FaultKind, Layer, Status
from .._core.words import in_order, listing
from .causes.cause import Depth

FOLLOWS = "Follows from the first cause:"


@dataclass(frozen=True, kw_only=True, eq=False)
class Fault:
    check: Check
    depth: Depth
    subject: subjects.Host | subjects.Group | subjects.Fleet
    summary: str
    remedy: str
    # Other hosts that saw the blamed host's fault.
    witnesses: tuple[str, ...] = ()
    ranks: tuple[int, ...] = ()
    fault_kind: FaultKind | None = None
    # The layer of verification that would confirm it.
    layer: Layer | None = None
    time: str | None = None
    # If set, it is a cause only when the job's first failure is one of these.
    explains: frozenset[Check] = frozenset()
    # Whether the fault deserves a warning when it explains nothing.
    is_notable: bool = True

    @property
    def accused(self) -> list[str]:
        if isinstance(self.subject, subjects.Host):
            return [self.subject.host]
        return list(self.subject.hosts)

    @property
    def involved(self) -> list[str]:
        return in_order([*self.accused, *self.witnesses])

    def as_finding(self, status: Status) -> Finding:
        return Finding(
            check=self.check,
            status=status,
            subject=self.subject,
            summary=self.summary,
            remedy=self.remedy,
            witnesses=self.witnesses,
            ranks=self.ranks,
            fault_kind=self.fault_kind,
        )

    def as_consequence(self) -> Finding:
        summary = f"{FOLLOWS} {self.summary}"
        remedy = "Mend the first cause, then run the job again."
        if self.depth is Depth.ADDRESSES:
            # No error causes this. But the job never got far enough to show whether the addresses work.
            summary, remedy = self.summary, self.remedy
        subject = subjects.Group(self.involved)
        return Finding(
            check=self.check, status="warn", subject=subject, summary=summary, remedy=remedy, ranks=self.ranks
        )


def ranks_in_words(numbers: Collection[int]) -> str:
    return f"{'rank' if len(numbers) == 1 else 'ranks'} {listing(map(str, numbers))}"
