"""Which entry of a RoCE port's GID table NCCL will use, and the index that an old NCCL must be given."""

from __future__ import annotations

import ipaddress
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ....module_utils._model.rdma import Gid
from ..._core import subjects
from ..._core.checks.network import NetworkCheck
from ..._core.findings import Finding
from ..._core.nccl_settings import picks_gid_itself
from ..._core.transports.verbs import number_in
from ..._core.words import listing
from ..cluster import Node
from ..routing import Prefix
from .choice import RailChoice
from .host_rails import HostRails
from .ports import Port

IPV4_GID = "0000:0000:0000:0000:0000:ffff:"
ROCE_V1 = "IB/RoCE v1"


@dataclass(frozen=True)
class GidChoice:
    # The index that every port of the host must use. It is None where NCCL chooses for each port.
    index: int | None = None
    fault: Finding | None = None

    def index_of(self, port: Port) -> int | None:
        if port.ip and self.index is not None:
            return self.index
        return next((gid.index for gid in routable_gids(port)), None)


def choose_gid(own: HostRails) -> GidChoice:
    ports = [port for port in own.rails if port.ip and not port.trouble]
    if not ports:
        return GidChoice()
    if own.node.options.gid_index is not None:
        return GidChoice(index=own.node.options.gid_index)
    version = own.node.survey.nccl.version
    if picks_gid_itself(version):
        return GidChoice()
    # NCCL before 2.21 takes GID 0, which is not RoCE v2, unless it is given one index for all ports.
    routable = {}
    for port in ports:
        routable[port.name] = {gid.index for gid in routable_gids(port)}
    common = set.intersection(*routable.values())
    in_file = number_in(own.node.file_settings, "NCCL_IB_GID_INDEX")
    if common:
        return GidChoice(index=in_file if in_file in common else min(common))
    if in_file is not None and _is_alike_on_all(ports, in_file):
        return GidChoice(index=in_file)
    found = ", ".join(f"{name} has {min(indexes, default='none')}" for name, indexes in routable.items())
    fault = Finding(
        check=NetworkCheck.GID_INDEX,
        status="fail",
        subject=subjects.Host(own.node.name),
        summary=f"NCCL {version} needs one RoCE v2 GID index for all ports, but {found}.",
        remedy=(
            "Upgrade to NCCL 2.21 or later, reboot the node so that its GID tables are filled alike, "
            "or put an index that suits all ports in nccl_config_settings as NCCL_IB_GID_INDEX."
        ),
    )
    return GidChoice(fault=fault)


def routable_gids(port: Port) -> list[Gid]:
    """Return the port's RoCE v2 GIDs in the address family and the range that NCCL will look for."""
    if port.ip is None:
        return []
    options = port.node.options
    wants_ipv4 = port.ip.subnet.family == "ipv4" and not options.ipv6_gids
    gids = [gid for gid in port.facts.gids if gid.type == "RoCE v2" and not _is_link_local(gid)]
    gids = [gid for gid in gids if gid.gid.startswith(IPV4_GID) == wants_ipv4]
    if options.gid_range:
        gids = [gid for gid in gids if _is_within(gid, options.gid_range)]
    return gids


def _is_within(gid: Gid, network: str) -> bool:
    address = ipaddress.IPv6Address(gid.gid)
    return (address.ipv4_mapped or address) in ipaddress.ip_network(network)


def _entry(port: Port, index: int) -> Gid | None:
    return next((gid for gid in port.facts.gids if gid.index == index), None)


def _is_alike_on_all(ports: Sequence[Port], index: int) -> bool:
    """Return whether every port has an entry at this index, all of one RoCE version and address family."""
    kinds = set()
    for port in ports:
        gid = _entry(port, index)
        if gid is None:
            return False
        kinds.add((gid.type, gid.gid.startswith(IPV4_GID)))
    return len(kinds) == 1


def unusable_gids(choice: RailChoice, gids: Mapping[str, GidChoice]) -> dict[Port, str]:
    """Return the rails on which NCCL_IB_GID_INDEX points at an entry that cannot reach the peers, and why."""
    rails = [port for port in choice.working_rails if port.ip]
    pins = {port: _pin(port.node, gids[port.host]) for port in rails}
    entries = {port: _entry(port, index) for port, index in pins.items() if index is not None}
    host_count = len({port.host for port in rails})
    neighbours: dict[Prefix, set[str]] = defaultdict(set)
    for port in rails:
        if port.ip:
            neighbours[port.ip.subnet].add(port.host)
    # NCCL never chooses a link-local entry by itself, and both ends must have the same family.
    all_link_local = len(entries) == len(rails) and all(gid and _is_link_local(gid) for gid in entries.values())

    unusable = {}
    for port, gid in entries.items():
        is_routed = port.ip is not None and port.far_ends is None and len(neighbours[port.ip.subnet]) < host_count
        if gid is None:
            unusable[port] = "empty"
        elif _is_link_local(gid) and is_routed:
            unusable[port] = "link-local, though the rails are routed,"
        elif _is_link_local(gid) and not all_link_local:
            unusable[port] = "link-local, unlike the other rails' entries,"
        elif gid.type == ROCE_V1 and is_routed:
            unusable[port] = "RoCE v1, though the rails are routed,"
    return {
        port: f"NCCL_IB_GID_INDEX is {pins[port]}, which is {what} on {port.name}" for port, what in unusable.items()
    }


def gid_findings(unusable: Mapping[Port, str]) -> Iterator[Finding]:
    """Yield the findings on unusable GID indexes.

    We refuse to write such an index. One that is already in the file is a warning, which verification makes a failure.
    """
    by_host = defaultdict(list)
    for port in unusable:
        by_host[port.host].append(port)
    for host, (first, *others) in by_host.items():
        is_the_users = first.node.options.gid_index is not None
        source = "nccl_config_settings" if is_the_users else first.node.survey.gpu.vendor.settings_file
        also = f" It does not suit {listing(port.name for port in others)} either." if others else ""
        yield Finding(
            check=NetworkCheck.GID_INDEX,
            status="fail" if is_the_users else "warn",
            subject=subjects.Host(host),
            summary=f"In {source}, {unusable[first]}.{also}",
            remedy="Remove the setting, or give the index of the rails' RoCE v2 address (show_gids lists them).",
        )


def _pin(node: Node, choice: GidChoice) -> int | None:
    """Return the GID index that a job on the provisioned node must use, if there is one."""
    return number_in(node.settings, "NCCL_IB_GID_INDEX") if choice.index is None else choice.index


def _is_link_local(gid: Gid) -> bool:
    return gid.gid.startswith("fe80")
