"""Faults that no line reports. They show when the hosts' choices are set side by side."""

from __future__ import annotations

import ipaddress
from collections import defaultdict
from collections.abc import Iterator, Mapping

from ...module_utils._parsers.nccl_log import NcclLog
from ...module_utils._parsers.nccl_log_host import SHARED_SETTINGS
from .._core import subjects
from .._core.checks.logs import LogCheck
from .._core.words import NAMES_IN_A_SENTENCE, counted, in_order, listing
from .causes.cause import Depth
from .causes.init import MIXED_VERSIONS
from .fault import Fault

Address = ipaddress.IPv4Address | ipaddress.IPv6Address
# Hosts by the value that they have.
Groups = dict[str, list[str]]

_ONE_NETWORK = "Set NCCL_SOCKET_IFNAME on each host to its interface on one shared network, or provision the hosts."
# The addresses that Docker and libvirt give their bridges on every host.
_CONTAINER_BRIDGES = ("172.17.0.1", "192.168.122.1")
_WIDE_PREFIX = {4: 16, 6: 48}
_NARROW_PREFIX = {4: 24, 6: 64}


def mixed_versions(log: NcclLog) -> Iterator[Fault]:
    if len(log.versions) < 2:
        return
    groups = _groups({name: host.version for name, host in log.hosts.items() if host.version})
    detail = _described(groups) if len(groups) > 1 else ", ".join(log.versions)
    yield Fault(
        check=MIXED_VERSIONS.check,
        depth=Depth.SETUP,
        subject=_minority(groups),
        summary=f"The ranks run different versions of NCCL: {detail}.",
        remedy=MIXED_VERSIONS.remedy,
        layer=MIXED_VERSIONS.layer,
    )


def unequal_settings(log: NcclLog) -> Iterator[Fault]:
    # NCCL prints a setting when it first reads it, so only a host that has started has shown them all.
    started = {name: host for name, host in log.hosts.items() if host.startup == "complete"}
    for setting in SHARED_SETTINGS:
        groups = _groups({name: host.settings.get(setting, "unset") for name, host in started.items()})
        if len(groups) > 1:
            yield Fault(
                check=LogCheck.UNEQUAL_SETTINGS,
                depth=Depth.SETUP,
                subject=_minority(groups),
                summary=f"{setting} differs between the hosts, so their ranks send and expect different messages: "
                f"{_described(groups)}.",
                remedy=f"Give every rank the same {setting}, or none. Look in the launcher's environment, "
                "~/.nccl.conf and /etc/nccl.conf.",
                explains=frozenset({LogCheck.UNEQUAL_COLLECTIVES, LogCheck.WATCHDOG_TIMEOUT}),
            )


def unequal_ports(log: NcclLog) -> Iterator[Fault]:
    groups = _groups({name: counted(len(host.ports), "port") for name, host in log.hosts.items() if host.ports})
    if len(groups) > 1:
        yield Fault(
            check=LogCheck.UNEQUAL_PORTS,
            depth=Depth.HARMLESS,
            subject=_minority(groups),
            summary=f"NCCL found different numbers of RDMA ports, which slows a job or hangs it: {_described(groups)}.",
            remedy="Look for a port that is down or missing from the container, and list the same rails in "
            "NCCL_IB_HCA everywhere.",
            layer="platform",
        )


def different_networks(log: NcclLog, *, unreachable: bool, refused: bool) -> Iterator[Fault]:
    """Yield a fault if the hosts' addresses seem unable to reach each other.

    The log has no masks or routes, so addresses count against a job only if it never started.
    """
    addresses = {name: address for name, host in log.hosts.items() if (address := _parsed(host.address))}
    if len(addresses) < 2 or any(log.hosts[name].startup != "unfinished" for name in addresses):
        return
    choices = {name: f"{log.hosts[name].interface} {address}" for name, address in addresses.items()}
    holders = _groups({name: str(address) for name, address in addresses.items()})
    useless = [name for name, address in addresses.items() if _is_private(address) or len(holders[str(address)]) > 1]
    if useless:
        own = _groups({name: choices[name] for name in useless})
        summary = f"NCCL chose an address that leads other hosts back to themselves: {_described(own)}."
        yield _network_fault(summary, subjects.host_or_group(in_order(useless)))
        return
    # Routed clusters span many subnets. It takes a second sign to call neighbouring ones separate.
    is_suspect = unreachable or len({log.hosts[name].interface for name in addresses}) > 1
    prefixes = _NARROW_PREFIX if is_suspect else _WIDE_PREFIX
    networks = _groups({name: _network(address, prefixes) for name, address in addresses.items()})
    # A refusal comes from the peer, so it proves that there is a route.
    if len(networks) < 2 or (refused and not unreachable):
        return
    odd = _odd_ones(networks) if is_suspect else []
    odd_first = dict(sorted(_groups(choices).items(), key=lambda choice: choice[1][0] not in odd))
    summary = f"The job never started, and its hosts appear to be on different networks: {_described(odd_first)}."
    yield _network_fault(summary, subjects.host_or_group(in_order(odd or addresses)))


def _network_fault(summary: str, subject: subjects.Host | subjects.Group) -> Fault:
    return Fault(
        check=LogCheck.DIFFERENT_NETWORKS,
        depth=Depth.ADDRESSES,
        subject=subject,
        summary=summary,
        remedy=_ONE_NETWORK,
        layer="nccl",
    )


def _is_private(address: Address) -> bool:
    return address.is_loopback or str(address) in _CONTAINER_BRIDGES


def _parsed(address: str | None) -> Address | None:
    try:
        return ipaddress.ip_address(address or "")
    except ValueError:
        return None


def _network(address: Address, prefixes: Mapping[int, int]) -> str:
    return str(ipaddress.ip_network(f"{address}/{prefixes[address.version]}", strict=False))


def _groups(values: Mapping[str, str]) -> Groups:
    groups = defaultdict(list)
    for host in in_order(values):
        groups[values[host]].append(host)
    return dict(groups)


def _odd_ones(groups: Groups) -> list[str]:
    """Return the hosts outside the majority, or none if there is no majority."""
    largest = max(groups.values(), key=len, default=[])
    rest = [host for hosts in groups.values() if hosts is not largest for host in hosts]
    return rest if len(largest) > len(rest) else []


def _minority(groups: Groups) -> subjects.Host | subjects.Group:
    if odd := _odd_ones(groups):
        return subjects.host_or_group(in_order(odd))
    return subjects.Group(in_order(host for hosts in groups.values() for host in hosts))


def _described(groups: Groups) -> str:
    parts = [f"{value} on {listing(hosts)}" for value, hosts in groups.items()]
    if len(parts) > NAMES_IN_A_SENTENCE:
        parts[NAMES_IN_A_SENTENCE:] = ["and more"]
    return "; ".join(parts)
