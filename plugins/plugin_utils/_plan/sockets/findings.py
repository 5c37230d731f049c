"""What deserves a look on the socket network that was chosen, and beside it."""

from __future__ import annotations

from collections.abc import Iterator

from ..._core import subjects
from ..._core.checks.network import NetworkCheck
from ..._core.findings import Finding
from ..._core.majority import commonest
from ..._core.words import in_order, listing
from ..cluster import Cluster
from ..options import TCP_PLUGIN_SETTINGS
from ..switches.cabling import Cabling
from .choice import SocketChoice
from .proof import Proof

LISTED_FASTER_NETWORKS = 3


def socket_findings(choice: SocketChoice, cluster: Cluster, cabling: Cabling, *, uses_rdma: bool) -> Iterator[Finding]:
    chosen = choice.chosen
    if chosen is None or not choice.joined:
        return
    yield from _detours(chosen, cluster)
    yield from _slow_links(chosen, cluster, cabling)
    yield from _odd_mtus(chosen, cluster)
    if choice.moves:
        yield Finding(
            check=NetworkCheck.NETWORK_MOVE,
            status="warn",
            subject=subjects.Fleet(),
            summary=f"The cluster moves to {chosen.network.label} from the network that was configured earlier.",
            remedy="Restart running jobs, so that all ranks use one network.",
        )
    if chosen.network.overlay:
        yield Finding(
            check=NetworkCheck.SOCKET_OVERLAY,
            status="warn",
            subject=subjects.Fleet(),
            summary=f"{chosen.network.label} is a tunnel or overlay, which is usually slower than the links under it.",
            remedy="provision.json has the reason why each other interface lost.",
        )
    if chosen.network.wireless:
        yield Finding(
            check=NetworkCheck.SOCKET_WIRELESS,
            status="warn",
            subject=subjects.Fleet(),
            summary=f"{chosen.network.label} is Wi-Fi, which is slow and drops out.",
            remedy="Join the hosts by cable, then run with fabric_plan_keep_earlier: false.",
        )
    # A run on part of the cluster cannot move it, and tries no other network on the hosts that it is bound to.
    if choice.basis != "limited":
        yield from _faster_networks(chosen, choice, cluster, uses_rdma=uses_rdma)
        if not uses_rdma:
            yield from _idle_networks(chosen, choice, cluster)


def _detours(proof: Proof, cluster: Cluster) -> Iterator[Finding]:
    for host in in_order(proof.detours):
        ways = proof.detours[host]
        member = proof.network.members[host]
        routing = cluster.nodes[host].routing
        routes = [routing.ways_to(member.family, proof.network.members[peer].number) for peer in ways]
        multipath = all(len(route) > 1 and member.interface in route for route in routes)
        if multipath:
            remedy = "The route is multipath, so see that all its links are fit for the traffic."
        else:
            remedy = f"Give each NIC its own subnet (check the netmasks), or a preferred route by {member.interface}."
        yield Finding(
            check=NetworkCheck.SOCKET_ROUTE,
            status="warn" if multipath else "fail",
            subject=subjects.Port(host, member.interface),
            summary=(
                f"NCCL listens on {member.interface}, "
                f"but the route to {listing(ways)} leaves by {listing(ways.values())}."
            ),
            remedy=remedy,
        )


def _slow_links(proof: Proof, cluster: Cluster, cabling: Cabling) -> Iterator[Finding]:
    """Warn of links that are slower than the network's usual speed, or than the best card of their own model."""
    members = [proof.network.members[host] for host in in_order(proof.joined)]
    best_of_model: dict[str, float] = {}
    for member in members:
        if member.model:
            best_of_model[member.model] = max(best_of_model.get(member.model, 0), member.speed_gbit_s or 0)
    for member in members:
        expected = max(proof.network.speed_gbit_s, best_of_model.get(member.model or "", 0))
        if member.speed_gbit_s and member.speed_gbit_s < expected:
            yield Finding(
                check=NetworkCheck.SOCKET_SPEED,
                status="warn",
                subject=subjects.Port(member.host, member.interface),
                summary=f"{member.interface} runs at {member.speed_gbit_s:g} Gb/s, "
                f"and comparable interfaces at {expected:g}.",
                remedy=cabling.check_cable(cabling.of_interface(cluster.nodes[member.host], member.interface)),
                measured=member.speed_gbit_s,
                limit=expected,
                unit="Gb/s",
            )


def _odd_mtus(proof: Proof, cluster: Cluster) -> Iterator[Finding]:
    members = proof.network.members
    usual = commonest(members[host].mtu for host in proof.joined & cluster.partners or proof.joined)
    for host in in_order(proof.joined):
        member = members[host]
        if member.mtu != usual:
            yield Finding(
                check=NetworkCheck.SOCKET_MTU,
                status="warn",
                subject=subjects.Port(host, member.interface),
                summary=f"{member.interface} has an MTU of {member.mtu}, and its peers have {usual}.",
                remedy="Use one MTU on the network.",
                measured=member.mtu,
                limit=usual,
                unit="bytes of MTU",
            )


