"""Choose the one network that carries NCCL's sockets."""

from __future__ import annotations

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Literal

from ..._core import subjects
from ..._core.checks.network import NetworkCheck
from ..._core.findings import Finding
from ..cluster import Cluster, Node, ProbeRequests
from ..probe_schedule import proof_steps, screen_steps
from .candidates import Candidate, Rejection, survey_candidates
from .networks import Network, find_networks
from .proof import Proof, assess, request_probes

ENOUGH_HOSTS = 0.9
# Why a network won: the user named it, a partial run is bound to it, an earlier run chose it, or it ranks first.
Basis = Literal["named", "limited", "earlier", "best"]


@dataclass(frozen=True)
class Pin:
    """The only interface that a host may be given."""

    interface: str
    family: str | None
    reason: str

    def allows(self, candidate: Candidate) -> bool:
        return candidate.interface == self.interface and self.family in (None, candidate.family)


@dataclass(frozen=True)
class SocketChoice:
    candidates: dict[str, list[Candidate]]
    rejections: dict[str, list[Rejection]]
    pins: dict[str, Pin]
    proofs: list[Proof]
    chosen: Proof | None
    basis: Basis
    over_tcp: bool
    earlier: Proof | None
    moves: bool
    refusal: Finding | None

    @property
    def joined(self) -> set[str]:
        return self.chosen.joined if self.chosen and not self.refusal else set()

    @property
    def members(self) -> dict[str, Candidate]:
        return self.chosen.network.members if self.chosen else {}

    def link_of(self, host: str) -> Candidate | None:
        """Return the host's interface on the chosen network, or None unless it is proven."""
        return self.members[host] if host in self.joined else None


def choose_socket_network(cluster: Cluster, requests: ProbeRequests, *, over_tcp: bool) -> SocketChoice:
    surveyed = {name: survey_candidates(node, cluster) for name, node in cluster.nodes.items()}
    candidates = {name: found for name, (found, _) in surveyed.items()}
    earlier = {name: pin for name, node in cluster.nodes.items() if (pin := _earlier_pin(node, cluster))}
    named = {
        name: Pin(node.options.interface, None, f"fabric_plan_interface names {node.options.interface}")
        for name, node in cluster.nodes.items()
        if node.options.interface
    }
    pins = named | (earlier if cluster.is_partial else {})
    proofs = [assess(network, cluster) for network in _allowed_networks(candidates, pins, cluster)]
    earlier_proof = next(iter(_holding_most(proofs, earlier)), None)
    chosen, basis = _choose(
        proofs, cluster, pins=pins, earlier=earlier_proof, configured=bool(earlier), over_tcp=over_tcp
    )
    for proof in proofs:
        steps = proof_steps if proof is chosen else screen_steps
        request_probes(proof.network, steps(len(proof.network.ring)), cluster, requests)
    moves = bool(earlier and chosen and chosen.joined and chosen is not earlier_proof)
    refusal = _refuse_partial_move(named, earlier, cluster)
    if not refusal and chosen and moves and basis == "best":
        refusal = _refuse_drift(chosen, earlier, cluster)
    return SocketChoice(
        candidates=candidates,
        rejections={name: rejected for name, (_, rejected) in surveyed.items()},
        pins=pins,
        proofs=proofs,
        chosen=chosen,
        basis=basis,
        over_tcp=over_tcp,
        earlier=earlier_proof,
        moves=moves,
        refusal=refusal,
    )


def joins_enough(proof: Proof, cluster: Cluster) -> bool:
    return len(proof.joined) >= ENOUGH_HOSTS * len(cluster.nodes)


def ranking(proof: Proof, over_tcp: bool, cluster: Cluster) -> list[tuple[float, str]]:
    """Return a network's score on each criterion, where lower is better, with the words for losing on it."""
    network = proof.network
    tunnel = (network.overlay, "tunnels and overlays rank last")
    bridge = (cluster.alone and network.software_bridge, "it is a bridge with no hardware behind it")
    wireless = (network.wireless, "Wi-Fi ranks after any cable")
    speed = (-network.speed_gbit_s, "it is slower" if network.speed_gbit_s else "its speed is unknown")
    detours = (len(proof.detours), "its routes leave by another interface")
    default = (not network.default_route, "it lacks the default route")
    reach = (-len(proof.joined), "it joins fewer hosts")
    preferences = [speed, reach, detours, default] if over_tcp else [detours, default, reach, speed]
    family = (network.family != "ipv4", "IPv4 is preferred")
    addresses = (network.ring[0].number, "it ties, and has higher addresses")
    return [tunnel, bridge, wireless, *preferences, family, addresses]


def _earlier_pin(node: Node, cluster: Cluster) -> Pin | None:
    saved = cluster.earlier(node)
    if saved is None:
        return None
    # Names can change at a reboot, so the address says more.
    holding = []
    for interface in node.interfaces.values():
        if any(held.address == saved.address for held in interface.addresses):
            holding.append(interface.name)
    name = saved.interface if saved.interface in holding or not holding else min(holding)
    return Pin(name, saved.family, f"a run on part of the cluster keeps {name}, which an earlier run chose")


