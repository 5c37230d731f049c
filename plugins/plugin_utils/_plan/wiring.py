"""The plan as a benchmark needs it: each host's proven socket, and its rails matched with the peers'."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._core.topology import Topology
from .._core.vocabulary import Transport
from .decision import Decision
from .rails.host_rails import HostRails
from .rails.ports import Port, is_bond
from .rails.reasons import seems_meant_for_rdma
from .sockets.candidates import Candidate
from .sockets.proof import Proof
from .switches.cabling import CableEnd
from .switches.tree import SlurmTree, build_topology

SILENCED_BY_ARP = "its probes fail on a network that is open to ARP flux"


@dataclass(frozen=True)
class Socket:
    interface: str
    address: str
    family: str
    subnet: str
    speed_gbit_s: float | None = None
    mtu: int = 1500
    pci_address: str | None = None
    # The switch is set only where the socket interface carries the data.
    switch: str | None = None
    switch_port: str | None = None


@dataclass(frozen=True)
class Rail:
    name: str
    # The ports of one rail have the same lane number on every host. A direct cable is a lane of its own.
    lane: int
    rate_gbit_s: float
    trouble: str | None = None
    gid_index: int | None = None
    mtu: int | None = None
    bond: bool = False
    # The leaf that it is cabled to, by its name in the topology, and the leaf's own name for that port.
    switch: str | None = None
    switch_port: str | None = None
    # Its InfiniBand subnet.
    fabric: str | None = None
    # The host at the other end of its cable, where there is no switch.
    peer: str | None = None
    # It is a RoCE port with no IP address on the host, as where only pods get one.
    lacks_address: bool = False


@dataclass(frozen=True)
class Wiring:
    socket: Socket | None = None
    transport: Transport = "tcp"
    rails: list[Rail] = field(default_factory=list)
    # Where no rail works on any host, this has the ports that seem meant as rails and what is wrong with each.
    dead_ports: dict[str, str] = field(default_factory=dict)
    # The interfaces whose networks seem to join the hosts that the chosen one does, with their speeds in Gb/s.
    joining_interfaces: dict[str, float | None] = field(default_factory=dict)
    # The topology of the whole cluster. Every host holds the same object.
    topology: Topology = field(default_factory=Topology)


def describe_wiring(decision: Decision) -> tuple[dict[str, Wiring], Topology]:
    choice = decision.rails
    slurm = SlurmTree(decision.cluster)
    ends = _data_ends(decision, slurm)
    topology = build_topology(ends, decision.cluster, decision.cabling, slurm)
    wide_enough = [proof for proof in decision.sockets.proofs if proof.joined >= decision.sockets.joined]
    wiring = {}
    for host, own in choice.hosts.items():
        link = decision.sockets.link_of(host)
        wiring[host] = Wiring(
            socket=_socket(link, ends[host].get(link.interface)) if link else None,
            transport=choice.transport,
            rails=[_rail(port, decision, ends[host].get(port.name)) for port in own.rails],
            dead_ports={} if choice.uses_rdma else _dead_ports(own),
            joining_interfaces=_joining_interfaces(host, wide_enough),
            topology=topology,
        )
    return wiring, topology


def _data_ends(decision: Decision, slurm: SlurmTree) -> dict[str, dict[str, CableEnd]]:
    """Return where each data port is cabled. Slurm's topology is used only where nothing better is known."""
    if any(decision.cable_ends.values()):
        return decision.cable_ends
    ends = {}
    for host, ports in decision.switched_ports.items():
        end = slurm.end_of(decision.cluster.nodes[host])
        ends[host] = dict.fromkeys(ports, end) if end else {}
    return ends


def _joining_interfaces(host: str, proofs: list[Proof]) -> dict[str, float | None]:
    members = [proof.network.members[host] for proof in proofs if host in proof.joined]
    return {member.interface: member.speed_gbit_s for member in members}


def _socket(link: Candidate, end: CableEnd | None) -> Socket:
    return Socket(
        interface=link.interface,
        address=link.address,
        family=link.family,
        subnet=link.subnet.text,
        speed_gbit_s=link.speed_gbit_s,
        mtu=link.mtu,
        pci_address=link.pci_address,
        switch=end.switch if end else None,
        switch_port=end.port if end else None,
    )


def _rail(port: Port, decision: Decision, end: CableEnd | None) -> Rail:
    return Rail(
        name=port.name,
        lane=decision.lanes[port],
        rate_gbit_s=port.kind.rate_gbit_s,
        trouble=_trouble(port, decision),
        gid_index=decision.gids[port.host].index_of(port),
        mtu=port.ip.mtu if port.ip else None,
        bond=is_bond(port),
        switch=end.switch if end else None,
        switch_port=end.port if end else None,
        fabric=port.fabric,
        peer=port.peer,
        lacks_address=port.kind.transport == "roce" and port.ip is None,
    )


def _trouble(port: Port, decision: Decision) -> str | None:
    if port.silenced_by_arp:
        return SILENCED_BY_ARP
    # A firewall may be all that is wrong with it, so RDMA traffic gets its turn.
    if port.silence == "unanswered":
        return None
    return decision.rails.trouble_of(port) or decision.misconfigured_rails.get(port)


def _dead_ports(own: HostRails) -> dict[str, str]:
    all_down = all(port.facts.state != "ACTIVE" for port in own.ports)
    dead = {}
    for port in own.ports:
        meant_as_rail = all_down or seems_meant_for_rdma(port) or port.ip is not None
        if port.trouble and meant_as_rail and not port.kind.front_end:
            dead[port.name] = port.trouble
    return dead
