"""Links whose errors or flaps grow."""

from __future__ import annotations

import itertools
import math
import statistics
from collections.abc import Callable, Iterator, Sequence

from .._core.checks.history import HistoryCheck
from .._core.findings import Finding
from .._core.words import counted
from .past import Past, Series
from .recording import DOWNS, ERRORS, RAW_BER
from .trend import by_switch, subject_of

RECENT_RUNS, FEWEST_RUNS = 5, 6
GROWTH = 2.5
# A healthy link has an error now and then. The recent runs must lie this many of its deviations above the earlier ones.
FEWEST_ERRORS, DEVIATIONS = 3, 3
# Work on a cable or a switch takes a link down once or twice.
FEWEST_FLAPS, RUNS_FOR_FLAPS = 3, 10
# The rate before correction moves tenfold with the temperature, and far under the second figure it does no harm.
RATE_GROWTH, LEAST_RATE = 30, 1e-7


def link_series(past: Past) -> dict[str, Series]:
    return {name: past.counter_series(name) for name in (ERRORS, DOWNS, RAW_BER)}


def error_findings(past: Past, links: dict[str, Series]) -> Iterator[Finding]:
    judges: list[tuple[str, HistoryCheck, Callable[[Sequence[float]], str | None]]] = [
        (ERRORS, HistoryCheck.GROWING_ERRORS, _growing_errors),
        (RAW_BER, HistoryCheck.GROWING_ERRORS, _growing_rate),
        (DOWNS, HistoryCheck.GROWING_FLAPS, _growing_flaps),
    ]
    for name, check, judge in judges:
        findings = {}
        for part, own in links[name].values.items():
            values = [value for value in own if value is not None]
            if len(values) >= FEWEST_RUNS and (summary := judge(values)):
                slot = past.installed[part]
                remedy = "Clean the connectors at both ends, or replace the cable, before the link fails."
                if slot.kind == "gpu":
                    remedy = "Have the GPU and its connectors reseated, before a link fails."
                findings[slot] = Finding(
                    check=check, status="warn", subject=subject_of(slot), summary=summary, remedy=remedy
                )
        yield from by_switch(findings, among=[past.installed[part] for part in links[name].values])


def _earlier_and_recent(values: Sequence[float], most: int = RECENT_RUNS) -> tuple[Sequence[float], Sequence[float]]:
    half = len(values) // 2
    return values[:half], values[-min(most, half) :]


def _growing_errors(values: Sequence[float]) -> str | None:
    earlier, recent = _earlier_and_recent(values)
    before, now = statistics.fmean(earlier), statistics.median_low(recent)
    # Errors that have stopped in the last two runs show a repair.
    if now < max(FEWEST_ERRORS, GROWTH * before, before + DEVIATIONS * math.sqrt(before)) or not any(recent[-2:]):
        return None
    return f"Its physical errors have grown from {before:.3g} to {now:g} in a run."


def _growing_rate(values: Sequence[float]) -> str | None:
    before, now = map(statistics.median_low, _earlier_and_recent(values))
    if min(now, values[-1]) < max(LEAST_RATE, RATE_GROWTH * before):
        return None
    return f"Its bit-error rate before correction has grown from {before:.2g} to {now:.2g}."


def _growing_flaps(since_boot: Sequence[float]) -> str | None:
    # The count begins again at each boot.
    flaps = [max(0, later - earlier) for earlier, later in itertools.pairwise(since_boot)]
    earlier, recent = _earlier_and_recent(flaps, RUNS_FOR_FLAPS)
    is_repeated = sum(map(bool, recent)) > 1 and sum(recent) >= FEWEST_FLAPS
    if not is_repeated or statistics.fmean(recent) < GROWTH * statistics.fmean(earlier):
        return None
    return (
        f"Its link went down {sum(recent):g} times over the last {len(recent)} runs, "
        f"and {counted(round(sum(earlier)), 'time')} over {len(earlier)} earlier ones."
    )
