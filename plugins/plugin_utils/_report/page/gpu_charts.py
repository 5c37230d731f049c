"""Lay out the page's charts of each GPU's speed and temperature over time."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..._core.reported_finding import ReportedFinding
from ..._verify.ledger import Figure
from .charts import BOTTOM, LEFT, RIGHT, TOP, round_step

# The words for each test in a report's results. A GPU that fails the first is not soaked.
WHEN = {"gpu_speed": "under load", "gpu_burn": "through the soak"}
# A point's columns.
SECONDS, SPEED, TEMPERATURE = range(3)
# Any GPUs beyond this many are drawn as one band.
MOST_LINES = 64
BAND_STEPS = 60
# GPUs at the front and the back of one server differ by less.
HOT_CELSIUS = 15


@dataclass(frozen=True)
class _Curve:
    name: str
    points: list[tuple[float, float]]
    is_outlier: bool
    # The curves with the lowest rank are drawn.
    rank: float


def gpu_charts(results: Mapping[str, Sequence[Figure]], troubles: Sequence[ReportedFinding]) -> list[dict[str, Any]]:
    of_the_layer = [each for each in troubles if each.layer == "gpu_compute" and each.status != "skipped"]
    named = {(each.host, each.device) for each in of_the_layer}
    charts = []
    for test, when in WHEN.items():
        if own := [each for each in results.get(test, []) if each.details.get("series")]:
            charts.append(_chart(f"Speed {when}, TFLOP/s", _speeds(own, named)))
            charts.append(_chart(f"Temperature {when}, °C", _temperatures(own, named)))
    return [chart for chart in charts if chart]


def _points(result: Figure, column: int) -> list[tuple[float, float]]:
    return [(point[SECONDS], point[column]) for point in result.details["series"] if point[column] is not None]


def _name(result: Figure) -> str:
    return f"{result.host} {result.device}"


def _is_named(result: Figure, named: set[tuple[str | None, str | None]]) -> bool:
    return result.status in ("fail", "warn") or (result.host, result.device) in named


def _speeds(results: Sequence[Figure], named: set[tuple[str | None, str | None]]) -> list[_Curve]:
    curves = []
    for result in results:
        points = _points(result, SPEED)
        curves.append(_Curve(_name(result), points, _is_named(result, named), min(value for _, value in points)))
    return curves


def _temperatures(results: Sequence[Figure], named: set[tuple[str | None, str | None]]) -> list[_Curve]:
    read = [(result, points) for result in results if (points := _points(result, TEMPERATURE))]
    peaks = [max(value for _, value in points) for _, points in read]
    hot = statistics.median(peaks or [0]) + HOT_CELSIUS
    curves = []
    for (result, points), peak in zip(read, peaks):
        curves.append(_Curve(_name(result), points, _is_named(result, named) or peak >= hot, -peak))
    return curves


def _chart(title: str, curves: Sequence[_Curve]) -> dict[str, Any] | None:
    if not curves:
        return None
    ordered = sorted(curves, key=lambda curve: (not curve.is_outlier, curve.rank))
    drawn, rest = ordered[:MOST_LINES], ordered[MOST_LINES:]
    end = max(curve.points[-1][0] for curve in curves) or 1
    step = round_step(max(value for curve in curves for _, value in curve.points) / 4)

    def x(seconds: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * seconds / end, 1)

    def y(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * value / (4 * step), 1)

    def path(points: Sequence[tuple[float, float]]) -> str:
        return " ".join(f"{x(seconds)},{y(value)}" for seconds, value in points)

    lines = []
    # The outliers are drawn last, on top.
    for curve in reversed(drawn):
        last = x(curve.points[-1][0]), y(curve.points[-1][1])
        lines.append({"name": curve.name, "points": path(curve.points), "end": last, "is_outlier": curve.is_outlier})
    return {
        "title": title,
        "lines": lines,
        "band": path(_outline(rest, end)),
        "in_band": len(rest),
        "outliers": [curve.name for curve in ordered if curve.is_outlier],
        "x_ticks": [(x(end * quarter / 4), _time_text(end * quarter / 4, end)) for quarter in range(5)],
        "y_ticks": [(y(index * step), index * step) for index in range(5)],
    }


def _outline(curves: Sequence[_Curve], end: float) -> list[tuple[float, float]]:
    """Return the outline of a band, along the highest values and back along the lowest."""
    values = defaultdict(list)
    for curve in curves:
        for seconds, value in curve.points:
            values[round(BAND_STEPS * seconds / end) * end / BAND_STEPS].append(value)
    times = sorted(values)
    return [(time, max(values[time])) for time in times] + [(time, min(values[time])) for time in reversed(times)]


def _time_text(seconds: float, end: float) -> str:
    if end >= 4 * 3600:
        return f"{seconds / 3600:.3g} h"
    return f"{seconds / 60:.3g} min" if end >= 240 else f"{seconds:.3g} s"
