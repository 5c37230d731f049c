"""Measures of noise that a few outliers do not move."""

from __future__ import annotations

import itertools
import math
import statistics
from collections.abc import Sequence

from .._core.gate.noise import MAD_TO_DEVIATION

# A median varies this much more than a mean.
MEDIAN_VARIANCE = math.pi / 2


def deviation(values: Sequence[float]) -> float:
    middle = statistics.median(values)
    return MAD_TO_DEVIATION * statistics.median([abs(value - middle) for value in values])


def run_to_run_deviation(values: Sequence[float]) -> float:
    """Estimate the noise from the changes between consecutive runs, so that a drift or a step does not count."""
    changes = [abs(later - earlier) for earlier, later in itertools.pairwise(values)]
    return MAD_TO_DEVIATION * statistics.median(changes) / math.sqrt(2)


def error_between_medians(noise: float, *counts: int) -> float:
    """Return the standard error of the difference between the medians of samples of these sizes."""
    return noise * math.sqrt(sum(MEDIAN_VARIANCE / count for count in counts))
