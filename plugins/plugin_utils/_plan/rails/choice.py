"""Choose each host's RDMA ports. A port that should be a rail stays in the list even when it is dead or slow."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from ..._core import transports
from ..._core.majority import commonest
from ..._core.nccl_settings import disables_rdma
from ..._core.vocabulary import Transport
from ..cluster import Cluster, ProbeRequests
from .cables import mark_direct_cables
from .fabrics import choose_fabrics, label_fabrics, usual_fabrics
from .host_rails import HostRails, host_rails, is_named_by_the_site
from .kind import choose_kind, is_widespread
from .ports import Kind, Port, Slot, excluded_ports
from .reach import PortReach
from .unproven import mark_doubtful_ports


@dataclass(frozen=True, kw_only=True)
class RailChoice:
    hosts: dict[str, HostRails]
    reach: PortReach
    transport: Transport = "tcp"
    kind: Kind | None = None
    fabrics: set[str | None] = field(default_factory=set)
    usual_count: int = 0

    @property
    def uses_rdma(self) -> bool:
        return transports.named(self.transport).uses_rdma

    @property
    def is_unproven(self) -> bool:
        """Return whether no host has proven rails, so that the data may yet go over TCP."""
        return all(own.is_unproven for own in self.hosts.values() if own.rails)

    @cached_property
    def rails(self) -> dict[str, list[Port]]:
        return {host: own.rails for host, own in self.hosts.items()}

    @cached_property
    def all_rails(self) -> list[Port]:
        return list(chain.from_iterable(self.rails.values()))

    @cached_property
    def working_rails(self) -> list[Port]:
        return [port for port in self.all_rails if not port.trouble]

    def transport_of(self, host: str) -> Transport:
        return self.transport if self.rails[host] else "tcp"

    def trouble_of(self, rail: Port) -> str | None:
        """Return why a rail is of no use: its own state, or a different transport or subnet from its peers'."""
        if rail.trouble:
            return rail.trouble
        if rail.kind.transport != self.transport:
            return f"it is {rail.traits.title} and the other rails are {transports.named(self.transport).title}"
        if not rail.fabric:
            return None
        unwanted = rail.fabric not in self.fabrics and rail not in self.hosts[rail.host].required
        if unwanted or rail.fabric != self._usual_fabrics[rail.slot]:
            return f"it is on another subnet ({rail.fabric}) than the peers' rails"
        return None

    @cached_property
    def _usual_fabrics(self) -> dict[Slot, str]:
        return usual_fabrics(self.all_rails, self.fabrics)


def choose_rails(cluster: Cluster, requests: ProbeRequests) -> RailChoice:
    hosts = {name: host_rails(node, cluster) for name, node in cluster.nodes.items()}
    reach = _find_reach(hosts, cluster, requests)
    mark_doubtful_ports(hosts, reach)
    needy = {name: own for name, own in hosts.items() if own.needs_rails}
    required = list(chain.from_iterable(own.required for own in needy.values()))
    # Part of a cluster that runs over TCP must not take up RDMA by itself.
    if cluster.is_partial and not required and any(own.freedom != "free" for own in hosts.values()):
        return RailChoice(hosts=hosts, reach=reach)
    kind = choose_kind({name: own.ports for name, own in needy.items()}, required)
    dead_rails = _dead_rails_of_the_site(list(needy.values()), kind)
    required += dead_rails
    if kind is None and not required:
        return RailChoice(hosts=hosts, reach=reach)
    transport = kind.transport if kind else commonest(port.kind.transport for port in required)
    alike = {}
    for name, own in needy.items():
        alike[name] = [port for port in own.ports if port.kind == kind and not port.trouble]
    # Partners show which subnets the running cluster uses.
    fabrics = choose_fabrics({name: alike[name] for name in cluster.leaders & alike.keys()} or alike)
    for name, own in needy.items():
        own.add(own.required)
        if own.freedom == "free":
            own.add([port for port in alike[name] if port.fabric in fabrics])
    for port in dead_rails:
        hosts[port.host].add([port])
    comparison = _Comparison(list(needy.values()), cluster, transport=transport, kind=kind, fabrics=fabrics)
    usual_count = comparison.even_out()
    return RailChoice(
        hosts=hosts, reach=reach, transport=transport, kind=kind, fabrics=fabrics, usual_count=usual_count
    )


def _find_reach(hosts: dict[str, HostRails], cluster: Cluster, requests: ProbeRequests) -> PortReach:
    ports = {name: own.ports for name, own in hosts.items()}
    everyone = list(chain.from_iterable(ports.values()))
    label_fabrics(everyone)
    mark_direct_cables(everyone, cluster)
    reach = PortReach(ports, cluster, requests)
    reach.mark_isolated_ports()
    return reach


