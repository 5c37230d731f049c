"""What makes the page a record: who was tested, when, against which limits, and what was left out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from ..._core.reported_finding import ReportedFinding
from ..._core.vocabulary import LAYERS, STATUSES
from ..._core.words import listing
from ..._verify.ledger import Figure
from ..._verify.report_model import HostEntry, VerifyReport
from .figures import span
from .host_range import host_range
from .hosts import data_ports


@dataclass
class CheckRow:
    layer: str
    check: str
    # This is set where one check covers several collectives.
    collective: str | None
    unit: str | None
    statuses: dict[str, int] = field(default_factory=lambda: dict.fromkeys(STATUSES, 0))
    measured: list[float] = field(default_factory=list)
    # The limits, by how they were derived.
    limits: dict[str | None, set[float]] = field(default_factory=lambda: defaultdict(set))
    # What a check without a limit found, in the words of a finding that passed.
    example: str | None = None

    @property
    def status(self) -> str:
        return next(status for status in ("fail", "warn", "pass", "skipped") if self.statuses[status])

    @property
    def tally(self) -> str:
        return ", ".join(f"{self.statuses[status]} {status}" for status in STATUSES if self.statuses[status])

    @property
    def limit_texts(self) -> list[tuple[str, str | None]]:
        return [(span(limits), basis) for basis, limits in self.limits.items()]


def check_rows(findings: Sequence[ReportedFinding], results: Sequence[Figure]) -> list[CheckRow]:
    collectives = _collectives(results)
    rows: dict[tuple[str, str, str | None], CheckRow] = {}
    for finding in findings:
        figure = finding.check, finding.measured, finding.limit
        key = finding.layer, finding.check, collectives.get(figure) or collectives.get(figure[::2])
        row = rows.get(key) or rows.setdefault(key, CheckRow(*key, unit=None))
        row.statuses[finding.status] += 1
        if finding.measured is not None:
            row.measured.append(finding.measured)
            row.unit = finding.unit
        if finding.limit is not None:
            row.limits[finding.basis].add(finding.limit)
            row.unit = finding.unit
        elif finding.status == "pass" and not row.example:
            row.example = finding.summary
    return sorted(rows.values(), key=lambda row: (LAYERS.index(row.layer), row.check, row.collective or ""))


def _collectives(results: Sequence[Figure]) -> dict[tuple[Any, ...], str | None]:
    """Return each collective by its test, figure and limit, and by its test and limit alone.

    A finding names no collective, so it is looked up this way. A key that fits several has None.
    """
    found: dict[tuple[Any, ...], str | None] = {}
    for result in results:
        if result.layer == "nccl" and (collective := result.context.get("collective")):
            for key in ((result.test, result.value, result.limit), (result.test, result.limit)):
                found[key] = collective if found.get(key, collective) == collective else None
    return found


def watched_ports(hosts: Mapping[str, HostEntry]) -> tuple[int, int]:
    """Return how many ports' counters were read, and how many ports there are."""
    watched = sum(len(entry.counter_changes.keys() & data_ports(entry).keys()) for entry in hosts.values())
    return watched, sum(len(data_ports(entry)) for entry in hosts.values())


def cluster_title(report: VerifyReport) -> str:
    """Return the clusters' names for the title. Hosts without a cluster's name are listed by their own."""
    names = [name for name in report.clusters or () if name]
    if unnamed := [host for host, entry in report.hosts.items() if not entry.cluster]:
        compact = host_range(unnamed)
        names.append(min(compact, listing(unnamed), key=len))
    return ", ".join(names)


def duration(report: VerifyReport) -> str | None:
    if report.started is None:
        return None
    elapsed = datetime.fromisoformat(report.time) - datetime.fromisoformat(report.started)
    minutes, seconds = divmod(max(0, round(elapsed.total_seconds())), 60)
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"
