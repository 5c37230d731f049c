"""The things that are measured in pairs, and one measurement between two of them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from ..._core.evidence import FIGURE, Evidence
from ..._core.limit import Limit

Key = TypeVar("Key", bound=Hashable)
# Where no leaves are known, fewer hosts than this are taken to be on one switch.
FEWEST_HOSTS_WITH_UPLINKS = 8
FEWEST_TO_COMPARE = 3


@dataclass(eq=False, slots=True)
class Part:
    """A port, an interface or a whole host."""

    host: str
    device: str | None
    limit: float | None = None
    basis: str | None = None
    # A part's usual partners are in its lane. Any part of its fabric can stand in for them.
    lane: Hashable = None
    fabric: Hashable = None
    # This key is equal for hardware that should perform alike.
    like: Hashable = None
    # Parts that share one of these take turns.
    links: tuple[Hashable, ...] = ()
    # The leaf switch that it is said to be cabled to. Findings give this name.
    switch: str | None = None
    # The leaf that the switch itself or latency has shown. A name from the user or from Slurm is only a claim.
    leaf: str | None = None
    limit_is_the_users: bool = False

    def hold_to(self, limit: Limit) -> None:
        self.limit, self.basis, self.limit_is_the_users = limit.value, limit.basis, limit.is_users

    @property
    def place(self) -> str | None:
        """Return the part's leaf as far as we know it: the proven one, or else the claimed one."""
        return self.leaf or self.switch

    @property
    def label(self) -> str:
        return f"{self.host} {self.device}" if self.device else self.host


Pair = tuple[Part, Part]


@dataclass(eq=False, slots=True)
class Reading:
    source: Part
    target: Part
    value: float | None = None
    error: str | None = None
    # The end at which the error arose, when that is plain.
    culprit: Part | None = None
    details: dict[str, object] = field(default_factory=dict)
    # What a miss or an error shows, and what to do about an error whose cause is plain.
    evidence: Evidence = FIGURE
    remedy: str | None = None
    # The figure comes from a shortened run, which cannot prove a fault by itself.
    is_brief: bool = False

    @property
    def pair(self) -> Pair:
        return self.source, self.target


def grouped(parts: Iterable[Part], key: Callable[[Part], Key]) -> dict[Key, list[Part]]:
    groups: dict[Key, list[Part]] = defaultdict(list)
    for part in parts:
        groups[key(part)].append(part)
    return dict(groups)


def lanes_of(parts: Iterable[Part]) -> list[list[Part]]:
    return list(grouped(parts, lambda part: part.lane).values())


def spans_leaves(lane: Iterable[Part]) -> bool:
    """Return whether the parts are known, or said, to be on more than one leaf."""
    return len({part.place for part in lane if part.place}) > 1


def crosses_uplinks(one: Part, other: Part) -> bool:
    """Return whether two parts are on different leaves. It is False where the leaf of either is unknown."""
    return bool(one.place and other.place) and one.place != other.place


def share_a_leaf(one: Part, other: Part) -> bool:
    """Return whether two parts are proven to be on one leaf. A name from the user or from Slurm is not enough."""
    return one.leaf is not None and one.leaf == other.leaf


def count_hosts(parts: Iterable[Part]) -> int:
    return len({part.host for part in parts})
