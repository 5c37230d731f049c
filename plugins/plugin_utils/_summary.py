"""The report as a few lines for the terminal."""

from __future__ import annotations

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ._findings import listing

MAX_HOST_ROWS = 40
MAX_FINDINGS = 30
WIDTH = 110
HEADINGS = ("HOST", "INTERFACE", "ADDRESS", "TRANSPORT", "RDMA PORTS", "NCCL", "RESULT")


def summary_lines(report: Mapping[str, Any], path: str) -> list[str]:
    mode = " (check mode: nothing was written on the nodes)" if report["check_mode"] else ""
    closing = f"Verdict: {report['verdict'].upper()}{mode}. Details: {path}"
    lines = [*_table(report["hosts"]), "", *_findings(report["findings"]), *_coverage(report.get("coverage")), closing]
    # Text from a node must not steer the terminal.
    return ["".join(each if each.isprintable() else " " for each in line) for line in lines]


def _table(hosts: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    failing_first = sorted(hosts, key=lambda host: hosts[host]["status"] != "fail")
    shown = set(failing_first[:MAX_HOST_ROWS])
    rows = [HEADINGS, *(_row(host, entry) for host, entry in hosts.items() if host in shown)]
    widths = [max(map(len, column)) for column in zip(*rows)]
    yield from ("  ".join(cell.ljust(width) for cell, width in zip(row, widths)) for row in rows)
    if len(hosts) > len(shown):
        yield f"... and {len(hosts) - len(shown)} more hosts"


def _row(host: str, entry: Mapping[str, Any]) -> tuple[str, ...]:
    cells = (entry["interface"], entry["address"], entry["transport"], ",".join(entry["hcas"]), entry.get("nccl_check"))
    return host, *(cell or "-" for cell in cells), entry["status"]


def _findings(findings: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    blamed = defaultdict(list)
    for each in findings:
        if each["status"] in ("fail", "warn"):
            blamed[each["status"], each["summary"], each["remedy"]].append(_culprit(each))
    for (status, summary, remedy), hosts in list(blamed.items())[:MAX_FINDINGS]:
        text = f"{status.upper()} {listing(filter(None, hosts)) or 'cluster'}: {summary} {remedy or ''}"
        yield from textwrap.wrap(text, WIDTH, subsequent_indent="     ", break_long_words=False, break_on_hyphens=False)
    if len(blamed) > MAX_FINDINGS:
        yield f"... and {len(blamed) - MAX_FINDINGS} more findings"
    if blamed:
        yield ""


def _culprit(finding: Mapping[str, Any]) -> str | None:
    named = finding["device"] is None or finding["device"] in finding["summary"]
    return finding["host"] if named else f"{finding['host']} {finding['device']}"


def _coverage(coverage: Mapping[str, Any] | None) -> Iterator[str]:
    if coverage and coverage["pairs_proven"]:
        pairs = f"{coverage['pairs_proven']} of {coverage['pairs_possible']} host pairs"
        yield f"Proven on {coverage['network']}: {pairs}, both ways."
