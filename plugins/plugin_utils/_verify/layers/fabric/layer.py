"""The layer `fabric`: every rail with perftest, or the socket interface with iperf3 where there are no rails."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from ...._core import subjects, transports
from ...._core.checks.fabric import FabricCheck
from ...._core.checks.run import RunCheck
from ...._core.findings import Finding
from ...._core.limit import Limit
from ...._core.vocabulary import Layer
from ...._core.words import in_order, listing
from ...._plan.wiring import Rail
from ...bench import point_to_point as benchmarks
from ...blame.findings import record_findings
from ...blame.parts import Pair, Part, Reading, count_hosts
from ...blame.readings import Readings
from ...blame.rulings import Rulings, rule
from ...blame.standing import Standing
from ...blame.study import Study
from ...blame.wording import Wording
from ...fleet import Fleet, Host
from ...like_hardware import model_of
from ...limits import TCP_FAIL_SHARE, TCP_WARN_SHARE, Hardware
from ...run import flows
from ...run.pairing import first_rounds, take_turns
from ...run.rounds import hold_to_peers, known_topology, place_on_leaves, run_first_rounds, study_of
from ...run.session import Session
from ...shown_rates import hold_to_shown_rates
from ..common.remedies import port_remedy
from .addressless import beyond_reach
from .brief_runs import BRIEF_SECONDS, BriefFirst, may_be_brief
from .cross_rail import rails_reach_each_other
from .latency import Latency
from .leaves import Leaves
from .uplinks import MANY_QUEUE_PAIRS, UplinkOutcome, judge_uplinks

LAYER: Layer = "fabric"
# This is the time to start and stop a tool, and to call the conductor.
OVERHEAD_SECONDS = 2
SAMPLE_HOSTS = 16
# What has only dipped is followed up while the layer has had fewer rounds than this, and for one round at least.
ROUNDS_TO_SPARE = 13
# Buffers can flatter a brief TCP run, so it must beat a limit of the user's by this factor.
TCP_CLEAR_FACTOR = 1.1


def needs(fleet: Fleet, host: Host) -> list[str] | str:
    """Return the tools that the layer needs on a host, or a text that says why it does not apply there."""
    if fleet.is_one_host:
        return "There is only one host."
    if fleet.dead_fabric:
        return "Its RDMA ports do not work, and TCP does not stand in for them."
    if not fleet.uses_rdma:
        return ["iperf3"]
    return benchmarks.perftest_needs(host) if host.working_rails else "It has no working rail."


def expected_seconds(session: Session, hosts: Sequence[Host]) -> float:
    run_seconds = BRIEF_SECONDS if may_be_brief(session, len(hosts)) else session.options.seconds
    return first_rounds_seconds(session, hosts, run_seconds=run_seconds)


def first_rounds_seconds(session: Session, hosts: Sequence[Host], *, run_seconds: int) -> float:
    rdma = session.fleet.uses_rdma
    # The number of turns does not grow with the cluster.
    hosts = hosts if session.options.all_pairs or len(hosts) < SAMPLE_HOSTS else hosts[: SAMPLE_HOSTS + len(hosts) % 2]
    parts = rail_parts(hosts) if rdma else [Part(host.name, None) for host in hosts]
    turns = sum(
        len(take_turns(pairs)) for pairs in first_rounds(parts, all_pairs=session.options.all_pairs, twice=True)
    )
    return turns * 2 * (run_seconds + OVERHEAD_SECONDS * (1 + rdma))


def verify(session: Session, hosts: Sequence[Host]) -> None:
    hardware = session.hardware
    if not session.fleet.uses_rdma:
        _verify_sockets(session, _socket_parts(hosts, hardware), hardware)
        return
    problems = {host: benchmarks.perftest_problem(host) for host in hosts}
    session.ledger.add(LAYER, filter(None, problems.values()))
    if able := [host for host in hosts if problems[host] is None]:
        _verify_rails(session, rail_parts(able, hardware.write_limit), hardware)


def rail_parts(
    hosts: Sequence[Host],
    limit_of: Callable[[Host, Rail], Limit | tuple[None, str]] | None = None,
    wanted: Callable[[Host, Rail], bool] = lambda *_: True,
) -> list[Part]:
    parts, hardware = [], Hardware(hosts)
    for host in hosts:
        transport = transports.named(host.transport)
        for rail in host.working_rails:
            if not wanted(host, rail):
                continue
            port = host.ports[rail.name]
            part = Part(
                host=host.name,
                device=rail.name,
                lane=rail.lane,
                fabric=rail.fabric or transport.fabric(port, rail.lane),
                links=hardware.ways_to_memory(host, rail),
                switch=rail.switch,
            )
            if limit_of and isinstance(limit := limit_of(host, rail), Limit):
                part.hold_to(limit)
            part.like = model_of(port), part.limit
            parts.append(part)
    return parts


def bandwidth_wording(session: Session, test: flows.FlowTest, memory: str) -> Wording:
    def context(part: Part) -> dict[str, object]:
        return benchmarks.result_context(session.hardware, session.fleet.hosts[part.host], part, memory=memory)

    check = FabricCheck.GPUDIRECT_BANDWIDTH if memory == "gpu" else FabricCheck.WRITE_BANDWIDTH
    return _wording(session, check, test, context)


def _wording(
    session: Session, check: FabricCheck, test: flows.FlowTest, context: Callable[[Part], dict[str, object]]
) -> Wording:
    hosts = session.fleet.hosts
    remedies = _transport(session.fleet).remedies
    return Wording(
        check=check,
        layer=session.layer,
        unit=test.unit,
        part_remedy=lambda part: port_remedy(hosts[part.host], part.device, remedies.port),
        path_remedy=remedies.path,
        fleet_remedy=remedies.fleet,
        commands=flows.reproduction(session, test),
        context=context,
    )


def _transport(fleet: Fleet) -> transports.Traits:
    hosts = [host for host in fleet.hosts.values() if host.rails or not fleet.uses_rdma]
    return transports.named(hosts[0].transport)


def _socket_parts(hosts: Sequence[Host], hardware: Hardware) -> list[Part]:
    parts = []
    for host in hosts:
        limit = hardware.tcp_limit(host)
        part = Part(host=host.name, device=host.socket.interface, like=limit.value, switch=host.socket.switch)
        part.hold_to(limit)
        parts.append(part)
    return parts


def _verify_sockets(session: Session, parts: list[Part], hardware: Hardware) -> None:
    hosts, test = session.fleet.hosts, benchmarks.tcp_bandwidth(session.fleet, hardware)
    derived = [part for part in parts if not part.limit_is_the_users]
    warn_under = {part: part.limit * TCP_WARN_SHARE / TCP_FAIL_SHARE for part in derived if part.limit}
    readings = Readings(parts, lambda part: session.is_absent(part.host))

    def is_marginal(part: Part, gbit_s: float) -> bool:
        return gbit_s < warn_under.get(part, TCP_CLEAR_FACTOR * (part.limit or 0))

    brief = benchmarks.tcp_bandwidth(session.fleet, hardware, brief_seconds=BRIEF_SECONDS)
    is_brief = may_be_brief(session, len(parts))
    measure = BriefFirst(session, full=test, brief=brief if is_brief else None, is_marginal=is_marginal).measure

    def ruled(standing: Standing) -> Rulings:
        return rule(standing, is_shared=session.fleet.shares_its_fabric)

    place_on_leaves(session, parts)
    run_first_rounds(session, readings, measure, "hosts", twice=True)
    hold_to_peers(readings, "hosts")
    study = study_of(session, readings, measure)

    def context(part: Part) -> dict[str, object]:
        return {"tool": "iperf3", "memory": "host", "processes": benchmarks.tcp_processes(hosts[part.host], hardware)}

    wording = replace(_wording(session, FabricCheck.TCP_BANDWIDTH, test, context), warn_under=warn_under)
    outcome = judge_uplinks(
        session,
        ruled(study.settle(before_load=not session.fleet.shares_its_fabric)),
        topology=known_topology(session),
        test=replace(test, name="uplinks"),
        as_jobs_send=None,
        path_remedy=wording.path_remedy,
    )
    record_findings(ruled(_follow_up(session, study, outcome)), wording, session.ledger, outcome.reported)


def _verify_rails(session: Session, parts: list[Part], hardware: Hardware) -> None:
    fleet, transport = session.fleet, _transport(session.fleet)
    place_on_leaves(session, parts)
    leaves = Leaves(session, parts)
    leaves.map_first()
    bandwidth = benchmarks.write_bandwidth(fleet, hardware, "write_bandwidth")
    readings, latency = Readings(parts, lambda part: session.is_absent(part.host)), Latency(session, parts)
    brief = benchmarks.write_bandwidth(fleet, hardware, "write_bandwidth", brief_seconds=BRIEF_SECONDS)
    is_brief = fleet.options.seconds > BRIEF_SECONDS and may_be_brief(session, count_hosts(parts))
    runs = BriefFirst(session, full=bandwidth, brief=brief if is_brief else None)

    def measure(pairs: Sequence[Pair], retest: bool) -> list[list[Reading]]:
        by_pair = runs.measure(pairs, retest)
        latency.measure([own[0].pair for own in by_pair if not own[-1].error], retest=retest)
        return by_pair

    def ruled(standing: Standing) -> Rulings:
        return rule(
            standing,
            is_shared=fleet.shares_its_fabric,
            may_share_a_switch=latency.may_share_a_switch,
            may_be_apart=leaves.may_be_apart,
        )

    _warn_of_mixed_versions(session, parts)
    run_first_rounds(session, readings, measure, "ports", twice=True)
    if unmeasurable := beyond_reach(fleet, readings):
        session.ledger.add(LAYER, [unmeasurable])
        session.ledger.rails_are_beyond_reach = True
        return
    hold_to_shown_rates(session, readings, hardware.write_limit)
    hold_to_peers(readings, "ports")
    if any(trial.missed for trial in readings.trials()):
        leaves.map()
    if transport.ports_have_addresses and rails_reach_each_other(session, readings, bandwidth):
        for part in parts:
            part.fabric = transport.name
    study, wording = study_of(session, readings, measure), bandwidth_wording(session, bandwidth, "host")
    outcome = judge_uplinks(
        session,
        ruled(study.settle(before_load=not session.fleet.shares_its_fabric)),
        topology=leaves.topology,
        test=benchmarks.write_bandwidth(fleet, hardware, "uplinks", queue_pairs=MANY_QUEUE_PAIRS),
        as_jobs_send=replace(bandwidth, name="hash_collisions") if transport.ports_have_addresses else None,
        path_remedy=wording.path_remedy,
    )
    rulings = ruled(_follow_up(session, study, outcome))
    record_findings(rulings, wording, session.ledger, outcome.reported)
    latency.judge(wording, without=[*rulings.faulty, *rulings.unproven])


def _follow_up(session: Session, study: Study, outcome: UplinkOutcome) -> Standing:
    spare = ROUNDS_TO_SPARE - session.ledger.coverage[session.layer].get("rounds", 0)
    return study.follow_up(
        max(spare, 1), dipped=outcome.dipped, untried=outcome.untried, reported=outcome.under_weak_switches
    )


def _warn_of_mixed_versions(session: Session, parts: Sequence[Part]) -> None:
    hosts = defaultdict(list)
    for name in in_order(part.host for part in parts):
        hosts[session.fleet.hosts[name].tools["ib_write_bw"].version or "unknown"].append(name)
    if len(hosts) > 1:
        found = "; ".join(f"{version} on {listing(names)}" for version, names in hosts.items())
        summary = f"perftest differs between hosts, and some versions cannot work together: {found}."
        session.ledger.add(
            LAYER,
            [
                Finding(
                    check=RunCheck.TOOL,
                    status="warn",
                    subject=subjects.Fleet(),
                    summary=summary,
                    remedy="Install one version everywhere.",
                )
            ],
        )
