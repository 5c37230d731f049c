"""Turn what single ports show into findings. What most ports of a switch, a rail or the fleet show is one finding."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..._core import subjects
from ..._core.checks.check import Check
from ..._core.evidence import Evidence
from ..._core.findings import Finding
from ..._core.vocabulary import Status
from ..._core.words import counted, in_order, listing
from ..blame.parts import Part, count_hosts, grouped
from ..fleet import Fleet
from ..layers.common.remedies import port_remedy


@dataclass(frozen=True, kw_only=True)
class Symptom:
    status: Status
    summary: str
    remedy: str
    measured: float | None = None
    limit: float | None = None
    unit: str | None = None
    commands: Sequence[str] = ()
    evidence: Evidence | None = None


@dataclass(frozen=True)
class Cause:
    subject: subjects.Subject
    parts: list[Part]


def causes_of(affected: Collection[Part], among: Sequence[Part]) -> list[Cause]:
    """Group the affected parts by their likely cause. Each part is in exactly one group."""
    sizes = Counter(map(_domain, among))
    shared = []
    for domain, parts in grouped(affected, _domain).items():
        if 2 * len(parts) > sizes[domain] and count_hosts(parts) > 1:
            shared.append(parts)
    if 2 * len(shared) > len(sizes):
        return [Cause(subjects.Fleet(hosts_in(affected)), list(affected))]
    causes = [Cause(_shared_subject(parts), parts) for parts in shared]
    explained = {part for parts in shared for part in parts}
    return [*causes, *_own_causes([part for part in affected if part not in explained], among)]


def findings_of(fleet: Fleet, check: Check, symptoms: Mapping[Part, Symptom], among: Sequence[Part]) -> list[Finding]:
    """Turn symptoms into findings.

    Only warnings are grouped here, because the gate decides which failures are shared.
    """
    failing = [part for part, symptom in symptoms.items() if symptom.status == "fail"]
    warning = [part for part, symptom in symptoms.items() if symptom.status != "fail"]
    causes = [*_own_causes(failing, among), *causes_of(warning, among)]
    return [finding_of(fleet, check, cause, symptoms[cause.parts[0]]) for cause in causes]


def finding_of(fleet: Fleet, check: Check, cause: Cause, symptom: Symptom) -> Finding:
    """Return the finding for one cause. `symptom` is that of the cause's first part."""
    first, summary, remedy = cause.parts[0], symptom.summary, symptom.remedy
    if len(cause.parts) == 1:
        remedy = port_remedy(fleet.hosts[first.host], first.device, remedy)
    else:
        summary = f"{_extent(cause)} show the same as {first.label}: {summary}"
    return Finding(
        check=check,
        status=symptom.status,
        subject=cause.subject,
        summary=summary,
        remedy=remedy,
        measured=symptom.measured,
        limit=symptom.limit,
        unit=symptom.unit,
        commands=symptom.commands,
        evidence=symptom.evidence,
    )


def fleet_note(
    check: Check, status: Status, summary: str, remedy: str | None = None, *, not_covered: str | None = None
) -> Finding:
    return Finding(
        check=check, status=status, subject=subjects.Fleet(), summary=summary, remedy=remedy, not_covered=not_covered
    )


def without_repeats(findings: Sequence[Finding], earlier: Sequence[Finding]) -> list[Finding]:
    """Return the findings that are new. An earlier warning does not make a failure of the same check a repeat."""
    known = {(_place_of(each), each.status) for each in earlier}
    new = []
    for finding in findings:
        if known.isdisjoint((_place_of(finding), status) for status in ("fail", finding.status)):
            known.add((_place_of(finding), finding.status))
            new.append(finding)
    return new


def hosts_in(parts: Collection[Part]) -> list[str]:
    return in_order(part.host for part in parts)


def _domain(part: Part) -> Hashable:
    """Return what can fail for many ports at once: the port's leaf or, where that is unknown, its rail."""
    return part.switch or ("rail", part.lane)


def _shared_subject(parts: Sequence[Part]) -> subjects.Subject:
    if parts[0].switch:
        return subjects.Switch(parts[0].switch, hosts_in(parts))
    return subjects.Group(hosts_in(parts))


def _own_causes(affected: Sequence[Part], among: Sequence[Part]) -> Iterator[Cause]:
    port_counts = Counter(part.host for part in among)
    for host, parts in grouped(affected, lambda part: part.host).items():
        if len(parts) == port_counts[host] > 1:
            yield Cause(subjects.Host(host), parts)
        else:
            yield from (Cause(subjects.port_or_host(host, part.device), [part]) for part in parts)


def _extent(cause: Cause) -> str:
    ports = counted(len(cause.parts), "port")
    if isinstance(cause.subject, subjects.Host):
        return f"Its {ports}"
    if isinstance(cause.subject, subjects.Switch):
        return f"{ports} under {cause.subject.switch}"
    return f"{ports} on {listing(hosts_in(cause.parts))}"


def _place_of(finding: Finding) -> Hashable:
    return finding.check, finding.host, finding.device, finding.switch, None if finding.host else tuple(finding.hosts)
