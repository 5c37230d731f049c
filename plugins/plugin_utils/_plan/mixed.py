"""Notice an inventory that plainly holds several clusters, so that one finding takes the place of many."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .._core import subjects, transports
from .._core.checks.network import NetworkCheck
from .._core.findings import Finding
from .._core.majority import commonest
from .._core.vocabulary import Transport
from .._core.words import counted, in_order, listing
from .decision import Decision
from .rails.host_rails import HostRails
from .rails.ports import Port
from .rails.reasons import loses_rdma


class Build(NamedTuple):
    """What the hosts of one cluster share. It rests on their hardware, so that no fault sets a host apart."""

    transport: Transport
    port_count: int
    fabric: str | None
    # This is set for hosts that have a socket network of their own, and share none with the rest.
    network: str | None

    def __str__(self) -> str:
        traits = transports.named(self.transport)
        text = counted(self.port_count, f"{traits.title} port") if traits.uses_rdma else "no RDMA"
        return f"{text}, on {self.network}" if self.network else text


@dataclass(frozen=True)
class Split:
    # The hosts that are not planned with the rest.
    set_aside: set[str]
    groups: dict[Build, list[str]]

    def finding(self, judged: Sequence[str]) -> Finding:
        several_subnets = len({build.fabric for build in self.groups if build.fabric}) > 1
        described = []
        for build, hosts in self.groups.items():
            subnet = f"; subnet {build.fabric}" if several_subnets and build.fabric else ""
            described.append(f"{listing(hosts)} ({build}{subnet})")
        names = [f"cluster{number} on {listing(hosts)}" for number, hosts in enumerate(self.groups.values(), 1)]
        return Finding(
            check=NetworkCheck.SEVERAL_CLUSTERS,
            status="fail",
            subject=subjects.Fleet(judged),
            summary=(
                f"The inventory holds {len(self.groups)} clusters that cannot share a job: {'; '.join(described)}. "
                f"Nothing was planned for {listing(judged)}."
            ),
            remedy=(
                f"Set the host variable gpufabric_cluster to a name for each, such as {'; '.join(names)}. "
                "If they are meant as one cluster, mend what sets them apart."
            ),
        )


def split_clusters(decision: Decision) -> Split | None:
    """Split an inventory that holds several clusters, and keep the partners' cluster or else the largest.

    Return None unless some group has no host that can be planned with the rest.
    """
    hosts = decision.rails.hosts
    misfits = {host for host, own in hosts.items() if host not in decision.usable or loses_rdma(own)}
    misfits -= {host for host, own in hosts.items() if own.node.options.rdma_disabled}
    if not misfits:
        return None
    groups = _plain_groups(decision)
    if len(groups) < 2 or not any(map(misfits.issuperset, groups.values())):
        return None
    partners = decision.cluster.partners

    def claim(build: Build) -> tuple[bool, int, int]:
        members = set(groups[build])
        can_witness = bool(members & partners and members - partners)
        return can_witness, len(members & partners), len(members)

    main = max(groups, key=claim)
    set_aside: set[str] = set()
    for build, members in groups.items():
        if build != main:
            set_aside.update(members)
    return Split(set_aside=set_aside, groups=groups)


def _plain_groups(decision: Decision) -> dict[Build, list[str]]:
    """Group the GPU hosts by how they are built, leaving out groups that may be only a few hosts with one fault."""
    hosts = {host: own for host, own in decision.rails.hosts.items() if own.node.survey.gpu.gpus}
    ports = {host: _likely_rails(own) for host, own in hosts.items()}
    machine = {host: (_transport_of(ports[host]), own.node.gpu_model) for host, own in hosts.items()}
    counts = defaultdict(list)
    for host, own_ports in ports.items():
        counts[machine[host]].append(len(own_ports))
    usual_counts = {kind: commonest(seen) for kind, seen in counts.items()}
    fabrics = _joined_fabrics(ports)
    networks = _own_networks(decision)
    groups: dict[Build, list[str]] = defaultdict(list)
    for host in hosts:
        build = Build(
            transport=machine[host][0],
            port_count=usual_counts[machine[host]],
            fabric=fabrics.get(host),
            network=networks.get(host),
        )
        groups[build].append(host)
    owners = Counter(own.node.gpu_model for own in hosts.values())
    all_lack_rdma = not any(ports.values())
    plain = {}
    for build, members in groups.items():
        models = Counter(hosts[host].node.gpu_model for host in members)
        has_gpus_of_its_own = all(owners[model] == count for model, count in models.items())
        working = [host for host in members if all_lack_rdma or any(map(_is_active, ports[host]))]
        if len(working) > 1 or (has_gpus_of_its_own and (working or not build.port_count)):
            plain[build] = members
    return plain


def _is_active(port: Port) -> bool:
    return port.facts.state == "ACTIVE"


def _likely_rails(own: HostRails) -> list[Port]:
    """Return the ports of the most common transport among those nearest to the GPUs, whatever their state."""
    ports = [port for port in own.ports if not port.kind.front_end]
    if not ports:
        return []
    nearest = min(port.kind.nearness for port in ports)
    ports = [port for port in ports if port.kind.nearness == nearest]
    counts = Counter(port.kind.transport for port in ports)
    transport = max(counts, key=lambda name: (counts[name], transports.preference(name)))
    return [port for port in ports if port.kind.transport == transport]


def _transport_of(ports: Sequence[Port]) -> Transport:
    return ports[0].kind.transport if ports else "tcp"


def _joined_fabrics(ports: Mapping[str, list[Port]]) -> dict[str, str]:
    """Return a name for each host's InfiniBand subnets, which is equal for hosts that any subnet joins."""
    own_fabrics = {}
    for host, own in ports.items():
        own_fabrics[host] = frozenset(port.fabric for port in own if port.fabric and _is_active(port))
    joined: list[frozenset[str]] = []
    for fabrics in set(own_fabrics.values()):
        touching = [other for other in joined if other & fabrics]
        joined = [other for other in joined if other not in touching]
        joined.append(fabrics.union(*touching))
    names = {}
    for host, fabrics in own_fabrics.items():
        for group in joined:
            if group & fabrics:
                names[host] = in_order(group)[0]
    return names


def _own_networks(decision: Decision) -> dict[str, str]:
    """Return the networks of unprovisioned hosts that reach each other, but have no address on the chosen one."""
    sockets = decision.sockets
    subnets = {member.subnet for member in sockets.members.values()}
    networks: dict[str, str] = {}
    for proof in sorted(sockets.proofs, key=lambda proof: len(proof.joined)):
        if not sockets.joined or not proof.joined.isdisjoint(sockets.members):
            continue
        nodes = [decision.cluster.nodes[host] for host in proof.joined]
        if not any(node.survey.saved_plan or node.interface_in(subnets) for node in nodes):
            networks |= dict.fromkeys(proof.joined, proof.network.label)
    return networks
