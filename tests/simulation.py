"""Clusters that exist only as data, for faults at scale. The real planner runs on them, round by round."""

from __future__ import annotations

import ipaddress
import time
from dataclasses import dataclass, field

from ansible_collections.gpufabric.nccl.plugins.module_utils._model.cabling import CablingFacts, Neighbour, SwitchAnswer
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.gpu import Gpu, GpuFacts
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.nccl import NcclFacts
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.network import (
    Address,
    ArpSettings,
    Interface,
    NetworkFacts,
    Route,
)
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.pci import PciDevice
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.rdma import Gid, RdmaFacts, RdmaPort
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.survey import (
    Listener,
    ProbeResult,
    SavedPlan,
    Survey,
)
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.tenancy import Tenancy
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._plan.cluster import Cluster, Node
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._plan.options import PlanOptions
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._plan.plan import make_plan


@dataclass
class Nic:
    address: str | None
    # Traffic passes between NICs on the same wire. None is a cut cable.
    wire: str | None
    speed: float | None = 100
    routes: list[str] = field(default_factory=list)
    running: bool = True
    kind: str | None = None
    wireless: bool = False
    mtu: int = 1500
    # What LLDP hears on it.
    neighbours: list[Neighbour] = field(default_factory=list)


@dataclass
class Hca:
    # Ports 0 to 7 sit under the switch of that GPU. Higher ones have a root port of their own.
    place: int
    rate: float = 400
    state: str = "ACTIVE"
    netdev: str | None = None
    fabric: str = "fe80:0000:0000:0000"
    model: str = "0x1021"
    gid_index: int = 3
    more_gids: list[Gid] = field(default_factory=list)
    # The subnet manager's LID, and what management queries tell of it and of the switch.
    manager_lid: int | None = None
    manager_guid: str | None = None
    leaf: Neighbour | None = None
    management_only: bool = False
    open_error: str | None = None
    partition_keys: list[int] = field(default_factory=list)
    # A second adapter in the same place.
    function: int = 0


@dataclass
class Firewall:
    """It stops TCP on the interfaces whose names begin so, and lets ARP through."""

    verdict: str = "drop"
    # A stateful one lets the host's own connections out.
    stateful: bool = True
    interfaces: str = "rail"

    def stops(self, interface, *, inbound):
        return interface.startswith(self.interfaces) and (inbound or not self.stateful)


@dataclass
class Host:
    nics: dict[str, Nic]
    hcas: dict[str, Hca] = field(default_factory=dict)
    gpus: int = 8
    options: dict = field(default_factory=dict)
    saved: SavedPlan | None = None
    nccl: str | None = None
    # Another build of machine has its devices at other addresses.
    pci_domain: int = 0
    gpu_model: str = "0x2330"
    # None stands for a host that keeps its ports apart.
    arp: ArpSettings | None = None
    # The lines of its nccl.conf: the site's own, and our block above them.
    site_conf: str = ""
    our_conf: str = ""
    firewall: Firewall | None = None
    # What it is told when it asks about the whole fabric.
    switch_answer: SwitchAnswer = field(default_factory=SwitchAnswer)
    has_slurm: bool = False
    # What a tenant has of it, and the RDMA devices that the user may not open.
    tenancy: Tenancy | None = None
    withheld: list[str] = field(default_factory=list)


def hosts_of(count, build):
    return {f"gpu{number:02}": build(number) for number in range(1, count + 1)}


def address(network, number):
    return f"10.{network}.{number >> 8}.{number & 255}/16"


def two_networks(number):
    return Host({"eno1": Nic(address(0, number), "mgmt", 1, ["0.0.0.0/0"]), "ens2": Nic(address(1, number), "data")})


def infiniband(number):
    host = two_networks(number)
    host.gpus = 4
    host.hcas = {f"mlx5_{place}": Hca(place) for place in (0, 1, 2, 3, 9)}
    return host


def roce(number, rails=4):
    host = two_networks(number)
    host.nics |= {f"rail{rail}": Nic(address(10 + rail, number), f"rail{rail}", 400) for rail in range(rails)}
    host.hcas = {f"mlx5_{rail}": Hca(rail, netdev=f"rail{rail}") for rail in range(rails)}
    return host


