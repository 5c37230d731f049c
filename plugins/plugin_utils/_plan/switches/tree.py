"""Put the leaves and what is known above them together."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from ....module_utils._model.cabling import Uplink
from ..._core.topology import LEAF_TIER, Switch, Topology
from ..._core.words import in_order
from ..cluster import Cluster, Node
from .cabling import CableEnd, Cabling, plain_name

# For each host, the far end of each port that carries data, by the port's name.
Ends = Mapping[str, Mapping[str, CableEnd]]


class SlurmTree:
    def __init__(self, cluster: Cluster) -> None:
        self._leaf_of: dict[str, str] = {}
        self._parents: dict[str, list[str]] = defaultdict(list)
        self._levels: dict[str, int] = {}
        for node in cluster.nodes.values():
            for switch in node.switch_answer.slurm:
                name = plain_name(switch.name)
                self._levels[name] = switch.level
                for child in switch.children:
                    if switch.level == LEAF_TIER:
                        self._leaf_of.setdefault(child, name)
                    else:
                        self._parents[plain_name(child)].append(name)
        # One switch over all nodes is how a site says that it has described none.
        if len(set(self._leaf_of.values())) < 2:
            self._leaf_of = {}

    def end_of(self, node: Node) -> CableEnd | None:
        leaf = self._leaf_of.get(node.name) or self._leaf_of.get(node.survey.cabling.short_name or "")
        return CableEnd(switch=leaf, port=None, source="slurm") if leaf else None

    def parents_of(self, node: Node) -> list[str]:
        end = self.end_of(node)
        return in_order(self._parents[end.switch]) if end else []

    def above(self, parents: list[str]) -> dict[str, Switch]:
        """Return these switches, and all that are above them."""
        switches = {}
        waiting = list(parents)
        for name in waiting:
            if name not in switches:
                own_parents = in_order(self._parents[name])
                switches[name] = Switch(name=name, source="slurm", tier=self._levels[name], parents=own_parents)
                waiting += own_parents
        return switches


def build_topology(ends: Ends, cluster: Cluster, cabling: Cabling, slurm: SlurmTree) -> Topology:
    leaves: dict[str, CableEnd] = {}
    hosts_on = defaultdict(set)
    for host, own in ends.items():
        for end in own.values():
            # One port's declaration makes the whole leaf a claim.
            if end.switch not in leaves or end.source == "declared":
                leaves[end.switch] = end
            hosts_on[end.switch].add(host)
    uplinks = _uplinks_by_leaf(cluster, cabling)
    switches: dict[str, Switch] = {}
    upper: dict[str, Switch] = {}
    for name in in_order(leaves):
        own_uplinks = uplinks.get(name, [])
        if name in uplinks:
            neighbours = in_order(cabling.name_of(uplink.switch) for uplink in own_uplinks)
            parents = [neighbour for neighbour in neighbours if neighbour not in leaves]
            for parent in parents:
                identity = cabling.identity_of(parent)
                upper[parent] = Switch(name=parent, source="infiniband", tier=LEAF_TIER + 1, identity=identity)
        elif uplinks:
            # Slurm's names for the spines would not match those that the other leaves gave.
            parents = []
        else:
            parents = _agreed_parents(hosts_on[name], cluster, slurm)
            upper |= slurm.above(parents)
        switches[name] = Switch(
            name=name,
            source=leaves[name].source,
            parents=parents,
            uplinks_gbit_s=_rates(own_uplinks),
            uplinks_to=[cabling.name_of(uplink.switch) for uplink in own_uplinks],
            identity=cabling.identity_of(name) if leaves[name].source == "infiniband" else None,
        )
    return Topology(upper | switches)


def _uplinks_by_leaf(cluster: Cluster, cabling: Cabling) -> dict[str, list[Uplink]]:
    uplinks = {}
    for node in cluster.nodes.values():
        for leaf in node.survey.cabling.infiniband.values():
            if leaf.identity in node.switch_answer.uplinks:
                uplinks[cabling.name_of(leaf)] = node.switch_answer.uplinks[leaf.identity]
    return uplinks


def _agreed_parents(hosts: set[str], cluster: Cluster, slurm: SlurmTree) -> list[str]:
    answers = {tuple(slurm.parents_of(cluster.nodes[host])) for host in hosts}
    return list(answers.pop()) if len(answers) == 1 else []


def _rates(uplinks: list[Uplink]) -> list[float]:
    """Return the rates of all the uplinks or of none, because a shorter list would look like lost uplinks."""
    rates = [uplink.rate_gbit_s for uplink in uplinks if uplink.rate_gbit_s]
    return rates if len(rates) == len(uplinks) else []