def _faster_networks(chosen: Proof, choice: SocketChoice, cluster: Cluster, *, uses_rdma: bool) -> Iterator[Finding]:
    faster = [proof for proof in choice.proofs if _is_faster_rival(proof, chosen, cluster)]
    # A dual-stack link is two networks, but gets one finding.
    by_link = {proof.network.interface: proof for proof in sorted(faster, key=lambda proof: len(proof.joined))}
    ranked = sorted(by_link.values(), key=lambda proof: (-proof.network.speed_gbit_s, proof.network.label))
    if uses_rdma:
        ranked = [proof for proof in ranked if not _is_rail(proof, cluster)]
    for proof in ranked[:LISTED_FASTER_NETWORKS]:
        reached = proof.network.members.keys() if len(proof.network.ring) == 1 else proof.joined
        missed = [host for host in cluster.nodes if host not in reached]
        lead = f"{proof.network.label} is faster than {chosen.network.label} and was passed over"
        if missed:
            yield Finding(
                check=NetworkCheck.FASTER_NETWORK,
                status="warn",
                subject=subjects.Group(missed),
                summary=f"{lead}: it misses {listing(missed)}.",
                remedy="Mend it there, then run with fabric_plan_keep_earlier: false.",
            )
        elif not uses_rdma:
            yield Finding(
                check=NetworkCheck.FASTER_NETWORK,
                status="warn",
                subject=subjects.Fleet(),
                summary=f"{lead}, although it joins every host.",
                remedy="To move to it, run on the whole cluster with fabric_plan_keep_earlier: false.",
            )


def _is_faster_rival(proof: Proof, chosen: Proof, cluster: Cluster) -> bool:
    network = proof.network
    if network.overlay or network.wireless or network.speed_gbit_s <= chosen.network.speed_gbit_s:
        return False
    return len(network.ring) > 1 or (len(cluster.nodes) == 2 and not network.software_bridge)


def _is_rail(proof: Proof, cluster: Cluster) -> bool:
    """Return whether the network is that of a RoCE port, which has findings of its own."""
    return any(member.address in cluster.nodes[member.host].survey.listener.rail_ports for member in proof.network.ring)


def _idle_networks(chosen: Proof, choice: SocketChoice, cluster: Cluster) -> Iterator[Finding]:
    """Warn of further NICs that could carry data too, as on Google's A3 machines."""
    if cluster.alone or all(node.options.has_tcp_plugin for node in cluster.nodes.values()):
        return
    idle = _spare_networks(chosen, choice, cluster)
    speed = chosen.network.speed_gbit_s
    # One spare link that is faster has its own finding, and one of unknown speed may be for management.
    if not idle or (len(idle) == 1 and (not speed or idle[0].network.speed_gbit_s > speed)):
        return
    names = in_order(proof.network.interface for proof in idle)
    total = sum(proof.network.speed_gbit_s for proof in idle)
    capacity = f" ({total:g} Gb/s in all)" if total else ""
    # With several spare links, those carry the data and the chosen one is left to the host. A single spare link shares
    # the data with the chosen one.
    for_data = names if len(names) > 1 else in_order([chosen.network.interface, *names])
    yield Finding(
        check=NetworkCheck.IDLE_NETWORKS,
        status="warn",
        subject=subjects.Fleet(),
        summary=(
            f"All of NCCL's data goes over {chosen.network.interface}. "
            f"Idle, although just as fast and joining the same hosts: {listing(names)}{capacity}."
        ),
        remedy=(
            f"To spread the data, start jobs with NCCL_SOCKET_IFNAME=={','.join(for_data)} in their environment. "
            "On Google's A3 machines, install GPUDirect-TCPX or TCPXO instead, "
            f"and name them in nccl_config_settings as {' or '.join(TCP_PLUGIN_SETTINGS)}. "
            "To keep to one interface, name it in fabric_plan_interface."
        ),
    )


def _spare_networks(chosen: Proof, choice: SocketChoice, cluster: Cluster) -> list[Proof]:
    """Return the networks that are as good as the chosen one and have links of their own.

    A VLAN or a second address on the same link does not count.
    """
    node = cluster.nodes[min(chosen.joined)]

    def links_of(proof: Proof) -> set[str]:
        return {carrier.name for carrier in node.carriers(proof.network.members[node.name].interface)}

    taken = links_of(chosen)
    spare = []
    for proof in choice.proofs:
        network = proof.network
        as_good = proof.joined >= chosen.joined and network.speed_gbit_s >= chosen.network.speed_gbit_s
        is_plain = not (network.overlay or network.wireless or proof.detours)
        if as_good and is_plain and taken.isdisjoint(links_of(proof)):
            taken |= links_of(proof)
            spare.append(proof)
    return spare
