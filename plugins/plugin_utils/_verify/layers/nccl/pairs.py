"""A collective on pairs of hosts, which finds a slow host as the fabric's tests find a slow port."""

from __future__ import annotations

import statistics
from collections.abc import Mapping, Sequence

from ...._core.checks.jobs import JobCheck
from ...._core.evidence import UNKNOWN
from ...bench.collectives import Collectives, Result
from ...bench.runner import Case, Group
from ...blame.findings import record_findings
from ...blame.parts import Pair, Part, Reading
from ...blame.readings import Readings
from ...blame.wording import Wording
from ...fleet import Host
from ...run.rounds import hold_to_peers, investigate, place_on_leaves, run_first_rounds
from ...run.session import Session
from .limits import IMPOSSIBLE_SHARE
from .results import GROUP_REMEDY, HOST_REMEDY, LAYER, UNIT, build_of, leaf_of

FLEET_REMEDY = "Look at the lower layers' findings, then at the NCCL settings and the library."


def on_pairs(session: Session, collectives: Collectives, case: Case) -> tuple[list[Host], float | None]:
    """Run a collective on pairs of hosts.

    Return the hosts that passed, and what a pair usually gives if the whole cluster should come near that.
    """
    # Within an NVLink clique a pair is several times as fast as over the rails, so partners come from one clique.
    cliques = collectives.limits.pair_cliques(collectives.hosts)
    outsiders = [host for host, clique in cliques.items() if clique is None]
    # A lone host outside the cliques has no partner, and is measured with the whole cluster.
    unpaired = outsiders if len(outsiders) == 1 < len(cliques) else []
    pairs = _Pairs(collectives, case, {host: clique for host, clique in cliques.items() if host not in unpaired})
    readings = pairs.readings
    place_on_leaves(session, readings.parts)
    run_first_rounds(session, readings, pairs.measure, f"hosts, {case.collective} in a ring")
    hold_to_peers(readings, "hosts")
    rulings = investigate(session, readings, pairs.measure)
    record_findings(rulings, pairs.wording(), session.ledger)
    failed = {*rulings.faulty, *rulings.unproven}
    passed = [part for part in readings.parts if part not in failed]
    is_comparable = passed and case.collective == "all_reduce" and len(set(cliques.values())) == 1
    usual = statistics.median(map(readings.best, passed)) if is_comparable else None
    return [pairs.hosts[part] for part in passed] + unpaired, usual


class _Pairs:
    def __init__(self, collectives: Collectives, case: Case, cliques: Mapping[Host, str | None]) -> None:
        self._collectives, self._case = collectives, case
        self.hosts = hosts = {self._part(host, clique): host for host, clique in cliques.items()}
        self.readings = Readings(list(hosts), lambda part: collectives.is_gone(hosts[part]))
        # For each host, its last run that failed with a known cause.
        self._explained: dict[Part, Result] = {}

    def measure(self, pairs: Sequence[Pair], retest: bool) -> list[list[Reading]]:
        pairs = [pair for pair in pairs if not any(map(self.readings.is_gone, pair))]
        results = self._collectives.run([self._group(pair) for pair in pairs], self._case, retest)
        readings = []
        for pair, result in zip(pairs, results):
            if result.remedy:
                self._explained |= dict.fromkeys(pair, result)
            if not any(map(self.readings.is_gone, pair)):
                readings.append([self._reading(pair, result)])
        return readings

    def wording(self) -> Wording:
        known_remedy = next((result.remedy for result in self._explained.values()), None)
        return Wording(
            check=JobCheck.NCCL_PAIRS,
            layer=LAYER,
            unit=UNIT,
            part_remedy=lambda part: self._explained.get(part, Result()).remedy or HOST_REMEDY,
            path_remedy=known_remedy or GROUP_REMEDY,
            fleet_remedy=known_remedy or FLEET_REMEDY,
            commands=lambda pair: self._collectives.commands(self._group(pair), self._case),
            context=lambda part: self._collectives.context(self._group((part, part)), self._case),
            subject=f"{self._case.collective}: ",
        )

    def _part(self, host: Host, clique: str | None) -> Part:
        in_clique = clique is not None
        like = (build_of(host), in_clique)
        part = Part(host=host.name, device=None, lane=clique, fabric=clique, like=like, switch=leaf_of(host))
        part.hold_to(self._collectives.limits.pair_limit(host, self._case.collective, in_clique=in_clique))
        return part

    def _group(self, pair: Pair) -> Group:
        return [self.hosts[part] for part in pair]

    def _reading(self, pair: Pair, result: Result) -> Reading:
        ceiling = self._collectives.limits.ceiling(self._group(pair))
        if result.value and ceiling and result.value > ceiling:
            rails = ceiling / IMPOSSIBLE_SHARE
            error = f"{result.value:g} GB/s is more than the rails' {rails:g}, so it did not cross the network"
            return Reading(*pair, error=error, details=result.details, evidence=UNKNOWN)
        culprit = next((part for part in pair if self.hosts[part] is result.culprit), None)
        return Reading(
            *pair,
            value=result.value,
            error=result.error,
            culprit=culprit,
            details=result.details,
            evidence=result.evidence,
        )
