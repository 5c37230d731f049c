"""The RDMA ports that could be rails on one node, and why the others cannot."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ....module_utils._model.addresses import rail_address
from ....module_utils._model.pci import DISTANCES, distance
from ....module_utils._model.rdma import RdmaPort
from ....module_utils._model.survey import Silence
from ..._core import transports
from ..._core.transports.traits import Traits
from ..._core.vocabulary import Transport
from ..cluster import Node
from ..routing import Prefix, number_and_subnet

# As NCCL sees it: under a GPU's PCIe switch, on its NUMA node, or across the CPUs.
NEARNESS = {"PIX": 0, "PXB": 0, "PHB": 1, "NODE": 1, "SYS": 2}
UNDER_A_GPUS_SWITCH = 0
UNKNOWN_NEARNESS = 1
WITHHELD = "we lack the right to open it"


class Slot(NamedTuple):
    """A port's place, which is equal on all machines of one build, whatever the ports are called."""

    # The PCI address, or the name of a device that has none.
    place: str
    port: int
    model: str


class Kind(NamedTuple):
    """What a cluster's rails have in common, and what sets storage and front-end ports apart from them."""

    transport: Transport
    nearness: int
    rate_gbit_s: float
    front_end: bool

    @property
    def placement(self) -> tuple[Transport, int]:
        """Return the parts of the kind that stay the same when a link trains slowly or goes down."""
        return self.transport, self.nearness


@dataclass(frozen=True)
class RailAddress:
    address: str
    number: int
    subnet: Prefix
    netdev: str
    mtu: int


@dataclass(eq=False)
class Port:
    node: Node
    facts: RdmaPort
    kind: Kind
    ip: RailAddress | None
    # What the node itself shows to be wrong with the port.
    fault: str | None
    # The remaining fields come from comparing the hosts. This one is the InfiniBand subnet that the port is on.
    fabric: str | None = None
    # The ports at the other end of a direct cable. The list is empty if that host is not in the run, and None if the
    # port is cabled to a switch.
    far_ends: list[Port] | None = None
    # This is set once the port is known to reach no peer.
    isolation: str | None = None
    # Its probes failed, but in a subnet where ARP can send them to the wrong port.
    silenced_by_arp: bool = False
    # How its probes failed, where all did.
    silence: Silence | None = None
    # How many of the ports that it failed to reach have answered other hosts.
    sound_partners: int = 0
    # Another host holds its address too, and either may be the one that is wrong.
    has_rival: bool = False
    # Why TCP says nothing about the port. It then counts as working, and only RDMA traffic can tell.
    doubt: str | None = None

    @property
    def name(self) -> str:
        return self.facts.name

    @property
    def host(self) -> str:
        return self.node.name

    @property
    def traits(self) -> Traits:
        return transports.named(self.kind.transport)

    @property
    def trouble(self) -> str | None:
        return self.fault or self.isolation

    @property
    def cannot_be_probed(self) -> bool:
        """Return whether the port itself is healthy, but the host has no address on it at which to listen."""
        is_sound = self.facts.state == "ACTIVE" and not self.facts.open_error
        listens = self.ip is not None and self.ip.address in self.node.survey.listener.rail_ports
        return is_sound and self.traits.ports_have_addresses and not listens

    @property
    def peer(self) -> str | None:
        return self.far_ends[0].host if self.far_ends else None

    @cached_property
    def model(self) -> str:
        return f"{self.facts.pci.vendor_id}:{self.facts.pci.device_id}" if self.facts.pci else ""

    @cached_property
    def nearest_gpus(self) -> tuple[int, ...]:
        """Return the GPUs that are nearest to the port, by their places in the host's list."""
        pci, gpus = self.facts.pci, self.node.survey.gpu.gpus
        steps = [DISTANCES.index(distance(gpu.pci, pci)) for gpu in gpus if pci]
        return tuple(index for index, step in enumerate(steps) if step == min(steps))

    @cached_property
    def slot(self) -> Slot:
        place = self.facts.pci.address if self.facts.pci else self.facts.device
        return Slot(place=place, port=self.facts.port, model=self.model)


def is_listed(port: RdmaPort, names: list[str]) -> bool:
    return port.name in names or port.device in names


def survey_ports(node: Node) -> tuple[list[Port], dict[str, str]]:
    """Return the usable ports in PCI order, and the reason for each port that is ruled out from the start."""
    ports, ruled_out = [], {}
    for facts in node.survey.rdma.ports:
        if reason := _why_ruled_out(node, facts):
            ruled_out[facts.name] = reason
        elif traits := transports.of_port(facts):
            ports.append(_port(node, facts, traits))
        else:
            ruled_out[facts.name] = f"NCCL does not use its link layer ({facts.link_layer})"
    return sorted(ports, key=lambda port: (port.slot, port.name)), ruled_out


