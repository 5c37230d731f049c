"""The layer `platform`, across hosts: counts and links against declared values, or else against comparable hosts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...._core import subjects
from ...._core.checks.check import Check
from ...._core.checks.network import NetworkCheck
from ...._core.checks.platform import PlatformCheck
from ...._core.findings import Finding
from ...._core.limit import set_by_user
from ...._core.majority import commonest
from ...._core.vocabulary import Status
from ...._core.words import counted, listing
from ...fleet import Host
from ...limits import Hardware
from ...tenant.findings import granted_gpu_findings
from .cliques import clique_findings
from .nvlink_fabric import fabric_health_findings
from .pcie import adapter_link_findings, gpu_link_findings
from .versions import version_findings


def fleet_findings(hosts: Sequence[Host], hardware: Hardware) -> Iterator[Finding]:
    yield from gpu_counts(hosts)
    for host in hosts:
        yield from _declared_network(host, is_alone=len(hosts) == 1)
    yield from adapter_link_findings(hosts, hardware)
    yield from gpu_link_findings(hosts, hardware)
    yield from fabric_health_findings(hosts)
    yield from clique_findings(hosts)
    yield from version_findings(hosts)


def gpu_counts(hosts: Sequence[Host]) -> Iterator[Finding]:
    yield from (_foreign_gpus(host) for host in hosts if host.seen.foreign_gpus)
    hosts = [host for host in hosts if not host.seen.foreign_gpus]
    yield from granted_gpu_findings(hosts)
    by_model = defaultdict(list)
    for host in hosts:
        by_model[host.gpu_model].append(_on_the_node(host))
    # A host with no GPU at all has no model to be compared by.
    by_model[None] = [_on_the_node(host) for host in hosts]
    wanted = {model: _count_of_like_hosts(counts) for model, counts in by_model.items() if counts}
    for host in hosts:
        yield _gpu_count(host, wanted[host.gpu_model])


def _on_the_node(host: Host) -> int:
    return len(host.gpu.gpus) + len(host.others_gpus)


def _count_of_like_hosts(counts: Sequence[int]) -> int:
    """Return the count to expect: the highest that is under twice the usual one.

    Most hosts may have lost a GPU. But a host with twice as many, or more, is another kind of server.
    """
    usual = commonest(counts)
    return max((count for count in counts if count < 2 * usual), default=usual)


def _gpu_count(host: Host, like: int) -> Finding:
    # A tenant declares the job's GPUs, and not the node's.
    found, declared = _on_the_node(host), None if host.tenancy else host.options.gpu_count
    wanted, basis = (declared, set_by_user("gpu_count")) if declared else (like, "what comparable hosts have")
    status: Status = "pass"
    summary, remedy = f"It has {counted(found, 'GPU')}.", None
    if found != wanted:
        summary = f"It has {counted(found, 'GPU')}, and should have {wanted} ({basis})."
        status = "fail" if declared or found < wanted else "warn"
        remedy = "If it is another kind of server, give it its own fabric_verify_gpu_count."
    if found < wanted:
        remedy = "Read the kernel's log for a GPU that fell off the bus, and power-cycle the host."
    return Finding(
        check=PlatformCheck.GPU_COUNT,
        status=status,
        subject=subjects.Host(host.name),
        summary=summary,
        remedy=remedy,
        measured=found,
        limit=wanted,
        unit="GPUs",
        basis=basis,
    )


def _foreign_gpus(host: Host) -> Finding:
    return Finding(
        check=PlatformCheck.GPU_SUPPORTED,
        status="fail",
        subject=subjects.Host(host.name),
        summary=f"It has accelerators that we cannot drive, so they are untested: {listing(host.seen.foreign_gpus)}.",
        remedy="To verify its network alone, set fabric_verify_layers: fabric.",
    )


def _may_understate(host: Host, name: str) -> bool:
    """Return whether the port may state a lower rate than it has, so that only traffic can show the declared rate."""
    if name not in host.rails_by_name or name in host.seen.port_speeds:
        return False
    return host.traits.may_hide_planes or not host.traits.states_true_rate(host.ports[name])


def _declared_network(host: Host, *, is_alone: bool) -> Iterator[Finding]:
    """Compare the host's network with the declared values.

    The planner has already compared the hosts with each other.
    """
    options, socket = host.options, host.plan.wiring.socket
    speeds = host.seen.port_speeds
    links = [(rail.name, max(rail.rate_gbit_s, speeds.get(rail.name, 0)), rail.mtu) for rail in host.working_rails]
    if not host.rails and socket:
        links = [(socket.interface, socket.speed_gbit_s or 0, socket.mtu)]

    def differs(check: Check, variable: str, device: str | None, found: float, wanted: float, unit: str) -> Finding:
        has = "1 rail" if (found, unit) == (1, "rails") else f"{found:g} {unit}"
        summary = f"{device or 'It'} has {has}, and should have {wanted:g}."
        return Finding(
            check=check,
            status="fail",
            subject=subjects.port_or_host(host.name, device),
            summary=summary,
            remedy="Check the adapter, its cable and the switch's settings.",
            measured=found,
            limit=wanted,
            unit=unit,
            basis=set_by_user(variable),
        )

    if options.rail_count is not None and options.rail_count != len(host.rails):
        yield differs(NetworkCheck.RDMA_PORT_COUNT, "rail_count", None, len(host.rails), options.rail_count, "rails")
    if options.transport not in (None, host.transport):
        summary = f"Its transport is {host.transport}, and should be {options.transport}."
        yield Finding(
            check=NetworkCheck.TRANSPORT,
            status="fail",
            subject=subjects.Host(host.name),
            summary=summary,
            remedy="The report gives the reason why each RDMA port lost.",
        )
    for name, rate, mtu in links:
        if options.rate_gbit_s and rate < options.rate_gbit_s:
            finding = differs(NetworkCheck.RDMA_PORT_RATE, "rate_gbit_s", name, rate, options.rate_gbit_s, "Gb/s")
            if not _may_understate(host, name):
                yield finding
            elif "fabric" not in options.layers or is_alone:
                remedy = "Such a port may carry more than it states. Let the layer fabric measure it with a partner."
                yield replace(finding, status="warn", remedy=remedy)
        if options.mtu and mtu not in (None, options.mtu):
            yield differs(NetworkCheck.RDMA_MTU, "mtu", name, mtu or 0, options.mtu, "bytes of MTU")
    if host.rails and len(host.working_rails) == len(host.rails):
        states = listing(f"{rail.name} at {rail.rate_gbit_s:g} Gb/s" for rail in host.rails)
        yield Finding(
            check=NetworkCheck.RDMA_PORT,
            status="pass",
            subject=subjects.Host(host.name),
            summary=f"Every rail is active: {states}.",
        )
