"""Say why each interface was or was not chosen."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from ..._core.majority import commonest
from ..._core.words import counted, listing
from ..cluster import Cluster
from .candidates import Candidate
from .choice import Basis, SocketChoice, joins_enough, ranking
from .proof import Failure, Proof

WINNING_REASONS: dict[Basis, str] = {
    "named": "fabric_plan_interface names this network",
    "limited": "a run on part of the cluster keeps the earlier network",
    "earlier": "it was configured earlier and still joins most hosts",
}


def describe_failures(failures: Iterable[Failure], host: str) -> str:
    """Describe the blocked directions, as seen from one host."""
    listed = list(failures)
    inbound = [failure for failure in listed if failure.target == host]
    outbound = [failure for failure in listed if failure.source == host]
    parts = []
    if inbound:
        parts.append(f"from {listing(f.source for f in inbound)} to {host} ({commonest(f.error for f in inbound)})")
    if outbound:
        parts.append(f"from {host} to {listing(f.target for f in outbound)} ({commonest(f.error for f in outbound)})")
    return f"TCP to ephemeral ports fails {' and '.join(parts)}" if parts else "no probe to a working peer passed"


def failures_by_host(proof: Proof) -> dict[str, list[Failure]]:
    involved = defaultdict(list)
    for failure in proof.failures:
        involved[failure.source].append(failure)
        involved[failure.target].append(failure)
    return involved


def explain_candidates(choice: SocketChoice, cluster: Cluster) -> dict[str, list[dict[str, Any]]]:
    reasons: dict[str, str] = {}
    # A candidate in two networks is explained by the chosen one, or else by the wider.
    for proof in sorted(choice.proofs, key=lambda proof: (proof is choice.chosen, len(proof.joined))):
        verdict = _verdict(proof, choice, cluster)
        involved = failures_by_host(proof)
        for member in proof.network.ring:
            cut_off = member.host not in proof.joined and len(proof.network.ring) > 1
            reasons[member.address] = describe_failures(involved[member.host], member.host) if cut_off else verdict
    winners = {choice.members[host].address for host in choice.joined}

    def entry(candidate: Candidate) -> dict[str, Any]:
        reason = reasons.get(candidate.address) or choice.pins[candidate.host].reason
        return _entry(candidate.interface, candidate.address, chosen=candidate.address in winners, reason=reason)

    entries = {}
    for host, candidates in choice.candidates.items():
        entries[host] = [entry(candidate) for candidate in candidates]
        for rejection in choice.rejections[host]:
            entries[host].append(_entry(rejection.interface, rejection.address, chosen=False, reason=rejection.reason))
    return entries


def _entry(interface: str, address: str | None, *, chosen: bool, reason: str) -> dict[str, Any]:
    return {"interface": interface, "address": address, "chosen": chosen, "reason": reason}


def _verdict(proof: Proof, choice: SocketChoice, cluster: Cluster) -> str:
    chosen = choice.chosen
    reach = f"it joins {len(proof.joined)} of {counted(len(cluster.nodes), 'host')}"
    if len(proof.network.ring) == 1 and not cluster.alone:
        return "no other host has an interface that exchanges traffic with it"
    if proof is chosen:
        if choice.refusal:
            return choice.refusal.summary
        if choice.basis in WINNING_REASONS:
            return WINNING_REASONS[choice.basis]
        return "it ranks first, with no peer to prove it" if cluster.alone else f"{reach} and ranks first"
    if chosen is None or choice.basis != "best":
        return f"another network wins: {WINNING_REASONS[choice.basis]}"
    if len(proof.joined) < len(chosen.joined) and not joins_enough(proof, cluster):
        return f"{reach}, and {chosen.network.label} joins {len(chosen.joined)}"
    criteria = zip(ranking(proof, choice.over_tcp, cluster), ranking(chosen, choice.over_tcp, cluster))
    lost_on = next((words for (own, words), (best, _) in criteria if own != best), "it ties")
    carried = "" if choice.over_tcp else " (RDMA carries the data)"
    return f"it loses to {chosen.network.label}: {lost_on}{carried}"
