"""Assemble verify.json."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._core.checks.jobs import JobCheck
from .._core.checks.run import RunCheck
from .._core.findings import Finding, LayerFinding, in_own_layers
from .._core.gate.dispositions import dispositions, gravest
from .._core.gate.gate import rule_on
from .._core.report import gravest_first, is_heeded, time_now, unfinished_finding
from .._core.vocabulary import LAYERS, Disposition, Layer, Status
from .baseline import Baseline, Comparison, compare
from .host_entry import host_entry
from .known_cluster import known_cluster
from .ledger import Ledger
from .options import Options
from .report_model import Coverage, HostEntry, HostStatus, VerifyReport
from .run.session import Session
from .secrets import shown_options
from .tenant.evidence import as_a_tenant_sees_it

# A layer's status is the first of these that any of its findings has.
TELLING_STATUSES: tuple[Status, ...] = ("fail", "warn", "pass")
ACROSS_HOSTS = (JobCheck.NCCL_PAIRS, JobCheck.NCCL_CLUSTER)
# These options can hold secrets.
UNREPORTED_OPTIONS = ("job_environment", "workload_command", "command_prefix")


def verify_report(session: Session, baseline: Baseline | None) -> VerifyReport:
    fleet, ledger = session.fleet, session.ledger
    hosts = {name: host_entry(fleet.hosts[name]) if name in fleet.hosts else HostEntry() for name in fleet.names}
    comparison = Comparison(summary=None, references=Baseline())
    if baseline:
        stored = {name: entry.as_json() | ledger.details[name] for name, entry in hosts.items()}
        drop_percent = fleet.options.baseline_drop_percent
        comparison = compare(ledger, baseline, stored, cluster=fleet.cluster, drop_percent=drop_percent)
    ruled = rule_on(as_a_tenant_sees_it(ledger.entries, fleet), known_cluster(session), of_partners=ledger.of_partners)
    entries = settled_findings(ruled, {name: {"environment": host.settings} for name, host in fleet.hosts.items()})
    troubles = [entry for entry in entries if entry.finding.status != "pass"]

    layers = _layer_statuses(entries, fleet.options.layers, ledger.lacking_tools)
    omissions = [finding.not_covered for _, finding in troubles if finding.not_covered]
    if _crossed_no_hosts(session):
        omissions.append("collectives between hosts")
        if layers["nccl"] != "fail" and not fleet.is_one_host:
            layers["nccl"] = "skipped"
    return VerifyReport(
        time=time_now(),
        hosts=_judged_hosts(session, hosts, troubles),
        findings=gravest_first(entries),
        layers=layers,
        not_covered=list(dict.fromkeys(omissions)),
        coverage=Coverage(hosts=len(hosts), rounds=session.rounds, plan=fleet.coverage, layers=dict(ledger.coverage)),
        options=_reported(fleet.options),
        partners=fleet.partners,
        results=ledger.figures,
        measurements=ledger.measurements,
        references=comparison.references.as_references(),
        baseline=comparison.summary,
    )


def stopped_report(references: Baseline, *, refusal: str | None = None) -> VerifyReport:
    """Return the failing report that is on disk until a run finishes. It keeps the baseline for a later run."""
    findings = gravest_first(in_own_layers([unfinished_finding(refusal)]))
    return VerifyReport(finished=False, time=time_now(), findings=findings, references=references.as_references())


def _judged_hosts(
    session: Session, hosts: Mapping[str, HostEntry], troubles: Sequence[LayerFinding]
) -> dict[str, HostEntry]:
    fleet, ledger = session.fleet, session.ledger
    statuses = _host_statuses([finding for _, finding in troubles], fleet.names)
    by_layer = _dispositions_by_layer(ledger, troubles, fleet.names)
    sharing_a_failure = _sharing_a_failure(troubles)
    judged = {}
    for name, entry in hosts.items():
        own = {layer: found[name] for layer, found in by_layer.items() if name in found}
        asked_for = [layer for layer in fleet.options.layers if name not in ledger.exempt[layer]]
        options = _own_options(fleet.hosts[name].options, fleet.options) if name in fleet.hosts else {}
        judged[name] = replace(
            entry,
            status=statuses[name],
            disposition=_disposition(own, asked_for),
            passed_layers=[layer for layer in own if own[layer] == "ok" and (layer, name) not in sharing_a_failure],
            options=options or None,
            details=ledger.details[name],
        )
    return judged


def settled_findings(entries: Sequence[LayerFinding], environments: Mapping[str, Any]) -> list[LayerFinding]:
    """Return the findings from the lowest layer up, without the advice that the hosts already follow."""
    by_layer: dict[Layer, list[LayerFinding]] = {layer: [] for layer in LAYERS}
    for entry in entries:
        if not entry.finding.advice or not is_heeded(entry.finding, environments):
            by_layer[entry.layer].append(entry)
    return list(itertools.chain(*by_layer.values()))


def _own_options(own: Options, usual: Options) -> dict[str, Any]:
    if own == usual:
        return {}
    return {name: value for name, value in _reported(own).items() if getattr(own, name) != getattr(usual, name)}


def _reported(options: Options) -> dict[str, Any]:
    return {name: value for name, value in vars(shown_options(options)).items() if name not in UNREPORTED_OPTIONS}


def _host_statuses(findings: Sequence[Finding], names: Sequence[str]) -> dict[str, HostStatus]:
    """Return each host's `status`. A host fails when a failing finding names or involves it, whoever is to blame."""
    failures = [finding for finding in findings if finding.status == "fail"]
    # A failure that names no host leaves every host in doubt.
    in_doubt = any(not finding.host and not finding.hosts for finding in failures)
    statuses: dict[str, HostStatus] = dict.fromkeys(names, "unverified" if in_doubt else "pass")
    for finding in findings:
        if finding.check is RunCheck.NOT_MEASURED:
            statuses |= dict.fromkeys(finding.hosts, "unverified")
    for finding in failures:
        if finding.check is not RunCheck.NOT_MEASURED:
            statuses |= dict.fromkeys(filter(None, [finding.host, *finding.hosts]), "fail")
    return statuses


