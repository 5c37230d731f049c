"""Judge what planning and the inspection found, before any load."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...._core import subjects
from ...._core.checks.check import Check
from ...._core.checks.network import NetworkCheck
from ...._core.checks.platform import PlatformCheck
from ...._core.evidence import UNPROVEN
from ...._core.findings import Finding
from ...._core.majority import commonest
from ...._core.vocabulary import Layer, Status
from ...._core.words import counted, listing
from ...fleet import Fleet
from ...run.session import Session
from ...tenant.findings import settings_findings, unread_findings
from ..common.gpu_health import unread_log_findings
from .chassis import chassis_findings
from .fleet import fleet_findings, gpu_counts
from .host import host_findings
from .links import judge_links

GPU_LAYERS = {"gpu_compute", "gpu_peer", "gpudirect", "nccl"}
# Provisioning only warns of these checks.
GRAVER: dict[Check, Status] = {NetworkCheck.RDMA_VERBS: "fail"}
# The rails that these checks name are not measured, so they fail a run of any layer.
STOP_RAILS = (NetworkCheck.GID_INDEX, NetworkCheck.PARTITION_KEY)


def judge_platform(session: Session, layers: Sequence[Layer]) -> None:
    """Judge what was read on the hosts.

    The plan's findings count in every run, because measuring needs a working plan.
    """
    fleet, ledger, lowest = session.fleet, session.ledger, layers[0]
    hosts, is_asked_for = list(fleet.hosts.values()), lowest == "platform"
    findings = [_as_verified(finding, fleet) for finding in fleet.findings]
    if is_asked_for:
        planned = [each for each in findings if not _is_said_better(fleet, each)]
        ledger.add(lowest, (replace(each, status=GRAVER.get(each.check, each.status)) for each in planned))
    else:
        ledger.add(lowest, findings)
    ledger.add("fabric" if not is_asked_for and "fabric" in layers else lowest, _dead_fabric(fleet))
    if hosts and is_asked_for:
        ledger.enter(lowest, fleet.hosts)
        ledger.add(lowest, fleet_findings(hosts, session.hardware))
        for host in hosts:
            ledger.add(lowest, host_findings(host))
        ledger.add(lowest, unread_log_findings(hosts))
        ledger.add(lowest, chassis_findings(hosts))
        ledger.add(lowest, unread_findings(hosts))
        judge_links(session)
    elif hosts and GPU_LAYERS.intersection(layers):
        # A host whose GPUs are gone would be skipped by these layers, and pass.
        ledger.add(lowest, (each for each in gpu_counts(hosts) if each.status == "fail"))
    ledger.add(lowest, settings_findings(hosts))


def _as_verified(planned: Finding, fleet: Fleet) -> Finding:
    if planned.check in STOP_RAILS:
        return replace(planned, status="fail")
    host = fleet.hosts.get(planned.host or "")
    # Only an agent can be asked whether its host is idle.
    if planned.grounds.kind == "figure" and not (host and host.agent):
        return replace(planned, evidence=UNPROVEN)
    return planned


def _is_said_better(fleet: Fleet, planned: Finding) -> bool:
    """Return whether the findings on a host's GPU health say more about its driver than this one from the plan."""
    return planned.check is PlatformCheck.NVIDIA_SMI and planned.host in fleet.hosts


def _dead_fabric(fleet: Fleet) -> Iterator[Finding]:
    if not fleet.dead_fabric:
        return
    dead = {host.name: host.plan.wiring.dead_ports for host in fleet.hosts.values() if host.plan.wiring.dead_ports}
    troubles = [(name, trouble) for ports in dead.values() for name, trouble in ports.items()]
    names, usual = listing(name for name, _ in troubles), commonest(trouble for _, trouble in troubles)
    yield Finding(
        check=NetworkCheck.RDMA_PORT,
        status="fail",
        subject=subjects.Fleet(list(dead)),
        summary=f"No RDMA rail works. On {counted(len(dead), 'host')}, {names} cannot be used. Typical: {usual}.",
        remedy=(
            "Check the switches, the subnet manager and the cables. If the cluster is meant to use TCP, "
            "put the ports in fabric_plan_exclude_rdma_ports."
        ),
    )