def ring(count, functions=1, prefix_length=24):
    """Each host's first port is cabled to the next host's second. A DGX Spark shows a port as two functions."""

    def build(number):
        host = Host({"eno1": Nic(address(0, number), "mgmt", 10, ["0.0.0.0/0"])}, gpus=1)
        for port, cable in enumerate([number, (number - 2) % count + 1]):
            for function in range(functions):
                name, offset = f"p{port}f{function}", cable * 2 ** (32 - prefix_length) + port * functions + function
                held = ipaddress.ip_address("192.168.0.1") + offset
                host.nics[name] = Nic(f"{held}/{prefix_length}", f"cable{cable}", 200)
                host.hcas[f"roce{name}"] = Hca(8 + 2 * function + port, rate=200, netdev=name)
        return host

    return hosts_of(count, build)


class Simulation:
    def __init__(self, hosts, blocked=(), lost=(), left_out=(), partners=()):
        """`blocked` holds (source host, target host, wire) for paths that drop traffic one way."""
        self.hosts, self.blocked = hosts, set(blocked)
        self.holder = {_bare(nic): (name, nic) for name, host in hosts.items() for nic in host.nics.values()}
        self.surveys = surveys = {
            name: _survey(name, host) for name, host in hosts.items() if name not in (*lost, *left_out)
        }
        self.probed = {name: [] for name in surveys}
        self.switch_queries = {}
        self.rounds = self.planning_seconds = 0
        while True:
            nodes = [Node(n, surveys[n], PlanOptions(**hosts[n].options), self.probed[n]) for n in surveys]
            for node in nodes:
                if node.name in self.switch_queries:
                    node.switch_answer = hosts[node.name].switch_answer
            start = time.process_time()
            self.plan = make_plan(Cluster(nodes, lost, left_out, partners))
            self.planning_seconds += time.process_time() - start
            if not self.plan.probes:
                break
            self.rounds += 1
            self.switch_queries |= self.plan.switch_queries
            for name, probes in self.plan.probes.items():
                self.probed[name] += [self._dial(name, probe) for probe in probes]

    @property
    def interfaces(self):
        return [plan.interface for plan in self.plan.hosts.values()]

    @property
    def hcas(self):
        return [",".join(plan.hcas) if plan.ready else None for plan in self.plan.hosts.values()]

    def findings(self, status, check=None):
        return [each for each in self.plan.findings if each.status == status and check in (None, each.check)]

    def blamed(self, status="fail"):
        return [(each.check, each.host, each.device) for each in self.findings(status)]

    def save(self):
        for name, plan in self.plan.hosts.items():
            self.hosts[name].saved = plan.saved or self.hosts[name].saved

    def _dial(self, source, probe):
        target, far = self.holder[probe.address]
        if probe.token != target:
            raise AssertionError(f"{source} dialled {probe.address} expecting {probe.token}")
        way = probe.source_interface or self._way(source, probe.address)
        near = self.hosts[source].nics.get(way)
        is_blocked = (source, target, far.wire) in self.blocked
        if not probe.source_address:
            passes = near and far.wire and near.wire == far.wire and not is_blocked
            if passes and not self._filtered(source, way, target, far):
                return ProbeResult(probe.address, leaves_by=way)
            return ProbeResult(probe.address, error="no answer")
        answering = self._answers_arp(target, far, near.wire)
        neighbours = {way: _mac(target, answering)} if answering else {}
        if not answering:
            error, silence = "no answer, and ARP gets no answer", "broken"
        elif (verdict := self._filtered(source, way, target, far)) == "drop" or is_blocked:
            error, silence = "no answer", "unanswered"
        elif verdict or self.hosts[target].nics[answering] is not far:
            error, silence = "connection refused", "refused"
        else:
            error = silence = None
        return ProbeResult(probe.address, probe.source_address, error, silence=silence, neighbours=neighbours)

    def _filtered(self, source, way, target, far):
        """The verdict of the firewall that stops this connection."""
        entry = next(name for name, nic in self.hosts[target].nics.items() if nic is far)
        for host, interface in ((source, way), (target, entry)):
            firewall = self.hosts[host].firewall
            if firewall and firewall.stops(interface, inbound=host == target):
                return firewall.verdict
        return None

    def _answers_arp(self, name, nic, wire):
        """By default every port on the wire answers for every address, and here the first always wins."""
        host = self.hosts[name]
        on_wire = {each: other for each, other in host.nics.items() if wire and other.wire == wire}
        return next((each for each, other in on_wire.items() if other is nic or host.arp == ArpSettings()), None)

    def _way(self, source, destination):
        number = ipaddress.ip_address(destination)
        ways = [(net.prefixlen, name) for name, net in _routes(self.hosts[source]) if number in net]
        return max(ways, key=lambda way: way[0], default=(0, None))[1]


