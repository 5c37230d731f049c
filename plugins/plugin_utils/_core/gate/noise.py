"""Decide whether a measurement that misses its limit is clearly worse than those of comparable parts."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

from ..evidence import share_of_limit
from ..findings import Finding

# A miss is noise if it is within this share of the median, or within this many standard deviations.
NOISE_SHARE, NOISE_DEVIATIONS = 0.03, 5
# However widely comparable parts spread, a result under this share of the slowest of them is not noise.
CLEAR_SHARE = 0.85
# This factor turns the median absolute deviation into a standard deviation that a few outliers do not move.
MAD_TO_DEVIATION = 1.4826


class Noise:
    def __init__(self, figures: Sequence[Finding], findings: Iterable[Finding]) -> None:
        """Work out the noise for `figures`, the failures to be judged, from `findings`, all that the run has."""
        alike: dict[Hashable, list[Finding]] = defaultdict(list)
        for figure in figures:
            alike[_likeness(figure)].append(figure)
        passing = _passing_shares(figures, findings)

        self._lines: dict[Hashable, float | None] = {}
        for likeness, own in alike.items():
            given = own[0].grounds.controls
            controls = passing[likeness] if given is None else given
            self._lines[likeness] = _line(controls, [_missed_share(each) for each in own]) if controls else None

    def has_control(self, figure: Finding) -> bool:
        return self._lines[_likeness(figure)] is not None

    def covers(self, figure: Finding) -> bool:
        line = self._lines[_likeness(figure)]
        return line is not None and _missed_share(figure) >= line


def _likeness(figure: Finding) -> Hashable:
    controls = figure.grounds.controls
    # Many findings may share one long list of controls, which is not worth hashing.
    return _test_of(figure) if controls is None else id(controls)


def _test_of(finding: Finding) -> Hashable:
    return finding.check, finding.unit, finding.limit


def _passing_shares(figures: Sequence[Finding], findings: Iterable[Finding]) -> dict[Hashable, list[float]]:
    wanted = {_test_of(figure) for figure in figures if figure.grounds.controls is None}
    shares: dict[Hashable, list[float]] = defaultdict(list)
    for finding in findings if wanted else ():
        if finding.status == "fail" or not finding.measured or not finding.host or _test_of(finding) not in wanted:
            continue
        limit = finding.limit or finding.measured
        shares[_test_of(finding)].append(
            share_of_limit(finding.measured, limit, higher_is_better=finding.measured >= limit)
        )
    return shares


def _missed_share(figure: Finding) -> float:
    if not figure.measured or not figure.limit:
        return 0.0
    return share_of_limit(figure.measured, figure.limit, higher_is_better=figure.measured <= figure.limit)


def _line(passing: Sequence[float], missing: Sequence[float]) -> float:
    """Return the share of the limit under which a miss is more than noise.

    A limit may cut a healthy fleet in two, so the misses that are within the noise count as healthy results too.
    """
    usual = list(passing)
    while True:
        middle = statistics.median(usual)
        deviation = MAD_TO_DEVIATION * statistics.median(abs(share - middle) for share in usual)
        line = middle - max(NOISE_SHARE * middle, NOISE_DEVIATIONS * deviation)
        line = max(line, CLEAR_SHARE * min(usual))
        widened = [*passing, *(share for share in missing if share >= line)]
        if len(widened) <= len(usual):
            return line
        usual = widened
