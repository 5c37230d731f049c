"""Recognise hosts that are cabled straight to each other, with a subnet for each cable and no switch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping

from ..cluster import Cluster
from ..routing import Prefix
from .ports import Port


def mark_direct_cables(ports: Iterable[Port], cluster: Cluster) -> None:
    by_subnet: dict[Prefix, list[Port]] = defaultdict(list)
    holders: dict[Prefix, set[str]] = defaultdict(set)
    for port in ports:
        if port.ip and not port.kind.front_end:
            by_subnet[port.ip.subnet].append(port)
            holders[port.ip.subnet].add(port.host)
    cables = [subnet for subnet, hosts in holders.items() if len(hosts) == 2]
    loose_ends = [subnet for subnet, hosts in holders.items() if len(hosts) == 1]
    switched = len(holders) - len(cables) - len(loose_ends)
    if cables and loose_ends and not switched and (cluster.lost or cluster.left_out):
        # The run covers part of a ring. The loose ends lead to the hosts that are not in the run.
        cables += loose_ends
    elif len(cables) <= switched or not _some_host_has_two_peers([holders[subnet] for subnet in cables]):
        return
    for subnet in cables:
        for port in by_subnet[subnet]:
            port.far_ends = [other for other in by_subnet[subnet] if other.host != port.host]


def uncabled_pair(rails: Mapping[str, list[Port]]) -> tuple[str, str] | None:
    """Return two hosts of a switchless layout that have no cable between them, or None if all pairs have one."""
    peers = {}
    for host, own in rails.items():
        if cabled_to := {port.peer for port in own if port.peer}:
            peers[host] = cabled_to
    for host, own_peers in peers.items():
        for other in peers:
            if other != host and other not in own_peers:
                return host, other
    return None


def _some_host_has_two_peers(cables: Iterable[set[str]]) -> bool:
    """Return whether any host is cabled to two others. If not, the subnets may be racks of two hosts each."""
    peers = defaultdict(set)
    for first, second in cables:
        peers[first].add(second)
        peers[second].add(first)
    return any(len(own) > 1 for own in peers.values())
