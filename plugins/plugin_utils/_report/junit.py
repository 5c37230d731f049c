"""The findings as JUnit XML: a suite for each layer, and a case for each finding.

It is written as text, because ElementTree takes seconds for a large cluster's findings.
"""

from __future__ import annotations

import functools
import html
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from .._core.reported_finding import ReportedFinding
from .._verify.report_model import HostEntry, VerifyReport
from .terminal import for_terminal


def junit_xml(report: VerifyReport) -> Iterator[str]:
    by_layer = defaultdict(list)
    for finding in report.findings:
        by_layer[finding.layer].append(finding)
    time = report.time[:19]
    yield f'<testsuites {_counts(report.findings)} name="gpufabric.nccl">\n'
    for layer, findings in by_layer.items():
        yield f'<testsuite {_counts(findings)} name="{layer}" timestamp="{time}">\n'
        yield from _cases(findings, report.hosts)
        yield "</testsuite>\n"
    if report.hosts:
        # Dispositions are properties and not cases, so that no failure counts twice.
        dispositions = {host: entry.disposition for host, entry in report.hosts.items()}
        yield f'<testsuite {_counts([])} name="dispositions" timestamp="{time}">\n'
        yield f"{_properties(dispositions)}</testsuite>\n"
    yield "</testsuites>\n"


def _counts(findings: Sequence[ReportedFinding]) -> str:
    statuses = Counter([finding.status for finding in findings])
    return f'tests="{len(findings)}" failures="{statuses["fail"]}" errors="0" skipped="{statuses["skipped"]}"'


def _cases(findings: Sequence[ReportedFinding], hosts: Mapping[str, HostEntry]) -> Iterator[str]:
    seen: dict[str, int] = {}
    for finding in findings:
        name = _escaped(finding.host or finding.switch or "cluster")
        if finding.device:
            name = f"{name} {_escaped(finding.device)}"
        name = f"{name} {finding.check}"
        # CI systems keep one case of each name, and could keep the one that passed.
        seen[name] = count = seen.get(name, 0) + 1
        if count > 1:
            name = f"{name} ({count})"
        outcome = _outcome(finding, hosts)
        yield f'<testcase name="{name}" classname="gpufabric.{finding.layer}">{outcome}</testcase>\n'


def _outcome(finding: ReportedFinding, hosts: Mapping[str, HostEntry]) -> str:
    status, summary = finding.status, _escaped(finding.summary)
    if status == "pass":
        return f"<system-out>{summary}</system-out>"
    if status == "skipped":
        return f'<skipped message="{summary}" />'

    entry = hosts.get(finding.host or "")
    facts = {"fault_kind": finding.fault_kind, "disposition": entry.disposition if entry else None}
    # Most CI systems show a case's text, and few its properties.
    labels = {"fault_kind": "Fault", "disposition": "The host's disposition"}
    lines = [finding.summary, finding.remedy, finding.why]
    lines += [f"{labels[name]}: {value}." for name, value in facts.items() if value]
    text = "\n".join(_escaped(line) for line in [*lines, *finding.commands] if line)
    if status == "warn":
        return f"{_properties(facts)}<system-out>WARNING: {text}</system-out>"
    return f'{_properties(facts)}<failure message="{summary}" type="{finding.check}">{text}</failure>'


def _properties(values: Mapping[str, str | None]) -> str:
    items = "".join(f'<property name="{_escaped(name)}" value="{value}" />' for name, value in values.items() if value)
    return f"<properties>{items}</properties>" if items else ""


@functools.lru_cache(maxsize=2**12)
def _escaped(text: str) -> str:
    # XML cannot hold most control characters, even escaped.
    return html.escape(for_terminal([text])[0])
