"""One pass of the planner over a cluster: what it chooses, what it finds, and the probes that it still needs."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from .._core.findings import Finding
from .cluster import Cluster, ProbeRequests
from .node_findings import node_findings
from .other_links import other_links_down
from .rails.access import access_findings, withheld_rails
from .rails.advice import rail_advice
from .rails.arp import arp_findings
from .rails.choice import choose_rails
from .rails.faults import rail_count_findings, rail_faults
from .rails.findings import broken_paths, extra_rails, odd_mtus, slow_rails
from .rails.gids import choose_gid, gid_findings, unusable_gids
from .rails.lanes import number_lanes
from .rails.order import misordered_rails
from .rails.partitions import partition_findings, unusable_keys
from .rails.ports import Port
from .rails.reasons import dropped_lookalikes, dropped_ports, unused_rdma
from .rails.unproven import unproven_rails
from .sockets.choice import choose_socket_network
from .sockets.faults import socket_faults
from .sockets.findings import socket_findings
from .switches.cabling import CableEnd, Cabling
from .switches.declarations import wrong_declarations
from .switches.miscabling import miscabled_ports


class Decision:
    def __init__(self, cluster: Cluster) -> None:
        requests = ProbeRequests()
        self.cluster = cluster
        self.cabling = Cabling(cluster)
        self.rails = choose_rails(cluster, requests)
        over_tcp = not self.rails.uses_rdma or self.rails.is_unproven
        self.sockets = choose_socket_network(cluster, requests, over_tcp=over_tcp)
        self.gids = {host: choose_gid(own) for host, own in self.rails.hosts.items()}
        # These faults need probes of their own, so they are looked for before the probes are listed.
        self._socket_faults = list(socket_faults(self.sockets, cluster, self.cabling, requests))
        self._probed_rail_findings = [
            *broken_paths(self.rails),
            *misordered_rails(self.rails, cluster),
            *rail_advice(self.rails),
        ]
        self.probes = requests.by_host()

    @cached_property
    def lanes(self) -> dict[Port, int]:
        return number_lanes(self.rails)

    @cached_property
    def switched_ports(self) -> dict[str, dict[str, CableEnd | None]]:
        """Return each host's ports that carry data to a switch, by name, with the cable's far end if it is known."""
        found: dict[str, dict[str, CableEnd | None]] = {}
        for host, own in self.rails.hosts.items():
            switched = [port for port in own.rails if port.far_ends is None]
            found[host] = {port.name: self.cabling.of_port(own.node, port.facts) for port in switched}
            if not self.rails.uses_rdma and (link := self.sockets.link_of(host)):
                found[host][link.interface] = self.cabling.of_interface(own.node, link.interface)
        return found

    @cached_property
    def cable_ends(self) -> dict[str, dict[str, CableEnd]]:
        return {host: {name: end for name, end in own.items() if end} for host, own in self.switched_ports.items()}

    @cached_property
    def misconfigured_rails(self) -> dict[Port, str]:
        """Return the healthy ports that NCCL's settings keep from working. A benchmark would blame their cables."""
        return self._unusable_gids | self._unusable_keys

    @cached_property
    def usable(self) -> set[str]:
        """Return the hosts on which the choice is proven and nothing would make a job hang."""
        unusable: set[str] = set()
        for finding in (*self._rail_faults, *self._arp_findings):
            if finding.status == "fail":
                unusable.update(finding.named_hosts)
        return self.sockets.joined - unusable

    @cached_property
    def findings(self) -> list[Finding]:
        cluster, rails = self.cluster, self.rails
        findings = [
            *self._socket_faults,
            *socket_findings(self.sockets, cluster, self.cabling, uses_rdma=rails.uses_rdma),
            *self._rail_faults,
            *self._arp_findings,
            *unproven_rails(rails.hosts, cluster),
            *partition_findings(self._unusable_keys, rails.working_rails),
            *access_findings(rails),
            *slow_rails(rails, self.cabling),
            *odd_mtus(rails, cluster),
            *extra_rails(rails, cluster),
            *dropped_ports(rails, cluster),
            *unused_rdma(
                rails, [host for host in cluster.judged(self.usable) if not withheld_rails(rails.hosts[host])]
            ),
            *miscabled_ports(self.lanes, self.cabling),
            *wrong_declarations(self.cable_ends),
            *self._probed_rail_findings,
        ]
        for host, node in cluster.nodes.items():
            findings += node_findings(node, rails.transport_of(host))
        return [*findings, *other_links_down(cluster, self.cabling, self._covered_links(findings))]

    def _covered_links(self, findings: Sequence[Finding]) -> dict[str, set[str]]:
        covered = {}
        for host, rails in self.rails.rails.items():
            covered[host] = {name for port in rails for name in (port.name, port.facts.netdev) if name}
        for finding in findings:
            if finding.host and finding.device:
                covered[finding.host].add(finding.device)
        for port in dropped_lookalikes(self.rails):
            covered[port.host].add(port.name)
        return covered

    @cached_property
    def _unusable_gids(self) -> dict[Port, str]:
        return unusable_gids(self.rails, self.gids)

    @cached_property
    def _unusable_keys(self) -> dict[Port, str]:
        return unusable_keys(self.rails.working_rails)

    @cached_property
    def _arp_findings(self) -> list[Finding]:
        return list(arp_findings(self.rails.reach.flux_prone, self.rails.all_rails, self.cluster))

    @cached_property
    def _rail_faults(self) -> list[Finding]:
        return [
            *rail_faults(self.rails, self.cluster, self.cabling),
            *rail_count_findings(self.rails),
            *(gid.fault for gid in self.gids.values() if gid.fault),
            *gid_findings(self._unusable_gids),
        ]
