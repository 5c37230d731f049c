"""The layer `gpu_peer`: the links between a host's GPUs, and copies between its memory and its GPUs and among them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...._core import subjects
from ...._core.checks.gpu_peer import GpuPeerCheck
from ...._core.checks.jobs import JobCheck
from ...._core.checks.run import RunCheck
from ...._core.evidence import Evidence
from ...._core.findings import Finding
from ...._core.vocabulary import Layer
from ...._core.words import counted
from ...bench.choice import copiers_for
from ...bench.copier import Copier, Rates
from ...bench.fault import Fault
from ...fleet import Fleet, Host
from ...run.session import Session
from ..common.gpu_links import GpuLinks
from .copies import Copies, judge_copies
from .counters import watching_gpus
from .link_findings import access_findings, link_findings

LAYER: Layer = "gpu_peer"
EXPECTED_SECONDS = 60


class _Run(NamedTuple):
    copier: Copier
    outcome: Rates | Fault


def needs(_fleet: Fleet, host: Host) -> list[str] | str:
    if not host.gpu.gpus:
        return "It has no GPU."
    if host.has_mig:
        return "Its GPUs are split into partitions (MIG), which have no peer access."
    return [copiers_for(host)[0].needs]


def expected_seconds(_session: Session, _hosts: Sequence[Host]) -> float:
    return EXPECTED_SECONDS


def verify(session: Session, hosts: Sequence[Host]) -> None:
    links = GpuLinks(session, hosts)
    for host in hosts:
        if session.is_absent(host.name):
            continue
        if len(host.gpu.gpus) > 1:
            session.ledger.add(LAYER, [*link_findings(host, links), *access_findings(host, links)])
        else:
            reason = "It has one GPU, so there is no pair to measure."
            session.ledger.skip(LAYER, reason, host.name, GpuPeerCheck.PEER_COPY)
    with watching_gpus(session, hosts) as states:
        runs = _copy(session, {host: copiers_for(host)[0] for host in hosts})
        runs |= _copy(session, _replacements(session, runs))
    measured, faults = [], {}
    for host, (copier, outcome) in runs.items():
        if isinstance(outcome, Fault):
            faults[host] = outcome
        else:
            command = copier.repetition(session, host)
            measured.append(Copies(host=host, **outcome._asdict(), tool=copier.tool, command=command))

    def retest(doubted: Sequence[Host]) -> dict[Host, Rates | Fault]:
        with watching_gpus(session, doubted):
            again = _copy(session, {host: runs[host].copier for host in doubted})
        return {host: run.outcome for host, run in again.items()}

    judge_copies(session, measured, links, states, retest=retest)
    again = retest([host for host, fault in faults.items() if fault.evidence.kind == "figure"])
    # These hosts' copies at least came to an end.
    controls = [1.0] * len(measured)
    for host, fault in faults.items():
        misses = 1 + isinstance(again.get(host), Fault)
        evidence = fault.evidence.repeated(misses=misses, partners=None, controls=controls)
        session.ledger.add(LAYER, [_failure(host, fault, evidence, runs[host].copier.repetition(session, host))])


def _copy(session: Session, copiers: Mapping[Host, Copier]) -> dict[Host, _Run]:
    """Run the copies, and return each host's run. Hosts that are lost or busy are left out."""
    if not copiers:
        return {}
    session.start_round(f"copies on {counted(len(copiers), 'host')}")
    copiers = {host: copier for host, copier in copiers.items() if not session.is_absent(host.name)}
    outputs = session.ask(copier.command(host) for host, copier in copiers.items())
    runs = {}
    for (host, copier), output in zip(copiers.items(), outputs):
        if not session.is_absent(host.name):
            runs[host] = _Run(copier, copier.read(host, output))
    return runs


def _replacements(session: Session, runs: Mapping[Host, _Run]) -> dict[Host, Copier]:
    """Return another tool for each host whose tool could not work at all.

    A second opinion on any other failure might hide a fault.
    """
    replacements = {}
    for host, (copier, outcome) in runs.items():
        reserves = copiers_for(host)[1:]
        if isinstance(outcome, Fault) and outcome.unusable and reserves:
            replacements[host] = reserves[0]
            reason = f"Measured with the built-in probe, because {copier.tool} does not work: {outcome.error}"
            session.ledger.skip(LAYER, reason, host.name, JobCheck.LAUNCH)
    return replacements


def _failure(host: Host, fault: Fault, evidence: Evidence, command: str) -> Finding:
    return Finding(
        check=RunCheck.TOOL if fault.unusable else GpuPeerCheck.HOST_COPY,
        status="fail",
        subject=subjects.gpu_or_host(host.name, None if fault.unusable else fault.gpu),
        summary=f"No copy was measured: {fault.error}",
        remedy=fault.remedy or "Run the command, and read what the tool printed.",
        fault_kind=fault.fault_kind,
        commands=[command],
        evidence=evidence,
    )