def _dead_rails_of_the_site(hosts: Sequence[HostRails], kind: Kind | None) -> list[Port]:
    """Return the ports that the site's own NCCL_IB_HCA names and that work on no host. Their switch may be dead."""
    working_slots = {port.slot for own in hosts for port in own.ports if not port.trouble}
    dead = []
    for own in hosts:
        if own.freedom == "free" and not disables_rdma(own.node.site_settings):
            dead += [port for port in own.ports if port.slot not in working_slots and is_named_by_the_site(port)]
    return [port for port in dead if kind is None or port.kind.transport == kind.transport]


class _Comparison:
    """A comparison of the hosts, so that none quietly gets fewer rails than its peers."""

    def __init__(
        self,
        hosts: Sequence[HostRails],
        cluster: Cluster,
        *,
        transport: Transport,
        kind: Kind | None,
        fabrics: set[str | None],
    ) -> None:
        self._hosts = hosts
        self._transport = transport
        self._kind = kind
        self._fabrics = fabrics
        # The hosts that show what is usual.
        self._examples = [own for own in hosts if own.node.name in cluster.leaders] or hosts

    def even_out(self) -> int:
        """Give each host the rails that its peers have, drop rare extra ones, and return the usual number of rails."""
        users = self._count_users()
        owners: Counter[Slot] = Counter()
        for own in self._examples:
            owners.update(port.slot for port in own.ports)
        rail_slots = {slot for slot, count in users.items() if is_widespread(count, owners[slot])}
        open_hosts = [own for own in self._hosts if own.freedom != "fixed"]
        for own in open_hosts:
            own.add([port for port in own.ports if port.slot in rail_slots])
        usual_count = commonest([own.rail_count for own in self._examples if own.rails] or [0])
        spare_slots = self._spare_slots(usual_count)
        self._count_excluded_rails(open_hosts, rail_slots)
        for own in open_hosts:
            shortfall = usual_count - own.rail_count - own.excluded_rails
            if shortfall > 0:
                own.add(self._stand_ins(own, spare_slots)[:shortfall])
            optional = [port for port in own.rails if port not in own.required]
            rare = [port for port in optional if 2 * users[port.slot] <= len(self._examples)]
            if rare and len(own.rails) - len(rare) == usual_count:
                own.surplus = rare
                own.rails = [port for port in own.rails if port not in rare]
        return usual_count

    def _count_users(self) -> Counter[Slot]:
        """Count for each slot the hosts on which it holds a rail. A port that only trained slowly always counts."""
        users: Counter[Slot] = Counter()
        at_full_rate: set[Slot] = set()
        for own in self._examples:
            users.update(port.slot for port in own.rails)
            at_full_rate.update(port.slot for port in own.rails if port.kind == self._kind)
        for own in self._examples:
            unused = [port for port in own.ports if port.slot in at_full_rate and port not in own.rails]
            users.update(port.slot for port in unused if self._is_only_slower(port))
        return users

    def _is_only_slower(self, port: Port) -> bool:
        kind = self._kind
        if kind is None or port.trouble or port.fabric not in self._fabrics:
            return False
        alike = port.kind.placement == kind.placement and port.kind.front_end == kind.front_end
        return alike and port.kind.rate_gbit_s < kind.rate_gbit_s

    def _spare_slots(self, usual_count: int) -> set[Slot]:
        """Return the slots that are left unused by some host that has all its rails."""
        spare: set[Slot] = set()
        for own in self._hosts:
            if len(own.rails) >= usual_count:
                spare.update(port.slot for port in own.ports if port not in own.rails)
        return spare

    def _count_excluded_rails(self, open_hosts: Sequence[HostRails], rail_slots: set[Slot]) -> None:
        excluded = {own.node.name: excluded_ports(own.node) for own in self._hosts}
        owners: Counter[Slot] = Counter()
        for own in self._hosts:
            owners.update(port.slot for port in (*own.ports, *excluded[own.node.name]))
        for own in open_hosts:
            for port in excluded[own.node.name]:
                # On a machine of another build no peer has the slot, and the kind decides.
                if port.slot in rail_slots or (owners[port.slot] == 1 and port.kind == self._kind):
                    own.excluded_rails += 1

    def _stand_ins(self, own: HostRails, spare_slots: set[Slot]) -> list[Port]:
        """Return the ports that are most like the peers' rails, best first, for a machine of another build."""
        ports = [port for port in own.ports if port not in own.rails and port.slot not in spare_slots]
        ports = [port for port in ports if port.kind.transport == self._transport]
        kind = self._kind
        if kind and not kind.front_end:
            ports = [port for port in ports if not port.kind.front_end]
        if kind and (own.rails or own.freedom == "follows_peers"):
            ports = [port for port in ports if port.kind.nearness <= kind.nearness]
        return sorted(ports, key=lambda port: (port.kind.nearness, bool(port.trouble), -port.kind.rate_gbit_s))
