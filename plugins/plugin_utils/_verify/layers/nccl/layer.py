"""The layer `nccl`: collectives within each host, then on pairs, then on the whole cluster."""

from __future__ import annotations

from collections.abc import Sequence

from ...._core.checks.jobs import JobCheck
from ...bench.choice import tools_needed
from ...bench.collectives import Collectives
from ...bench.runner import Case
from ...fleet import Fleet, Host
from ...ledger import Gap
from ...run.rounds import without_faulty
from ...run.session import Session
from ..common.gpu_links import GpuLinks
from .cluster import on_the_whole
from .limits import NcclLimits
from .node import on_each_host
from .pairs import on_pairs
from .results import LAYER

RUN_SECONDS = 30


def needs(fleet: Fleet, host: Host) -> list[str] | str:
    if not host.gpu.gpus:
        return "It has no GPU."
    if host.has_mig:
        return "Its GPUs are in MIG mode, in which NCCL cannot join them."
    if fleet.is_one_host and len(host.gpu.gpus) == 1:
        return "There is only one GPU."
    return tools_needed(host, across_hosts=len(fleet.names) > 1)


def expected_seconds(session: Session, hosts: Sequence[Host]) -> float:
    # There is one round within the hosts, two or three of pairs, and one for the whole cluster.
    rounds = min(len(hosts), 4 + len(hosts) % 2)
    return RUN_SECONDS * len(session.options.nccl_collectives) * rounds


def start(session: Session, hosts: Sequence[Host]) -> Collectives:
    """Prepare collectives that run on all of these hosts together."""
    return Collectives(session, _limits(session, hosts), hosts, across_hosts=len(hosts) > 1)


def verify(session: Session, hosts: Sequence[Host]) -> None:
    limits, cases = _limits(session, hosts), [Case(name) for name in session.options.nccl_collectives]
    _within_hosts(session, limits, hosts, cases)
    if session.fleet.is_one_host:
        session.ledger.skip(LAYER, "There is only one host.", check=JobCheck.NCCL_PAIRS)
        return
    _across_hosts(session, limits, without_faulty(session, hosts), cases)


def _limits(session: Session, hosts: Sequence[Host]) -> NcclLimits:
    return NcclLimits(session.hardware, GpuLinks(session, hosts))


def _within_hosts(session: Session, limits: NcclLimits, hosts: Sequence[Host], cases: Sequence[Case]) -> None:
    several_gpus = []
    for host in hosts:
        if len(host.gpu.gpus) > 1:
            several_gpus.append(host)
        else:
            session.ledger.skip(LAYER, "It has one GPU, so nothing runs within it.", host.name, JobCheck.NCCL_NODE)
    if several_gpus:
        collectives = Collectives(session, limits, several_gpus, across_hosts=False)
        for case in cases:
            on_each_host(session, collectives, case)


def _across_hosts(session: Session, limits: NcclLimits, hosts: Sequence[Host], cases: Sequence[Case]) -> None:
    if len(hosts) == 1:
        gap = Gap(
            layer=LAYER,
            hosts=[hosts[0].name],
            summary=f"No working partner was left to measure {hosts[0].name} with.",
            remedy="Run again with a good host added.",
        )
        session.ledger.gaps.append(gap)
    if len(hosts) < 2:
        return
    collectives = Collectives(session, limits, hosts, across_hosts=True)
    for case in cases if collectives.hosts else ():
        proven, usual = on_pairs(session, collectives, case)
        on_the_whole(session, collectives, proven, case, pair_gbyte_s=usual)
