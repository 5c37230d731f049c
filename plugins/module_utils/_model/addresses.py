"""Which of an interface's addresses NCCL can use."""

from __future__ import annotations

import functools
import ipaddress

from .network import Address, Interface, NetworkFacts
from .rdma import RdmaPort

# Kubernetes can put thousands of service addresses on one interface.
MAX_SHADOWED_ADDRESSES = 8
# Parsing is slow, and each of a node's addresses is asked about several times in a row.
parsed_address = functools.lru_cache(maxsize=64)(ipaddress.ip_address)


def reaches_beyond_link(address: Address) -> bool:
    if address.family == "ipv4":
        return not address.address.startswith("127.")
    parsed = parsed_address(address.address)
    return not parsed.is_loopback and not parsed.is_link_local


def nccl_address(interface: Interface, family: str) -> Address | None:
    """Return the address that NCCL takes for `=NAME`: the first of the family without a label such as `NAME:1`."""
    return next((each for each in interface.addresses if each.family == family and each.label == interface.name), None)


def selectable_addresses(interface: Interface) -> list[Address]:
    if interface.loopback or interface.master or not interface.running:
        return []
    first = (nccl_address(interface, family) for family in ("ipv4", "ipv6"))
    return [address for address in first if address and reaches_beyond_link(address)]


def shadowed_addresses(network: NetworkFacts) -> list[tuple[Interface, Address]]:
    """Return the addresses that peers may reach, but that no NCCL setting selects."""
    return [
        (interface, address)
        for interface in network.interfaces
        if interface.running and not interface.master
        for address in interface.addresses
        if reaches_beyond_link(address) and address not in selectable_addresses(interface)
    ][:MAX_SHADOWED_ADDRESSES]


def rail_address(port: RdmaPort, network: NetworkFacts) -> tuple[Interface, Address] | None:
    """Return a RoCE port's IP address with its interface, which may be a VLAN or a bond. NCCL prefers IPv4."""
    if port.link_layer != "Ethernet":
        return None
    by_name = {interface.name: interface for interface in network.interfaces}
    netdevs = dict.fromkeys([*(gid.netdev for gid in port.gids), port.netdev])
    held = [
        (by_name[name], address)
        for name in netdevs
        if name in by_name
        for address in by_name[name].addresses
        if reaches_beyond_link(address)
    ]
    return min(held, key=lambda pair: pair[1].family, default=None)
