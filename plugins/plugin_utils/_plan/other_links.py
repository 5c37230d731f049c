"""Check the storage ports and management NICs. They carry no NCCL traffic, but a job may still need them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from ...module_utils._model.addresses import reaches_beyond_link
from .._core import subjects
from .._core.checks.network import NetworkCheck
from .._core.findings import Finding
from .._core.words import counted
from .cluster import Cluster, Node
from .switches.cabling import Cabling


class Link(NamedTuple):
    """A link's identity, which is equal for the same part on machines of one build."""

    name: str
    model: str | None
    gpu_model: str | None


class State(NamedTuple):
    is_up: bool
    # The interface that would hold the link's address. None for an InfiniBand port, which needs none.
    interface: str | None


def other_links_down(cluster: Cluster, cabling: Cabling, covered: Mapping[str, Collection[str]]) -> Iterator[Finding]:
    """Yield a finding for each link that is down while comparable hosts use theirs.

    `covered` has each host's ports and interfaces that are rails, or that have a finding already.
    """
    links = {host: _links(node) for host, node in cluster.nodes.items()}
    down = {link for own in links.values() for link, state in own.items() if not state.is_up}
    owners, users = Counter[Link](), Counter[Link]()
    for host, own in links.items():
        for link in down.intersection(own):
            owners[link] += 1
            users[link] += own[link].is_up and _is_in_use(cluster.nodes[host], own[link].interface)
    for host, own in links.items():
        node = cluster.nodes[host]
        for link, state in own.items():
            if state.is_up or 2 * users[link] < owners[link] or link.name in covered[host]:
                continue
            if state.interface in covered[host]:
                continue
            port = next((port for port in node.survey.rdma.ports if port.name == link.name), None)
            end = cabling.of_port(node, port) if port else cabling.of_interface(node, link.name)
            yield Finding(
                check=NetworkCheck.OTHER_LINK_DOWN,
                status="warn",
                subject=subjects.Port(host, link.name),
                summary=(
                    f"{link.name} is down, and up on {counted(users[link], 'other host')}. "
                    "It is not a rail, but storage or management may need it."
                ),
                remedy=cabling.check_cable(end),
            )


def _links(node: Node) -> dict[Link, State]:
    links = {}
    ports = [port for port in node.survey.rdma.ports if not port.nvswitch_management and not port.management_only]
    for port in sorted(ports, key=lambda port: port.name):
        link = Link(port.name, port.pci.device_id if port.pci else None, node.gpu_model)
        links[link] = State(port.state == "ACTIVE", port.netdev if port.link_layer == "Ethernet" else None)
    # An InfiniBand port in service may have an interface that is down.
    of_ports = {port.netdev for port in ports if port.state != "ACTIVE" or port.link_layer != "Ethernet"}
    for name, interface in sorted(node.interfaces.items()):
        is_physical = interface.pci is not None or not (interface.kind or interface.loopback)
        if is_physical and name not in of_ports:
            link = Link(name, interface.pci.device_id if interface.pci else None, node.gpu_model)
            links[link] = State(interface.running, name)
    return links


def _is_in_use(node: Node, name: str | None) -> bool:
    """Return whether a link is in use. A spare NIC has no address, and is under no bond, bridge or VLAN."""
    interface = node.interfaces.get(name or "")
    if interface is None:
        return name is None
    has_vlan = any(other.parent == name for other in node.interfaces.values())
    return bool(interface.master) or has_vlan or any(map(reaches_beyond_link, interface.addresses))
