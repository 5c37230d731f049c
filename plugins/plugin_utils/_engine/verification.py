"""The cluster step that follows a plan to verify or to tune: inspect the nodes, then measure each cluster."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from .._allocation.allocation import Allocation
from .._core.findings import dropped_from_play
from .._core.words import in_order
from .._tune.options import TuneOptions
from .._verify.clearing.memory import Memory
from .._verify.options import Options
from .._verify.report_model import VerifyReport
from .inspecting import InspectRequest
from .measuring import Measuring, measure, with_conductors
from .planning import Planning
from .steps import Answer


@dataclass(frozen=True, kw_only=True)
class Verification:
    # The state of each cluster, by cluster name.
    clusters: Mapping[str, Measuring]
    requests: Mapping[str, InspectRequest | Measuring]
    # The partners are inspected in the round after the hosts under test.
    partner_requests: Mapping[str, InspectRequest] = field(default_factory=dict)
    is_measuring: bool = False
    # The hosts that could not be surveyed or inspected.
    lost_hosts: frozenset[str] = frozenset()

    @property
    def is_decided(self) -> bool:
        return all(measuring.report is not None for measuring in self.clusters.values())

    @property
    def reports(self) -> dict[str, VerifyReport]:
        """Return the reports by cluster name. A tuning has none."""
        return {name: each.report for name, each in self.clusters.items() if isinstance(each.report, VerifyReport)}

    def advance(self, answers: Mapping[str, Answer]) -> Verification:
        if self.is_measuring:
            return self._with_next_conductors(self._after_conducting(answers))
        clusters = {name: _after_inspection(measuring, answers) for name, measuring in self.clusters.items()}
        step = replace(self, lost_hosts=self.lost_hosts | {host for host, answer in answers.items() if answer.failure})
        if self.partner_requests:
            return replace(step, clusters=clusters, requests=self.partner_requests, partner_requests={})
        return step._with_next_conductors({name: with_conductors(each) for name, each in clusters.items()})

    def _after_conducting(self, answers: Mapping[str, Answer]) -> dict[str, Measuring]:
        clusters = dict(self.clusters)
        for name, measuring in self.clusters.items():
            if measuring.report is None:
                answer = answers[measuring.conductors[0]]
                clusters[name] = measuring.without_conductor(answer.failure) if answer.failure else answer.result
        return clusters

    def _with_next_conductors(self, clusters: dict[str, Measuring]) -> Verification:
        requests = {}
        for name, measuring in clusters.items():
            if measuring.report is not None:
                continue
            if measuring.conductors:
                requests[measuring.conductors[0]] = measuring
            else:
                # Either nothing needs load, or no conductor is left.
                clusters[name] = measure(measuring, conductor=None)
        return replace(self, clusters=clusters, requests=requests, is_measuring=True)


def start_verification(
    planning: Planning,
    inspections: Mapping[str, InspectRequest],
    *,
    options: Options,
    tune: TuneOptions | None,
    memory: Memory,
    allocation: Allocation | None = None,
) -> Verification:
    """Return the step at its first round, which inspects the hosts under test.

    `inspections` has a request for every host and partner that was surveyed. `options` serve a cluster that has no such
    host.
    """
    clusters = {}
    own_requests: dict[str, InspectRequest] = {}
    partner_requests: dict[str, InspectRequest] = {}
    for cluster, scope in planning.scopes.items():
        plan = planning.plans[cluster]
        partners = [member.name for member in planning.partners(cluster)]
        own = {name: inspections[name] for name in scope.hosts if name in inspections}
        findings = [dropped_from_play(name) for name in scope.lost]
        for name in scope.hosts:
            if name not in own:
                findings.append(planning.members[name].failure or dropped_from_play(name))
        clusters[cluster] = Measuring(
            cluster=cluster,
            names=in_order([*scope.hosts, *scope.lost, *partners]),
            partners=partners,
            asked_hosts=[member.name for member in planning.asked(cluster)],
            options=next(iter(own.values())).options if own else options,
            tune=tune,
            memory=memory,
            allocation=allocation,
            coverage=plan.coverage,
            topology=plan.topology,
            findings=[*findings, *plan.findings],
        )
        own_requests |= own
        partner_requests |= {name: inspections[name] for name in partners if name in inspections}
    lost = frozenset(name for name, member in planning.members.items() if member.failure)
    return Verification(clusters=clusters, requests=own_requests, partner_requests=partner_requests, lost_hosts=lost)


def _after_inspection(measuring: Measuring, answers: Mapping[str, Answer]) -> Measuring:
    hosts, failures = dict(measuring.hosts), []
    for name in measuring.names:
        if name not in answers:
            continue
        failure = answers[name].failure
        if failure is None:
            hosts[name] = answers[name].result
        elif name not in measuring.partners:
            failures.append(failure)
    return replace(measuring, hosts=hosts, findings=[*failures, *measuring.findings])
