"""Try settings in interleaved, repeated runs, and tell a gain from noise. It knows nothing of how a run is made."""

from __future__ import annotations

import math
import random
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

# The chance, over a whole study, of recommending a setting that does nothing.
FALSE_GAIN_CHANCE = 0.02
# The chance of rejecting a good setting for a loss that is only noise.
FALSE_LOSS_CHANCE = 0.01
SMALLEST_GAIN = math.log(1.02)
SMALLEST_LOSS = math.log(1.005)
Settings = Mapping[str, str]


@dataclass(frozen=True)
class Sample:
    """One run with one set of settings."""

    # The score in each case, where higher is better.
    scores: dict[str, float] = field(default_factory=dict)
    # How far the fabric's error counters rose.
    errors: dict[str, int] = field(default_factory=dict)
    failure: str | None = None


@dataclass
class Arm:
    settings: dict[str, str]
    samples: list[Sample] = field(default_factory=list)
    gain_percent: dict[str, float] = field(default_factory=dict)
    # The least gain in each case that noise would not explain.
    needed_percent: dict[str, float] = field(default_factory=dict)
    better: bool = False
    reason: str = ""

    @property
    def failure(self) -> str | None:
        return next((sample.failure for sample in self.samples if sample.failure), None)

    def measured_all(self, cases: Sequence[str]) -> bool:
        return not self.failure and all(sample.scores.keys() >= set(cases) for sample in self.samples)


@dataclass(frozen=True)
class Study:
    arms: list[Arm]
    recommended: dict[str, str]
    # Why the unchanged settings did not run, which spoils everything.
    failure: str | None = None


def study(candidates: Mapping[str, Sequence[str]], repeats: int, run: Callable[[Settings], Sample]) -> Study:
    unchanged, *arms = _compare(
        [{name: value} for name, values in candidates.items() for value in values], repeats, run
    )
    if unchanged.failure:
        return Study([unchanged], {}, unchanged.failure)
    winners = sorted((arm for arm in arms if arm.better), key=lambda arm: statistics.fmean(arm.gain_percent.values()))
    together = {name: value for arm in winners for name, value in arm.settings.items()}
    if len(together) > 1:
        # Settings that help one at a time can hurt each other.
        _, best, joint = _compare([winners[-1].settings, together], repeats, run)
        as_good = joint.better and statistics.fmean(joint.gain_percent.values()) >= statistics.fmean(
            best.gain_percent.values() or [0]
        )
        return Study([unchanged, *arms, joint], together if as_good else winners[-1].settings)
    return Study([unchanged, *arms], together)


def _compare(choices: Sequence[Settings], repeats: int, run: Callable[[Settings], Sample]) -> list[Arm]:
    unchanged, *others = arms = [Arm(dict(settings)) for settings in ({}, *choices)]
    # A new order in each pass, so that no setting always follows the same one.
    order = random.Random(0)
    for index in range(repeats):
        for arm in order.sample(arms, len(arms)) if index else arms:
            if not arm.failure and not unchanged.failure:
                arm.samples.append(run(arm.settings))
    if unchanged.failure:
        return arms
    cases = list(unchanged.samples[0].scores)
    whole = [arm for arm in arms if arm.measured_all(cases)]
    if unchanged not in whole:
        unchanged.samples.append(Sample(failure="its runs did not all measure the same cases"))
        return arms
    for arm in others:
        arm.reason = f"A run failed: {arm.failure or 'it left out a case'}"
    if len(whole) > 1:
        errors = {case: _standard_error(whole, case) for case in cases}
        for arm in whole[1:]:
            _judge(arm, unchanged, errors, len(others), (len(whole) - 1) * (repeats - 1))
    return arms


def _logs(arm: Arm, case: str) -> list[float]:
    return [math.log(max(sample.scores[case], 1e-12)) for sample in arm.samples]


def _standard_error(arms: Sequence[Arm], case: str) -> float:
    """Return the standard error of the difference between two arms.

    What a whole pass shares, such as a busy hour, is taken out.
    """
    table = [_logs(arm, case) for arm in arms]
    by_arm, by_pass = list(map(statistics.fmean, table)), list(map(statistics.fmean, zip(*table)))
    overall = statistics.fmean(by_arm)
    squares = sum(
        (value - by_arm[row] - by_pass[column] + overall) ** 2
        for row, values in enumerate(table)
        for column, value in enumerate(values)
    )
    return math.sqrt(2 * squares / ((len(by_arm) - 1) * (len(by_pass) - 1)) / len(by_pass))


def _judge(arm: Arm, unchanged: Arm, errors: Mapping[str, float], rivals: int, freedom: int) -> None:
    gains = {case: statistics.fmean(_logs(arm, case)) - statistics.fmean(_logs(unchanged, case)) for case in errors}
    sure_gain = t_quantile(FALSE_GAIN_CHANCE / (rivals * len(errors)), freedom)
    sure_loss = t_quantile(FALSE_LOSS_CHANCE / len(errors), freedom)
    needed = {case: max(sure_gain * error, SMALLEST_GAIN) for case, error in errors.items()}
    arm.gain_percent = {case: round(100 * math.expm1(gain), 2) for case, gain in gains.items()}
    arm.needed_percent = {case: round(100 * math.expm1(gain), 2) for case, gain in needed.items()}
    gained = [case for case in errors if gains[case] > needed[case]]
    lost = [case for case in errors if -gains[case] > max(sure_loss * errors[case], SMALLEST_LOSS)]
    if lost:
        worst = min(lost, key=gains.__getitem__)
        arm.reason = f"It is worse in {worst} ({arm.gain_percent[worst]:+.1f} %)."
    elif counter := _worse_counter(arm, unchanged):
        arm.reason = f"The error counter {counter} rose more with it."
    elif gained:
        best = max(gained, key=gains.__getitem__)
        arm.better, arm.reason = (
            True,
            f"It gains in {len(gained)} of {len(errors)} cases, most in {best} ({arm.gain_percent[best]:+.1f} %).",
        )
    else:
        arm.reason = "Any gain is within the noise."


def _worse_counter(arm: Arm, unchanged: Arm) -> str | None:
    for name in sorted({name for sample in arm.samples for name in sample.errors}):
        usual = max(sample.errors.get(name, 0) for sample in unchanged.samples)
        if statistics.fmean(sample.errors.get(name, 0) for sample in arm.samples) > usual:
            return name
    return None


def t_quantile(chance: float, freedom: int) -> float:
    """Return the value that Student's t exceeds with this chance."""
    low, high = 0.0, math.pi / 2
    for _ in range(50):
        angle = (low + high) / 2
        low, high = (angle, high) if _t_tail(angle, freedom) > chance else (low, angle)
    return math.sqrt(freedom) * math.tan(low)


def _t_tail(angle: float, freedom: int) -> float:
    """Return the upper tail of Student's t distribution at t = sqrt(freedom) tan(angle).

    In that form the density is a power of the cosine, which integrates by parts.
    """
    area, whole = (math.pi / 2 - angle, math.pi / 2) if freedom % 2 else (1 - math.sin(angle), 1.0)
    for power in range(3 - freedom % 2, freedom, 2):
        area = (area * (power - 1) - math.cos(angle) ** (power - 1) * math.sin(angle)) / power
        whole *= (power - 1) / power
    return area / whole / 2
