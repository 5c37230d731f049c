"""The layer `gpudirect` measures every port again, from and to the memory of its nearest GPU."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...._core import subjects
from ...._core.checks.run import RunCheck
from ...._core.findings import Finding
from ...._core.vocabulary import Layer
from ...._core.words import counted, listing
from ...._plan.wiring import Rail
from ...._provision.pcie_paths import peer_paths
from ...._provision.peermem_findings import mechanism
from ...bench import gpu_perftest
from ...bench.point_to_point import perftest_problem, write_bandwidth
from ...bench.port_test import PortTest
from ...bench.probe import ports as pinned
from ...blame.findings import record_findings
from ...blame.parts import Part
from ...blame.readings import Readings, partner_in
from ...blame.rulings import Rulings
from ...fleet import Fleet, Host
from ...run import flows
from ...run.pairing import Timetable
from ...run.rounds import hold_to_peers, investigate, place_on_leaves, run_first_rounds
from ...run.session import Session
from ...shown_rates import hold_to_shown_rates
from ..fabric import layer as fabric

LAYER: Layer = "gpudirect"
HOST_MEMORY_TEST = "write_bandwidth"
REMEDY = "See that peermem or DMA-BUF works, that the IOMMU is not translating, and that ACS does not redirect."
PEERMEM_STATES = {"dmabuf": "not loaded, DMA-BUF is used", "efa": "not needed", None: "not loaded"}


def needs(fleet: Fleet, host: Host) -> list[str] | str:
    if not host.gpu.gpus:
        return "It has no GPU."
    if host.has_mig:
        return "Its GPUs are in MIG mode."
    if not host.seen.peermem.supported:
        return "Its GPU has no GPUDirect RDMA."
    if not any(rail.name in host.nearest_gpus for rail in host.working_rails):
        return "It has no working RDMA port on PCIe."
    if fleet.is_one_host:
        return "There is only one host."
    return pinned.NEEDS if _takes_the_probe(host) else [gpu_perftest.BINARY]


def unfit(host: Host) -> str | None:
    """Return why a host that has the layer's tools still cannot be measured, or None if it can."""
    if _takes_the_probe(host):
        return None
    reason = gpu_perftest.why_unfit(host)
    if reason and not pinned.can_pin(host):
        return f"{reason} On {host.traits.title}, the built-in probe cannot hold NCCL to one port."
    return reason


def expected_seconds(session: Session, hosts: Sequence[Host]) -> float:
    return fabric.first_rounds_seconds(session, hosts, run_seconds=session.options.seconds)


def verify(session: Session, hosts: Sequence[Host]) -> None:
    test, hosts = _choose(session, hosts)
    figures = [figure for figure in session.ledger.figures if figure.test == HOST_MEMORY_TEST]
    parts = _parts(session, test, hosts, slow={(each.host, each.device) for each in figures if each.status == "fail"})
    readings = Readings(parts, test.is_gone)
    place_on_leaves(session, parts)
    run_first_rounds(session, readings, test.measure, "ports")
    hold_to_shown_rates(session, readings, test.limit)
    hold_to_peers(readings, "ports")
    rulings = investigate(session, readings, test.measure)
    by_port = {(figure.host, figure.device): figure.value or 0 for figure in figures}
    in_host_memory = {part: by_port[part.host, part.device] for part in parts if (part.host, part.device) in by_port}
    in_host_memory |= _try_host_memory(session, rulings, in_host_memory)
    _record(session, test, rulings, in_host_memory)


def _takes_the_probe(host: Host) -> bool:
    if host.options.runner == "tools" or not pinned.can_pin(host):
        return False
    return host.options.runner == "builtin" or not gpu_perftest.can_measure(host)


def _choose(session: Session, hosts: Sequence[Host]) -> tuple[PortTest, list[Host]]:
    """Choose perftest, unless the probe can measure more hosts. Both ends of a pair need the same tool."""
    with_perftest = [host for host in hosts if not _takes_the_probe(host)]
    with_probe = [host for host in hosts if pinned.can_measure(host)]
    test: PortTest
    if len(with_probe) > len(with_perftest):
        test, able, tool = pinned.PinnedRuns(session, with_probe), with_probe, "what the built-in probe needs"
    else:
        test, able, tool = gpu_perftest.GpuPerftest(session), with_perftest, "a perftest that can use GPU memory"
    if others := set(hosts).difference(able):
        finding = Finding(
            check=RunCheck.TOOL,
            status="fail",
            subject=subjects.host_or_group([host.name for host in hosts if host in others]),
            summary=f"It lacks {tool}, which other hosts have.",
            remedy="Give all hosts the same tools.",
        )
        session.ledger.add(LAYER, [finding])
    return test, able


