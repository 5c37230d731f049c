"""The rails' latency. It is measured on the pairs of the bandwidth test, and judged after it."""

from __future__ import annotations

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ...._core.checks.fabric import FabricCheck
from ...bench import point_to_point as benchmarks
from ...blame.findings import record_findings
from ...blame.parts import FEWEST_HOSTS_WITH_UPLINKS, Pair, Part, Reading, count_hosts, crosses_uplinks, lanes_of
from ...blame.readings import Readings
from ...blame.rulings import rule
from ...blame.standing import Standing
from ...blame.wording import Wording
from ...limits import latency_limit
from ...run import flows
from ...run.rounds import hold_to_peers, study_of
from ...run.session import Session
from ..common.remedies import port_remedy

REMEDY = "Check its cable and switch port, and the CPU's power saving and NUMA placement."
# Two ports are on one switch if they answer each other within this share of the time that they take with others.
NEAR_SHARE = 0.9
# When more than this share of the pairs miss the default, the paths are long, and retests would single nobody out.
WIDESPREAD_SHARE = 0.1
MOST_RUNS = 3


class Latency:
    def __init__(self, session: Session, parts: Sequence[Part]) -> None:
        self._session, self._test = session, benchmarks.write_latency(session.fleet)
        # Each port has a twin here, which holds the limit for latency.
        self._twins = {part: replace(part) for part in parts}
        for twin in self._twins.values():
            host = session.fleet.hosts[twin.host]
            twin.hold_to(latency_limit(host, host.rails_by_name[str(twin.device)]))
        left_out: set[Part] = set()
        self._left_out = left_out

        # A method would tie the readings into a cycle, which outlives the layer.
        def is_gone(twin: Part) -> bool:
            return twin in left_out or session.is_absent(twin.host)

        self._readings = Readings(list(self._twins.values()), is_gone, higher_is_better=False)

    def measure(self, pairs: Iterable[Pair], *, retest: bool) -> None:
        """Measure the pairs' latency. In a retest, only the pairs with a port that has not yet passed are measured."""
        twins = [(self._twins[one], self._twins[other]) for one, other in pairs]
        if due := [pair for pair in twins if not retest or not all(map(self._readings.is_proven, pair))]:
            self._readings.record(self._best_of_a_few(due, retest=False))

    def may_share_a_switch(self, parts: Sequence[Part]) -> bool:
        """Return whether any two of these ports answer each other sooner than they answer other ports."""
        lane = max(
            lanes_of(self._twins[part] for part in parts if self._readings.best(self._twins[part])), key=len, default=[]
        )
        hosts = {part.host for part in parts}
        others = [
            each for each in self._readings.parts if lane and each.lane == lane[0].lane and each.host not in hosts
        ]
        others = list(filter(self._readings.best, others))
        among = self._delays(zip(lane[::2], lane[1::2])) + self._delays(zip(lane[1::2], lane[2::2]))
        beyond = self._delays(zip(lane, others[:: len(others) // len(lane) or 1])) if among else []
        return bool(beyond) and min(among) < NEAR_SHARE * statistics.median_high(beyond)

    def _delays(self, pairs: Iterable[Pair]) -> list[float]:
        return [each.value for each in flows.run_unrecorded(self._session, self._test, list(pairs)) if each.value]

    def judge(self, bandwidth: Wording, *, without: Iterable[Part]) -> None:
        """Judge the latencies, `without` the ports that are known to be bad, for which one finding is enough."""
        session, readings, hosts = self._session, self._readings, self._session.fleet.hosts
        self._left_out.update(self._twins[part] for part in without)
        for part, twin in self._twins.items():
            twin.fabric, twin.switch, twin.leaf = part.fabric, part.switch, part.leaf
        hold_to_peers(readings, "ports")
        study = study_of(session, readings, lambda pairs, retest: self._best_of_a_few(pairs, retest=retest))
        standing = study.standing if _is_only_distance(study.standing) else study.settle()
        wording = replace(
            bandwidth,
            check=FabricCheck.WRITE_LATENCY,
            unit=self._test.unit,
            part_remedy=lambda twin: port_remedy(hosts[twin.host], twin.device, REMEDY),
            commands=flows.reproduction(session, self._test),
            context=lambda _: benchmarks.LATENCY_CONTEXT,
            missed=lambda twin: "fail" if twin.limit_is_the_users else "warn",
        )
        record_findings(rule(standing, may_share_a_switch=lambda _: False), wording, session.ledger)

    def _best_of_a_few(self, pairs: Sequence[Pair], *, retest: bool) -> list[list[Reading]]:
        """Measure the pairs, repeating a miss at once, because the test is so short that one interruption spoils it."""
        results: dict[Pair, list[Reading]] = {}
        for run in range(MOST_RUNS):
            for own in flows.measure(self._session, self._test, pairs, retest or run > 0):
                earlier = results.get(own[0].pair, own)
                is_whole = all(each.value for each in own)
                results[own[0].pair] = list(map(_faster, earlier, own)) if is_whole else own
            pairs = [pair for pair, own in results.items() if _is_late(own)]
        return list(results.values())


def _is_only_distance(standing: Standing) -> bool:
    missed = [trial for trial in standing.trials if trial.missed]
    if not missed or any(not trial.score or trial.ends[0].limit_is_the_users for trial in missed):
        return False
    if all(crosses_uplinks(*trial.ends) for trial in missed):
        return True
    is_large = count_hosts(standing.parts) >= 2 * FEWEST_HOSTS_WITH_UPLINKS
    return is_large and len(missed) > WIDESPREAD_SHARE * len(standing.trials)


def _faster(one: Reading, other: Reading) -> Reading:
    return min(one, other, key=lambda reading: reading.value or 0)


def _is_late(readings: Sequence[Reading]) -> bool:
    is_whole = all(each.value for each in readings)
    return is_whole and any(each.source.limit and (each.value or 0) > each.source.limit for each in readings)
