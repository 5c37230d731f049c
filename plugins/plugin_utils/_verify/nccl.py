"""The layer `nccl`: nccl-tests on each host, then on pairs, then on the whole cluster."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

from .._findings import Finding, commonest, listing
from . import launch
from .blame import NO_LIMIT, Wording, put_in_words
from .collectives import Collectives, Group, Result
from .evidence import Evidence, Pair, Part, Reading
from .fleet import Fleet, Host
from .gpu_links import GpuLinks
from .inquiry import investigate
from .launch import Case
from .launch_access import find_launchers
from .ledger import Figure
from .limits import Hardware, Limit, from_peers
from .narrowing import narrow
from .nccl_limits import NcclLimits
from .rounds import examine, retester, without_faulty
from .session import Session

LAYER, UNIT = "nccl", "GB/s"
RUN_SECONDS = 30
RETESTS = 2
HOST_REMEDY = "Look at the lower layers' findings for it, then at its NCCL settings, library and rank placement."
GROUP_REMEDY = "Check the switches between them, adaptive routing and flow control. On InfiniBand, run ibdiagnet."


def needs(fleet: Fleet, host: Host) -> list[str] | str:
    if not host.gpu.gpus:
        return "It has no NVIDIA GPU."
    if host.has_mig:
        return "Its GPUs are in MIG mode, in which NCCL cannot join them."
    if fleet.is_one_host and len(host.gpu.gpus) == 1:
        return "There is only one GPU."
    launchers = [] if len(fleet.names) == 1 else [launch.launcher_of(fleet)]
    return [*(f"{collective}_perf" for collective in fleet.options.nccl_collectives), *launchers]


def expected_seconds(session: Session, hosts: Sequence[Host]) -> float:
    return RUN_SECONDS * len(session.options.nccl_collectives) * min(len(hosts), 3 + len(hosts) % 2 + 1)


def start(session: Session, hosts: Sequence[Host]) -> Collectives:
    return Collectives(session, NcclLimits(Hardware(session.fleet.hosts.values()), GpuLinks(session, hosts)))


def launchable(session: Session, runner: Collectives, hosts: Sequence[Host]) -> list[Host]:
    """The hosts on which one command line can start ranks."""
    for name in (f"{collective}_perf" for collective in session.options.nccl_collectives):
        path = commonest(host.tools[name].path for host in hosts)
        for host in [host for host in hosts if host.tools[name].path != path]:
            summary = f"Its {name} is at {host.tools[name].path}, and a launch needs one path: the others have {path}."
            session.ledger.add(
                session.layer,
                [Finding("tool", "fail", summary, "Put it there, or set fabric_verify_tool_paths.", host.name)],
            )
        hosts = [host for host in hosts if host.tools[name].path == path]
    if runner.launcher == "mpirun" and len(hosts) > 1:
        runner.heads = find_launchers(session, hosts)
        return list(runner.heads)
    return list(hosts)


def verify(session: Session, hosts: Sequence[Host]) -> None:
    runner, cases = start(session, hosts), [Case(name) for name in session.options.nccl_collectives]
    for host in hosts:
        if len(host.gpu.gpus) == 1:
            session.ledger.skip(LAYER, "It has one GPU, so nothing runs within it.", host.name, "nccl_node")
    for case in cases:
        _on_each_host(session, runner, [host for host in hosts if len(host.gpu.gpus) > 1], case)
    if session.fleet.is_one_host:
        session.ledger.skip(LAYER, "There is only one host.", check="nccl_pairs")
        return
    hosts = without_faulty(session, hosts)
    hosts = launchable(session, runner, hosts) if len(hosts) > 1 else hosts
    for case in cases if hosts else []:
        proven = _on_pairs(session, runner, hosts, case)
        _on_the_whole(session, runner, proven, case)
        hosts = [host for host in hosts if not runner.is_gone(host)]


def _context(case: Case, group: Group, size: int) -> dict[str, Any]:
    ranks = sum(len(host.gpu.gpus) for host in group)
    return {"collective": case.collective, "memory": "gpu", "size_bytes": size, "ranks": ranks}


def _like(host: Host) -> Hashable:
    return host.gpu_model, len(host.gpu.gpus), len(host.rails)


def _on_each_host(session: Session, runner: Collectives, hosts: Sequence[Host], case: Case) -> None:
    results: dict[Host, list[Result]] = defaultdict(list)
    limits: dict[Host, Limit] = {}
    for attempt in range(1 + RETESTS):
        # An error is not tried again: it may be a hang.
        due = [
            host
            for host in hosts
            if not runner.is_gone(host) and (not attempt or _is_slow(results[host][0], limits[host]))
        ]
        if due:
            session.start_round(f"{case.collective} within {len(due)} hosts" + " again" * bool(attempt))
        for host, result in zip(due, runner.run([[host] for host in due], case, retest=bool(attempt))):
            results[host].append(result)
        limits = limits or _own_limits(runner, results, case)
    for host in (host for host in results if not runner.is_gone(host)):
        result = sorted(results[host], key=lambda result: result.value or 0)[len(results[host]) // 2]
        _enter(session, runner, "nccl_node", [host], case, result, limits[host], "Within it")


def _own_limits(runner: Collectives, results: dict[Host, list[Result]], case: Case) -> dict[Host, Limit]:
    values: dict[Hashable, list[float]] = defaultdict(list)
    for host, (result,) in results.items():
        values[_like(host)] += filter(None, [result.value])
    peers = {like: from_peers(own, "hosts") for like, own in values.items()}
    derived = {host: runner.limits.limit(host, case.collective, [host]) for host in results}
    return {host: limit if limit[0] else peers[_like(host)] for host, limit in derived.items()}


def _is_slow(result: Result, limit: Limit) -> bool:
    return result.value is not None and result.value < (limit[0] or 0)


def _on_pairs(session: Session, runner: Collectives, hosts: Sequence[Host], case: Case) -> list[Host]:
    """Returns the hosts that have passed."""
    of = {
        Part(host.name, None, *runner.limits.limit(host, case.collective, [host, host]), like=_like(host)): host
        for host in hosts
    }
    evidence = Evidence(list(of), lambda part: runner.is_gone(of[part]))
    remedies: dict[Part, str] = {}

    def measure(pairs: Sequence[Pair], retest: bool) -> None:
        pairs = [pair for pair in pairs if not any(map(evidence.is_gone, pair))]
        groups = [[of[part] for part in pair] for pair in pairs]
        for pair, group, result in zip(pairs, groups, runner.run(groups, case, retest)):
            if (result.value or 0) > (ceiling := runner.limits.ceiling(group) or 1e9):
                result.error = (
                    f"{result.value:g} GB/s is more than the rails' {ceiling / 1.25:g}, so it did not cross the network"
                )
            culprit = next((part for part in pair if of[part] is result.culprit), None)
            remedies.update(dict.fromkeys(pair, result.remedy) if result.remedy else {})
            if not any(map(evidence.is_gone, pair)):
                reading = Reading(
                    *pair, result.value, result.error, culprit, {"curve": sorted(map(list, result.curve.items()))}
                )
                evidence.record([[reading]], retest, len(pairs) == 1)

    examine(session, evidence, measure, f"hosts, {case.collective} in a ring")
    _compare_with_peers(evidence)
    rulings = investigate(evidence, retester(session, measure))
    wording = Wording(
        "nccl_pairs",
        LAYER,
        UNIT,
        lambda part: remedies.get(part, HOST_REMEDY),
        next(iter(remedies.values()), GROUP_REMEDY),
        next(
            iter(remedies.values()),
            "Look at the lower layers' findings, then at the NCCL settings and the nccl-tests build.",
        ),
        lambda trial: [session.spelt(runner.command([of[part] for part in trial.pair], case))],
        lambda part: _context(case, [of[part]] * 2, launch.sizes([of[part]] * 2)[1]),
        subject=f"{case.collective}: ",
    )
    put_in_words(evidence, rulings, wording, session.ledger)
    failed = {*rulings.faulty, *rulings.unproven}
    return [of[part] for part in evidence.parts if part not in failed]


def _compare_with_peers(evidence: Evidence) -> None:
    groups: dict[Hashable, list[Part]] = defaultdict(list)
    for part in evidence.parts:
        groups[part.like] += [part] if part.limit is None else []
    for parts in groups.values():
        limit = from_peers([evidence.best(part) for part in parts if evidence.is_proven(part)], "hosts")
        for part in parts:
            part.limit, part.basis = limit


def _on_the_whole(session: Session, runner: Collectives, hosts: Sequence[Host], case: Case) -> None:
    left_out = [host.name for host in session.fleet.hosts.values() if host.gpu.gpus and host not in hosts]
    session.ledger.coverage[LAYER] |= {"hosts_in_the_whole": len(hosts) * (len(hosts) > 1), "left_out": left_out}
    if len(hosts) <= 2:
        why = f"Without {listing(left_out)}, no group" if left_out else "No group"
        session.ledger.skip(LAYER, f"{why} is larger than a pair.", check="nccl_cluster")
        return
    limit = runner.limits.group_limit(case.collective, hosts)

    def fail(groups: Sequence[Group], description: str = "narrowing down") -> list[bool]:
        session.start_round(
            f"{case.collective}, {description}: groups of {listing(str(len(group)) for group in groups)} hosts"
        )
        latest[:] = runner.run(groups, case, retest=bool(results))
        return [bool(result.error) or _is_slow(result, limit) for result in latest]

    latest: list[Result] = []
    results: list[Result] = []
    for _ in range(1 + RETESTS):
        failing = fail([hosts], "the whole cluster")[0]
        results += latest
        if latest[0].error or not (failing or len(results) > 1):
            break
    if any(map(runner.is_gone, hosts)):
        _on_the_whole(session, runner, [host for host in hosts if not runner.is_gone(host)], case)
        return
    result = results[-1] if results[-1].error else sorted(results, key=lambda each: each.value or 0)[len(results) // 2]
    lead = f"On {len(hosts)} hosts" + (f" (without {listing(left_out)})" if left_out else "")
    failed = bool(result.error) or _is_slow(result, limit)
    suspects = [[result.culprit]] if result.culprit else narrow(hosts, fail) if failed else []
    _enter(session, runner, "nccl_cluster", hosts, case, result, limit, lead, suspects)


def _enter(
    session: Session,
    runner: Collectives,
    check: str,
    group: Group,
    case: Case,
    result: Result,
    limit: Limit,
    lead: str,
    suspects: Sequence[Group] = (),
) -> None:
    bar, basis = limit
    status = "fail" if result.error or _is_slow(result, limit) else "warn" if bar is None else "pass"
    figure = f"gives {result.value or 0:.4g} {UNIT} at {result.size} bytes" + (
        f", limit {bar:.4g}" if bar else f": {NO_LIMIT}"
    )
    summary = f"{lead}, {case.collective} " + (f"fails: {result.error.rstrip('.')}." if result.error else f"{figure}.")
    for blamed in suspects or [group]:
        alone = len(blamed) == 1
        names = [host.name for host in blamed]
        narrowed = (
            ""
            if len(blamed) == len(group)
            else " It passes without this host."
            if alone
            else f" It fails within {listing(names)} too."
        )
        spread = " Its pairs pass, and no smaller group fails." * (status == "fail" and not alone and not narrowed)
        remedy = {
            "fail": result.remedy or (HOST_REMEDY if alone else GROUP_REMEDY),
            "warn": "Set a limit of your own.",
        }.get(status)
        commands = [session.spelt(runner.command(group, case))] if status == "fail" else []
        session.ledger.findings.append(
            Finding(
                check,
                status,
                summary + narrowed + spread,
                remedy,
                names[0] if alone else None,
                None,
                names * (status == "fail" and not alone),
                LAYER,
                result.value,
                bar,
                UNIT,
                basis,
                commands,
            )
        )
    context = _context(case, group, result.size or launch.sizes(group)[1])
    host, details = group[0].name if len(group) == 1 else None, {"curve": sorted(map(list, result.curve.items()))}
    session.ledger.figures.append(
        Figure(check, LAYER, host, None, result.value, UNIT, bar, status, context, details=details)
    )
