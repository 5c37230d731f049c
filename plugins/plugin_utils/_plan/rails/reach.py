"""Which RDMA ports reach a peer: InfiniBand by its subnet, RoCE by TCP between the ports' own addresses."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import chain

from ....module_utils._model.survey import ProbeResult
from ..._core.majority import commonest
from ..cluster import Cluster, ProbeRequests
from ..probe_schedule import peers_at, screen_steps, spread_steps
from ..routing import Prefix
from .arp import SharedLinks, flux_prone_ports
from .ports import Port, RailAddress, Slot

SECOND_TRY_PEERS = 16
# How many peers a silent port tries on every rail, in case the rails are numbered differently there.
EVERY_RAIL_PEERS = 2


class PortReach:
    def __init__(self, ports: Mapping[str, list[Port]], cluster: Cluster, requests: ProbeRequests) -> None:
        self._requests = requests
        self._ports = ports
        self._everyone = list(chain.from_iterable(ports.values()))
        self._alone = len(cluster.nodes) == 1
        passed = _passed_probes(cluster)
        self._reached = {result.address for result in passed}
        self._answered = self._reached | {str(result.source_address) for result in passed}
        self._dialable: dict[str, list[Port]] = defaultdict(list)
        self._by_subnet: dict[tuple[str, Prefix], list[Port]] = defaultdict(list)
        configured = {port.slot for port in self._everyone if port.ip and not _is_self_assigned(port.ip)}
        for port in self._everyone:
            if not port.ip or port.fault:
                continue
            # Another cluster's rails may well have the same addresses.
            if len(cluster.holders[port.ip.address] & cluster.nodes.keys()) > 1:
                port.fault = f"another host also holds its address, {port.ip.address}"
                port.has_rival = True
            elif _is_self_assigned(port.ip) and port.slot in configured:
                port.fault = f"it has only the self-assigned address {port.ip.address}"
            elif port.far_ends is None:
                self._dialable[port.host].append(port)
                self._by_subnet[port.host, port.ip.subnet].append(port)
        self._ring = list(self._dialable)
        self._index = {host: index for index, host in enumerate(self._ring)}
        self._screened = {host: self._peers(host, screen_steps(len(self._ring))) for host in self._ring}
        self._links = SharedLinks(ports)
        self.flux_prone = [port for own in ports.values() for port in flux_prone_ports(own, self._links)]
        self._flux_subnets = {port.ip.subnet for port in self.flux_prone if port.ip}

    def mark_isolated_ports(self) -> None:
        if self._alone:
            return
        working = [port for port in self._everyone if not port.fault]
        hosts_on_fabric = defaultdict(set)
        for port in working:
            hosts_on_fabric[port.kind.transport, port.fabric].add(port.host)
        without_counterpart = self._ports_without_counterpart()
        for port in working:
            if port.far_ends is not None:
                self._try_cable(port, port.far_ends)
            elif port in without_counterpart or port in self._links.misled:
                continue
            elif len(hosts_on_fabric[port.kind.transport, port.fabric]) == 1:
                if not self._peers_ports_are_dead(port):
                    port.isolation = "no other host has a working port on its fabric"
            elif port in self._links.strays and self._misses_a_twin(port):
                self._isolate(port, self._near_twins(port), "it is cabled to another rail's switch")
            elif self._is_open_to_flux(port):
                port.silenced_by_arp = self._misses_a_twin(port) or self._is_silent(port)
            elif port.ip and self._is_silent(port) and not self._twins_may_be_dead(port):
                text = f"TCP from its address, {port.ip.address}, reaches no peer's RDMA port"
                self._isolate(port, self._near_twins(port), text)

    def broken_paths(self, rails: Mapping[str, list[Port]]) -> Iterator[tuple[Port, Port]]:
        """Yield the pairs of ports on one rail that both work, yet do not reach each other."""
        for port, peer_rails in self._rail_peers(rails):
            twin = self._counterpart_on(peer_rails[0].host, port)
            if twin.slot != port.slot and self._is_dead_on(twin.host, port.slot):
                continue
            if self._twins_may_be_dead(port) or self._twins_may_be_dead(twin):
                continue
            if twin in peer_rails and _are_twins(port, twin) and self.dial(port, twin) is False:
                outcomes = [self.dial(port, other) for other in peer_rails]
                if all(outcome is False for outcome in outcomes):
                    yield port, twin

    def is_only_filtered(self, source: Port, target: Port) -> bool:
        """Return whether a path fails as it does behind a firewall: refused, in one direction, or for all who dial."""
        result = _result(source, target)
        if result is None or result.silence == "broken":
            return False
        takes_calls = target.ip is not None and target.ip.address in self._reached
        return result.silence == "refused" or not takes_calls or self.dial(target, source) is not False

    def rails_are_separate(self, rails: Mapping[str, list[Port]]) -> bool:
        """Return whether some rail reaches its own counterpart on a peer, but not the peer's next rail."""
        separate = False
        for port, peer_rails in self._rail_peers(rails, peers=1):
            twin = _counterpart(port, peer_rails)
            following = peer_rails[(peer_rails.index(twin) + 1) % len(peer_rails)]
            if {self.dial(port, twin), self.dial(port, following)} == {True, False}:
                # The loop goes on, to request every probe in one round.
                separate = True
        return separate

    def _rail_peers(
        self, rails: Mapping[str, list[Port]], peers: int | None = None
    ) -> Iterator[tuple[Port, list[Port]]]:
        working = {}
        for host in self._ring:
            dialable = [port for port in self._dialable[host] if port in rails[host]]
            working[host] = [port for port in dialable if self._is_open_to_tcp(port)]
        for host, own in working.items():
            for peer in self._screened[host][:peers]:
                if working[peer]:
                    yield from ((port, working[peer]) for port in own)

    def _is_open_to_tcp(self, port: Port) -> bool:
        return not (port.trouble or port.silenced_by_arp or port.doubt or port in self._links.misled)

    def _peers(self, host: str, steps: Sequence[int]) -> list[str]:
        return peers_at(self._ring, self._index[host], steps)

    def _counterpart_on(self, peer: str, port: Port) -> Port:
        neighbours = self._by_subnet.get((peer, port.ip.subnet)) if port.ip else None
        return _counterpart(port, neighbours or self._dialable[peer])

    def _ports_without_counterpart(self) -> set[Port]:
        """Return the ports that had nobody to reach, because their counterparts on other hosts are dead or missing."""
        twins: dict[Hashable, list[Port]] = defaultdict(list)
        for port in self._everyone:
            twins[port.slot].append(port)
            if port.ip:
                twins[port.ip.subnet].append(port)
        shared = set()
        for key, same in twins.items():
            if len({port.host for port in same}) > 1:
                shared.add(key)
        found = set()
        for key in shared:
            working = [port for port in twins[key] if not port.fault]
            if len(working) == 1:
                found.update(working)
        # Where the hosts are of one build, a slot that only one of them fills is missing on the others.
        for own in self._ports.values():
            if any(port.slot in shared for port in own):
                found.update(port for port in own if port.ip and shared.isdisjoint((port.slot, port.ip.subnet)))
        return found

    def _peers_ports_are_dead(self, port: Port) -> bool:
        peers_ports = [each for each in self._everyone if each.node is not port.node]
        alike = [each for each in peers_ports if each.kind.placement == port.kind.placement]
        return bool(alike) and all(each.fault for each in alike)

    def _is_dead_on(self, host: str, slot: Slot) -> bool:
        return any(port.fault for port in self._ports[host] if port.slot == slot)

    def _twins_may_be_dead(self, port: Port) -> bool:
        """Return whether a peer's dead port may be this one's counterpart.

        Between two hosts, cables can cross slots.
        """
        if len(self._ring) != 2 or port.ip is None:
            return False
        (peer,), subnet = self._screened[port.host], port.ip.subnet
        if len(self._by_subnet[port.host, subnet]) <= len(self._by_subnet.get((peer, subnet), ())):
            return False
        return any(other.fault for other in self._ports[peer] if other.kind.placement == port.kind.placement)

    def _try_cable(self, port: Port, far_ends: Sequence[Port]) -> None:
        targets = [far for far in far_ends if not far.fault]
        outcomes = {self.dial(port, far) for far in targets}
        # Under ARP flux one function of a card can take the traffic of another, and it proves the cable for both.
        witnesses = [port, *targets] if self._is_open_to_flux(port) else [port]
        if outcomes == {False} and not any(map(self.has_answered, witnesses)):
            self._isolate(port, targets, f"TCP over its cable does not reach {port.peer}")

    def _isolate(self, port: Port, targets: Sequence[Port], text: str) -> None:
        results = list(filter(None, (_result(port, target) for target in targets)))
        silences = {result.silence for result in results}
        if port in self._links.strays or silences <= {"broken"}:
            port.silence = "broken"
        else:
            port.silence = "refused" if "refused" in silences else "unanswered"
        port.sound_partners = len({target.host for target in targets if self.has_answered(target)})
        errors = [result.error for result in results if result.error]
        port.isolation = f"{text} ({commonest(errors)})" if errors else text

    def has_answered(self, port: Port) -> bool:
        return port.ip is not None and port.ip.address in self._answered

    def _is_open_to_flux(self, port: Port) -> bool:
        return port.ip is not None and port.ip.subnet in self._flux_subnets

    def _near_twins(self, port: Port) -> list[Port]:
        return [self._counterpart_on(peer, port) for peer in self._screened[port.host]]

    def _misses_a_twin(self, port: Port) -> bool:
        return False in [self.dial(port, twin) for twin in self._near_twins(port) if twin.slot == port.slot]

    def _is_silent(self, port: Port) -> bool:
        """Return whether every probe that could prove the port has been sent and has failed."""
        near = self._screened[port.host]
        first = [self.dial(port, twin) for twin in self._near_twins(port)]
        if None in first or self.has_answered(port):
            return False
        wider = self._peers(port.host, spread_steps(len(self._ring), SECOND_TRY_PEERS))
        targets = [self._counterpart_on(peer, port) for peer in wider]
        for peer in near[:EVERY_RAIL_PEERS]:
            targets += self._dialable[peer]
        return None not in [self.dial(port, target) for target in targets]

    def dial(self, source: Port, target: Port) -> bool | None:
        """Return whether the probe succeeded. If it has not been sent, request it and return None."""
        if not (source.ip and target.ip and source.ip.subnet.family == target.ip.subnet.family):
            return False
        if result := _result(source, target):
            return result.error is None
        self._requests.rail(source.node, source.ip.address, source.ip.netdev, target.node, target.ip.address)
        return None


def _passed_probes(cluster: Cluster) -> list[ProbeResult]:
    passed = []
    for node in cluster.nodes.values():
        passed += [result for result in node.probed if result.source_address and not result.error]
    return passed


def _is_self_assigned(ip: RailAddress) -> bool:
    """Return whether the address is in 169.254/16, which a host falls back to when DHCP does not answer."""
    return ip.address.startswith("169.254.")


def _result(source: Port, target: Port) -> ProbeResult | None:
    return source.node.result(target.ip.address, source.ip.address) if source.ip and target.ip else None


def _same_subnet(first: Port, second: Port) -> bool:
    return bool(first.ip and second.ip and first.ip.subnet == second.ip.subnet)


def _are_twins(first: Port, second: Port) -> bool:
    return _same_subnet(first, second) or first.slot == second.slot


def _counterpart(port: Port, others: Sequence[Port]) -> Port:
    def likeness(other: Port) -> tuple[int, ...]:
        apart = port.ip.number ^ other.ip.number if port.ip and other.ip else 0
        return _same_subnet(port, other), other.slot == port.slot, other.kind == port.kind, -apart

    return others[0] if len(others) == 1 else max(others, key=likeness)
