"""Which hosts a network joins, going by the probes so far."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..cluster import Cluster, ProbeRequests
from ..probe_schedule import peers_at, proof_steps
from .candidates import Candidate
from .networks import Network


@dataclass(frozen=True)
class Failure:
    source: str
    target: str
    error: str


@dataclass(frozen=True)
class Proof:
    network: Network
    # Until the proof is complete, a pair that has not been tried counts as working.
    joined: set[str]
    failures: list[Failure]
    # For each host, the joined peers that its kernel reaches through another interface, and which.
    detours: dict[str, dict[str, str]]
    pairs_passed: int


def request_probes(network: Network, steps: Sequence[int], cluster: Cluster, requests: ProbeRequests) -> None:
    for source, target in _dials(network, steps):
        requests.socket(cluster.nodes[source.host], cluster.nodes[target.host], target.address)


def assess(network: Network, cluster: Cluster) -> Proof:
    if len(network.ring) == 1:
        joined = set(network.members) if cluster.alone else set()
        return Proof(network=network, joined=joined, failures=[], detours={}, pairs_passed=0)
    host_at = {member.address: member.host for member in network.ring}
    failures = []
    left_by: dict[str, dict[str, str | None]] = defaultdict(dict)
    for host in network.members:
        for result in cluster.nodes[host].probed:
            if result.source_address is None and result.address in host_at:
                if result.error:
                    failures.append(Failure(host, host_at[result.address], result.error))
                else:
                    left_by[host][host_at[result.address]] = result.leaves_by
    joined = set(network.members) - _troublemakers(failures)
    both_ways = {}
    for host in joined:
        both_ways[host] = {peer for peer in left_by[host] if peer in joined and host in left_by[peer]}
    dials = _dials(network, proof_steps(len(network.ring)))
    if all(cluster.nodes[source.host].result(target.address) for source, target in dials):
        joined = _largest_island(both_ways)
    if len(joined) < 2:
        joined = set()
    return Proof(
        network=network,
        joined=joined,
        failures=sorted(failures, key=lambda failure: (failure.source, failure.target)),
        detours=_detours(network, joined, left_by),
        pairs_passed=sum(len(both_ways[host]) for host in joined) // 2,
    )


def _detours(
    network: Network, joined: set[str], left_by: Mapping[str, Mapping[str, str | None]]
) -> dict[str, dict[str, str]]:
    detours: dict[str, dict[str, str]] = {}
    for host, member in network.members.items():
        if host not in joined or member.anchor:
            continue
        for peer, way in left_by[host].items():
            if way and way != member.interface and peer in joined:
                detours.setdefault(host, {})[peer] = way
    return detours


def _dials(network: Network, steps: Sequence[int]) -> Iterator[tuple[Candidate, Candidate]]:
    for index, source in enumerate(network.ring):
        for target in peers_at(network.ring, index, steps):
            yield source, target


def _troublemakers(failures: Sequence[Failure]) -> set[str]:
    """Return the hosts to set aside, taking those in the most failing pairs until no such pair is left.

    Hosts with equal counts go together, because nothing tells them apart.
    """
    failing = defaultdict(set)
    for failure in failures:
        failing[failure.source].add(failure.target)
        failing[failure.target].add(failure.source)
    removed: set[str] = set()
    while worst := max(map(len, failing.values()), default=0):
        for host in [host for host, peers in failing.items() if len(peers) == worst]:
            removed.add(host)
            for peer in failing.pop(host):
                failing.get(peer, set()).discard(host)
    return removed


def _largest_island(peers: Mapping[str, set[str]]) -> set[str]:
    largest: set[str] = set()
    seen: set[str] = set()
    for start in sorted(peers):
        island: set[str] = set()
        frontier = {start} - seen
        while frontier:
            island |= frontier
            frontier = set().union(*(peers[host] for host in frontier)) - island
        seen |= island
        largest = max(largest, island, key=len)
    return largest
