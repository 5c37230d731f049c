"""What a finished plan gives each host, and what it gives the report."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from ...module_utils._model.jobs import SCRATCH_PLACES
from ...module_utils._model.survey import Survey
from .._core import subjects
from .._core.checks.run import RunCheck
from .._core.findings import Finding, Outcome
from .._core.topology import Topology
from .._plan.plan import HostPlan
from .planning import Planning

REPORTED = (
    "interface",
    "address",
    "family",
    "transport",
    "hcas",
    "gpu_count",
    "nccl_version",
    "candidates",
    "rdma_candidates",
)
IN_BATCHES = Finding(
    check=RunCheck.COVERAGE,
    status="warn",
    subject=subjects.Fleet(),
    summary="The play runs in batches, so no path from one batch to another was tried.",
    remedy="A host keeps the network that was proven for it earlier. Run without serial to prove the whole cluster.",
)


@dataclass(frozen=True, kw_only=True)
class PlannedHost:
    """One host's share of a plan. It is small, so that the host's own steps need not load the cluster's."""

    plan: HostPlan
    survey: Survey | None = None
    nccl_conf: Mapping[str, Any] = field(default_factory=dict)
    pcie: Mapping[str, Any] | None = None
    # The finding for the failed call that ended the plan for this host.
    failure: Finding | None = None
    # The failing findings that name the host.
    faults: tuple[Finding, ...] = ()
    # Where tools are unpacked. A launch needs the same path on every node.
    scratch_place: str = SCRATCH_PLACES[0]

    @property
    def is_cut_off(self) -> bool:
        """Return whether a fault that names the host leaves it without a network."""
        return bool(self.faults) and not self.plan.ready

    def as_result(self) -> dict[str, Any]:
        """Return the keys of fabric_plan_result."""
        result = {each.name: getattr(self.plan, each.name) for each in fields(HostPlan) if each.name != "wiring"}
        saved = asdict(self.plan.saved) if self.plan.saved else None
        return result | {"saved": saved, "nccl_conf": self.nccl_conf}


def planned_hosts(planning: Planning) -> dict[str, PlannedHost]:
    """Return the share of every host of the plan, and of every partner."""
    planned = {}
    scratch_place = _scratch_place(planning)
    for cluster, plan in planning.plans.items():
        faults: dict[str, list[Finding]] = {}
        for finding in plan.findings:
            if finding.status == "fail":
                for name in finding.named_hosts:
                    faults.setdefault(name, []).append(finding)
        partners = [member.name for member in planning.partners(cluster)]
        for name in (*planning.scopes[cluster].hosts, *partners):
            member, own = planning.members[name], plan.hosts.get(name, HostPlan())
            planned[name] = PlannedHost(
                # All hosts share the topology, which the plan keeps once.
                plan=replace(own, wiring=replace(own.wiring, topology=Topology())),
                survey=member.survey,
                nccl_conf=member.nccl_conf,
                pcie=member.pcie,
                failure=member.failure,
                faults=tuple(faults.get(name, ())),
                scratch_place=scratch_place,
            )
    return planned


def plan_outcomes(planning: Planning) -> dict[str, Outcome]:
    """Return each host's share of provision.json. The first host of a cluster carries what concerns them all."""
    outcomes: dict[str, Outcome] = {}
    for cluster, plan in planning.plans.items():
        hosts = planning.scopes[cluster].hosts
        own = {name: _outcome(planning, name, plan.hosts.get(name, HostPlan())) for name in hosts}
        carrier = own[min(own)]
        carrier.cluster = {cluster: {"coverage": plan.coverage, "shared_socket_ifname": plan.shared_socket_ifname}}
        for finding in plan.findings:
            own.get(finding.host or "", carrier).findings.append(finding)
        outcomes |= own
    return outcomes


def as_one_batch(planning: Planning, *, other_batches: Collection[str]) -> Planning:
    """Replace the warnings about left-out hosts with one about batches, where those hosts are only in other batches."""
    plans = {}
    for cluster, plan in planning.plans.items():
        findings = []
        for finding in plan.findings:
            is_about_left_out = finding.check is RunCheck.COVERAGE and isinstance(finding.subject, subjects.Fleet)
            if is_about_left_out and finding.hosts and all(name in other_batches for name in finding.hosts):
                findings.append(IN_BATCHES)
            else:
                findings.append(finding)
        plans[cluster] = replace(plan, findings=findings)
    return replace(planning, plans=plans)


def _scratch_place(planning: Planning) -> str:
    """Return the first place from which the most nodes can run a program."""
    unfit = Counter[str]()
    for member in planning.members.values():
        unfit.update(member.survey.unfit_scratch_places if member.survey else ())
    return min(SCRATCH_PLACES, key=lambda place: unfit[place])


def _outcome(planning: Planning, name: str, plan: HostPlan) -> Outcome:
    member = planning.members[name]
    outcome = Outcome(details={key: getattr(plan, key) for key in REPORTED})
    if member.survey:
        outcome.details["gpu_vendor"] = member.survey.gpu.vendor.name
    if member.cluster:
        outcome.details["cluster"] = member.cluster
    if member.failure:
        outcome.findings.append(member.failure)
    return outcome
