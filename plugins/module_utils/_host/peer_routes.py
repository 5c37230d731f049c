"""The interface that leads to a set of peers, judged by routes alone."""

from __future__ import annotations

import ipaddress
import re
import socket
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from .._model.addresses import nccl_address, selectable_addresses
from .._model.network import NetworkFacts
from .._system.netlink import FAMILIES, NoRouteError, look_up_route
from .._system.state import NodeError

MAIN_TABLE = 254


@dataclass(frozen=True)
class PeerRoute:
    peer: str
    peer_address: str
    interface: str
    address: str | None
    family: str
    local: bool


def route_to_peer(netlink: Any, network: NetworkFacts, peer: str, family: str | None) -> PeerRoute:
    peer_family, address = _resolve(peer.strip(), family)
    try:
        route = look_up_route(netlink, address)
    except NoRouteError as error:
        raise NodeError(f"This node has {error}.") from error
    if route.type != "local":
        return PeerRoute(peer, address, route.interfaces[0], route.source, peer_family, local=False)
    holders = [each.name for each in network.interfaces for held in each.addresses if held.address == address]
    return PeerRoute(peer, address, (holders or route.interfaces)[0], address, peer_family, local=True)


def common_route(routes: Sequence[PeerRoute], network: NetworkFacts) -> PeerRoute:
    if not routes:
        raise NodeError("peers is empty. Name at least one address or host.")
    remote = [route for route in routes if not route.local]
    own = [route for route in routes if not ipaddress.ip_address(route.peer_address).is_loopback]
    own_names = [route for route in routes if _is_own_name(route.peer)]
    if not (remote or own) and own_names:
        return _by_main_interface(own_names[0], network)
    deciding = remote or own or routes
    ways = {(route.interface, route.family): route.peer for route in deciding}
    if len(ways) > 1:
        listed = ", ".join(f"{peer} by {interface} ({family})" for (interface, family), peer in ways.items())
        raise NodeError(f"The peers are not behind one interface and address family: {listed}.")
    return deciding[0]


def nccl_would_differ(route: PeerRoute, network: NetworkFacts) -> str | None:
    interface = next(each for each in network.interfaces if each.name == route.interface)
    taken = nccl_address(interface, route.family)
    if taken and taken.address == route.address:
        return None
    instead = taken.address if taken else f"no {route.family} address"
    return f"The route uses {route.address}, but NCCL would take {instead} from {route.interface}."


def _is_own_name(peer: str) -> bool:
    """Return whether a peer that resolves to loopback stands for this node, and does not ask for loopback itself."""
    return not re.fullmatch(r"[\d.]+|.*:.*|(ip6-)?(localhost|loopback)\d?(\..*)?", peer.strip().lower())


def _by_main_interface(route: PeerRoute, network: NetworkFacts) -> PeerRoute:
    """Return the route by the default route's interface or the only network, for a name that is only 127.0.1.1.

    Debian gives a node's own name that address.
    """
    addresses = {}
    for interface in network.interfaces:
        for address in selectable_addresses(interface):
            if address.family == route.family:
                addresses[interface.name] = address.address
    defaults = [each for each in network.routes if each.destination.endswith("/0") and each.table == MAIN_TABLE]
    names = []
    for default in sorted(defaults, key=lambda each: each.metric):
        if (":" in default.destination) == (route.family == "ipv6"):
            names += [name for name in default.interfaces if name in addresses]
    if not names and len(addresses) != 1:
        raise NodeError(
            f"{route.peer} is only {route.peer_address} here, and no default route singles out an interface. "
            "Give one of this node's addresses, or a peer."
        )
    name = (names or list(addresses))[0]
    return replace(route, interface=name, address=addresses[name])


def _resolve(peer: str, family: str | None) -> tuple[str, str]:
    try:
        answers = socket.getaddrinfo(peer, None, type=socket.SOCK_STREAM)
    except (socket.gaierror, UnicodeError) as error:
        raise NodeError(f"The peer {peer!r} is neither an address nor a name that resolves here.") from error
    found = [(FAMILIES[answer[0]], str(answer[4][0])) for answer in answers if family in (None, FAMILIES[answer[0]])]
    if not found:
        raise NodeError(f"The peer {peer!r} has no {family} address.")
    # Debian maps a node's own name to 127.0.1.1, beside its real address.
    return min(found, key=lambda pair: (ipaddress.ip_address(pair[1]).is_loopback, pair[0]))
