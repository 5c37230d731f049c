"""The layer `gpu_compute`: all GPUs of all hosts multiply and test their memory at once."""

from __future__ import annotations

from collections.abc import Sequence

from .....module_utils._model.compute import BLAS
from .....module_utils._model.gpu import DriverStatus
from .....module_utils._model.probe import PROBE
from ...._core.checks.gpu_compute import ComputeCheck
from ...._core.findings import Finding
from ...._core.words import counted, listing
from ...bench.probe.orders import repetition
from ...fleet import Fleet, Host
from ...options import Options
from ...run.session import Session
from ..common.gpu_answers import ask_gpus
from ..common.gpu_health import new_fault_findings
from .arithmetic import Agreement
from .health import heat_findings, memory_findings, unfinished_findings
from .rates import MEMORY_BANDWIDTH, SPEED, Comparison, power_limit_findings
from .record import GpuRecord
from .runs import FILL_PERCENT, Load, compute_command, read_runs
from .untested import LAYER as LAYER
from .untested import enter_findings

# Estimates for an H100: to load the library and test 2 GiB, to check each calculation once, and to fill its memory.
START_UP_SECONDS, REPEAT_SECONDS, FILL_SECONDS = 6, 4, 40

Records = dict[Host, dict[str, GpuRecord]]


def needs(_fleet: Fleet, host: Host) -> list[str] | str:
    if not host.gpu.gpus:
        return "It has no GPU."
    if host.has_mig:
        return "Its GPUs are split into partitions (MIG), and only a whole GPU can be tested."
    return [BLAS] if PROBE in host.tools else [PROBE]


def expected_seconds(session: Session, _hosts: Sequence[Host]) -> float:
    load = _load(session.options)
    filling = FILL_SECONDS if load.memory_percent else 0
    return START_UP_SECONDS + load.speed_seconds + REPEAT_SECONDS * load.repeats + filling


def verify(session: Session, hosts: Sequence[Host]) -> None:
    ledger, load = session.ledger, _load(session.options)
    by_host = {host: GpuRecord.of(host) for host in hosts}
    session.start_round(f"matrix products and memory on {counted(len(hosts), 'host')}")
    _run(session, by_host, load)
    if doubted := _doubted_hosts(_present(session, by_host)):
        session.start_round(f"retesting {listing(doubted)}")
        _run(session, {host: own for host, own in by_host.items() if host.name in doubted}, load)
    ledger.coverage[LAYER] |= {
        "speed_seconds": load.speed_seconds,
        "repeats": load.repeats,
        "memory_percent": load.memory_percent,
    }

    records = _present(session, by_host)
    findings: list[Finding] = []
    for comparison in _comparisons(records):
        ledger.figures += comparison.figures()
        findings += comparison.findings()
    findings += power_limit_findings(records)
    findings += value_and_health_findings(session, records)
    enter_judged(session, findings, records)
    _note_libraries(session, by_host)


def enter_judged(session: Session, findings: Sequence[Finding], records: Sequence[GpuRecord]) -> None:
    """Add the findings about these GPUs to the ledger. The GPUs that finished show on which models the test works."""
    tested_models: set[str | None] = set()
    if any(finding.check is ComputeCheck.UNTESTED for finding in findings):
        doubted = {record for comparison in _comparisons(records) for record in comparison.doubted}
        doubted.update(record for agreement in Agreement.of(records) for record in agreement.doubted)
        finished = [record for record in records if record.finished_runs and not record.failed_runs]
        tested_models = {record.device_id for record in finished if record not in doubted}
    enter_findings(session, findings, tested_models=tested_models)


def value_and_health_findings(session: Session, records: Sequence[GpuRecord]) -> list[Finding]:
    """Judge the GPUs' results, memory and heat, and ask the drivers whether the load has brought out a fault.

    The soak ends with these findings too.
    """
    findings = [finding for agreement in Agreement.of(records) for finding in agreement.findings()]
    findings += [*memory_findings(records), *heat_findings(records)]
    unfinished = {session.fleet.hosts[record.host] for record in records if record.fault}
    findings += unfinished_findings(records, repetition(unfinished, LAYER))

    known = {(each.check, each.subject) for each in findings if each.status == "fail" and each.host}
    names = {record.host for record in records}
    for host, state in ask_gpus(session, [host for host in session.hosts if host.name in names], DriverStatus).items():
        findings += [each for each in new_fault_findings(host, state) if (each.check, each.subject) not in known]
    return findings


def _load(options: Options) -> Load:
    scope = options.scope
    percent = FILL_PERCENT if scope.is_acceptance and not options.allow_busy else 0
    return Load(speed_seconds=scope.speed_seconds, repeats=scope.repeats, memory_percent=percent)


def _run(session: Session, by_host: Records, load: Load) -> None:
    hosts = [host for host in by_host if not session.is_absent(host.name)]
    commands = [compute_command(host, list(by_host[host]), load) for host in hosts]
    for host, command, output in zip(hosts, commands, session.ask(commands)):
        for run in read_runs(host, command, output):
            record = by_host[host][run.address]
            record.add(run, lambda seconds: f"{seconds:.0f} s into the load")
            if run.computed:
                record.add_figures(run.computed)


def _present(session: Session, by_host: Records) -> list[GpuRecord]:
    return [record for host, own in by_host.items() if not session.is_absent(host.name) for record in own.values()]


def _comparisons(records: Sequence[GpuRecord]) -> list[Comparison]:
    return [*Comparison.of(SPEED, records), *Comparison.of(MEMORY_BANDWIDTH, records)]


def _doubted_hosts(records: Sequence[GpuRecord]) -> set[str]:
    """Return the hosts to test again. A whole host runs again, because its GPUs share their cooling and power."""
    doubted = [record for record in records if record.memory_misses]
    for comparison in _comparisons(records):
        doubted += comparison.failing
    for agreement in Agreement.of(records):
        doubted += agreement.wrong
    # If the test finished on no GPU, repeating it would only cost a second deadline.
    if any(record.finished_runs for record in records):
        doubted += [record for record in records if record.fault and not record.fault.unusable]
    return {record.host for record in doubted}


def _note_libraries(session: Session, by_host: Records) -> None:
    for host, own in by_host.items():
        if version := next(filter(None, (record.library_version for record in own.values())), None):
            session.ledger.details[host.name]["measured_blas"] = {"path": host.probe.blas.library, "version": version}
