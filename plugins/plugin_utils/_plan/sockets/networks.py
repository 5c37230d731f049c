"""Group the nodes' candidates into networks, with at most one member on each host.

Two candidates belong together when each one's host would send to the other through it. Neither names nor subnets
need to be equal.
"""

from __future__ import annotations

import bisect
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from ..._core.majority import commonest
from ..cluster import Cluster
from .candidates import Candidate, is_overlay, speed_of

Members = dict[str, Candidate]


class Network:
    def __init__(self, members: Iterable[Candidate]) -> None:
        # The ring is in address order, so that even steps round it are spread over the subnets.
        self.ring = sorted(members, key=lambda member: member.number)
        self.members: Members = {member.host: member for member in self.ring}
        self.family = self.ring[0].family

    @cached_property
    def interface(self) -> str:
        return commonest(member.interface for member in self.ring)

    @cached_property
    def label(self) -> str:
        others = len({member.subnet for member in self.ring}) - 1
        more = f" and {others} more" if others else ""
        return f"{self.interface} ({self.ring[0].subnet.text}{more})"

    @cached_property
    def speed_gbit_s(self) -> float:
        """Return the median speed, so that one badly trained link does not demote the network. Zero means unknown."""
        return statistics.median_high([member.speed_gbit_s for member in self.ring if member.speed_gbit_s] or [0.0])

    @cached_property
    def overlay(self) -> bool:
        return 2 * sum(member.overlay for member in self.ring) > len(self.ring)

    @cached_property
    def wireless(self) -> bool:
        return 2 * sum(member.wireless for member in self.ring) >= len(self.ring)

    @cached_property
    def default_route(self) -> bool:
        return 2 * sum(member.default_route for member in self.ring) > len(self.ring)

    @cached_property
    def software_bridge(self) -> bool:
        return all(member.software_bridge for member in self.ring)


def find_networks(candidates: Sequence[Candidate], cluster: Cluster) -> list[Network]:
    by_address = sorted(candidates, key=_position)
    groups: list[Members] = []
    group_of: dict[str, Members] = {}
    # Fast links go first, so that a degraded one joins its own network before it can seed a mixed one.
    for seed in sorted(by_address, key=lambda each: -(each.speed_gbit_s or 0)):
        if seed.address in group_of:
            continue
        members = _grow(seed, by_address, group_of, cluster)
        # A seed that lacks a route sees only part of its network. Parts that overlap and agree are one.
        overlapping = {id(group_of[each.address]): group_of[each.address] for each in _placed(members, group_of)}
        for other in overlapping.values():
            if all(other.get(host, member) == member for host, member in members.items()):
                members = other | members
                groups = [group for group in groups if group is not other]
        groups.append(members)
        group_of.update({member.address: members for member in members.values()})
    return [Network(_through_carriers(members, cluster)) for members in groups]


def _position(candidate: Candidate) -> tuple[str, int]:
    return candidate.family, candidate.number


def _placed(members: Members, group_of: Mapping[str, Members]) -> Iterator[Candidate]:
    return (member for member in members.values() if member.address in group_of)


def _grow(seed: Candidate, by_address: Sequence[Candidate], placed: Mapping[str, Members], cluster: Cluster) -> Members:
    partners = defaultdict(list)
    for other in _within_reach(seed, by_address, cluster):
        if other.host != seed.host and other.anchor == seed.anchor and _face_each_other(seed, other, cluster):
            partners[other.host].append(other)

    def likeness(other: Candidate) -> tuple[bool | int, ...]:
        """Return how much a candidate is like the seed, to decide between several NICs in one subnet."""
        return (
            other.subnet == seed.subnet,
            other.speed_gbit_s == seed.speed_gbit_s,
            other.interface == seed.interface,
            other.address not in placed,
            other.pci_address == seed.pci_address,
            -(other.number ^ seed.number),
        )

    return {seed.host: seed} | {host: max(options, key=likeness) for host, options in partners.items()}


def _within_reach(seed: Candidate, by_address: Sequence[Candidate], cluster: Cluster) -> list[Candidate]:
    """Return the candidates that any route through the seed covers. This keeps host-local bridges cheap."""
    if seed.anchor:
        return [candidate for candidate in by_address if candidate.family == seed.family]
    indexes: set[int] = set()
    for covered in (seed.subnet, *cluster.nodes[seed.host].routing.prefixes_via(seed.interface, seed.family)):
        start = bisect.bisect_left(by_address, (seed.family, covered.first), key=_position)
        end = bisect.bisect_right(by_address, (seed.family, covered.last), key=_position)
        indexes.update(range(start, end))
    return [by_address[index] for index in sorted(indexes)]


def _face_each_other(first: Candidate, second: Candidate, cluster: Cluster) -> bool:
    return _faces(first, second, cluster) and _faces(second, first, cluster)


def _faces(own: Candidate, other: Candidate, cluster: Cluster) -> bool:
    if own.subnet.holds(other.number):
        return True
    ways = cluster.nodes[own.host].routing.ways_to(other.family, other.number)
    return bool(ways) if own.anchor else own.interface in ways


def _through_carriers(members: Members, cluster: Cluster) -> Iterator[Candidate]:
    """Yield the members.

    An anchor has no link of its own, so it gets the properties of those that carry its traffic.
    """
    listed = list(members.values())
    for index, member in enumerate(listed):
        if not member.anchor:
            yield member
            continue
        node = cluster.nodes[member.host]
        ways = node.routing.ways_to(member.family, listed[index - 1].number)
        yield replace(
            member,
            speed_gbit_s=max(filter(None, (speed_of(node, way) for way in ways)), default=None),
            overlay=member.overlay or any(is_overlay(node, way) for way in ways),
        )
