"""The layer `workload`: the user's own command, and a figure out of what it prints."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256

from .....module_utils._model.jobs import Command, Output
from ...._core import subjects
from ...._core.checks.jobs import JobCheck
from ...._core.evidence import UNKNOWN, UNPROVEN, Evidence
from ...._core.findings import Finding
from ...._core.limit import Limit
from ...._core.vocabulary import Layer, Status
from ...._core.words import counted
from ...blame.findings import NO_LIMIT
from ...fleet import Fleet, Host
from ...ledger import Figure, Gap
from ...options import TORCH_EXAMPLE, Options
from ...run.rounds import without_faulty
from ...run.session import Session, trouble_with

LAYER: Layer = "workload"
TORCH_PATTERN = r"busbw_gbyte_s=(\S+)"
NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")
EXPECTED_SECONDS = 60
REMEDIES: dict[Status, str] = {
    "fail": "If the lower layers pass, look at the job itself: its image, data and placement.",
    "warn": "Set fabric_verify_workload_min or fabric_verify_workload_max.",
}


@dataclass(frozen=True, kw_only=True)
class Outcome:
    value: float | None = None
    error: str | None = None
    culprit: str | None = None
    command: str
    # The user's own command runs once, and may fail for any reason.
    evidence: Evidence = UNPROVEN


def needs(fleet: Fleet, _host: Host) -> list[str] | str:
    return ["sh"] if fleet.options.workload_command else "There is no fabric_verify_workload_command."


def expected_seconds(_session: Session, _hosts: Sequence[Host]) -> float:
    return EXPECTED_SECONDS


def higher_is_better(options: Options) -> bool:
    return bool(options.workload_min) or (options.workload_command == TORCH_EXAMPLE and not options.workload_max)


def verify(session: Session, hosts: Sequence[Host]) -> None:
    hosts = without_faulty(session, hosts)
    if not hosts:
        return
    session.start_round(f"the command on {counted(len(hosts), 'host')}")
    hosts = [host for host in hosts if not session.is_absent(host.name)]
    if not hosts:
        return
    outcome, names = run(session, hosts, {}), [host.name for host in hosts]
    session.ledger.measurements.append(
        {"test": LAYER, "round": session.rounds, "hosts": names, "value": outcome.value, "error": outcome.error}
    )
    if any(map(session.is_absent, names)):
        gap = Gap(layer=LAYER, hosts=names, summary="A host was lost while the workload ran.", remedy="Run again.")
        session.ledger.gaps.append(gap)
        return
    finding = _finding(session.options, names, outcome)
    session.ledger.add(LAYER, [finding])
    session.ledger.figures.append(_figure(session.options, hosts, finding))


def run(session: Session, hosts: Sequence[Host], settings: Mapping[str, str]) -> Outcome:
    options = session.options
    (port,) = session.ask([Command(hosts[0].name, "unused_port")])
    starters = len(hosts) if options.workload_on == "every_host" else 1
    commands = [_command(hosts, rank, port.parsed, settings) for rank in range(starters)]
    outputs = session.ask(commands)

    failures = [(command, output) for command, output in zip(commands, outputs) if output.code != 0]
    if not failures:
        return _read(options, outputs, session.command_text(commands[0]))
    # A command that timed out may only have waited for another.
    command, output = min(failures, key=lambda failure: failure[1].timed_out)
    # A command that has worked nowhere may itself be at fault.
    others_succeeded = len(failures) == 1 < starters
    return Outcome(
        error=trouble_with(command, output, name="the command"),
        culprit=command.host if others_succeeded else None,
        command=session.command_text(command),
    )


def _command(hosts: Sequence[Host], rank: int, port: int, settings: Mapping[str, str]) -> Command:
    host, options = hosts[rank], hosts[0].options
    rendezvous = {
        "MASTER_ADDR": hosts[0].socket.address,
        "MASTER_PORT": str(port),
        "NODE_RANK": str(rank),
        "NNODES": str(len(hosts)),
        "NPROC_PER_NODE": str(len(host.gpu.gpus) or 1),
    }
    # torchrun reads its options from these.
    variables = rendezvous | {f"PET_{name}": value for name, value in rendezvous.items()}
    variables["GLOO_SOCKET_IFNAME"] = host.socket.interface
    if options.workload_on == "first_host":
        variables["GPUFABRIC_HOSTS"] = ",".join(each.short_name for each in hosts)
    variables = host.unless_users(variables) | dict(settings)
    return Command(host.name, "sh", seconds=options.workload_timeout_seconds, parser="text", environment=variables)


def _read(options: Options, outputs: Sequence[Output], command: str) -> Outcome:
    """Read the workload's result, which is the worst of the hosts' last figures."""
    values = []
    for output in outputs:
        matches = re.findall(options.workload_pattern or TORCH_PATTERN, output.parsed, re.MULTILINE)
        if not matches:
            continue
        if not NUMBER.fullmatch(matches[-1]) or not math.isfinite(float(matches[-1])):
            return _unreadable(f"{matches[-1][:40]!r}, which is no number,", output, command)
        values.append(float(matches[-1]))
    if not values:
        return _unreadable("nothing", outputs[0], command)
    return Outcome(value=min(values) if higher_is_better(options) else max(values), command=command)


def _unreadable(found: str, output: Output, command: str) -> Outcome:
    return Outcome(
        error=f"the pattern finds {found} in its output, which ends: {output.message[-200:]}",
        command=command,
        evidence=UNKNOWN,
    )


def _limit(options: Options) -> Limit | None:
    if options.workload_min:
        return Limit.from_user(options.workload_min, "workload_min")
    if options.workload_max:
        return Limit.from_user(options.workload_max, "workload_max")
    return None


def _status(options: Options, value: float | None) -> Status:
    if value is None:
        return "fail"
    if options.workload_min:
        return "fail" if value < options.workload_min else "pass"
    if options.workload_max:
        return "fail" if value > options.workload_max else "pass"
    return "warn"


def _finding(options: Options, names: list[str], outcome: Outcome) -> Finding:
    limit, status = _limit(options), _status(options, outcome.value)
    unit = options.workload_unit or ("GB/s" if options.workload_command == TORCH_EXAMPLE else None)
    if outcome.error:
        result = f"fails: {outcome.error}"
    else:
        figure = f"{outcome.value:.6g} {unit or ''}".rstrip()
        result = f"gives {figure}, limit {limit.value:g}." if limit else f"gives {figure}: {NO_LIMIT}."
    subject: subjects.Subject = subjects.Fleet()
    if status == "fail":
        subject = subjects.Host(outcome.culprit) if outcome.culprit else subjects.Group(names)
    return Finding(
        check=JobCheck.WORKLOAD,
        status=status,
        subject=subject,
        summary=f"On {counted(len(names), 'host')} the workload {result}",
        remedy=REMEDIES.get(status),
        measured=outcome.value,
        limit=limit.value if limit else None,
        unit=unit,
        basis=limit.basis if limit else None,
        commands=[outcome.command] if status == "fail" else [],
        evidence=outcome.evidence,
    )


def _figure(options: Options, hosts: Sequence[Host], finding: Finding) -> Figure:
    context = {
        # The command may hold a secret, so a passing report holds only its digest.
        "command_sha256": sha256(str(options.workload_command).encode()).hexdigest()[:16],
        "ranks": sum(len(host.gpu.gpus) or 1 for host in hosts),
        "tool": "command",
    }
    return Figure(
        test=LAYER,
        layer=LAYER,
        host=None,
        device=None,
        value=finding.measured,
        unit=finding.unit or "",
        limit=finding.limit,
        status=finding.status,
        context=context,
        higher_is_better=higher_is_better(options),
    )
