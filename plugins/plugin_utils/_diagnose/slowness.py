"""What makes a job slow without an error: TCP in the place of RDMA, a plugin that did not load, no GPUDirect."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from ...module_utils._parsers.nccl_log import NcclLog
from ...module_utils._parsers.nccl_log_events import Event
from ...module_utils._parsers.nccl_log_host import HostLog
from .._core import subjects, transports
from .._core.checks.logs import LogCheck
from .._core.words import in_order, listing
from .causes import libfabric, verbs
from .causes.cause import Depth
from .circumstances import is_on_other_fabric
from .fault import Fault
from .lines import Lines, events_of

_RESTORE_RDMA = (
    "Check that the job sees /dev/infiniband and has libibverbs or its vendor's plugin, that the ports are active, "
    "and that NCCL_IB_HCA and NCCL_IB_DISABLE allow them."
)
_RESTORE_EFA = transports.named("efa").remedies.fallback
_PROVIDERS = (verbs.WRONG_PROVIDER, verbs.NO_PROVIDER)


def is_on_tcp(host: HostLog) -> bool:
    return host.network == "Socket" or host.provider in ("tcp", "sockets")


def mixed_transports(log: NcclLog, lines: Lines) -> Iterator[Fault]:
    """Yield a fault if some hosts use TCP and others RDMA, because such ranks cannot connect."""
    on_tcp = _between_hosts_on_tcp(log)
    others = _on_rdma(log)
    if on_tcp and others:
        reason, remedy = _why_on_tcp(log, on_tcp, lines)
        summary = f"NCCL fell back to TCP sockets on {listing(on_tcp)}, but not on {listing(others)}.{reason}"
        yield _fallback(Depth.SETUP, subjects.host_or_group(in_order(on_tcp)), summary, remedy)


def whole_job_on_tcp(log: NcclLog, lines: Lines) -> Iterator[Fault]:
    """Yield a fault if the whole job uses TCP.

    That is only slow, and explains no error. It is HARMLESS unless the log shows that RDMA was meant.
    """
    on_tcp = _between_hosts_on_tcp(log)
    if not on_tcp or _on_rdma(log):
        return
    reason, remedy = _why_on_tcp(log, on_tcp, lines)
    unopened = {event.host for event in events_of(lines, verbs.UNOPENED, *_PROVIDERS, libfabric.ADAPTER_UNOPENED)}
    unasked = {name: host for name, host in on_tcp.items() if not _asks_for_tcp(host)}
    meant_for_rdma = in_order(name for name, host in unasked.items() if name in unopened or _expects_rdma(host))
    if meant_for_rdma:
        summary = f"NCCL fell back to TCP sockets on {listing(meant_for_rdma)}, where RDMA is set up.{reason}"
        yield _fallback(Depth.SETUP, subjects.host_or_group(meant_for_rdma), summary, remedy)
        return
    if not unasked:
        reason = " The job's settings ask for that."
    summary = f"Data between hosts flows over TCP sockets on {listing(on_tcp)}.{reason}"
    remedy = f"{remedy} Ignore this if the hosts have no RDMA."
    yield _fallback(Depth.HARMLESS, subjects.Group(in_order(on_tcp)), summary, remedy)


def plugin_not_loaded(log: NcclLog) -> Iterator[Fault]:
    """Yield a fault for hosts that use RDMA although a plugin did not load. On the others it explains the fallback."""
    hosts = in_order(name for name in _on_rdma(log) if log.hosts[name].plugin_failure)
    if hosts:
        yield Fault(
            check=LogCheck.PLUGIN,
            depth=Depth.HARMLESS,
            subject=subjects.Group(hosts),
            summary=f"A network plugin did not load on {listing(hosts)}, so NCCL uses its own transport. "
            f'The log says: "{log.hosts[hosts[0]].plugin_failure}".',
            remedy="Put the plugin and its libraries on the job's LD_LIBRARY_PATH, in a version that suits this NCCL.",
            layer="nccl",
        )


def gpudirect_off(log: NcclLog) -> Iterator[Fault]:
    on_rdma = _on_rdma(log)
    without = in_order(name for name, host in on_rdma.items() if host.gpudirect is False)
    if not without:
        return
    summary = f"No network channel uses GPUDirect RDMA on {listing(without)}, so data passes through host memory."
    if others := [name for name, host in on_rdma.items() if host.gpudirect]:
        summary += f" It is on for {listing(others)}, and the job runs at the pace of its slowest host."
    if level := on_rdma[without[0]].settings.get("NCCL_NET_GDR_LEVEL"):
        summary += f" NCCL_NET_GDR_LEVEL is {level}."
    yield Fault(
        check=LogCheck.GPUDIRECT,
        depth=Depth.HARMLESS,
        subject=subjects.host_or_group(without),
        summary=summary,
        remedy="Load nvidia_peermem or use the open driver's DMA-BUF, and check NCCL_NET_GDR_LEVEL and the topology.",
        layer="gpudirect",
    )


def _between_hosts_on_tcp(log: NcclLog) -> dict[str, HostLog]:
    return {name: host for name, host in log.hosts.items() if is_on_tcp(host) and host.multi_node is not False}


def _on_rdma(log: NcclLog) -> dict[str, HostLog]:
    with_network = {name: host for name, host in log.hosts.items() if host.network}
    return {
        name: host for name, host in with_network.items() if not is_on_tcp(host) and "Socket" not in str(host.network)
    }


def _why_on_tcp(log: NcclLog, on_tcp: Mapping[str, HostLog], lines: Lines) -> tuple[str, str]:
    """Return a sentence with the reason for TCP, if the log has one, and the remedy."""
    may_be_efa = not is_on_other_fabric(log)
    restore_plugin = _RESTORE_EFA if may_be_efa else f"{_RESTORE_RDMA} With libfabric, `fi_info` must list them."
    for provider in _PROVIDERS:
        if event := next((each for each in events_of(lines, provider) if each.host in (None, *on_tcp)), None):
            return f' {provider.summary} The log says: "{event.text[:200]}".', provider.remedy
    of_plugin = events_of(lines, libfabric.ADAPTER_UNOPENED) or events_of(lines, libfabric.NO_PROVIDER)
    if event := _first_on(on_tcp, of_plugin):
        plugin = f"The {'EFA' if may_be_efa else 'libfabric'} plugin (aws-ofi-nccl)"
        return f' {plugin} failed to start. The log says: "{event.text[:200]}".', restore_plugin
    if event := _first_on(on_tcp, events_of(lines, verbs.UNOPENED)):
        reason = " It cannot open an adapter, as in a container that was not given /dev/infiniband."
        return f'{reason} The log says: "{event.text[:200]}".', _RESTORE_RDMA
    for host in on_tcp.values():
        if host.network != "Socket":
            return f" libfabric chose its {host.provider} provider{', not EFA' if may_be_efa else ''}.", restore_plugin
        if host.plugin_failure:
            remedy = "Put the plugin and its libraries on the job's LD_LIBRARY_PATH."
            return f' A network plugin did not load. The log says: "{host.plugin_failure}".', remedy
        if host.no_rdma_reason:
            return f' The log says: "{host.no_rdma_reason}".', _RESTORE_RDMA
    return "", _RESTORE_RDMA


def _first_on(hosts: Mapping[str, HostLog], events: Sequence[Event]) -> Event | None:
    return next((event for event in events if event.host in hosts), None)


def _asks_for_tcp(host: HostLog) -> bool:
    return host.settings.get("NCCL_IB_DISABLE", "0") != "0" or host.settings.get("NCCL_NET", "").lower() == "socket"


def _expects_rdma(host: HostLog) -> bool:
    has_signs = "NCCL_IB_HCA" in host.settings or (host.interface or "").startswith("ib")
    return has_signs and bool(host.no_rdma_reason)


def _fallback(depth: Depth, subject: subjects.Host | subjects.Group, summary: str, remedy: str) -> Fault:
    return Fault(
        check=LogCheck.SOCKET_FALLBACK, depth=depth, subject=subject, summary=summary, remedy=remedy, layer="nccl"
    )
