"""The interfaces that NCCL could be given on one node, and why the others cannot work."""

from __future__ import annotations

from dataclasses import dataclass

from ....module_utils._model.addresses import nccl_address, reaches_beyond_link, selectable_addresses
from ....module_utils._model.network import Address, Interface
from ..._core.words import listing
from ..cluster import Cluster, Node
from ..routing import ADDRESS_BITS, Prefix, number_and_subnet, prefix

TUNNEL_KINDS = frozenset(
    "bareudp erspan geneve gre gretap ip6erspan ip6gre ip6gretap ip6tnl ipip ovpn ovpn-dco ppp sit tun vti vti6 "
    "vxlan wireguard xfrm".split()
)


@dataclass(frozen=True)
class Candidate:
    host: str
    interface: str
    address: str
    number: int
    subnet: Prefix
    speed_gbit_s: float | None
    mtu: int
    pci_address: str | None
    # The card's PCI vendor and device.
    model: str | None
    default_route: bool
    overlay: bool
    wireless: bool
    # A bridge with no hardware behind it, as container runtimes make.
    software_bridge: bool
    # A lone address on an interface that no route uses, as with BGP to the host: traffic rightly leaves by others.
    anchor: bool

    @property
    def family(self) -> str:
        return self.subnet.family


@dataclass(frozen=True)
class Rejection:
    interface: str
    address: str | None
    reason: str
    # This is False where the cause may lie with another host, or with our own rights or options.
    is_its_own: bool = True


def survey_candidates(node: Node, cluster: Cluster) -> tuple[list[Candidate], list[Rejection]]:
    candidates, rejections = [], []
    for name, interface in sorted(node.interfaces.items()):
        addresses = selectable_addresses(interface)
        if not addresses:
            first = interface.addresses[0].address if interface.addresses else None
            rejections.append(Rejection(name, first, _why_unselectable(interface)))
        for address in addresses:
            if reason := _why_unusable(node, interface, address, cluster):
                rejections.append(Rejection(name, address.address, reason, is_its_own=False))
            else:
                candidates.append(_candidate(node, interface, address))
    return candidates, rejections


def speed_of(node: Node, name: str) -> float | None:
    interface, *below = node.carriers(name)
    uplinks = [each for each in below if each.master == name and _has_hardware(node, each.name)]
    # A bridge claims the speed of its fastest port, and a container's veth claims 10 Gb/s.
    if interface.kind == "bridge" and uplinks:
        return max(filter(None, (speed_of(node, each.name) for each in uplinks)), default=None)
    speeds = [interface.speed_gbit_s]
    speeds += [port.rate_gbit_s for port in node.survey.rdma.ports if port.netdev == name]
    speeds += [each.speed_gbit_s for each in below]
    return next(filter(None, speeds), None)


def fastest_link_gbit_s(node: Node) -> float:
    """Return the highest speed among the interfaces that could carry TCP, or zero if none states one."""
    in_use = [name for name, interface in node.interfaces.items() if interface.running and interface.addresses]
    return max((speed_of(node, name) or 0 for name in in_use), default=0)


def is_overlay(node: Node, name: str) -> bool:
    carriers = node.carriers(name)
    # A veth whose other end is on this host leads to a software datapath, such as Cilium's.
    if carriers[0].kind in TUNNEL_KINDS or (carriers[0].kind == "veth" and carriers[0].parent):
        return True
    return any(each.kind in TUNNEL_KINDS for each in carriers) and not _has_hardware(node, name)


def _has_hardware(node: Node, name: str) -> bool:
    return any(carrier.pci for carrier in node.carriers(name))


def _why_unselectable(interface: Interface) -> str:
    if interface.loopback:
        return "it is the loopback interface"
    if interface.master:
        return f"it is a port of {interface.master}"
    if not interface.running:
        return "it is down or has no carrier"
    if not interface.addresses:
        return "it has no address"
    usable = [address for address in interface.addresses if reaches_beyond_link(address)]
    if not usable:
        return "it has only a link-local IPv6 or loopback address"
    if nccl_address(interface, usable[0].family):
        return f"NCCL would take another of its addresses before {usable[0].address}"
    return f"its address is labelled {usable[0].label}, which NCCL's exact match does not find"


def _why_unusable(node: Node, interface: Interface, address: Address, cluster: Cluster) -> str | None:
    holders = cluster.holders[address.address]
    if len(holders) > 1:
        # Docker's address is on every host, and 2,000 reasons need not each list them.
        named = listing(holders - {node.name}) if len(holders) <= 4 else f"{len(holders) - 1} other hosts"
        return f"{address.address} is also held by {named}"
    if "," in interface.name:
        return "NCCL splits its name at the comma"
    if address.address not in node.survey.listener.ports:
        return f"nothing can listen on {address.address}: {node.survey.listener.errors.get(address.address)}"
    if node.options.address_family not in ("auto", address.family):
        return f"fabric_plan_address_family is {node.options.address_family}"
    return None


def _candidate(node: Node, interface: Interface, address: Address) -> Candidate:
    number, subnet = number_and_subnet(address)
    own_address = Prefix(address.family, ADDRESS_BITS[address.family], number, number)
    routed = set(node.routing.prefixes_via(interface.name, address.family)) - {own_address, prefix("fe80::/64")}
    default_route = node.routing.has_default_route(interface.name)
    return Candidate(
        host=node.name,
        interface=interface.name,
        address=address.address,
        number=number,
        subnet=subnet,
        speed_gbit_s=speed_of(node, interface.name),
        mtu=interface.mtu,
        pci_address=interface.pci.address if interface.pci else None,
        model=f"{interface.pci.vendor_id}:{interface.pci.device_id}" if interface.pci else None,
        default_route=default_route,
        overlay=is_overlay(node, interface.name),
        wireless=any(carrier.wireless for carrier in node.carriers(interface.name)),
        software_bridge=interface.kind == "bridge" and not _has_hardware(node, interface.name) and not default_route,
        anchor=address.prefix_length == ADDRESS_BITS[address.family] and not routed,
    )