def _sharing_a_failure(troubles: Sequence[LayerFinding]) -> set[tuple[Layer, str]]:
    """Return the layers and hosts of merged failures. A host may be `ok` under a bad switch without having passed."""
    found: set[tuple[Layer, str]] = set()
    for layer, finding in troubles:
        if finding.ruling and finding.ruling.is_merged:
            found.update((layer, host) for host in finding.hosts)
    return found


def _crossed_no_hosts(session: Session) -> bool:
    """Return whether the layer `nccl` ran, but no collective between hosts gave a figure."""
    if "nccl" not in session.options.layers or not session.ledger.entered["nccl"]:
        return False
    return not any(figure.test in ACROSS_HOSTS and figure.value for figure in session.ledger.figures)


def _dispositions_by_layer(
    ledger: Ledger, troubles: Sequence[LayerFinding], names: Sequence[str]
) -> dict[Layer, dict[str, Disposition]]:
    by_layer = {}
    for layer in LAYERS:
        findings = [entry.finding for entry in troubles if entry.layer == layer]
        by_layer[layer] = dispositions(findings, hosts=names, measured=ledger.measured(layer))
    return by_layer


def _disposition(by_layer: Mapping[Layer, Disposition], asked_for: Sequence[Layer]) -> Disposition:
    found = list(by_layer.values())
    if not found or any(layer not in by_layer for layer in asked_for):
        found.append("untested")
    return gravest(found)


def _layer_statuses(
    entries: Sequence[LayerFinding], chosen: Sequence[Layer], lacking_tools: Iterable[Layer]
) -> dict[Layer, Status]:
    found = {(layer, finding.status) for layer, finding in entries} | {(layer, "fail") for layer in lacking_tools}
    statuses: dict[Layer, Status] = {}
    for layer in LAYERS:
        status: Status = next((each for each in TELLING_STATUSES if (layer, each) in found), "skipped")
        if layer in chosen or status == "fail":
            statuses[layer] = status
    return statuses
