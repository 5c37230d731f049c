"""Which tests each host missed. The page's count and each host's entry both come from here."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..._core.checks.run import RunCheck
from ..._core.reported_finding import ReportedFinding
from ..._core.vocabulary import LAYERS, Status
from ..._core.words import counted, listing
from ..._verify.ledger import Figure
from ..._verify.report_model import VerifyReport
from .heat_maps import FIGURES
from .hosts import data_ports

# A finding of these checks means that a part or a host went without some test.
OMITTING_CHECKS = {
    check.value for check in (RunCheck.LEFT_OUT, RunCheck.NOT_MEASURED, RunCheck.BUSY, RunCheck.HOST_REACHABLE)
}


class Missed(NamedTuple):
    layer: str
    # As in "gpudirect_bandwidth on mlx5_3:1".
    words: str


def missed_tests(
    report: VerifyReport, results: Mapping[str, Sequence[Figure]], troubles: Sequence[ReportedFinding]
) -> dict[str, list[Missed]]:
    """Return the tests that each host missed, in the order of the layers. A layer that does not apply is not missed."""
    exempt = {(each.host, each.layer) for each in troubles if each.check == RunCheck.APPLIES}
    by_host: dict[str, dict[str, str]] = defaultdict(dict)
    for host, missed in (*_whole_layers(report, troubles), *_ports(report, results), *_in_part(report, troubles)):
        if host in report.hosts and (host, missed.layer) not in exempt:
            by_host[host].setdefault(missed.layer, missed.words)
    return {host: [Missed(layer, own[layer]) for layer in LAYERS if layer in own] for host, own in by_host.items()}


def _whole_layers(report: VerifyReport, troubles: Sequence[ReportedFinding]) -> Iterator[tuple[str, Missed]]:
    """Yield each host with the layers that ran on other hosts, and in which it has neither a figure nor a verdict."""
    ran = [layer for layer, covered in report.coverage.layers.items() if covered.get("hosts")]
    measured = {(each.host, each.layer) for each in report.results}
    for finding in troubles:
        if finding.status == "fail" and finding.fault_kind:
            measured.update((host, finding.layer) for host in [finding.host, *finding.hosts])
    for host, entry in report.hosts.items():
        asked: Mapping[Any, Status] = (report.clusters or {}).get(entry.cluster or "", report).layers
        for layer in dict.fromkeys([*ran, *(asked if entry.disposition == "untested" else ())]):
            does_not_apply = asked.get(layer) == "skipped" and entry.disposition != "untested"
            if layer not in entry.passed_layers and (host, layer) not in measured and not does_not_apply:
                yield host, Missed(layer, layer)


def _ports(report: VerifyReport, results: Mapping[str, Sequence[Figure]]) -> Iterator[tuple[str, Missed]]:
    hosts = report.hosts
    for test in filter(results.get, FIGURES):
        measured = {(each.host, each.device) for each in results[test]}
        clusters = {hosts[str(host)].cluster for host, _ in measured}
        for host, entry in hosts.items():
            lacking = [port for port in data_ports(entry) if (host, port) not in measured]
            if lacking and entry.cluster in clusters:
                yield host, Missed(results[test][0].layer, f"{test} on {listing(lacking)}")


def _in_part(report: VerifyReport, troubles: Sequence[ReportedFinding]) -> Iterator[tuple[str, Missed]]:
    for layer, covered in report.coverage.layers.items():
        for host in covered.get("left_out", ()):
            yield host, Missed(layer, f"{layer} with the whole cluster")
    for finding in troubles:
        if finding.check in OMITTING_CHECKS or (finding.status == "fail" and not finding.fault_kind):
            for host in finding.concerned_hosts:
                yield host, Missed(finding.layer, f"some of {finding.layer}")


def omissions(report: VerifyReport, missed: Mapping[str, Sequence[Missed]]) -> list[str]:
    """Return the reasons why the run does not speak for the whole cluster, if there are any."""
    coverage, reasons = report.coverage, []
    if not coverage.layers:
        return ["Nothing was measured."]
    if left_out := coverage.plan.get("left_out"):
        reasons.append(f"Not in this run: {listing(left_out)}.")
    if partners := report.partners:
        reasons.append(f"Borrowed as partners, and not judged: {listing(partners)}.")
    if missed:
        reasons.append(f"{counted(len(missed), 'host')} missed some test: {listing(missed)}.")
    elif layers := [name for name, each in coverage.layers.items() if each.get("hosts", 0) < len(report.hosts)]:
        reasons.append(f"Not every host or port was measured in {listing(layers)}.")
    return reasons
