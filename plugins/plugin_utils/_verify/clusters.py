"""Join the reports of clusters and batches that were measured apart into one verify.json."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from .._core.reported_finding import ReportedFinding
from .._core.vocabulary import LAYERS, STATUSES, Layer, Status
from .._core.words import in_order
from .._provision.report import batches_coverage, joint_coverage
from .baseline import key_of
from .clearing.conditions import COVERED_LOAD
from .ledger import Ledger
from .report_model import Coverage, HostEntry, VerifyReport

Keys = Mapping[str, Any]
Item = TypeVar("Item")
# A layer's joint status is the first of these that it has in any cluster.
LAYER_STATUSES = ("fail", "warn", "pass", "skipped")


def mark_figures(ledger: Ledger, cluster: str) -> None:
    """Add the cluster's name to figures that name no host, so that a baseline does not mix up two clusters."""
    for figure in ledger.figures:
        if figure.host is None:
            figure.context = {**figure.context, "cluster": cluster}


def joint_report(reports: Mapping[str, VerifyReport]) -> VerifyReport:
    """Join the clusters' reports into one. `reports` is by cluster name, which is empty for hosts that give none."""
    if not any(reports):
        return reports[""]
    joint = _joined(list(reports.values()), hosts=_hosts(reports), findings=_findings(reports))
    return replace(joint, not_covered=_not_covered(reports), clusters=reports)


def joint_batches(parts: Sequence[VerifyReport]) -> VerifyReport:
    """Join the reports of one cluster's batches. A finding that several of them have is listed once."""
    if len(parts) == 1:
        return parts[0]
    hosts: dict[str, HostEntry] = {}
    findings: dict[str, ReportedFinding] = {}
    for part in parts:
        hosts |= part.hosts
        findings |= {repr(finding): finding for finding in part.findings}
    joint = _joined(parts, hosts=hosts, findings=list(findings.values()))
    plan = batches_coverage([part.coverage.plan for part in parts])
    not_covered = dict.fromkeys(_chained(part.not_covered for part in parts))
    return replace(joint, not_covered=list(not_covered), coverage=replace(joint.coverage, plan=plan))


def _joined(
    parts: Sequence[VerifyReport], *, hosts: Mapping[str, HostEntry], findings: Sequence[ReportedFinding]
) -> VerifyReport:
    compared = [part.baseline for part in parts if part.baseline]
    return replace(
        parts[0],
        time=max(part.time for part in parts),
        hosts={name: hosts[name] for name in in_order(hosts)},
        findings=sorted(findings, key=lambda each: (STATUSES.index(each.status), LAYERS.index(each.layer))),
        layers=_layers(parts),
        coverage=_coverage([part.coverage for part in parts]),
        results=_chained(part.results for part in parts),
        measurements=_chained(part.measurements for part in parts),
        partners=_chained(part.partners for part in parts),
        references=_references([part.references for part in parts]),
        baseline=_added_up(compared) if compared else None,
    )


def _hosts(reports: Mapping[str, VerifyReport]) -> dict[str, HostEntry]:
    hosts = {}
    for cluster, report in reports.items():
        for name, entry in report.hosts.items():
            hosts[name] = replace(entry, cluster=cluster)
    return hosts


def _findings(reports: Mapping[str, VerifyReport]) -> list[ReportedFinding]:
    findings = []
    for cluster, report in reports.items():
        for finding in report.findings:
            summary = finding.summary
            if cluster and not finding.host:
                summary = f"In {cluster}: {summary}"
            findings.append(replace(finding, cluster=cluster, summary=summary))
    return findings


def _not_covered(reports: Mapping[str, VerifyReport]) -> list[str]:
    omissions = []
    for cluster, report in reports.items():
        omissions += [f"{each} in {cluster}" if cluster else each for each in report.not_covered]
    return omissions


def _layers(parts: Sequence[VerifyReport]) -> dict[Layer, Status]:
    layers: dict[Layer, Status] = {}
    for layer in LAYERS:
        if statuses := [part.layers[layer] for part in parts if layer in part.layers]:
            layers[layer] = min(statuses, key=LAYER_STATUSES.index)
    return layers


def _coverage(coverages: Sequence[Coverage]) -> Coverage:
    layers: dict[str, Keys] = {}
    for layer in LAYERS:
        if own := [coverage.layers[layer] for coverage in coverages if layer in coverage.layers]:
            layers[layer] = _added_up(own)
    return Coverage(
        hosts=sum(coverage.hosts for coverage in coverages),
        rounds=sum(coverage.rounds for coverage in coverages),
        plan=joint_coverage([coverage.plan for coverage in coverages]),
        layers=layers,
    )


def _references(references: Sequence[Keys]) -> dict[str, Any]:
    """Return the references that every cluster has kept. Each cluster keeps all those that it did not measure again."""
    first, *others = references
    results, hosts = first["results"], first["hosts"]
    for other in others:
        carried = set(map(key_of, other["results"]))
        results = [result for result in results if key_of(result) in carried]
        hosts = {name: entry for name, entry in hosts.items() if name in other["hosts"]}
    return {"results": results, "hosts": hosts}


def _chained(lists: Iterable[Sequence[Item]]) -> list[Item]:
    return list(itertools.chain.from_iterable(lists))


def _added_up(parts: Sequence[Keys]) -> dict[str, Any]:
    """Merge dicts by summing counts and joining lists. Any other value is taken from the first that has it."""
    total: dict[str, Any] = {}
    for part in parts:
        for key, value in part.items():
            if key in total and type(value) in (int, list) and key not in (*COVERED_LOAD, "brief_seconds"):
                total[key] = total[key] + value
            else:
                total.setdefault(key, value)
    return total
