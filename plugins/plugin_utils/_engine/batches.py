"""Make one report of a verification that takes its hosts batch by batch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .._core import subjects
from .._core.checks.run import RunCheck
from .._core.findings import Finding
from .._core.reported_finding import ReportedFinding
from .._verify.clusters import joint_batches, joint_report
from .._verify.report_model import HostEntry, VerifyReport


@dataclass(frozen=True, kw_only=True)
class Batch:
    # The batch's reports, by cluster name.
    reports: Mapping[str, VerifyReport]
    # Where the report goes.
    directory: Path
    started: str

    @property
    def hosts(self) -> set[str]:
        return {name for report in self.reports.values() for name in report.hosts}


def whole_report(batches: Sequence[Batch]) -> VerifyReport:
    by_cluster = defaultdict(list)
    for batch in batches:
        for cluster, report in batch.reports.items():
            by_cluster[cluster].append(report)
    report = joint_report({cluster: joint_batches(parts) for cluster, parts in by_cluster.items()})
    return replace(report, started=batches[0].started)


def with_waiting_hosts(report: VerifyReport, waiting: Sequence[str]) -> VerifyReport:
    """Return the report as it must read if the play ends before the later batches, as Ansible may decide."""
    finding = Finding(
        check=RunCheck.NOT_MEASURED,
        status="fail",
        subject=subjects.Group(waiting),
        summary="The play has not verified these hosts, which are in a later batch.",
        remedy="If it has ended, run it again for them.",
    )
    hosts = {**report.hosts, **dict.fromkeys(waiting, HostEntry())}
    findings = [ReportedFinding.of(finding.check.about.layer, finding), *report.findings]
    return replace(report, hosts=hosts, findings=findings)
