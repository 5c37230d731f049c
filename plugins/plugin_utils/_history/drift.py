"""Find the parts whose figure moves towards its limit, while comparable parts stay steady."""

from __future__ import annotations

import bisect
import itertools
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .._core.checks.history import HistoryCheck
from .._core.findings import Finding
from .._core.words import counted
from .past import Group, Past, Run, Series
from .slots import Slot
from .spread import error_between_medians, run_to_run_deviation
from .trend import by_switch, subject_of

# The median of a part's last runs is compared with that of the first half of each window. None stands for all.
RECENT_RUNS, WINDOWS, FEWEST_RUNS = 5, (24, 40, None), 8
# The bar is high, because 512 hosts have 30,000 series and each is looked at every night.
STANDARD_ERRORS = 5.5
# A loss counts from this share of the figure, and from this share of the margin that it had over its limit.
LEAST_LOSS, LEAST_SHARE_OF_MARGIN = 0.02, 0.2
MOST_DAYS_AHEAD = 365
FEWEST_FOR_A_MEDIAN = 3
PARTS_FOR_USUAL_NOISE = 200
DAY_SECONDS = 86400


class Point(NamedTuple):
    run: Run
    # The value is corrected as if comparable parts had always been where they are now.
    value: float


def drift_findings(past: Past) -> Iterator[Finding]:
    for test, series in past.series.items():
        groups = defaultdict(list)
        for part in series.values:
            slot = past.installed[part]
            # A whole cluster's figure is the fleet's own, whose steps are looked for elsewhere.
            if slot.host:
                groups[Group(test, slot.cluster, slot.model)].append(slot)
        for group, slots in groups.items():
            yield from by_switch(_Drift(past, group, series, slots).findings(), among=slots)


class _Drift:
    def __init__(self, past: Past, group: Group, series: Series, slots: Sequence[Slot]) -> None:
        self._test, self._series, self._slots = group.test, series, slots
        self._sign = 1 if group.test.higher_is_better else -1
        self._factors = _fleet_factors(past, group, series.runs)
        samples = [self._values(slot) for slot in slots[:: 1 + len(slots) // PARTS_FOR_USUAL_NOISE]]
        noises = [run_to_run_deviation(values) for values in samples if len(values) >= FEWEST_RUNS]
        self._usual_noise = statistics.median(noises or [0])

    def findings(self) -> dict[Slot, Finding]:
        findings = {}
        for slot in self._slots:
            values = self._values(slot)
            if len(values) < FEWEST_RUNS:
                continue
            for window in WINDOWS:
                if finding := self._finding(slot, values[-window:] if window else values):
                    findings[slot] = finding
                    break
        return findings

    def _values(self, slot: Slot) -> list[float]:
        own = zip(self._series.values[slot.part], self._factors)
        return [value * factor for value, factor in own if value is not None]

    def _finding(self, slot: Slot, values: Sequence[float]) -> Finding | None:
        half = len(values) // 2
        recent = values[-min(RECENT_RUNS, half) :]
        before, now = statistics.median(values[:half]), statistics.median(recent)
        loss, limit = self._sign * (before - now), self._series.limits[slot.part]
        if loss <= LEAST_LOSS * abs(before):
            return None
        # A part that is past its limit fails its runs, which says more.
        if limit is not None and not 0 < self._sign * (now - limit) <= loss * (1 / LEAST_SHARE_OF_MARGIN - 1):
            return None
        noise = max(self._usual_noise, run_to_run_deviation(values))
        if loss <= STANDARD_ERRORS * error_between_medians(noise, half, len(recent)):
            return None

        runs = [run for run, value in zip(self._series.runs, self._series.values[slot.part]) if value is not None]
        points = list(map(Point, runs[-len(values) :], values))
        loss_a_day = -self._sign * _slope(points[half - 1 :])
        days = abs(now - limit) / loss_a_day if limit is not None and loss_a_day > 0 else None
        if loss_a_day <= 0 or (days or 0) > MOST_DAYS_AHEAD:
            return None
        unit = self._test.unit
        summary = (
            f"Its {self._test.label} has gone from {before:.4g} to {now:.4g} {unit} since {points[half - 1].run.day}, "
            f"which is {100 * loss / abs(before):.1f} % worse relative to comparable parts."
        )
        if days is not None:
            summary += (
                f" At this pace it reaches its limit of {limit:.4g} in about {counted(max(1, round(days)), 'day')}."
            )
        return Finding(
            check=HistoryCheck.DRIFT,
            status="warn",
            subject=subject_of(slot),
            summary=summary,
            remedy="Clean or reseat it at the next chance, and check its temperature.",
            measured=round(now, 3),
            limit=limit,
            unit=unit,
        )


def _fleet_factors(past: Past, group: Group, runs: Sequence[Run]) -> list[float]:
    """Return for each run the factor that takes the fleet's own steps and bad nights out of a part's figure."""
    medians = [each for each in past.fleet_medians.get(group, ()) if each.parts >= FEWEST_FOR_A_MEDIAN and each.value]
    if not medians:
        return [1.0] * len(runs)
    now = statistics.median(each.value for each in medians[-RECENT_RUNS:])
    times = [each.run.time for each in medians]
    return [now / medians[max(0, bisect.bisect_right(times, run.time) - 1)].value for run in runs]


def _slope(points: Sequence[Point]) -> float:
    """Return the change per day, as the median over all pairs of runs (the Theil-Sen estimator)."""
    slopes = []
    for one, other in itertools.combinations(points, 2):
        if seconds := (other.run.time - one.run.time).total_seconds():
            slopes.append((other.value - one.value) * DAY_SECONDS / seconds)
    return statistics.median(slopes or [0])