_NETWORKS = {}


def _routes(host):
    for name, nic in sorted(host.nics.items()):
        for text in (nic.address, *nic.routes) if nic.running and nic.address else ():
            if text not in _NETWORKS:
                _NETWORKS[text] = ipaddress.ip_network(text, strict=False)
            yield name, _NETWORKS[text]


def _bare(nic):
    return nic.address and nic.address.partition("/")[0]


def _mac(host, interface):
    return f"mac of {host} {interface}"


def _addresses(name, nic):
    if not nic.address:
        return []
    return [Address(_bare(nic), int(nic.address.split("/")[1]), "ipv6" if ":" in nic.address else "ipv4", name)]


def _pci(host, place, slot, device_id):
    own = f"{host.pci_domain:04x}:{place + 1:x}{slot}:00.0"
    switch = [f"root{place}", f"up{place}", f"down{place}.{slot}"] if place < 8 else [f"root{place}"]
    return PciDevice(own, [f"pci{place}", *switch, own], "0x15b3", device_id, numa_node=0)


def _port(host, name, hca):
    gids = []
    if hca.netdev and host.nics[hca.netdev].address:
        packed = ipaddress.ip_address(_bare(host.nics[hca.netdev])).packed.hex()
        gids = [Gid(hca.gid_index, f"{'0000:' * 5}ffff:{packed[:4]}:{packed[4:]}", "RoCE v2", hca.netdev)]
    return RdmaPort(
        name=f"{name}:1",
        device=name,
        port=1,
        state=hca.state,
        link_layer="Ethernet" if hca.netdev else "InfiniBand",
        rate_gbit_s=hca.rate,
        subnet_prefix=None if hca.netdev else hca.fabric,
        gids=gids + hca.more_gids,
        subnet_manager_lid=hca.manager_lid,
        management_only=hca.management_only,
        open_error="it has no verbs device" if hca.management_only else hca.open_error,
        netdev=hca.netdev,
        partition_keys=hca.partition_keys,
        pci=_pci(host, hca.place, 1 + hca.function, hca.model),
    )


def _survey(name, host):
    interfaces = [
        Interface(
            nic_name,
            index,
            running=nic.running,
            kind=nic.kind,
            wireless=nic.wireless,
            mtu=nic.mtu,
            mac=_mac(name, nic_name),
            speed_gbit_s=nic.speed,
            addresses=_addresses(nic_name, nic),
        )
        for index, (nic_name, nic) in enumerate(host.nics.items(), 2)
    ]
    rails = {_bare(host.nics[hca.netdev]): 2 for hca in host.hcas.values() if hca.netdev}
    return Survey(
        NetworkFacts(interfaces, [Route(str(net), [way]) for way, net in _routes(host)], []),
        RdmaFacts([_port(host, hca_name, hca) for hca_name, hca in host.hcas.items()]),
        GpuFacts([Gpu(_pci(host, place, 0, host.gpu_model)) for place in range(host.gpus)]),
        NcclFacts(version=host.nccl),
        Listener(name, {_bare(nic): 1 for nic in host.nics.values()}, rails),
        host.saved,
        cabling=_cabling(name, host),
        arp=dict.fromkeys(host.nics, host.arp) if host.arp else {},
        nccl_conf=host.our_conf + host.site_conf,
        tenancy=host.tenancy,
        withheld_devices=host.withheld,
        site_nccl_conf=host.site_conf,
    )


def _cabling(name, host):
    return CablingFacts(
        short_name=f"node-{name}",
        has_slurm=host.has_slurm,
        lldp={nic_name: nic.neighbours for nic_name, nic in host.nics.items() if nic.neighbours},
        infiniband={f"{device}:1": hca.leaf for device, hca in host.hcas.items() if hca.leaf},
        subnet_managers={f"{device}:1": hca.manager_guid for device, hca in host.hcas.items() if hca.manager_guid},
    )
