"""Share out the questions about the whole fabric, so that each is asked once and no node asks many."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection

from ....module_utils._model.cabling import LeafQuery, SwitchQuery
from ..cluster import Cluster
from ..rails.choice import RailChoice
from ..rails.ports import Port


def switch_queries(choice: RailChoice, cluster: Cluster, probing: Collection[str]) -> dict[str, SwitchQuery]:
    """Return the queries by host. They travel with the first probes, and so cost no task of their own."""
    if any(node.probed for node in cluster.nodes.values()):
        return {}
    rails_on_leaf: dict[str, dict[Port, str | None]] = defaultdict(dict)
    for rail in choice.all_rails:
        if leaf := rail.node.survey.cabling.infiniband.get(rail.name):
            rails_on_leaf[leaf.identity][rail] = leaf.port
    leaves: dict[str, list[LeafQuery]] = {host: [] for host in cluster.nodes if host in probing}
    for leaf_ports in rails_on_leaf.values():
        askers = [rail for rail in leaf_ports if rail.host in leaves]
        if askers:
            asker = min(askers, key=lambda rail: len(leaves[rail.host]))
            host_ports = [int(number) for number in leaf_ports.values() if number and number.isdecimal()]
            query = LeafQuery(device=asker.facts.device, port=asker.facts.port, host_ports=host_ports)
            leaves[asker.host].append(query)
    slurm_asker = next((host for host in leaves if cluster.nodes[host].survey.cabling.has_slurm), None)
    queries = {host: SwitchQuery(leaves=own, slurm=host == slurm_asker) for host, own in leaves.items()}
    return {host: query for host, query in queries.items() if query.leaves or query.slurm}
