"""Faults of the rails that would make a job hang, so that the host's files stay as they are."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping

from ..._core import subjects
from ..._core.checks.network import NetworkCheck
from ..._core.evidence import FIGURE, READ, UNKNOWN, UNPROVEN, Evidence
from ..._core.findings import Finding
from ..._core.majority import commonest
from ..._core.words import counted, in_order, listing
from ..cluster import Cluster
from ..switches.cabling import Cabling
from .access import withheld_rails
from .choice import RailChoice
from .host_rails import HostRails
from .ports import Port, Slot

PORT_STATES = ("DOWN", "INIT", "ARMED", "ACTIVE", "ACTIVE_DEFER")
OR_EXCLUDE = "To run without it, put it in fabric_plan_exclude_rdma_ports on every host."


def rail_faults(choice: RailChoice, cluster: Cluster, cabling: Cabling) -> Iterator[Finding]:
    troubles = {port: trouble for port in choice.all_rails if (trouble := choice.trouble_of(port))}
    # Never advise excluding the last working rail, or a rail of a running cluster.
    may_exclude = not cluster.partners and _a_rail_works_everywhere(choice, troubles)
    way_round = f" {OR_EXCLUDE}" if may_exclude else ""
    rail_users = sum(1 for rails in choice.rails.values() if rails)
    cables: dict[frozenset[str], list[Port]] = defaultdict(list)
    slots: dict[Slot, list[Port]] = defaultdict(list)
    for port in troubles:
        if port.peer and all(far in troubles for far in port.far_ends or ()):
            cables[frozenset((port.host, port.peer))].append(port)
        else:
            slots[port.slot].append(port)
    for ends in cables.values():
        yield _dead_cable(ends, troubles, cluster)
    for ports in slots.values():
        if len(ports) == rail_users > 1:
            yield _dead_rail(ports, troubles, cluster, way_round)
        else:
            yield from (_dead_port(port, troubles[port], cabling, way_round) for port in ports)
    for own in choice.hosts.values():
        yield from _vanished_ports(own, way_round)


def rail_count_findings(choice: RailChoice) -> Iterator[Finding]:
    if not choice.uses_rdma:
        return
    full_hosts = (own for own in choice.hosts.values() if len(own.rails) == choice.usual_count)
    example = next(full_hosts, None)
    for own in choice.hosts.values():
        lacks_only_rights = 0 < choice.usual_count - own.rail_count <= len(withheld_rails(own))
        if own.rail_count != choice.usual_count and not lacks_only_rights:
            yield _uneven_count(own, example or own, choice.usual_count)


def _a_rail_works_everywhere(choice: RailChoice, troubles: Mapping[Port, str]) -> bool:
    """Return whether every host would keep a rail if all the failing names were excluded."""
    failing = {port.name for port in troubles}
    for own in choice.hosts.values():
        failing.update(own.vanished)
    for own in choice.hosts.values():
        if own.rail_count and failing.issuperset(port.name for port in own.rails):
            return False
    return True


def _dead_cable(ends: list[Port], troubles: Mapping[Port, str], cluster: Cluster) -> Finding:
    hosts = in_order(port.host for port in ends)
    sides = []
    for host in hosts:
        names = listing(port.name for port in ends if port.host == host)
        sides.append(f"{host} ({names})")
    return Finding(
        check=NetworkCheck.RDMA_PORT,
        status="fail",
        subject=subjects.Group(cluster.judged(hosts)),
        summary=f"The cable between {' and '.join(sides)} does not work. On {ends[0].host}, {troubles[ends[0]]}.",
        remedy="Check the cable, and that the addresses match the ports that it joins.",
    )


def _dead_rail(ports: list[Port], troubles: Mapping[Port, str], cluster: Cluster, way_round: str) -> Finding:
    trouble = commonest(troubles[port] for port in ports)
    return Finding(
        check=NetworkCheck.RDMA_PORT,
        status="fail",
        subject=subjects.Group(cluster.judged(port.host for port in ports)),
        summary=f"The rail {listing(port.name for port in ports)} is dead on every host: {trouble}.",
        remedy=f"Check that rail's switch and subnet manager.{way_round}",
    )


def _dead_port(port: Port, trouble: str, cabling: Cabling, way_round: str) -> Finding:
    if port.facts.open_error:
        mend = "Grant the device."
    elif port.silence == "unanswered":
        mend = "Check its routes and switch port. If a firewall drops its TCP, allow the rails' addresses."
    elif port.peer:
        mend = f"Check its address and its cable to {port.peer}."
    else:
        mend = cabling.check_cable(cabling.of_port(port.node, port.facts), also="its address")
    return Finding(
        check=NetworkCheck.RDMA_PORT,
        status="fail",
        subject=subjects.Port(port.host, port.name),
        summary=f"{port.name} should be a rail, but {trouble}.",
        remedy=mend + way_round,
        fault_kind="configuration" if port.facts.open_error else None,
        evidence=_evidence_against(port),
    )


def _evidence_against(port: Port) -> Evidence:
    if port.facts.state not in PORT_STATES:
        return UNKNOWN
    if port.facts.state != "ACTIVE":
        return READ
    if port.silence == "broken":
        # Every probe is a miss, and the peers' ports, which pass the same probe, are its control.
        return FIGURE.repeated(misses=port.sound_partners, partners=port.sound_partners, controls=[1.0])
    # A firewall or our own lack of rights would look the same.
    cannot_listen = port.ip is not None and port.cannot_be_probed
    if port.silence or port.facts.open_error or port.has_rival or cannot_listen:
        return UNPROVEN
    return READ


def _vanished_ports(own: HostRails, way_round: str) -> Iterator[Finding]:
    origin = "fabric_plan_rdma_ports names" if own.node.options.rdma_ports else "An earlier run configured"
    for name in own.vanished:
        yield Finding(
            check=NetworkCheck.RDMA_PORT,
            status="fail",
            subject=subjects.Port(own.node.name, name),
            summary=f"{origin} {name}, but there is no such usable port.",
            remedy=f"Check the adapter and its driver.{way_round}",
        )


def _is_uneven_by_choice(own: HostRails, usual_count: int) -> bool:
    if own.freedom == "fixed" or own.node.options.rdma_disabled or not own.node.survey.gpu.gpus:
        return True
    return usual_count - len(own.rails) <= own.excluded_rails


def _uneven_count(own: HostRails, example: HostRails, usual_count: int) -> Finding:
    count = len(own.rails)
    summary = f"It has {counted(count, 'rail')}, and its peers have {usual_count}. A job across them can hang."
    present = {port.pci.address for port in own.node.survey.rdma.ports if port.pci}
    missing = [port for port in example.rails if port.facts.pci and port.facts.pci.address not in present]
    # The peers' layout says what is missing only on a machine of the same build.
    if len(missing) != usual_count - count:
        missing = []
    if missing:
        summary += f" Missing: {', '.join(f'{port.name} at {port.slot.place}' for port in missing)}."
    return Finding(
        check=NetworkCheck.RDMA_PORT_COUNT,
        status="warn" if _is_uneven_by_choice(own, usual_count) else "fail",
        subject=subjects.port_or_host(own.node.name, missing[0].name if len(missing) == 1 else None),
        summary=summary,
        remedy="Check its adapters and their driver. If it never shares a job with them, set its gpufabric_cluster.",
        measured=count,
        limit=usual_count,
        unit="ports",
    )
