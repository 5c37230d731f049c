"""The plan for a cluster.

`make_plan` is called again after each round of probes. It takes whatever has not been tried as working, and asks for
the probes that its answer rests on. The plan stands once it asks for none, so a healthy cluster needs one round.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ...module_utils._model.cabling import SwitchQuery
from ...module_utils._model.survey import Probe, SavedPlan, SavedRail
from .._core import transports
from .._core.findings import Finding
from .._core.topology import Topology
from .._core.vocabulary import Transport
from .._core.words import in_order
from .cluster import Cluster
from .coverage import coverage_findings, describe_coverage, spare_partners
from .decision import Decision
from .mixed import split_clusters
from .rails.host_rails import HostRails
from .rails.reasons import explain_ports
from .sockets.candidates import Candidate
from .sockets.reasons import explain_candidates
from .switches.queries import switch_queries
from .wiring import Wiring, describe_wiring

# NCCL reads no more entries of NCCL_SOCKET_IFNAME.
MAX_SHARED_NAMES = 16


@dataclass(frozen=True)
class HostPlan:
    # This is False when nothing may be written on the host.
    ready: bool = False
    interface: str | None = None
    address: str | None = None
    family: str | None = None
    transport: Transport | None = None
    # The ports for NCCL_IB_HCA. It is empty too where the rails are unproven, and are left to NCCL.
    hcas: list[str] = field(default_factory=list)
    # The ports that will carry the data, whether or not NCCL is given them.
    rails: list[str] = field(default_factory=list)
    gid_index: int | None = None
    gpu_count: int = 0
    nccl_version: str | None = None
    candidates: list[dict[str, Any]] = field(default_factory=list)
    rdma_candidates: list[dict[str, Any]] = field(default_factory=list)
    # Whether to turn RDMA off, because NCCL would otherwise pick up ports that the plan rejects.
    disable_rdma: bool = False
    saved: SavedPlan | None = None
    # What can be measured, even on a host that is not ready.
    wiring: Wiring = field(default_factory=Wiring)


@dataclass(frozen=True)
class Plan:
    probes: dict[str, list[Probe]] = field(default_factory=dict)
    hosts: dict[str, HostPlan] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    coverage: dict[str, Any] = field(default_factory=dict)
    # One NCCL_SOCKET_IFNAME for launchers that copy a value to all nodes, where there is a safe one.
    shared_socket_ifname: str | None = None
    topology: Topology = field(default_factory=Topology)
    # These queries go with the first round of probes, to a few of the hosts in it.
    switch_queries: dict[str, SwitchQuery] = field(default_factory=dict)


def make_plan(cluster: Cluster) -> Plan:
    decision = Decision(cluster)
    findings = []
    if not decision.probes and (split := split_clusters(decision)):
        decision = Decision(cluster.without(split.set_aside))
        if judged := cluster.judged(split.set_aside):
            findings.append(split.finding(judged))
    if decision.probes:
        return Plan(probes=decision.probes, switch_queries=switch_queries(decision.rails, cluster, decision.probes))
    wiring, topology = describe_wiring(decision)
    candidates = explain_candidates(decision.sockets, decision.cluster)
    hosts = {}
    for host, node in cluster.nodes.items():
        if host in wiring:
            hosts[host] = _host_plan(decision.rails.hosts[host], decision, candidates[host], wiring[host])
        else:
            hosts[host] = HostPlan(gpu_count=len(node.survey.gpu.gpus), nccl_version=node.survey.nccl.version)
    findings += spare_partners(decision.findings, cluster)
    findings += coverage_findings(decision.cluster, provisions=any(plan.ready for plan in hosts.values()))
    return Plan(
        hosts=hosts,
        findings=findings,
        coverage=describe_coverage(decision.sockets, cluster),
        shared_socket_ifname=_shared_ifname(hosts, cluster),
        topology=topology,
    )


def _host_plan(own: HostRails, decision: Decision, candidates: list[dict[str, Any]], wiring: Wiring) -> HostPlan:
    node = own.node
    observed: dict[str, Any] = {
        "gpu_count": len(node.survey.gpu.gpus),
        "nccl_version": node.survey.nccl.version,
        "candidates": candidates,
        "rdma_candidates": explain_ports(own, decision.rails),
        "gid_index": decision.gids[node.name].index,
        "wiring": wiring,
    }
    link = decision.sockets.link_of(node.name)
    if link is None or node.name not in decision.usable or node.name in decision.cluster.partners:
        return HostPlan(**observed)
    return HostPlan(
        ready=True,
        interface=link.interface,
        address=link.address,
        family=link.family,
        transport=decision.rails.transport_of(node.name),
        hcas=in_order(port.name for port in own.listed_ports),
        rails=in_order(port.name for port in own.rails),
        disable_rdma=not own.rails and _nccl_would_find_ports(own),
        saved=_saved_plan(own, link, decision.cluster),
        **observed,
    )


def _nccl_would_find_ports(own: HostRails) -> bool:
    """Return whether NCCL would find RDMA ports by itself. It takes an NVSwitch management port like any other."""
    survey = own.node.survey
    openable = [port for port in survey.rdma.ports if port.device not in survey.withheld_devices]
    found = (transports.of_port(port) for port in openable if port.state == "ACTIVE")
    return any(traits and traits.uses_nccl_ib for traits in found)


def _saved_plan(own: HostRails, link: Candidate, cluster: Cluster) -> SavedPlan:
    before = own.node.survey.saved_plan
    speed = link.speed_gbit_s
    proven = not cluster.alone
    if before and (before.interface, before.family) == (link.interface, link.family):
        # Keep the best speed seen, so that a degraded link does not make a slow network look good enough to move to.
        speed = max(filter(None, (speed, before.speed_gbit_s)), default=None)
        proven = proven or before.proven
    places = {port.name: port.facts.pci.address for port in own.ports if port.facts.pci}
    names = in_order(port.name for port in own.listed_ports)
    return SavedPlan(
        interface=link.interface,
        address=link.address,
        family=link.family,
        speed_gbit_s=speed,
        proven=proven,
        rails=[SavedRail(name, places.get(name)) for name in names],
        rails_named=own.freedom == "fixed",
        rails_left_open=own.is_unproven and not names,
    )


def _shared_ifname(hosts: dict[str, HostPlan], cluster: Cluster) -> str | None:
    names = {plan.interface for plan in hosts.values() if plan.interface}
    # A host that was not seen might have any of the names.
    if not 0 < len(names) <= MAX_SHARED_NAMES or cluster.lost or cluster.is_partial:
        return None
    for host, plan in hosts.items():
        if names & cluster.nodes[host].interfaces.keys() != {plan.interface}:
            return None
    return "=" + ",".join(in_order(names))
