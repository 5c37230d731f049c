"""Steps in the fleet's figures, with what changed in between."""

from __future__ import annotations

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .._core import subjects
from .._core.checks.history import HistoryCheck
from .._core.findings import Finding
from .past import Group, Median, Past, Run
from .setups import Change, changes_between
from .spread import MEDIAN_VARIANCE, error_between_medians, run_to_run_deviation

RUNS_ON_EACH_SIDE = 5
STANDARD_ERRORS = 5
LEAST_STEP = 0.015
# With fewer runs we do not know how much whole nights differ, and take them to differ by this share.
FEWEST_FOR_NOISE, ASSUMED_NOISE = 8, 0.004
# The figure of a whole cluster is one reading, which no other part steadies.
ASSUMED_NOISE_OF_ONE = 0.01
MOST_CHANGES_NAMED = 4


class Shift(NamedTuple):
    group: Group
    before: float
    after: float

    @property
    def percent(self) -> float:
        return 100 * (self.after - self.before) / abs(self.before)

    @property
    def is_loss(self) -> bool:
        return (self.after < self.before) == bool(self.group.test.higher_is_better)

    @property
    def in_words(self) -> str:
        figures = f"{self.before:.4g} to {self.after:.4g} {self.group.test.unit}"
        return f"{self.group.label} from {figures} ({self.percent:+.1f} %)"


@dataclass(frozen=True)
class Step:
    """All the figures that shifted with one run."""

    last_before: Run
    first_after: Run
    shifts: list[Shift]
    changes: list[Change]

    def finding(self) -> Finding:
        is_loss = any(shift.is_loss for shift in self.shifts)
        worst = max(self.shifts, key=lambda shift: (shift.is_loss, abs(shift.percent)))
        named = [change.in_words for change in self.changes[:MOST_CHANGES_NAMED]]
        if more := len(self.changes) - len(named):
            named.append(f"{more} more")
        cause = (
            f"What changed in between: {'; '.join(named)}." if named else "No version or setting changed on the hosts."
        )
        remedy = "Undo that change on a few hosts, and verify them." if named else "Look at the switches and the room."
        return Finding(
            check=HistoryCheck.FLEET_STEP,
            status="warn" if is_loss else "pass",
            subject=subjects.Fleet(),
            summary=(
                f"Between run {self.last_before.id} ({self.last_before.day}) and run {self.first_after.id} "
                f"({self.first_after.day}) the fleet's median moved: "
                f"{'; '.join(shift.in_words for shift in self.shifts)}. {cause}"
            ),
            remedy=remedy if is_loss else None,
            measured=round(worst.after, 3),
            unit=worst.group.test.unit,
        )


def find_steps(past: Past) -> list[Step]:
    """Return the steps in the fleet's figures, the latest first."""
    shifts: dict[tuple[Run, Run], list[Shift]] = defaultdict(list)
    for group, medians in past.fleet_medians.items():
        for place, before, after in _shifts(medians):
            shifts[medians[place - 1].run, medians[place].run].append(Shift(group, before, after))
    steps = [
        Step(earlier, later, own, changes_between(past.database, earlier.id, later.id))
        for (earlier, later), own in shifts.items()
    ]
    return sorted(steps, key=lambda step: step.first_after.time, reverse=True)


def _shifts(medians: Sequence[Median]) -> Iterator[tuple[int, float, float]]:
    """Yield for each step the index of its first run, and the levels before and after it."""
    values, noise = [median.value for median in medians], _noise(medians)
    start, place = 0, 1
    while place < len(values):
        if not _is_step(*_sides(values, start, place), noise):
            place += 1
            continue
        # A median moves before its window is clear of the step. The sides are most even at the step itself.
        window = values[max(start, place - RUNS_ON_EACH_SIDE) : place + RUNS_ON_EACH_SIDE + 2]
        offset = max(start, place - RUNS_ON_EACH_SIDE)
        near = range(place, min(place + RUNS_ON_EACH_SIDE, len(values)))
        place = min(near, key=lambda each: _unevenness(window[: each - offset]) + _unevenness(window[each - offset :]))
        before, after = _sides(values, start, place)
        if _is_step(before, after, noise):
            yield place, statistics.median(before), statistics.median(after)
            start = place
        place += 1


def _sides(values: Sequence[float], start: int, place: int) -> tuple[Sequence[float], Sequence[float]]:
    return values[max(start, place - RUNS_ON_EACH_SIDE) : place], values[place : place + RUNS_ON_EACH_SIDE]


def _is_step(before: Sequence[float], after: Sequence[float], noise: float) -> bool:
    old = statistics.median(before)
    # One bad night that has passed is no step.
    new = min(statistics.median_low(after), statistics.median_high(after), key=lambda value: abs(value - old))
    least = max(LEAST_STEP * abs(old), STANDARD_ERRORS * error_between_medians(noise, len(before), len(after)))
    return bool(old) and abs(new - old) > least


def _unevenness(values: Sequence[float]) -> float:
    middle = statistics.median(values)
    return sum(abs(value - middle) for value in values)


def _noise(medians: Sequence[Median]) -> float:
    values = [median.value for median in medians]
    of_sampling = statistics.median(each.deviation * math.sqrt(MEDIAN_VARIANCE / each.parts) for each in medians)
    level = abs(statistics.median(values))
    if medians[-1].parts == 1:
        of_sampling = ASSUMED_NOISE_OF_ONE * level
    of_nights = run_to_run_deviation(values) if len(values) >= FEWEST_FOR_NOISE else ASSUMED_NOISE * level
    return max(of_sampling, of_nights)
