"""Compare NCCL's own log of a run with the plan."""

from __future__ import annotations

from ....module_utils._parsers.nccl_log_host import HostLog
from ..._core import subjects
from ..._core.checks.jobs import JobCheck
from ..._core.checks.settings import SettingsCheck
from ..._core.evidence import JOB, READ, UNPROVEN, Evidence
from ..._core.findings import Finding
from ..._core.words import listing
from ..._provision.peermem_findings import mechanism
from ..fleet import Host


def departure_from_plan(host: Host, log: HostLog | None, *, run_failed: bool) -> Finding | None:
    """Return the gravest way in which NCCL departed from the plan, if any. The others follow from it."""
    if log is None or log.network is None:
        return None if run_failed else _silent_log(host)
    # NCCL lists the rails beside other tenants' GPUs too.
    rails = {rail.name for rail in host.rails if not rail.trouble}
    finding = _other_transport(host, log, log.network) or _other_interface(host, log) or _other_ports(host, log, rails)
    if finding or run_failed:
        return finding
    is_near = any("PIX" in distances or "PXB" in distances for distances in host.distances.values())
    return _no_gpudirect(host) if is_near and log.gpudirect is False else None


def departure_when_pinned(host: Host, log: HostLog | None, *, port: str, run_failed: bool) -> Finding | None:
    """Return how NCCL departed from a run that was told to use this one port, and GPUDirect at any distance."""
    if log is None or log.network is None:
        return None if run_failed else _silent_log(host)
    finding = _other_transport(host, log, log.network) or _other_ports(host, log, {port})
    if finding or run_failed or log.gpudirect:
        return finding
    return _silent_log(host) if log.gpudirect is None else _no_gpudirect(host)


def _evidence(host: Host) -> Evidence:
    """Return the evidence for a wrong choice by NCCL.

    The choice shows the host's own state only where the run brought no settings or software with it.
    """
    if host.tenancy or host.has_withheld_ports:
        return JOB
    options = host.options
    has_own_software = options.container_image or options.command_prefix or options.python_environment
    return UNPROVEN if has_own_software or options.job_environment or host.seen.overrides else READ


def _remove_overrides(host: Host) -> str:
    if host.tenancy:
        return "Look in the job's environment and image for what steers NCCL, such as a network plugin."
    return f"Provision it, and remove whatever overrides {host.gpu.vendor.settings_file} for the job's user."


def _silent_log(host: Host) -> Finding:
    return Finding(
        check=JobCheck.NCCL_TRANSPORT,
        status="fail",
        # The launcher is as likely a cause as the host.
        subject=subjects.Group([host.name]),
        summary=f"{host.gpu.vendor.library}'s log does not say which network {host.name} used.",
        remedy="See that the launcher passes on the ranks' output.",
    )


def _other_transport(host: Host, log: HostLog, network: str) -> Finding | None:
    if host.traits.carried(network=network, provider=log.provider):
        return None
    used = f"{network} with the provider {log.provider}" if log.provider else network
    why = f" ({log.no_rdma_reason})" if log.no_rdma_reason else ""
    return Finding(
        check=JobCheck.NCCL_TRANSPORT,
        status="fail",
        subject=subjects.Host(host.name),
        summary=f"{host.gpu.vendor.library} used the network {used}{why}, and the plan has {host.transport}.",
        remedy=f"{host.traits.remedies.fallback} {_remove_overrides(host)}",
        evidence=_evidence(host),
    )


def _other_interface(host: Host, log: HostLog) -> Finding | None:
    used = {log.interface} if log.interface else set()
    if not host.traits.uses_rdma:
        used.update(log.socket_interfaces)
    # The node's file may spread TCP over more interfaces than the planned one.
    in_file = host.settings.get("NCCL_SOCKET_IFNAME", "").lstrip("=").split(",")
    allowed = in_file if host.socket.interface in in_file else [host.socket.interface]
    if used.issubset(allowed):
        return None
    return Finding(
        check=SettingsCheck.NCCL_INTERFACE,
        status="fail",
        subject=subjects.Port(host.name, host.socket.interface),
        summary=f"{host.gpu.vendor.library} used {listing(used)}, and the plan has {host.socket.interface}.",
        evidence=_evidence(host),
        remedy=_remove_overrides(host),
    )


def _other_ports(host: Host, log: HostLog, planned: set[str]) -> Finding | None:
    # A Data Direct device is listed under a suffix.
    used = {port.replace("_dma:", ":") for port in log.ports}
    if not host.traits.uses_nccl_ib or not used or used == planned:
        return None
    odd = used ^ planned
    return Finding(
        check=JobCheck.NCCL_PORTS,
        status="fail",
        subject=subjects.Port(host.name, odd.pop()) if len(odd) == 1 else subjects.Host(host.name),
        summary=f"{host.gpu.vendor.library} used {listing(used)}, and the plan has {listing(planned)}.",
        evidence=_evidence(host),
        remedy=_remove_overrides(host),
    )


def _no_gpudirect(host: Host) -> Finding:
    if mechanism(host.seen.peermem, host.traits.has_own_gpudirect):
        state, evidence = "though the node can and its GPUs are near enough", _evidence(host)
    else:
        state, evidence = "because the node has neither peer memory nor DMA-BUF", READ
    return Finding(
        check=JobCheck.NCCL_GPUDIRECT,
        status="fail",
        subject=subjects.Host(host.name),
        summary=f"{host.gpu.vendor.library} did not use GPUDirect RDMA, {state}.",
        remedy="Check peer memory, NCCL_NET_GDR_LEVEL and, in a virtual machine, NCCL_TOPO_FILE.",
        evidence=evidence,
    )
