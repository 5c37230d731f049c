"""Tell a dip from what the other loads cost, by comparing a part with comparable parts in the same run."""

from __future__ import annotations

import statistics
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from ..._core.gate.noise import MAD_TO_DEVIATION, NOISE_DEVIATIONS
from .dips import IN_A_ROW, is_frequent

FEWEST_TO_COMPARE = 3
# Products and a collective take turns on a GPU, which makes both erratic. So what dips is run this often by itself.
RETESTS = 2
FEWEST_FOR_A_SPREAD = 8
# However noisy the run, half of the usual is a dip.
LOWEST_LINE = 0.5


class Dip(NamedTuple):
    when: str
    value: float
    line: float


@dataclass
class Streak:
    """How often a figure was under its threshold. The record does not grow with the soak."""

    runs: int = 0
    dips: int = 0
    first: Dip | None = None
    # The last figure that was above the threshold, as a share of that threshold.
    share_of_line: float | None = None
    best: float = 0
    _in_a_row: int = 0
    _most_in_a_row: int = 0

    def add(self, value: float, *, line: float, when: str) -> None:
        self.runs += 1
        self.best = max(self.best, value)
        if value >= line:
            self._in_a_row = 0
            self.share_of_line = value / line if line else 1
            return
        self.dips += 1
        self._in_a_row += 1
        self._most_in_a_row = max(self._most_in_a_row, self._in_a_row)
        self.first = self.first or Dip(when, value, line)

    @property
    def persists(self) -> bool:
        return self._most_in_a_row >= IN_A_ROW or is_frequent(self.dips, self.runs)


def line_among(shares: Collection[float], dip_share: float) -> float | None:
    """Return the share under which a part has dipped, or None if there are too few to compare.

    Each share is a part's figure in this run, divided by its own figure before the soak.
    """
    if len(shares) < FEWEST_TO_COMPARE:
        return None
    median = statistics.median(shares)
    line = dip_share * median
    if len(shares) >= FEWEST_FOR_A_SPREAD:
        deviation = MAD_TO_DEVIATION * statistics.median(abs(share - median) for share in shares)
        line = min(line, median - NOISE_DEVIATIONS * deviation)
    return max(line, LOWEST_LINE * median)


def controls_among(streaks: Collection[Streak]) -> list[float]:
    return [streak.share_of_line for streak in streaks if streak.share_of_line and not streak.persists]
