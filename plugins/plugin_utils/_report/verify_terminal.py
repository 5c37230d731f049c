"""A verification as lines for the terminal."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from .._core.reported_finding import ReportedFinding
from .._core.vocabulary import DISPOSITIONS
from .._core.words import listing
from .._verify.report_model import VerifyReport
from .terminal import finding_lines, for_terminal, host_table, wrapped

HEADINGS = ("HOST", "INTERFACE", "TRANSPORT", "RAILS", "SLOWEST LINK", "RESULT", "DISPOSITION")


def summary_lines(report: VerifyReport, directory: str) -> list[str]:
    lines = [*_table(report), *finding_lines([each.as_json() for each in report.troubles])]
    for sentence in _conclusion(report, directory):
        lines += wrapped(sentence)
    return for_terminal([*lines, f"Report: {directory}/verify.html"])


def _table(report: VerifyReport) -> Iterator[str]:
    links = defaultdict(list)
    for result in report.results:
        if result.test in ("write_bandwidth", "tcp_bandwidth"):
            links[result.host].append(result.value or 0)
    rows = {}
    for host, entry in report.hosts.items():
        slowest = f"{min(links[host]):.5g} Gb/s" if links[host] else None
        if 0 in links[host] or any(port.trouble for port in entry.ports.values()):
            slowest = "down"
        network = entry.interface, entry.transport, len(entry.hcas), slowest
        rows[host] = *network, entry.status, entry.disposition
    urgent = {host for host, entry in report.hosts.items() if entry.disposition != "ok"}
    return host_table(HEADINGS, rows, urgent)


def _conclusion(report: VerifyReport, directory: str) -> Iterator[str]:
    hosts: dict[str, list[str]] = {disposition: [] for disposition in DISPOSITIONS}
    for host, entry in report.hosts.items():
        hosts[entry.disposition].append(host)
    failures = [finding for finding in report.findings if finding.status == "fail"]
    lowest = f" The lowest failing layer is {report.failing_layer}." if report.failing_layer else ""
    yield f"Verdict: {report.verdict.upper()}.{lowest}"
    if report.layers:
        yield f"Layers: {', '.join(f'{layer} {status}' for layer, status in report.layers.items())}."
        yield f"Hosts: {', '.join(_tally(disposition, names) for disposition, names in hosts.items() if names)}."
    if report.not_covered:
        yield f"Not covered: {'; '.join(report.not_covered)}."
    if failures:
        yield f"Failed: {'; '.join(_failed_checks(failures))}."
    yield f"Next: {_repair(failures, hosts, directory) or _after_a_pass(report, directory)}"


def _tally(disposition: str, names: Sequence[str]) -> str:
    if disposition == "ok":
        return f"{len(names)} ok"
    return f"{len(names)} {disposition} ({listing(names)})"


def _failed_checks(failures: Sequence[ReportedFinding]) -> Iterator[str]:
    places: dict[str, set[str]] = defaultdict(set)
    for finding in failures:
        places[finding.check].add(finding.host or finding.switch or "")
    for check, names in places.items():
        named = listing(filter(None, names))
        yield f"{check} on {named}" if named else check


def _repair(failures: Sequence[ReportedFinding], hosts: Mapping[str, Sequence[str]], directory: str) -> str | None:
    if hosts["faulty"]:
        return f"Take the hosts in {directory}/faulty-hosts.txt out of service, mend them, and verify them again."
    if failures:
        # The findings are in the order of the layers, and a low layer's fault may cause the others.
        return failures[0].remedy or "Mend the first failure above, and verify again."
    return None


def _after_a_pass(report: VerifyReport, directory: str) -> str:
    if report.partners:
        return "If this run has cleared a host that we drained, run the drain playbook to return it."
    if report.baseline:
        return "Give later runs the same fabric_verify_baseline."
    return f"To catch a later loss of speed, keep {directory}/verify.json and give it as fabric_verify_baseline."
