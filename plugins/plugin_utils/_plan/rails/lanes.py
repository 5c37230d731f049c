"""Match the rails between hosts. Ports of one lane are the same rail, and are measured against each other."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

from ..._core.majority import commonest
from .choice import RailChoice
from .ports import Port


def number_lanes(choice: RailChoice) -> dict[Port, int]:
    """Number each rail's lane: by its cable, or by its subnet where most hosts share one, and then by its place."""
    hosts = [rails for rails in choice.rails.values() if rails]
    places: dict[Port, Hashable] = {}
    for network, members in _by_network(hosts).items():
        for port, position in _positions(members).items():
            places[port] = (network, position)
    numbers: dict[Hashable, int] = {}
    lanes = {}
    for rails in sorted(hosts, key=len, reverse=True):
        for port in rails:
            lanes[port] = numbers.setdefault(places[port], len(numbers))
    return lanes


def _network_of(port: Port) -> Hashable:
    return port.ip.subnet if port.ip else port.fabric


def _by_network(hosts: Sequence[list[Port]]) -> dict[Hashable, list[list[Port]]]:
    """Group each host's ports by network. Networks that few hosts are on, such as a rack's, count as one."""
    holders: Counter[Hashable] = Counter()
    for rails in hosts:
        holders.update({_network_of(port) for port in rails})
    groups = defaultdict(list)
    for rails in hosts:
        own = defaultdict(list)
        for port in rails:
            network = _network_of(port)
            counts = port.far_ends is not None or 2 * holders[network] > len(hosts)
            own[network if counts else None].append(port)
        for network, ports in own.items():
            groups[network].append(ports)
    return groups


def _positions(members: Sequence[list[Port]]) -> dict[Port, int]:
    layouts = []
    for ports in members:
        layouts.append(tuple(port.slot for port in ports))
    _, usual = commonest((len(layout), layout) for layout in layouts)
    positions = {}
    for ports in members:
        # On a machine of another build only the order says anything.
        same_build = all(port.slot in usual for port in ports)
        for order, port in enumerate(ports):
            positions[port] = usual.index(port.slot) if same_build else order
    return positions
