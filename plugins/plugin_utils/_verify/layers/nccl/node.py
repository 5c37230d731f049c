"""A collective within each host."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

from ...._core import subjects
from ...._core.checks.jobs import JobCheck
from ...._core.limit import Limit
from ...._core.words import counted
from ...bench.collectives import Collectives, Result
from ...bench.runner import Case
from ...blame.parts import FEWEST_TO_COMPARE
from ...fleet import Host
from ...limits import from_peers
from ...run.session import Session
from .results import HOST_REMEDY, LAG_SHARE, LAYER, RETESTS, Judged, build_of, fails, is_slow, median


def on_each_host(session: Session, collectives: Collectives, case: Case) -> None:
    def run(hosts: list[Host], *, retest: bool) -> dict[Host, Result]:
        hosts = [host for host in hosts if not collectives.is_gone(host)]
        if not hosts:
            return {}
        session.start_round(f"{case.collective} within {counted(len(hosts), 'host')}{' again' if retest else ''}")
        return dict(zip(hosts, collectives.run([[host] for host in hosts], case, retest)))

    first = run(collectives.hosts, retest=False)
    limits = _limits(collectives, first, case)
    usual = _usual_figures(first)
    results = {host: [result] for host, result in first.items()}
    for _ in range(RETESTS):
        doubted = [host for host, own in results.items() if _needs_a_retest(own, limits[host], usual[host])]
        for host, result in run(doubted, retest=True).items():
            results[host].append(result)

    for host, own in results.items():
        if collectives.is_gone(host):
            continue
        # A hang or a wrong value still counts if a later run does not show it.
        result = next((each for each in own if each.error), None) or median(own)
        judged = Judged(
            check=JobCheck.NCCL_NODE,
            collectives=collectives,
            group=[host],
            case=case,
            result=result,
            limit=limits[host],
        )
        session.ledger.figures.append(judged.figure())
        evidence = result.evidence.repeated(misses=sum(fails(each, limits[host]) for each in own), partners=None)
        finding = judged.finding(subjects.Host(host.name), lead="Within it", evidence=evidence)
        if finding.status == "pass" and _lags(result, usual[host]):
            summary = f"{finding.summary} That is on retest, and comparable hosts reach {usual[host]:.4g}."
            finding = replace(finding, status="warn", summary=summary, remedy=HOST_REMEDY)
        session.ledger.add(LAYER, [finding])


def _needs_a_retest(results: Sequence[Result], limit: Limit, usual: float) -> bool:
    """Return whether to run again.

    An error may be a costly hang, so it gets one retest, and only if that can prove it.
    """
    if any(result.error for result in results):
        return len(results) == 1 and results[0].evidence.kind == "figure"
    return is_slow(results[0], limit) or _lags(results[0], usual)


def _lags(result: Result, usual: float) -> bool:
    return bool(result.value and result.value < LAG_SHARE * usual)


def _usual_figures(results: Mapping[Host, Result]) -> dict[Host, float]:
    """Return for each host the median of comparable hosts, or zero where they are too few."""
    values = _by_build(results)
    medians = {build: statistics.median_high(own) for build, own in values.items() if len(own) >= FEWEST_TO_COMPARE}
    return {host: medians.get(build_of(host), 0) for host in results}


def _by_build(results: Mapping[Host, Result]) -> dict[Hashable, list[float]]:
    values: dict[Hashable, list[float]] = defaultdict(list)
    for host, result in results.items():
        values[build_of(host)] += [result.value] if result.value else []
    return values


def _limits(collectives: Collectives, results: Mapping[Host, Result], case: Case) -> dict[Host, Limit]:
    of_peers = {build: from_peers(own, "hosts") for build, own in _by_build(results).items()}
    limits = {}
    for host in results:
        derived = collectives.limits.limit(host, case.collective, [host])
        limits[host] = derived if derived.value else of_peers[build_of(host)]
    return limits
