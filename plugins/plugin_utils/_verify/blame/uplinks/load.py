"""Flows that run all at once, and what they can show."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ..explain import CLEARLY_SLOWER
from ..parts import Pair, Part, Reading
from ..readings import Readings

# With no ratio declared, only what is worse than any fabric is built fails.
WORST_OVERSUBSCRIPTION = 8

Place = Literal[
    "leaf",
    # One or more of several leaves.
    "leaves",
    # The links between some leaves and their spines, or one spine; and the links from those spines to the next tier.
    "spines",
    "spine",
    "above spines",
    # Single flows that failed.
    "paths",
    # A switch that is not known, by the ports that are slow together.
    "inferred",
    "everywhere",
]


@dataclass(eq=False, slots=True)
class Flow:
    reading: Reading
    # The flow's speed, as a share of what its ends have shown that they can do. An error counts as zero.
    share: float

    @property
    def pair(self) -> Pair:
        return self.reading.pair


@dataclass(eq=False, kw_only=True)
class Bottleneck:
    place: Place
    parts: list[Part]
    flows: list[Flow]
    # The share that the flows should have had.
    expected: float
    # The switches among which the fault lies.
    switches: list[str] = field(default_factory=list)
    # It costs no flow much.
    is_slight: bool = False
    # What the switches say of it, and whether their counters show other traffic there. None where they were not read.
    notes: list[str] = field(default_factory=list)
    is_busy: bool | None = None
    # The switch says itself that it has lost uplinks or their speed.
    is_stated: bool = False


@dataclass(frozen=True, kw_only=True)
class Verdict:
    bottlenecks: list[Bottleneck]
    # The flows of the first round, which loaded everything.
    first: list[Flow]
    # The few pairs that were slow in some round.
    dipped: list[Pair] = field(default_factory=list)

    @property
    def usual(self) -> list[Flow]:
        """Return the first round's flows that no bottleneck touches."""
        blamed = {part for bottleneck in self.bottlenecks for part in bottleneck.parts}
        return [flow for flow in self.first if flow.share and blamed.isdisjoint(flow.pair)]


class Load:
    def __init__(
        self, speeds: Readings, run: Callable[[Sequence[Pair], str], list[Reading]], oversubscription: float | None
    ) -> None:
        """Prepare the load. `run` sends one way over each pair, all at once, as a round with the given description."""
        self._run, self._speeds = run, {part: speeds.best(part) for part in speeds.parts if speeds.is_proven(part)}
        # TCP's limit is far under its figures, because they scatter.
        margins = [part.limit / speed for part, speed in self._speeds.items() if part.limit]
        self.tolerance = min(CLEARLY_SLOWER, statistics.median(margins or [CLEARLY_SLOWER]))
        # A user's own limit holds under load too, unless the user says that the fabric is oversubscribed.
        if oversubscription is None and any(part.limit_is_the_users for part in self._speeds):
            oversubscription = 1
        self.oversubscription = oversubscription
        self.by_design = 1 / max(1, oversubscription or WORST_OVERSUBSCRIPTION)

    def measure(self, pairs: Sequence[Pair], description: str) -> list[Flow]:
        return self.as_flows(self._run(pairs, description)) if pairs else []

    def as_flows(self, readings: Iterable[Reading]) -> list[Flow]:
        return [Flow(reading, (reading.value or 0) / self.full_speed(reading)) for reading in readings]

    def full_speed(self, reading: Reading) -> float:
        return min(self._speeds[reading.source], self._speeds[reading.target])

    def is_slow(self, share: float, expected: float = 1) -> bool:
        return share < self.tolerance * expected


def level(flows: Iterable[Flow]) -> float:
    """Return the flows' mean share. What counts under load is the sum that gets through, not how it is shared out."""
    return statistics.fmean(flow.share for flow in flows)


def ends(flows: Iterable[Flow]) -> list[Part]:
    return list(dict.fromkeys(part for flow in flows for part in flow.pair))
