"""Turn racks of hosts into leaves of ports. Each port's own latency has to confirm its place."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass

from ..parts import Pair, Part, grouped
from ..sets import Sets
from .racks import HALF_A_TIER_US, HostPair, Racks, sort_into_racks
from .wire import Probe, Wire

# Whether it is safe to try a probe between two ports of different lanes.
Reach = Callable[[Part, Part], bool]
# The map is dropped unless this share of the ports confirm it.
FEWEST_CONFIRMED_SHARE = 0.8
RACKS_ACROSS_LANES = 2


@dataclass(frozen=True, kw_only=True)
class LeafMap:
    # By a key for each set of leaves that share their spines: the ports of each leaf. It is empty with one rack.
    spine_groups: dict[Hashable, list[list[Part]]]
    # What the wire takes between the nearest hosts. It is None where the adapters' own share is not known.
    nearest_us: float | None


def infer_leaves(parts: Sequence[Part], probe: Probe, *, at_once: int, may_reach: Reach) -> LeafMap | None:
    """Return the leaves that latency shows, or None if it shows no clear tiers. Parts in rack order are fastest."""
    wire = Wire(parts, probe)
    mapping = _Mapping(parts, wire.delays, may_reach)
    racks = sort_into_racks(mapping.answering_hosts(), mapping.probe_hosts, at_once)
    if racks is None:
        return None
    nearest_us = racks.leaf_line - HALF_A_TIER_US if wire.knows_the_adapters else None
    return LeafMap(spine_groups=mapping.place(racks) if len(racks.racks) > 1 else {}, nearest_us=nearest_us)


class _Mapping:
    def __init__(self, parts: Sequence[Part], probe: Probe, may_reach: Reach) -> None:
        self._probe, self._may_reach = probe, may_reach
        # By host and lane, the ports that answer.
        self._ports: dict[str, dict[Hashable, Part]] = defaultdict(dict)
        self._parts = parts

    def answering_hosts(self) -> list[str]:
        """Return the hosts whose ports answer. Each port meets two others, so one that hangs hides no partner.

        It also costs only a single deadline.
        """
        pairs = [pair for lane in grouped(self._parts, lambda part: part.lane).values() for pair in _ring(lane)]
        answering = {part for pair in self._probe(pairs) for part in pair}
        for part in filter(answering.__contains__, self._parts):
            self._ports[part.host][part.lane] = part
        return list(self._ports)

    def probe_hosts(self, pairs: Sequence[HostPair]) -> dict[HostPair, float]:
        """Measure the delay between pairs of hosts, on the first lane that both have."""
        ports = []
        for one, other in pairs:
            theirs = self._ports[other]
            for lane, port in self._ports[one].items():
                if lane in theirs:
                    ports.append((port, theirs[lane]))
                    break
        return {(source.host, target.host): delay for (source, target), delay in self._probe(ports).items()}

    def place(self, racks: Racks) -> dict[Hashable, list[list[Part]]]:
        confirmed = self._confirmed(racks)
        if len(confirmed) < FEWEST_CONFIRMED_SHARE * len(self._parts):
            return {}
        leaf_lanes, spine_group_lanes = self._joined_lanes(racks)
        spine_groups: dict[Hashable, list[list[Part]]] = defaultdict(list)
        for rack in racks.racks:
            ports = filter(confirmed.__contains__, self._ports_of(rack))
            for lane, leaf in grouped(ports, lambda part: leaf_lanes.leader(part.lane)).items():
                spine_groups[racks.spine_groups.leader(rack[0]), spine_group_lanes.leader(lane)].append(leaf)
        return dict(spine_groups)

    def _confirmed(self, racks: Racks) -> set[Part]:
        """Return the ports that are near a neighbour in their rack and lane, or that have no such neighbour."""
        groups = [own for rack in racks.racks for own in grouped(self._ports_of(rack), lambda part: part.lane).values()]
        delays = self._probe([pair for group in groups for pair in _ring(group)])
        confirmed = {part for pair, delay in delays.items() if delay < racks.leaf_line for part in pair}
        return confirmed.union(*(group for group in groups if len(group) == 1))

    def _joined_lanes(self, racks: Racks) -> tuple[Sets[Hashable], Sets[Hashable]]:
        """Return the sets of lanes that share their leaves, and the sets that share their spines."""
        lanes = list(dict.fromkeys(part.lane for part in self._parts))
        leaf_lanes, spine_group_lanes = Sets(lanes), Sets(lanes)
        for (source, target), delay in self._probe(list(self._across_lanes(racks, lanes))).items():
            if delay < racks.leaf_line:
                leaf_lanes.join(source.lane, target.lane)
            if delay < racks.spine_group_line:
                spine_group_lanes.join(source.lane, target.lane)
        return leaf_lanes, spine_group_lanes

    def _across_lanes(self, racks: Racks, lanes: Sequence[Hashable]) -> Iterator[Pair]:
        """Yield pairs from each lane to the next two, since rails may alternate between leaves.

        Only a few hosts try this, because it may not work.
        """
        lane_pairs = [*zip(lanes, lanes[1:]), *zip(lanes, lanes[2:])]
        for rack in sorted(racks.racks, key=len)[-RACKS_ACROSS_LANES:]:
            one, other = self._ports[rack[0]], self._ports[rack[-1]]
            for one_lane, other_lane in lane_pairs if one is not other else ():
                if one_lane in one and other_lane in other and self._may_reach(one[one_lane], other[other_lane]):
                    yield one[one_lane], other[other_lane]

    def _ports_of(self, hosts: Sequence[str]) -> list[Part]:
        return [part for host in hosts for part in self._ports[host].values()]


def _ring(parts: Sequence[Part]) -> list[Pair]:
    return list(zip(parts, [*parts[1:], *parts[:1]])) if len(parts) > 1 else []