def _allowed_networks(
    candidates: Mapping[str, list[Candidate]], pins: Mapping[str, Pin], cluster: Cluster
) -> list[Network]:
    everyone = list(chain.from_iterable(candidates.values()))
    allowed = [each for each in everyone if each.host not in pins or pins[each.host].allows(each)]
    permitted = {each.address for each in allowed}
    groups = []
    for network in find_networks(everyone, cluster):
        groups.append([member for member in network.ring if member.address in permitted])
    # Interfaces that the user names get their trial even where the routes do not suggest that they belong together.
    for family in ("ipv4", "ipv6"):
        pinned = [each for each in allowed if each.host in pins and each.family == family]
        pinned_addresses = {each.address for each in pinned}
        together = 0
        for group in groups:
            together = max(together, sum(each.address in pinned_addresses for each in group))
        if len(pinned) > 1 and 2 * together <= len(pinned):
            groups.append(pinned)
    return [Network(group) for group in groups if group]


def _holding_most(proofs: Sequence[Proof], pins: Mapping[str, Pin]) -> list[Proof]:
    """Return the networks that hold the most pinned interfaces, the widest first."""
    counts = []
    for proof in proofs:
        counts.append(sum(each.host in pins and pins[each.host].allows(each) for each in proof.network.ring))
    most = max(counts, default=0)
    holding = [proof for proof, count in zip(proofs, counts) if count and count == most]
    return sorted(holding, key=lambda proof: -len(proof.joined))


def _choose(
    proofs: Sequence[Proof],
    cluster: Cluster,
    *,
    pins: Mapping[str, Pin],
    earlier: Proof | None,
    configured: bool,
    over_tcp: bool,
) -> tuple[Proof | None, Basis]:
    def joins_most(proof: Proof) -> bool:
        return 2 * len(proof.joined) > len(cluster.nodes)

    pinned = _holding_most(proofs, pins)
    if cluster.is_partial and configured:
        return _best(pinned, cluster, over_tcp), "limited"
    # A name that leads nowhere fails its own host. It must not take the others down with it.
    if working := [proof for proof in pinned if joins_most(proof) and proof.joined & pins.keys()]:
        return (earlier if earlier in working else _best(working, cluster, over_tcp)), "named"
    if earlier and joins_most(earlier):
        return earlier, "earlier"
    return _best(proofs, cluster, over_tcp), "best"


def _best(proofs: Sequence[Proof], cluster: Cluster, over_tcp: bool) -> Proof | None:
    def reach(proof: Proof) -> tuple[int, int]:
        # Where nothing works, the widest network is the one whose failure is worth explaining.
        return len(proof.joined), 0 if proof.joined else len(proof.network.ring)

    widest = max(map(reach, proofs), default=None)
    pool = [each for each in proofs if joins_enough(each, cluster)]
    if not pool:
        pool = [each for each in proofs if reach(each) == widest]
    return min(pool, key=lambda proof: [rank for rank, _ in ranking(proof, over_tcp, cluster)], default=None)


def _refusal(cluster: Cluster, *, summary: str, remedy: str) -> Finding:
    return Finding(
        check=NetworkCheck.NETWORK_MOVE,
        status="fail",
        subject=subjects.Fleet(cluster.judged(cluster.nodes)),
        summary=f"{summary} Nothing was written.",
        remedy=remedy,
    )


def _refuse_partial_move(named: Mapping[str, Pin], earlier: Mapping[str, Pin], cluster: Cluster) -> Finding | None:
    if not cluster.is_partial:
        return None
    for host in sorted(named.keys() & earlier.keys()):
        if named[host].interface != earlier[host].interface:
            return _refusal(
                cluster,
                summary=(
                    f"{named[host].reason} on {host}, but an earlier run gave it {earlier[host].interface}. "
                    "Moving part of a cluster would cut it off from the rest."
                ),
                remedy="Run on the whole cluster, without --limit or serial.",
            )
    return None


def _refuse_drift(chosen: Proof, earlier: Mapping[str, Pin], cluster: Cluster) -> Finding | None:
    """Return a refusal if a fault would move the cluster to a network that it must not move to unasked."""
    lead = f"The network configured earlier no longer joins most hosts, and the next best is {chosen.network.label}"
    if 2 * len(chosen.joined) <= len(cluster.nodes) + len(cluster.lost):
        return _refusal(
            cluster,
            summary=f"{lead}, which is not proven on most hosts either.",
            remedy="Bring the other hosts back and run again.",
        )
    saved = (cluster.nodes[host].survey.saved_plan for host in earlier)
    before = statistics.median_high([plan.speed_gbit_s for plan in saved if plan and plan.speed_gbit_s] or [0.0])
    slower = chosen.network.speed_gbit_s < before or chosen.network.overlay or chosen.network.wireless
    if slower and not all(node.options.allow_slower for node in cluster.nodes.values()):
        return _refusal(
            cluster,
            summary=f"{lead}, which is slower.",
            remedy="Repair the earlier network, or set fabric_plan_allow_slower: true.",
        )
    return None
