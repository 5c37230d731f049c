"""A GPU's speed and temperature through a soak of any length, in a bounded number of points."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

MOST_POINTS = 120


class Point(NamedTuple):
    seconds: float
    tflop_s: float
    celsius: float | None


@dataclass
class Series:
    points: list[Point] = field(default_factory=list)
    # How many readings one point stands for, and how many the last has so far.
    _width: int = 1
    _filled: int = 1

    def add(self, point: Point) -> None:
        if self._filled < self._width:
            self.points[-1] = _worse(self.points[-1], point)
            self._filled += 1
            return
        if len(self.points) == MOST_POINTS:
            self.points = list(map(_worse, self.points[::2], self.points[1::2]))
            self._width *= 2
        self.points.append(point)
        self._filled = 1


def _worse(earlier: Point, later: Point) -> Point:
    """Merge two points into the lower speed and the higher temperature, so that no dip is averaged away."""
    celsius = max(filter(None, (earlier.celsius, later.celsius)), default=None)
    return Point(later.seconds, min(earlier.tflop_s, later.tflop_s), celsius)
