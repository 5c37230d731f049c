"""The switches that a cluster's ports are cabled to, and what lies above them, as far as it is known."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from .words import in_order

# Slurm's tree is a scheduler's sketch: one of its switches may stand for all the leaves of a group of hosts.
Source = Literal["declared", "lldp", "infiniband", "slurm", "latency"]
LEAF_TIER = 0


@dataclass(frozen=True, kw_only=True)
class Switch:
    name: str
    source: Source
    tier: int = LEAF_TIER
    # The switches of the next tier that it is cabled to. Empty at the top, and where they are not known.
    parents: list[str] = field(default_factory=list)
    # The rate of each uplink that is up. Empty where they are not known.
    uplinks_gbit_s: list[float] = field(default_factory=list)
    # The switch at the far end of each uplink.
    uplinks_to: list[str] = field(default_factory=list)
    # The switch's GUID, where InfiniBand's management queries have found it.
    identity: str | None = None


@dataclass(frozen=True)
class Topology:
    """The known switches by name, including every one that a `Rail` or a `Socket` names."""

    switches: dict[str, Switch] = field(default_factory=dict)

    def spine_group(self, leaf: str) -> str | None:
        """Return a name shared by the leaves that the second tier joins, or None if their parents are unknown."""
        return self._spine_groups.get(leaf)

    @cached_property
    def _spine_groups(self) -> dict[str, str]:
        spine_groups: list[tuple[set[str], set[str]]] = []
        for switch in self.switches.values():
            if switch.tier != LEAF_TIER or not switch.parents:
                continue
            leaves, spines = {switch.name}, set(switch.parents)
            for spine_group in [spine_group for spine_group in spine_groups if not spines.isdisjoint(spine_group[1])]:
                spine_groups.remove(spine_group)
                leaves |= spine_group[0]
                spines |= spine_group[1]
            spine_groups.append((leaves, spines))
        names: dict[str, str] = {}
        for leaves, spines in spine_groups:
            names |= dict.fromkeys(leaves, in_order(spines)[0])
        return names
