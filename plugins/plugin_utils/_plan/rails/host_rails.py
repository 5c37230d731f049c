"""One host's ports, and those of them that the user or an earlier run has made rails."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ....module_utils._model.survey import SavedPlan
from ..cluster import Cluster, Node
from .ports import Port, is_listed, survey_ports, withheld_ports

# What may be added to the required ports: any of the cluster's kind, only what the peers use, or nothing.
Freedom = Literal["free", "follows_peers", "fixed"]


@dataclass
class HostRails:
    node: Node
    ports: list[Port]
    ruled_out: dict[str, str]
    # The ports that the user names or an earlier run configured, and those of them that are missing.
    required: list[Port] = field(default_factory=list)
    vanished: list[str] = field(default_factory=list)
    freedom: Freedom = "free"
    rails: list[Port] = field(default_factory=list)
    surplus: list[Port] = field(default_factory=list)
    # How many ports the user has excluded here that would otherwise be rails.
    excluded_rails: int = 0

    @property
    def needs_rails(self) -> bool:
        return bool(self.node.survey.gpu.gpus or self.required or any(not port.trouble for port in self.ports))

    @property
    def rail_count(self) -> int:
        return len(self.rails) + len(self.vanished)

    @property
    def listed_ports(self) -> list[Port]:
        """Return the ports for NCCL_IB_HCA.

        Unproven rails are left for NCCL to choose, unless the user names them or an earlier run listed them.
        """
        if self.node.options.rdma_ports or not self.is_unproven:
            return self.rails
        saved = self.node.survey.saved_plan
        return [port for _, port in _saved_ports(self, saved) if port] if saved else []

    @property
    def is_unproven(self) -> bool:
        return any(port.doubt for port in self.rails)

    def add(self, ports: Sequence[Port]) -> None:
        self.rails = [port for port in self.ports if port in self.rails or port in ports]


def host_rails(node: Node, cluster: Cluster) -> HostRails:
    ports, ruled_out = survey_ports(node)
    own = HostRails(node=node, ports=ports, ruled_out=ruled_out)
    saved = _earlier_rails(node, cluster)
    if node.options.rdma_disabled:
        return own
    if node.options.rdma_ports:
        own.freedom = "fixed"
        _require_named(own)
    elif saved and cluster.is_partial:
        own.freedom = "fixed" if saved.rails_named or node.name in cluster.leaders else "follows_peers"
        _require_saved(own, saved)
    elif saved and not saved.rails_named:
        _require_saved(own, saved)
    elif any(_earlier_rails(cluster.nodes[name], cluster) for name in cluster.leaders):
        own.freedom = "follows_peers"
    return own


def is_named_by_the_site(port: Port) -> bool:
    """Return whether the site's NCCL_IB_HCA names the port. A prefix such as mlx5, or an exclusion, names none."""
    entries = port.node.site_settings.get("NCCL_IB_HCA", "").removeprefix("=")
    if entries.startswith("^"):
        return False
    # An entry may go on with a rail and a plane.
    names = [":".join(entry.split(":")[:2]).rstrip(":") for entry in entries.split(",")]
    return is_listed(port.facts, names)


def _earlier_rails(node: Node, cluster: Cluster) -> SavedPlan | None:
    saved = cluster.earlier(node)
    return None if saved and saved.rails_left_open else saved


def _require_named(own: HostRails) -> None:
    options = own.node.options
    own.required = own.ports
    accounted_for = [port.facts for port in own.ports]
    accounted_for += [port for port in own.node.survey.rdma.ports if is_listed(port, options.exclude_rdma_ports)]
    accounted_for += [port.facts for port in withheld_ports(own.node)]
    for name in options.rdma_ports:
        if not any(is_listed(port, [name]) for port in accounted_for):
            own.vanished.append(name)


def _require_saved(own: HostRails, saved: SavedPlan) -> None:
    set_aside = {*own.node.options.exclude_rdma_ports, *own.ruled_out}
    for name, port in _saved_ports(own, saved):
        if port:
            own.required.append(port)
        elif set_aside.isdisjoint((name, name.rpartition(":")[0])):
            own.vanished.append(name)


def _saved_ports(own: HostRails, saved: SavedPlan) -> Iterator[tuple[str, Port | None]]:
    """Yield each saved rail's name, with the port that is in its place now or None."""
    # A device's name can change at a reboot, and its PCI address rarely does.
    by_place = {(port.slot.place, port.slot.port): port for port in reversed(own.ports)}
    for rail in saved.rails:
        device, _, number = rail.name.rpartition(":")
        yield rail.name, by_place.get((rail.pci_address or device, int(number)))
