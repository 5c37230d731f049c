"""Netlink, through the pyroute2 that the controller ships."""

from __future__ import annotations

import base64
import contextlib
import socket
import sys
import tempfile
from collections.abc import Iterator
from typing import Any, NamedTuple

from .._model.network import Route

# The archive is no secret, but is too long for the node's log and for the task's result.
ARCHIVE_ARGUMENT = {"pyroute2_archive": {"type": "str", "no_log": True}}

FAMILIES = {socket.AF_INET: "ipv4", socket.AF_INET6: "ipv6"}
ROUTE_TYPES = {1: "unicast", 2: "local", 6: "blackhole", 7: "unreachable", 8: "prohibit", 9: "throw"}
# NUD_INCOMPLETE and NUD_FAILED, then NUD_NOARP, which multicast addresses have.
UNRESOLVED_STATES, NEEDS_NO_ARP = 0x01 | 0x20, 0x40


class Neighbour(NamedTuple):
    interface: str
    address: str
    # This is None where the kernel asked and got no answer.
    mac: str | None


class NoRouteError(Exception):
    pass


@contextlib.contextmanager
def open_netlink_from(archive: str) -> Iterator[Any]:
    """Open a netlink socket in an ordinary module, which gets pyroute2 as a zip file in base64."""
    with tempfile.NamedTemporaryFile(prefix="gpufabric-pyroute2-", suffix=".zip") as file:
        file.write(base64.b64decode(archive))
        file.flush()
        sys.path.insert(0, file.name)
        try:
            with open_netlink() as netlink:
                yield netlink
        finally:
            sys.path.remove(file.name)


def open_netlink() -> Any:
    """Open a netlink socket in a process that can import pyroute2 already, as a bundled call can."""
    from pyroute2.iproute.linux import IPRoute

    return IPRoute()


def look_up_route(netlink: Any, destination: str) -> Route:
    """Return the route that the kernel gives a socket which is not bound to anything."""
    from pyroute2.netlink.exceptions import NetlinkError

    try:
        answer = netlink.route("get", dst=destination)[0]
        source = answer.get_attr("RTA_PREFSRC")
        # IPv4 routes a connection again once it has a source address, so source rules then apply.
        if source and answer["family"] == socket.AF_INET:
            answer = netlink.route("get", dst=destination, src=source)[0]
    except NetlinkError as error:
        raise NoRouteError(f"no route to {destination}: {error.args[1]}") from error
    gateway = gateway_of(answer)
    return Route(
        destination=destination,
        interfaces=[socket.if_indextoname(answer.get_attr("RTA_OIF"))],
        gateways=[gateway] if gateway else [],
        source=source,
        type=ROUTE_TYPES.get(answer["type"], "other"),
    )


def read_neighbours(netlink: Any) -> list[Neighbour]:
    names = dict(socket.if_nameindex())
    neighbours = []
    for entry in netlink.get_neighbours():
        if entry["ifindex"] in names and entry["state"] & ~NEEDS_NO_ARP:
            mac = None if entry["state"] & UNRESOLVED_STATES else entry.get_attr("NDA_LLADDR")
            neighbours.append(Neighbour(names[entry["ifindex"]], entry.get_attr("NDA_DST"), mac))
    return neighbours


def gateway_of(hop: Any) -> str | None:
    via = hop.get_attr("RTA_VIA")
    return via["addr"] if via else hop.get_attr("RTA_GATEWAY")