def excluded_ports(node: Node) -> list[Port]:
    ports = []
    for facts in node.survey.rdma.ports:
        if is_listed(facts, node.options.exclude_rdma_ports) and (traits := transports.of_port(facts)):
            ports.append(_port(node, facts, traits))
    return ports


def withheld_ports(node: Node) -> list[Port]:
    """Return the active ports that are ruled out only because we may not open them."""
    ports = []
    for facts in active_ports(node):
        if _why_ruled_out(node, facts) == WITHHELD and (traits := transports.of_port(facts)):
            ports.append(_port(node, facts, traits))
    return ports


def active_ports(node: Node) -> list[RdmaPort]:
    """Return the ports that could carry NCCL's data, whatever the options say."""
    return [
        port
        for port in node.survey.rdma.ports
        if port.state == "ACTIVE" and transports.of_port(port) and not _why_only_for_management(port)
    ]


def is_bond(port: Port) -> bool:
    carriers = port.node.carriers(port.ip.netdev) if port.ip else []
    return "_bond_" in port.facts.device or any(each.kind == "bond" and each.members for each in carriers)


def _why_only_for_management(port: RdmaPort) -> str | None:
    if port.nvswitch_management:
        return "it only manages NVSwitches"
    if port.management_only:
        return "it is an adapter's sub-device for managing the subnet"
    return None


def _why_ruled_out(node: Node, port: RdmaPort) -> str | None:
    options = node.options
    if options.rdma_disabled:
        return "nccl_config_settings turns RDMA off"
    if reason := _why_only_for_management(port):
        return reason
    if is_listed(port, options.exclude_rdma_ports):
        return "fabric_plan_exclude_rdma_ports names it"
    if port.device in node.survey.withheld_devices:
        return WITHHELD
    if options.rdma_ports:
        return None if is_listed(port, options.rdma_ports) else "fabric_plan_rdma_ports does not name it"
    if port.pci and port.pci.physical_function:
        for other in node.survey.rdma.ports:
            if other.pci and other.pci.address == port.pci.physical_function and _is_in_service(node, other):
                return f"it is a virtual function of {other.device}, and shares its link"
    return None


def _is_in_service(node: Node, port: RdmaPort) -> bool:
    if port.state != "ACTIVE" or is_listed(port, node.options.exclude_rdma_ports):
        return False
    if port.device in node.survey.withheld_devices:
        return False
    traits = transports.of_port(port)
    needs_address = traits is not None and traits.ports_have_addresses
    return not needs_address or rail_address(port, node.survey.network) is not None


def _port(node: Node, facts: RdmaPort, traits: Traits) -> Port:
    ip = None
    rate = facts.rate_gbit_s or 0.0
    if held := rail_address(facts, node.survey.network):
        interface, address = held
        number, subnet = number_and_subnet(address)
        ip = RailAddress(address.address, number, subnet, interface.name, interface.mtu)
        # A bonded device reports one member's rate.
        for carrier in node.carriers(interface.name):
            if carrier.kind == "bond":
                rate = max(rate, carrier.speed_gbit_s or 0.0)
    netdev = ip.netdev if ip else facts.netdev
    kind = Kind(
        transport=traits.name,
        nearness=_nearness(node, facts),
        rate_gbit_s=rate,
        front_end=traits.ports_have_addresses and netdev in node.default_route_carriers,
    )
    return Port(node=node, facts=facts, kind=kind, ip=ip, fault=_fault(node, facts, traits, ip))


def _nearness(node: Node, port: RdmaPort) -> int:
    if not port.pci or not node.survey.gpu.gpus:
        return UNKNOWN_NEARNESS
    return min(NEARNESS[distance(gpu.pci, port.pci)] for gpu in node.survey.gpu.gpus)


def _fault(node: Node, port: RdmaPort, traits: Traits, ip: RailAddress | None) -> str | None:
    if port.state != "ACTIVE":
        return traits.why_inactive(port)
    if port.open_error:
        return f"it cannot be opened ({port.open_error})"
    if not traits.ports_have_addresses:
        return None
    if ip is None:
        return "it has no IP address"
    if not node.interfaces[ip.netdev].running:
        return f"its interface, {ip.netdev}, is down or has no carrier"
    if ip.address not in node.survey.listener.rail_ports:
        return f"nothing can listen on {ip.address} ({node.survey.listener.errors.get(ip.address)})"
    return None
