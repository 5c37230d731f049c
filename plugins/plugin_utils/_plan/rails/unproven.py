"""Give RoCE ports the benefit of the doubt where TCP cannot speak for them.

RoCE frames never meet a host's firewall, and on Kubernetes the rails' addresses may exist only in pods.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import chain

from ..._core import subjects
from ..._core.checks.network import NetworkCheck
from ..._core.findings import Finding
from ..._core.majority import commonest
from ..._core.nccl_settings import disables_rdma
from ..._core.words import listing
from ..cluster import Cluster
from ..sockets.candidates import fastest_link_gbit_s
from .host_rails import HostRails
from .kind import choose_kind
from .ports import UNDER_A_GPUS_SWITCH, Kind, Port
from .reach import PortReach


def mark_doubtful_ports(hosts: Mapping[str, HostRails], reach: PortReach) -> None:
    everyone = list(chain.from_iterable(own.ports for own in hosts.values()))
    doubtful = _rails_of_a_silent_cluster(hosts, everyone, reach) or _ports_behind_a_firewall(hosts, everyone, reach)
    for port in doubtful:
        port.doubt = port.trouble or "its TCP probes fail"
        port.fault = port.isolation = None
        port.silenced_by_arp = False

    for own in hosts.values():
        saved = own.node.survey.saved_plan
        if saved and saved.rails_left_open and not any(map(reach.has_answered, own.ports)):
            for port in own.ports:
                if port.ip and not port.trouble and not port.doubt:
                    port.doubt = "no peer has answered it yet"


def unproven_rails(hosts: Mapping[str, HostRails], cluster: Cluster) -> Iterator[Finding]:
    unproven = [hosts[name] for name in cluster.judged(hosts) if hosts[name].is_unproven]
    if not unproven:
        return
    ports = [port for own in unproven for port in own.rails if port.doubt]
    names = [own.node.name for own in unproven]
    if all(own.listed_ports for own in unproven):
        outcome = "The ports that were named or configured earlier stay in NCCL_IB_HCA."
    else:
        outcome = "Unless they were named or configured earlier, they are left to NCCL and the site's own lines."
    yield Finding(
        check=NetworkCheck.RDMA_UNPROVEN,
        status="warn",
        subject=subjects.Fleet(names),
        summary=(
            f"TCP proves nothing about {listing(port.name for port in ports)} on {listing(names)}. "
            f"Typical: {commonest(str(port.doubt) for port in ports)}. RoCE may work all the same. {outcome}"
        ),
        remedy=(
            "Verification measures them with RDMA. To have them written, name them in fabric_plan_rdma_ports, "
            "or give them addresses and let TCP pass between those."
        ),
    )


def _rails_of_a_silent_cluster(
    hosts: Mapping[str, HostRails], everyone: Sequence[Port], reach: PortReach
) -> list[Port]:
    """Return the ports that would be the rails, where TCP proves none of them on any host."""
    untested = _untested_ports(everyone)
    if not untested:
        return []
    ports = {name: own.ports for name, own in hosts.items() if own.needs_rails}
    required = list(chain.from_iterable(own.required for own in hosts.values()))
    # A port that had no peer to try proves nothing for its kind.
    silent_kinds = {port.kind for port in untested} - {port.kind for port in everyone if reach.has_answered(port)}

    def is_proven(port: Port) -> bool:
        return not port.trouble and port.kind not in silent_kinds

    proven = choose_kind(ports, required, is_proven)
    likely = choose_kind(ports, required, lambda port: not port.trouble or port in untested)
    if likely not in silent_kinds or likely is None or (proven and not _is_plainly_better(likely, proven, ports)):
        return []
    return [port for port in untested if port.kind.placement == likely.placement or port in hosts[port.host].required]


def _untested_ports(everyone: Sequence[Port]) -> set[Port]:
    """Return the ports with nothing against them but a TCP probe that failed or could not be sent."""
    # A port that lacks an address while comparable ports have one is at fault.
    probed = [port for port in everyone if port.ip and not port.cannot_be_probed]
    probed_places: set[Hashable] = {port.slot for port in probed} | {port.kind for port in probed}
    untested = set()
    for port in everyone:
        is_silent = port.silence or port.silenced_by_arp
        is_beyond_probes = port.cannot_be_probed and probed_places.isdisjoint((port.slot, port.kind))
        if port.kind.front_end or not (is_silent or (is_beyond_probes and not _is_a_spare_nic(port))):
            continue
        if not disables_rdma(port.node.site_settings):
            untested.add(port)
    return untested


def _is_a_spare_nic(port: Port) -> bool:
    """Return whether the port is far from the GPUs and slower than TCP's link, and so not meant for RDMA."""
    return port.kind.nearness != UNDER_A_GPUS_SWITCH and port.kind.rate_gbit_s < fastest_link_gbit_s(port.node)


def _is_plainly_better(silent: Kind, proven: Kind, ports: Mapping[str, list[Port]]) -> bool:
    """Return whether the silent ports are plainly the rails, and those that answer only storage or the front end."""

    def serves_every_gpu(kind: Kind) -> bool:
        shares = []
        for own in filter(None, ports.values()):
            shares.append(sum(port.kind == kind for port in own) >= len(own[0].node.survey.gpu.gpus))
        return 2 * sum(shares) > len(shares)

    if silent.rate_gbit_s < proven.rate_gbit_s:
        return False
    if silent.nearness != proven.nearness:
        return silent.nearness < proven.nearness
    return silent.transport == proven.transport and serves_every_gpu(silent) and not serves_every_gpu(proven)


def _ports_behind_a_firewall(hosts: Mapping[str, HostRails], everyone: Sequence[Port], reach: PortReach) -> list[Port]:
    """Return the ports that seem to be behind a firewall, where other hosts prove the rails.

    These are ports whose probes are refused, and the ports of a host whose probes are all dropped.
    """
    proven_slots = {port.slot for port in everyone if reach.has_answered(port)}
    proven_kinds = {port.kind for port in everyone if reach.has_answered(port)}
    filtered = []
    for own in hosts.values():
        answering_kinds = {port.kind for port in own.ports if reach.has_answered(port)}
        for port in own.ports:
            is_refused = port.silence == "refused" and port.slot in proven_slots
            is_dropped = port.silence in ("refused", "unanswered") and port.kind in proven_kinds - answering_kinds
            if is_refused or is_dropped:
                filtered += [port, *(far for far in port.far_ends or () if far.silence)]
    return list(dict.fromkeys(filtered))
