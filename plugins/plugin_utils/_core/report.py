"""What every JSON report has: its format, verdict, time, hosts and findings."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from datetime import datetime, timezone
from typing import Any, Literal

from . import subjects
from .checks.run import RunCheck
from .findings import Finding, LayerFinding, in_own_layers
from .reported_finding import ReportedFinding
from .vocabulary import STATUSES, Status

Verdict = Literal["pass", "fail"]
REPORT_FORMAT = 1
UNPLANNED_HOST: dict[str, Any] = {"interface": None, "address": None, "transport": None, "hcas": []}


def unfinished_report(refusal: str | None = None) -> dict[str, Any]:
    """Return the failing report that is on disk during a run, so that a run which stops early leaves no stale pass."""
    return base_report(in_own_layers([unfinished_finding(refusal)]), {}) | {"finished": False}


def unfinished_finding(refusal: str | None) -> Finding:
    return Finding(
        check=RunCheck.RUN,
        status="fail",
        subject=subjects.Fleet(),
        summary=f"The run was refused. {refusal}" if refusal else "The run did not finish.",
        remedy="Mend that and run again." if refusal else "See Ansible's output for the cause.",
    )


def base_report(findings: Sequence[LayerFinding], hosts: Mapping[str, Any]) -> dict[str, Any]:
    listed = gravest_first(findings)
    return {
        "format": REPORT_FORMAT,
        "verdict": verdict_of(listed),
        "finished": True,
        "time": time_now(),
        "hosts": hosts,
        "findings": [finding.as_json() for finding in listed],
    }


def gravest_first(findings: Sequence[LayerFinding]) -> list[ReportedFinding]:
    by_status: dict[Status, list[ReportedFinding]] = {status: [] for status in STATUSES}
    for layer, finding in findings:
        by_status[finding.status].append(ReportedFinding.of(layer, finding))
    return list(itertools.chain(*by_status.values()))


def verdict_of(findings: Sequence[ReportedFinding]) -> Verdict:
    return "fail" if any(finding.status == "fail" for finding in findings) else "pass"


def time_now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="seconds")


def is_heeded(finding: Finding, hosts: Mapping[str, Mapping[str, Any]]) -> bool:
    """Return whether every host concerned already has the setting that the finding advises."""
    advice = finding.advice
    if advice is None:
        return False
    environments = [hosts[host]["environment"] for host in finding.hosts if "environment" in hosts.get(host, {})]
    return bool(environments) and all(advice.is_followed_in(environment) for environment in environments)
