"""The ports under a leaf or a spine group, and flows that load all of its uplinks.

All of one leaf's ports send to all of another's. A subnet manager spreads the routes to a leaf's ports evenly over the
spines, so on a sound fabric these flows do not collide, as flows between random ports would.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from ...._core.topology import Topology
from ..causes import leaf_key
from ..parts import Pair, Part, grouped
from ..wording import leaf_name

# A lane with fewer of a leaf's ports than this share of its fullest lane's is a stray cable.
STRAY_SHARE = 0.25
# A branch with this share of another's ports bears a similar load.
FULL_SHARE = 0.8
NO_SWITCH = "the switch that nobody has named"


@dataclass(frozen=True, eq=False, kw_only=True)
class Branch:
    # The leaf, or the spine group's spines.
    switches: list[str]
    # This key is equal for the branches that hang from the same switches, and are compared with each other.
    family: Hashable
    # By lane, each leaf's ports.
    lanes: dict[Hashable, list[list[Part]]]

    @cached_property
    def parts(self) -> list[Part]:
        return list(itertools.chain(*self.leaves))

    @property
    def place(self) -> str | None:
        return self.parts[0].place

    @property
    def leaves(self) -> list[list[Part]]:
        """Return the ports of each leaf in each lane."""
        return list(itertools.chain(*self.lanes.values()))


def leaves_of(parts: Iterable[Part], topology: Topology) -> list[Branch]:
    """Return the leaves as branches, the fullest first. The ports with no known leaf count as one leaf."""
    leaves = []
    for own in grouped(parts, leaf_key).values():
        name = leaf_name(own[0]) if own[0].place else NO_SWITCH
        lanes = grouped(own, lambda part: part.lane)
        fewest = STRAY_SHARE * max(map(len, lanes.values()))
        kept = {lane: [ports] for lane, ports in lanes.items() if len(ports) >= fewest}
        leaves.append(Branch(switches=[name], family=topology.spine_group(str(own[0].place)), lanes=kept))
    return sorted(leaves, key=lambda leaf: -len(leaf.parts))


def spine_groups_of(leaves: Sequence[Branch], topology: Topology) -> list[Branch]:
    spine_groups = []
    for spine_group, own in families(leaves).items():
        if spine_group is None:
            continue
        lanes: dict[Hashable, list[list[Part]]] = defaultdict(list)
        for leaf in own:
            for lane, ports in leaf.lanes.items():
                lanes[lane] += ports
        spine_groups.append(Branch(switches=spines_over(own, topology), family=None, lanes=dict(lanes)))
    return sorted(spine_groups, key=lambda spine_group: -len(spine_group.parts))


def spines_over(leaves: Iterable[Branch], topology: Topology) -> list[str]:
    known = filter(None, (topology.switches.get(str(leaf.parts[0].place)) for leaf in leaves))
    return sorted({parent for switch in known for parent in switch.parents})


def families(branches: Iterable[Branch]) -> dict[Hashable, list[Branch]]:
    found = defaultdict(list)
    for branch in branches:
        found[branch.family].append(branch)
    return dict(found)


def ring(branches: Sequence[Branch]) -> list[Pair]:
    """Return flows from every branch to the next in its lane and family, which load each uplink in both directions."""
    pairs = []
    for lane in dict.fromkeys(lane for branch in branches for lane in branch.lanes):
        rings = sorted(families(each for each in branches if lane in each.lanes).values(), key=len, reverse=True)
        # A branch that is alone in its family joins the largest family.
        for members in rings[1:]:
            if len(members) == 1:
                rings[0].append(members.pop())
        for members in (members for members in rings if len(members) > 1):
            for source, target in zip(members, members[1:] + members[:1]):
                pairs += _leaf_by_leaf(source.lanes[lane], target.lanes[lane])
    return pairs


def both_ways(one: Branch, other: Branch) -> list[Pair]:
    """Return flows both ways between two branches: within their lanes, or across lanes if they have none in common."""
    pairs = [pair for lane in one.lanes for pair in _leaf_by_leaf(one.lanes[lane], other.lanes.get(lane, []))]
    if not pairs:
        # Shift by one place, so that two leaves of one rack do not pair each host with itself.
        pairs = list(zip(one.parts, other.parts[1:] + other.parts[:1]))
    pairs = [(source, target) for source, target in pairs if source.host != target.host]
    return pairs + [(target, source) for source, target in pairs]


def within_leaves(branches: Iterable[Branch]) -> list[Pair]:
    """Return flows that load the hosts as much as a ring does, and the uplinks not at all."""
    leaves = [leaf for branch in branches for leaf in branch.leaves if len(leaf) > 1]
    return [pair for leaf in leaves for pair in zip(leaf, leaf[1:] + leaf[:1])]


def _leaf_by_leaf(sources: Sequence[list[Part]], targets: Sequence[list[Part]]) -> list[Pair]:
    return [pair for one, other in zip(sources, targets) for pair in zip(one, other)]
