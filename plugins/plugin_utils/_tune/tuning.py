"""Tune a fleet whose lower layers are sound, and write up the result."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any

from .._core import subjects, transports
from .._core.checks.jobs import JobCheck
from .._core.checks.run import RunCheck
from .._core.checks.settings import SettingsCheck
from .._core.findings import Finding
from .._core.playbooks import playbook
from .._core.report import base_report
from .._core.vocabulary import LAYERS
from .._verify.bench.runner import Case
from .._verify.blame.parts import Part
from .._verify.fleet import Host
from .._verify.layers.common.counters import kind_of, read_counters, rises
from .._verify.layers.fabric import layer as fabric
from .._verify.layers.nccl import layer as nccl
from .._verify.layers.workload import layer as workload
from .._verify.options import Options, require_direction
from .._verify.report import settled_findings
from .._verify.run.session import Session
from .._verify.schedule import ready_hosts, run_layers
from .options import DEFAULT_SETTINGS, TuneOptions
from .study import Sample, Settings, Study, study

VARIABLES_FILE = "tuned-settings.yml"
OFF_THE_PLAN = (JobCheck.NCCL_TRANSPORT, SettingsCheck.NCCL_INTERFACE, JobCheck.NCCL_PORTS, JobCheck.NCCL_GPUDIRECT)
ALWAYS_CHECKED = ("platform", "fabric")
# The scores of one run by case, or why it failed.
Scorer = Callable[[Settings], "dict[str, float] | str"]


def tuning_options(options: Options) -> Options:
    """Return the options for a tuning, whose layers are those that must pass first and then the one that is tuned."""
    require_direction(options, "Tuning")
    below_nccl = LAYERS[: LAYERS.index("nccl")]
    layers = [layer for layer in below_nccl if layer in ALWAYS_CHECKED or layer in options.layers]
    layers.append("workload" if options.workload_command else "nccl")
    return replace(options, layers=layers, soak_seconds=None)


def tune(session: Session, options: TuneOptions) -> dict[str, Any]:
    *lower, session.layer = session.options.layers
    layer, ledger, result = session.layer, session.ledger, None
    hosts = ready_hosts(session, layer)
    if not _has_failed(session):
        run_layers(session, lower)
    session.layer = layer
    hosts = [] if _has_failed(session) else session.idle_hosts(hosts)
    scorer = _scorer(session, hosts) if hosts else None
    if scorer and not _has_failed(session):
        result = study(_candidates(options, hosts), options.repeats, _sampler(session, hosts, scorer))
    ledger.add(layer, [_conclusion(result)])
    findings = [
        each
        for each in settled_findings(ledger.entries, {})
        if each.finding.status != "pass" or each.finding.check is RunCheck.TUNING
    ]
    entries = {
        host.name: {
            "interface": host.plan.interface,
            "address": host.plan.address,
            "transport": host.transport,
            "hcas": host.plan.hcas,
        }
        for host in session.fleet.hosts.values()
    }
    report = base_report(findings, entries)
    recommended = result.recommended if result and report["verdict"] == "pass" else {}
    arms = list(map(asdict, result.arms if result else []))
    return report | {
        "kind": "tune",
        "layers": session.options.layers,
        "recommended": recommended,
        "repeats": options.repeats,
        "trials": arms,
    }


def settings_text(settings: Settings) -> str:
    return ", ".join(map("=".join, settings.items())) or "the unchanged settings"


def _has_failed(session: Session) -> bool:
    return any(finding.status == "fail" for finding in session.ledger.findings)


def _conclusion(result: Study | None) -> Finding:
    if result is None:
        return Finding(
            check=RunCheck.TUNING,
            status="fail",
            subject=subjects.Fleet(),
            summary="Nothing was tuned: a setting could only hide what the other findings show.",
            remedy="Mend that first.",
        )
    if result.failure:
        return Finding(
            check=RunCheck.TUNING,
            status="fail",
            subject=subjects.Fleet(),
            summary=f"The unchanged settings do not run: {result.failure}",
            remedy=f"Run {playbook('verify_gpu_nodes')}.",
        )
    if result.recommended:
        return Finding(
            check=RunCheck.TUNING,
            status="pass",
            subject=subjects.Fleet(),
            summary=f"Recommended: {settings_text(result.recommended)}.",
            remedy=f"Provision with -e @{VARIABLES_FILE}.",
        )
    return Finding(
        check=RunCheck.TUNING,
        status="pass",
        subject=subjects.Fleet(),
        summary="Keep the defaults: no setting gained beyond the noise without a loss elsewhere.",
    )


def _candidates(options: TuneOptions, hosts: Sequence[Host]) -> dict[str, list[str]]:
    over_rdma = len(hosts) > 1 and transports.named(hosts[0].transport).uses_nccl_ib
    settings = options.settings or {
        name: values for name, values in DEFAULT_SETTINGS.items() if over_rdma or "_IB_" not in name
    }
    in_force = hosts[0].settings | hosts[0].options.job_environment
    candidates = {}
    for name, values in settings.items():
        candidates[name] = [value for value in values if value != in_force.get(name)]
    return candidates


def _scorer(session: Session, hosts: Sequence[Host]) -> Scorer:
    def by_workload(settings: Settings) -> dict[str, float] | str:
        outcome = workload.run(session, hosts, settings)
        if outcome.value is None or outcome.value <= 0:
            return outcome.error or f"its figure is {outcome.value}, and must be above zero"
        return {"workload": outcome.value if workload.higher_is_better(session.options) else 1 / outcome.value}

    if session.layer == workload.LAYER:
        return by_workload
    runner = nccl.start(session, hosts)

    def by_collectives(settings: Settings) -> dict[str, float] | str:
        scores: dict[str, float] = {}
        for collective in session.options.nccl_collectives:
            # A setting that leads NCCL off the plan is only a failed trial.
            known, runner.astray = len(session.ledger.entries), set()
            (result,) = runner.run([hosts], Case(collective, dict(settings), ring_on_pairs=False))
            strayed = [each for each in session.ledger.findings[known:] if each.check in OFF_THE_PLAN]
            session.ledger.entries = [each for each in session.ledger.entries if each.finding not in strayed]
            if strayed or result.error:
                return f"{strayed[0].host}: {strayed[0].summary}" if strayed else str(result.error)
            scores |= {f"{collective} of {size} bytes": value for size, value in result.curve.items()}
        return scores

    return by_collectives


def _sampler(session: Session, hosts: Sequence[Host], scorer: Scorer) -> Callable[[Settings], Sample]:
    parts = fabric.rail_parts(hosts) or [Part(host.name, host.socket.interface) for host in hosts]

    def sample(settings: Settings) -> Sample:
        if len(session.idle_hosts(hosts)) < len(hosts):
            return Sample(failure="a host was lost or became busy")
        session.start_round(f"with {settings_text(settings)}")
        before, scores, after = read_counters(session, parts), scorer(settings), read_counters(session, parts)
        errors = Counter[str]()
        for part in after:
            errors.update(
                {name: rise for name, rise in rises(before[part], after[part]).items() if kind_of(name) != "healthy"}
            )
        return Sample(failure=scores) if isinstance(scores, str) else Sample(scores, dict(errors))

    return sample