def _parts(
    session: Session, test: PortTest, hosts: Sequence[Host], *, slow: set[tuple[str | None, str | None]]
) -> list[Part]:
    if slow:
        names = listing(f"{host} {port}" for host, port in slow)
        session.ledger.skip(LAYER, f"Left out, because they fail in host memory: {names}.", check=RunCheck.LEFT_OUT)

    def is_wanted(host: Host, rail: Rail) -> bool:
        return rail.name in host.nearest_gpus and (host.name, rail.name) not in slow

    parts = fabric.rail_parts(hosts, test.limit, is_wanted)
    for part in parts:
        host, port = session.fleet.hosts[part.host], str(part.device)
        part.links += (host.gpu_near(port).pci.address,)
        part.like = part.like, host.gpu_model, host.distances[port][host.nearest_gpus[port]]
    return parts


def _try_host_memory(session: Session, rulings: Rulings, known: Mapping[Part, float]) -> dict[Part, float]:
    """Measure the failing ports in host memory, if the layer `fabric` has not, to tell the two memories apart."""
    timetable, asked = Timetable(2), set()
    for part in (*rulings.faulty, *rulings.unproven):
        trial = rulings.typical(part)
        if part in known or not trial:
            continue
        has_perftest = all(_can_use_host_memory(session.fleet.hosts[end.host]) for end in trial.ends)
        if has_perftest and timetable.book(part, [partner_in(trial, part)]):
            asked.add(part)
    test, values = write_bandwidth(session.fleet, session.hardware, HOST_MEMORY_TEST), {}
    for pairs in timetable.rounds:
        session.start_round(f"{counted(len(pairs), 'failing pair')} again, in host memory")
        for readings in flows.measure(session, test, pairs, retest=True):
            values[readings[0].source] = min(reading.value or 0 for reading in readings)
    return {part: values[part] for part in asked & values.keys()}


def _can_use_host_memory(host: Host) -> bool:
    return gpu_perftest.BINARY in host.tools and perftest_problem(host) is None


def _record(session: Session, test: PortTest, rulings: Rulings, in_host_memory: Mapping[Part, float]) -> None:
    hosts = session.fleet.hosts
    usual = fabric.bandwidth_wording(session, write_bandwidth(session.fleet, session.hardware, HOST_MEMORY_TEST), "gpu")

    def is_fabric_fault(part: Part) -> bool:
        if part not in rulings.faulty or part not in in_host_memory:
            return False
        return not in_host_memory[part] or in_host_memory[part] < (part.limit or 0)

    def remedy(part: Part) -> str:
        return usual.part_remedy(part) if is_fabric_fault(part) else test.known_remedy(part) or REMEDY

    def aside(part: Part) -> str:
        if test.known_remedy(part):
            return ""
        state = _state(hosts[part.host], str(part.device))
        if part not in in_host_memory:
            return state
        contrast = f" In host memory it gives {in_host_memory[part]:.4g} Gb/s"
        if part not in rulings.faulty:
            return f"{contrast}.{state}"
        verdict = "the fault is in the fabric" if is_fabric_fault(part) else "GPUDirect is at fault"
        return f"{contrast}, so {verdict}.{state}"

    wording = replace(
        usual,
        part_remedy=remedy,
        fleet_remedy=REMEDY,
        commands=test.commands,
        context=test.context,
        aside=aside,
        is_fabric_fault=is_fabric_fault,
    )
    record_findings(rulings, wording, session.ledger)


def _state(host: Host, port: str) -> str:
    gpu, adapter = host.gpu_near(port).pci, host.ports[port].pci
    paths = replace(peer_paths(host.seen.pcie, []), gpus=[gpu], rails=[adapter] if adapter else [])
    peermem = PEERMEM_STATES.get(mechanism(host.seen.peermem, host.traits.has_own_gpudirect), "loaded")
    if paths.redirecting:
        acs = f"redirects on {listing(paths.redirecting)}"
    else:
        acs = "is unknown" if paths.unreadable else "is off"
    return f" On {host.name}, with the GPU {gpu.address}: peermem is {peermem}; the IOMMU is {paths.iommu}; ACS {acs}."
