"""A collective on the whole cluster."""

from __future__ import annotations

import contextlib
import statistics
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ...._core import subjects
from ...._core.checks.jobs import JobCheck
from ...._core.evidence import FIGURE, Evidence
from ...._core.findings import Finding
from ...._core.words import listing
from ...bench.collectives import Collectives, Result
from ...bench.runner import Case, Group
from ...blame.narrowing import SMALLEST_GROUP, find_stragglers, narrow
from ...fleet import Host
from ...run.session import Session
from .results import GROUP_REMEDY, HOST_REMEDY, LAG_SHARE, LAYER, RETESTS, Judged, fails, is_slow, leaf_of, median

# How often the whole cluster is run again without the hosts that spoiled it.
RERUNS = 2


class Verdict(NamedTuple):
    subject: subjects.Subject
    evidence: Evidence
    # Why the failure has this subject.
    reason: str = ""


class _HostGoneError(Exception):
    """A host dropped out while a failure was narrowed down, so the runs with it prove nothing."""


def on_the_whole(
    session: Session, collectives: Collectives, hosts: Sequence[Host], case: Case, *, pair_gbyte_s: float | None
) -> None:
    """Run and judge a collective on the whole cluster.

    `pair_gbyte_s` is what a pair usually gave, where the whole should come near that.
    """
    reruns = RERUNS
    while hosts:
        hosts = [host for host in hosts if not collectives.is_gone(host)]
        left_out = _note_coverage(session, hosts)
        if len(hosts) < SMALLEST_GROUP:
            why = f"Without {listing(left_out)}, no group" if left_out else "No group"
            session.ledger.skip(LAYER, f"{why} is larger than a pair.", check=JobCheck.NCCL_CLUSTER)
            return
        try:
            judged = _measure(session, collectives, hosts, case)
            verdicts = _verdicts(session, judged, may_narrow=reruns > 0)
        except _HostGoneError:
            continue

        lead = f"On {len(hosts)} hosts" + (f" (without {listing(left_out)})" if left_out else "")
        session.ledger.figures.append(judged.figure())
        for subject, evidence, reason in verdicts:
            session.ledger.add(LAYER, [judged.finding(subject, lead=lead, evidence=evidence, reason=reason)])
        if judged.status != "fail":
            with contextlib.suppress(_HostGoneError):
                session.ledger.add(LAYER, _stragglers(session, judged, pair_gbyte_s))
            return
        # The others have not passed until they have run without those who are named.
        named = {name for verdict in verdicts for name in _hosts_of(verdict.subject)}
        hosts, reruns = [host for host in hosts if host.name not in named], reruns - 1


def _note_coverage(session: Session, hosts: Group) -> list[str]:
    members = set(hosts)
    left_out = [host.name for host in session.fleet.hosts.values() if host.gpu.gpus and host not in members]
    session.ledger.coverage[LAYER] |= {"hosts_in_the_whole": len(hosts) if len(hosts) > 1 else 0, "left_out": left_out}
    return left_out


def _measure(session: Session, collectives: Collectives, hosts: Group, case: Case) -> Judged:
    def run(*, retest: bool) -> Result:
        session.start_round(f"{case.collective} on {len(hosts)} hosts together{' again' if retest else ''}")
        return _run(collectives, [hosts], case, retest=retest)[0]

    limit = collectives.limits.group_limit(case.collective, hosts)
    results = [run(retest=False)]
    # An error is not tried again: it may be a hang.
    while len(results) <= RETESTS and is_slow(results[0], limit) and not results[-1].error:
        results.append(run(retest=True))
    result = results[-1] if results[-1].error else median(results)
    return Judged(
        check=JobCheck.NCCL_CLUSTER, collectives=collectives, group=hosts, case=case, result=result, limit=limit
    )


def _run(collectives: Collectives, groups: Sequence[Group], case: Case, *, retest: bool) -> list[Result]:
    results = collectives.run(groups, case, retest)
    if any(collectives.is_gone(host) for group in groups for host in group):
        raise _HostGoneError
    return results


