"""ARP flux: by default Linux answers for any of its addresses on any port, so peers on one switch learn wrong ports."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ....module_utils._model.addresses import parsed_address
from ..._core import subjects
from ..._core.checks.network import NetworkCheck
from ..._core.findings import Finding
from ..._core.words import listing
from ..cluster import Cluster
from ..routing import Prefix, prefix
from .ports import Port, RailAddress

# The values of arp_ignore with which an interface answers only for its own addresses.
OWN_ADDRESSES_ONLY = (1, 2)
STRICT_REVERSE_PATH = 1
REMEDY = (
    "Set net.ipv4.conf.all.arp_ignore=1, net.ipv4.conf.all.arp_announce=2 and net.ipv4.conf.all.rp_filter=2 in "
    "/etc/sysctl.d on these hosts, load them, and flush every host's neighbours (ip neigh flush all). "
    "Or give each rail a VLAN and a subnet of its own."
)


class SharedLinks:
    """The rails' subnets that lie on one layer-2 network, as the nodes' neighbour tables show after the probes."""

    def __init__(self, ports: Mapping[str, list[Port]]) -> None:
        crossings = list(_crossings(ports))
        pairs = [{near.host, far.host} for near, far in crossings]
        always_involved = set.intersection(*pairs) if pairs else set()
        ends = {port for crossing in crossings for port in crossing}
        self.subnets: set[Prefix] = set()
        # The ports that are cabled to another rail's switch, where all the crossings meet at one host.
        self.strays: set[Port] = set()
        if len(always_involved) == 1:
            self.strays = {port for port in ends if port.host in always_involved}
        # Two hosts that are cabled crosswise hear each other's wrong subnets too, and never the right ones.
        elif any(map(_reaches_its_own_subnet, ends)):
            self.subnets = {port.ip.subnet for port in ends if port.ip}
        # A port that has lost its address still answers ARP for its host, and so spoils these ports' probes.
        self.misled = set(_misled_ports(ports))


def flux_prone_ports(own: Iterable[Port], links: SharedLinks) -> list[Port]:
    """Return those of one host's ports that share a subnet or a switch, and whose traffic the kernel can mix up."""
    sharing: dict[tuple[Prefix | None, str | None], dict[Port, RailAddress]] = defaultdict(dict)
    for port in own:
        if port.ip and port.ip.subnet.family == "ipv4" and not port.fault:
            vrf = port.node.interfaces[port.ip.netdev].master
            sharing[None if port.ip.subnet in links.subnets else port.ip.subnet, vrf][port] = port.ip
    prone = []
    for addresses in sharing.values():
        netdevs_in = defaultdict(set)
        for ip in addresses.values():
            netdevs_in[ip.subnet].add(ip.netdev)
        if len({ip.netdev for ip in addresses.values()}) == 1:
            continue
        for port, ip in addresses.items():
            if _is_mixed_up(port, ip, shares_subnet=len(netdevs_in[ip.subnet]) > 1):
                prone.append(port)
    return prone


def arp_findings(flux_prone: Sequence[Port], rails: Sequence[Port], cluster: Cluster) -> Iterator[Finding]:
    rail_subnets = {port.ip.subnet for port in rails if port.ip}
    prone = [port for port in flux_prone if port.ip and port.ip.subnet in rail_subnets]
    unreached = [port for port in rails if port.silenced_by_arp]
    hosts = cluster.judged(port.host for port in (*prone, *unreached))
    if not hosts:
        return
    subnets_of_hosts = {(port.host, port.ip.subnet) for port in prone if port.ip}
    shared = "a subnet" if len(subnets_of_hosts) < len(prone) else "a layer-2 network"
    summary = (
        f"Ports of one host share {shared} ({listing(port.name for port in prone)}), and the ARP settings of "
        f"{listing(port.host for port in prone)} let one port answer for another or drop its packets (ARP flux)."
    )
    remedy = REMEDY
    if unreached:
        summary += f" Probes fail from {listing(f'{port.host} {port.name}' for port in unreached)}."
        remedy += " Suspect a cable only if its port still fails then."
    yield Finding(
        check=NetworkCheck.ARP_FLUX,
        status="fail" if unreached else "warn",
        subject=subjects.Fleet(hosts),
        summary=summary,
        remedy=remedy,
    )


def _address(port: Port) -> str | None:
    return port.ip.address if port.ip else None


def _reaches_its_own_subnet(port: Port) -> bool:
    passed = [result for result in port.node.probed if result.source_address == _address(port) and not result.error]
    return any(port.ip and port.ip.subnet.holds(int(parsed_address(result.address))) for result in passed)


def _crossings(ports: Mapping[str, list[Port]]) -> Iterator[tuple[Port, Port]]:
    """Yield each port that has heard ARP from a peer's port in another rail's subnet, with that peer's port."""
    addressed = [port for own in ports.values() for port in own if port.ip and not port.fault]
    holders = {_address(port): port.host for port in addressed}
    by_netdev: dict[tuple[str, str], Port] = {}
    subnets_by_mac: dict[tuple[str, str | None], dict[Prefix, Port]] = defaultdict(dict)
    subnets_of: dict[str, set[Prefix]] = defaultdict(set)
    for port in addressed:
        if ip := port.ip:
            by_netdev[port.host, ip.netdev] = port
            subnets_by_mac[port.host, port.node.interfaces[ip.netdev].mac][ip.subnet] = port
            subnets_of[port.host].add(ip.subnet)
    for host, own_subnets in subnets_of.items():
        for result in ports[host][0].node.probed:
            for netdev, mac in result.neighbours.items():
                near = by_netdev.get((host, netdev))
                heard = subnets_by_mac.get((holders.get(result.address, ""), mac), {})
                if near and near.ip and near.ip.subnet not in heard:
                    yield from ((near, far) for subnet, far in heard.items() if subnet in own_subnets)


def _misled_ports(ports: Mapping[str, list[Port]]) -> Iterator[Port]:
    """Yield both ends of each probe that was answered by a port with no proper address."""
    everyone = [port for own in ports.values() for port in own]
    by_address = {_address(port): port for port in everyone}
    lost = set()
    for port in everyone:
        interface = port.node.interfaces.get(port.facts.netdev or "")
        if interface and port.fault and port.traits.ports_have_addresses:
            lost.add((port.host, interface.mac))
    for source in everyone if lost else ():
        for result in source.node.probed:
            target = by_address.get(result.address)
            if not (source.ip and target and result.source_address == source.ip.address):
                continue
            if (target.host, result.neighbours.get(source.ip.netdev)) in lost:
                yield from (source, target)


def _is_mixed_up(port: Port, ip: RailAddress, *, shares_subnet: bool) -> bool:
    settings = port.node.survey.arp.get(ip.netdev)
    if settings is None:
        return False
    sources = [prefix(rule.source) for rule in port.node.survey.network.rules if rule.source]
    has_own_routes = any(source.family == "ipv4" and source.holds(ip.number) for source in sources)
    # Both filters check the route back, which leads through the first port unless each has routes of its own.
    if settings.rp_filter == STRICT_REVERSE_PATH or settings.arp_filter:
        return shares_subnet and not has_own_routes
    return settings.arp_ignore not in OWN_ADDRESSES_ONLY
