"""The cluster step that proves and chooses each cluster's network: survey, borrow partners, probe, decide."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from .._plan import cluster as planner
from .._plan.plan import Plan, make_plan
from .._verify.partners import WANTED_PARTNERS, no_partner_finding
from .members import Member, after_survey, survey_call
from .probing import ProbeRequest, after_probes, probe_requests, stop_calls
from .steps import Answer, Request


@dataclass(frozen=True, kw_only=True)
class Scope:
    """The hosts of one cluster."""

    hosts: Sequence[str]
    # The hosts that failed before the step began, and the hosts that the run leaves out.
    lost: Sequence[str] = ()
    left_out: Sequence[str] = ()
    # The pattern of hosts from which partners are borrowed, as the user wrote it. With None, none are borrowed.
    partner_pattern: str | None = None
    # The hosts that may be asked to be partners, best first.
    candidates: Sequence[Member] = ()
    # For each host that the pattern matches but that cannot be asked at all, the reason.
    unfit: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Planning:
    # Each cluster's hosts, by cluster name.
    scopes: Mapping[str, Scope]
    # Every host that has been called, including the partners and the hosts that were rejected as partners.
    members: Mapping[str, Member]
    requests: Mapping[str, Request]
    # The clusters that have had a round of probes, and the plans that are final.
    probed: frozenset[str] = frozenset()
    plans: Mapping[str, Plan] = field(default_factory=dict)

    @property
    def is_decided(self) -> bool:
        return len(self.plans) == len(self.scopes)

    def advance(self, answers: Mapping[str, Answer]) -> Planning:
        if self.is_decided:
            return replace(self, requests={})
        step = replace(self, members=self._members_after(answers), requests={})
        for cluster in self.scopes:
            if cluster not in self.plans:
                step = step._with_next_round(cluster)
        return replace(step, requests=stop_calls(step.members)) if step.is_decided else step

    def asked(self, cluster: str) -> list[Member]:
        """Return the hosts that have been asked to be the cluster's partners."""
        names = (candidate.name for candidate in self.scopes[cluster].candidates)
        return [self.members[name] for name in names if name in self.members]

    def partners(self, cluster: str) -> list[Member]:
        return [member for member in self.asked(cluster) if member.refusal is None]

    def _members_after(self, answers: Mapping[str, Answer]) -> dict[str, Member]:
        members = dict(self.members)
        for host, request in self.requests.items():
            if isinstance(request, ProbeRequest):
                members |= after_probes(members, host, request, answers[host])
            else:
                members[host] = after_survey(members[host], answers[host])
        return members

    def _with_next_round(self, cluster: str) -> Planning:
        scope = self.scopes[cluster]
        partners = self.partners(cluster)
        unasked = [candidate for candidate in scope.candidates if candidate.name not in self.members]
        if more := {candidate.name: candidate for candidate in unasked[: WANTED_PARTNERS - len(partners)]}:
            surveys = {name: survey_call(candidate) for name, candidate in more.items()}
            return replace(self, members={**self.members, **more}, requests={**self.requests, **surveys})

        members = {member.name: member for member in (*(self.members[name] for name in scope.hosts), *partners)}
        plan = make_plan(_planner_input(scope, members, partners=[member.name for member in partners]))
        if plan.probes:
            probes = probe_requests(members, plan, may_relay=() if cluster in self.probed else set(scope.hosts))
            return replace(self, probed=self.probed | {cluster}, requests={**self.requests, **probes})
        if scope.partner_pattern and not partners:
            plan = self._without_partners(cluster, plan, pattern=scope.partner_pattern)
        return replace(self, plans={**self.plans, cluster: plan})

    def _without_partners(self, cluster: str, plan: Plan, *, pattern: str) -> Plan:
        """Return the plan with no host ready. Partners were asked for, so a choice without them must not be written."""
        scope = self.scopes[cluster]
        refused = {**scope.unfit, **{member.name: str(member.refusal) for member in self.asked(cluster)}}
        finding = no_partner_finding(scope.hosts, pattern=pattern, refused=refused)
        hosts = {name: replace(own, ready=False) for name, own in plan.hosts.items()}
        return replace(plan, hosts=hosts, findings=[*plan.findings, finding])


def start_planning(members: Sequence[Member], scopes: Mapping[str, Scope]) -> Planning:
    """Return the step at its first round, which surveys the members."""
    return Planning(
        scopes=scopes,
        members={member.name: member for member in members},
        requests={member.name: survey_call(member) for member in members},
    )


def _planner_input(scope: Scope, members: Mapping[str, Member], *, partners: Sequence[str]) -> planner.Cluster:
    nodes, lost = [], list(scope.lost)
    for name, member in members.items():
        if member.survey and not member.failure:
            nodes.append(planner.Node(name, member.survey, member.options, list(member.probed), member.switch_answer))
        else:
            lost.append(name)
    return planner.Cluster(nodes, lost, scope.left_out, partners=partners)