def _verdicts(session: Session, judged: Judged, *, may_narrow: bool) -> list[Verdict]:
    hosts = {host.name: host for host in judged.group}
    evidence = judged.result.evidence
    if judged.status != "fail":
        return [Verdict(subjects.Fleet(), evidence)]
    if judged.result.culprit:
        return [Verdict(subjects.Host(judged.result.culprit.name), evidence)]
    if _crosses_known_fault(session, set(hosts)):
        return [Verdict(subjects.Path(list(hosts)), evidence, "It crosses a switch or a path that has failed already.")]
    if not may_narrow:
        return [Verdict(subjects.Group(list(hosts)), evidence)]
    controls: list[float] = []

    def run(names: list[list[str]]) -> list[bool]:
        results = _run_groups(session, judged, names)
        for result in results:
            if result.value and not fails(result, judged.limit):
                controls.append(result.value / (judged.limit.value or result.value))
        return [fails(result, judged.limit) for result in results]

    found = narrow({name: leaf_of(host) for name, host in hosts.items()}, run)
    # Narrowing names a host only when it has failed twice, each time with at least two hosts that have passed.
    evidence = evidence.repeated(misses=2, partners=2, controls=controls)
    return [Verdict(subject, evidence, _reason(subject, len(hosts))) for subject in found]


def _run_groups(session: Session, judged: Judged, names: Sequence[Sequence[str]]) -> list[Result]:
    sizes = listing(str(len(each)) for each in names)
    session.start_round(f"{judged.case.collective}, narrowing down: groups of {sizes}")
    groups = [[session.fleet.hosts[name] for name in each] for each in names]
    return _run(judged.collectives, groups, judged.case, retest=True)


def _stragglers(session: Session, judged: Judged, pair_gbyte_s: float | None) -> list[Finding]:
    """Find the hosts that slow only groups of three or more, and by less than the limit allows."""
    whole, figures = judged.result.value or 0, []
    if not pair_gbyte_s or whole >= LAG_SHARE * pair_gbyte_s:
        return []

    def run(names: list[list[str]]) -> list[bool]:
        values = [result.value or 0 for result in _run_groups(session, judged, names)]
        figures.extend(values)
        line = max(whole / LAG_SHARE, LAG_SHARE * statistics.median_high(figures))
        return [value < line for value in values]

    findings = []
    for subject in find_stragglers({host.name: leaf_of(host) for host in judged.group}, run):
        names = listing(_hosts_of(subject))
        reason = f"Groups with {names} are slow, and others reach {max(figures):.4g}."
        finding = judged.finding(subject, lead=f"On {len(judged.group)} hosts", evidence=FIGURE, reason=reason)
        remedy = HOST_REMEDY if isinstance(subject, subjects.Host) else GROUP_REMEDY
        findings.append(replace(finding, status="warn", remedy=remedy))
    return findings


def _crosses_known_fault(session: Session, names: set[str]) -> bool:
    for _, finding in session.ledger.faults():
        is_in_network = isinstance(finding.subject, (subjects.Switch, subjects.Path))
        if is_in_network and names.intersection(finding.hosts):
            return True
    return False


def _reason(subject: subjects.Subject, size: int) -> str:
    if isinstance(subject, subjects.Host):
        return "It fails twice with proven partners, and all others pass without it."
    if isinstance(subject, subjects.Switch):
        return f"It passes without the hosts under {subject.switch}."
    is_whole = len(subject.hosts) == size
    if isinstance(subject, subjects.Path):
        within = "" if is_whole else f" It fails within {listing(subject.hosts)} too."
        return f"Each host passes in a smaller group, so the cause lies between them.{within}"
    if is_whole:
        return "Its pairs pass, and no larger group was found that does."
    return f"No larger group than a pair passes with {listing(subject.hosts)}. The cause may be a switch above them."


def _hosts_of(subject: subjects.Subject) -> Sequence[str]:
    return [subject.host] if isinstance(subject, subjects.Host) else subject.hosts
