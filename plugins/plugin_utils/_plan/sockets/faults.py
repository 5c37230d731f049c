"""Why hosts are not on the socket network."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ....module_utils._model.addresses import shadowed_addresses
from ..._core import subjects
from ..._core.checks.network import NetworkCheck
from ..._core.evidence import READ, UNPROVEN
from ..._core.findings import Finding
from ..._core.words import NAMES_IN_A_SENTENCE, counted, in_order, listing
from ..cluster import Cluster, Node, ProbeRequests
from ..probe_schedule import peers_at
from ..switches.cabling import Cabling
from .choice import SocketChoice
from .proof import Proof
from .reasons import describe_failures, failures_by_host

OPEN_THE_PATH = (
    "Check the cable, VLAN and routes. If a firewall is the cause, allow TCP to all ports from the cluster's "
    "addresses; do not switch it off."
)
LISTED_PATHS = 4


def socket_faults(
    choice: SocketChoice, cluster: Cluster, cabling: Cabling, requests: ProbeRequests
) -> Iterator[Finding]:
    proof = choice.chosen
    if choice.refusal:
        yield choice.refusal
        if choice.earlier is None or choice.earlier is choice.chosen:
            return
        # The cluster stays where it was, so that network's faults are the ones to mend.
        proof = choice.earlier
    if proof:
        yield from _failed_probes(proof, cluster, cabling)
    yield from _absent_hosts(proof, choice, cluster, requests)


def _failed_probes(proof: Proof, cluster: Cluster, cabling: Cabling) -> Iterator[Finding]:
    involved = failures_by_host(proof)
    unexplained = []
    for host in in_order(proof.network.members.keys() - proof.joined):
        member = proof.network.members[host]
        with_good_peers = [each for each in involved[host] if {each.source, each.target} & proof.joined]
        if not with_good_peers:
            unexplained.append(host)
            continue
        end = cabling.of_interface(cluster.nodes[host], member.interface)
        yield Finding(
            check=NetworkCheck.SOCKET_REACHABILITY,
            status="fail",
            subject=subjects.Port(host, member.interface),
            summary=f"On {member.interface} ({member.address}), {describe_failures(with_good_peers, host)}.",
            remedy=f"{OPEN_THE_PATH} It is cabled to {end}." if end else OPEN_THE_PATH,
        )
    if unexplained and len(proof.network.ring) > 1:
        unproven = cluster.judged(unexplained)
        yield Finding(
            check=NetworkCheck.SOCKET_REACHABILITY,
            status="fail",
            subject=subjects.Group(unproven),
            summary=(
                f"On {proof.network.label}, {_failing_paths(proof, set(unexplained))}. "
                f"No single host is to blame. Not proven: {listing(unproven)}."
            ),
            remedy=OPEN_THE_PATH,
        )


def _failing_paths(proof: Proof, hosts: set[str]) -> str:
    paths = [each for each in proof.failures if each.source in hosts and each.target in hosts]
    if not paths:
        return "no probe to a working peer passed"
    shown = [f"from {each.source} to {each.target} ({each.error})" for each in paths[:LISTED_PATHS]]
    if len(paths) > LISTED_PATHS:
        shown.append(f"and on {counted(len(paths) - LISTED_PATHS, 'more path')}")
    return f"TCP to ephemeral ports fails {'; '.join(shown)}"


def _absent_hosts(
    proof: Proof | None, choice: SocketChoice, cluster: Cluster, requests: ProbeRequests
) -> Iterator[Finding]:
    """Yield the findings on hosts that have no interface on the network at all."""
    # One host's interface is no network, unless it is the one that a partner shows.
    if (
        proof
        and not proof.joined
        and len(proof.network.ring) == 1
        and proof.network.ring[0].host not in cluster.leaders
    ):
        proof = None
    hosts = list(cluster.nodes)
    stranded = []
    for index, host in enumerate(hosts):
        if proof and host in proof.joined:
            continue
        witnesses = [cluster.nodes[peer] for peer in peers_at(hosts, index, [1]) if peer != host]
        if shadowed := _reachable_but_shadowed(cluster.nodes[host], witnesses, cluster, requests):
            yield shadowed
        elif proof and host in proof.network.members:
            continue
        elif finding := _missing_interface(host, proof, choice, cluster):
            yield finding
        else:
            stranded.append(host)
    if stranded:
        yield _stranded(stranded, cluster)


def _stranded(hosts: Sequence[str], cluster: Cluster) -> Finding:
    if len(hosts) == 1:
        summary = f"{hosts[0]} has no working peer to prove an interface against, so it was left as it is."
        remedy = "Mend the other hosts, or provision it unproven with --limit."
    else:
        summary = f"No usable interfaces of {listing(hosts)} have routes to each other."
        remedy = "Give the hosts a common network. provision.json has the reason for each interface."
    return Finding(
        check=NetworkCheck.SOCKET_NETWORK,
        status="fail",
        subject=subjects.Group(cluster.judged(hosts)),
        summary=summary,
        remedy=remedy,
    )


def _missing_interface(host: str, proof: Proof | None, choice: SocketChoice, cluster: Cluster) -> Finding | None:
    rejected = {each.interface: each.reason for each in reversed(choice.rejections[host])}
    usable = {each.interface: each for each in choice.candidates[host]}
    pin = choice.pins.get(host)
    device: str | None
    if pin and not any(map(pin.allows, choice.candidates[host])):
        device = pin.interface
        reason = rejected.get(device, "there is no such interface with an address of that family")
        summary = f"{device} cannot be used: {reason}. No other was tried, because {pin.reason}."
        remedy = f"Mend it, or name another of: {listing(usable) or 'none'}."
    elif proof:
        device = pin.interface if pin else _likely_interface(cluster.nodes[host], proof)
        summary = f"It is not on {proof.network.label}, which the other hosts use."
        if device in rejected:
            summary += f" {device} cannot be used: {rejected[device]}."
        elif device in usable:
            summary += f" No route joins {device} ({usable[device].address}) and that network."
        remedy = "Check its link, address and routes."
    elif not usable:
        device = None
        reasons = "; ".join(f"{name}: {rejected[name]}" for name in in_order(rejected)[:NAMES_IN_A_SENTENCE])
        summary = f"No interface can be used. {reasons}."
        remedy = "Bring up a network that the peers share."
    else:
        return None
    causes = [each for each in choice.rejections[host] if device in (None, each.interface)]
    is_misnamed = device is not None and device == cluster.nodes[host].options.interface and not causes
    return Finding(
        check=NetworkCheck.SOCKET_NETWORK,
        status="fail",
        subject=subjects.port_or_host(host, device),
        summary=summary,
        remedy=remedy,
        evidence=READ if all(each.is_its_own for each in causes) and not is_misnamed else UNPROVEN,
    )


def _likely_interface(node: Node, proof: Proof) -> str | None:
    """Return the interface that was meant to be on the network, found by subnet, by an earlier run or by name."""
    if name := node.interface_in({member.subnet for member in proof.network.ring}):
        return name
    saved = node.survey.saved_plan
    if saved and saved.proven and saved.interface in node.interfaces:
        return saved.interface
    return proof.network.interface if proof.network.interface in node.interfaces else None


def _reachable_but_shadowed(
    node: Node, witnesses: Sequence[Node], cluster: Cluster, requests: ProbeRequests
) -> Finding | None:
    reached = []
    for interface, address in shadowed_addresses(node.survey.network):
        if len(cluster.holders[address.address]) > 1 or address.address not in node.survey.listener.ports:
            continue
        for witness in witnesses:
            requests.socket(witness, node, address.address)
            result = witness.result(address.address)
            if result and not result.error:
                reached.append((interface.name, address.address))
    if not reached:
        return None
    name, held = min(reached)
    return Finding(
        check=NetworkCheck.SOCKET_ADDRESS,
        status="fail",
        subject=subjects.Port(node.name, name),
        summary=(
            f"Peers reach {held} on {name}, but NCCL cannot select it: it takes an interface's first plain address."
        ),
        remedy=f"Move {held} to an interface of its own, such as a dummy one, or make it the first address there.",
    )
