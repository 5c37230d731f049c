"""Judge what the ports' counters did while the job was watched."""

from __future__ import annotations

import re
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from .._core import subjects, transports
from .._core.checks.fabric import FabricCheck
from .._core.checks.live import LiveCheck
from .._core.checks.network import NetworkCheck
from .._core.findings import Finding
from .._core.nccl_conf import list_selects
from .._core.transports.traits import Remedies
from .._core.words import listing
from .._verify.layers.common.counters import of_kind
from .._verify.layers.common.link_errors import FEW_ARE_NORMAL, ErrorTally
from .job import FLOWING_GBIT_S, Job
from .watched import Port

CONGESTION = re.compile(r"pause|pfc|ecn|cnp|marked|xmit_wait")
# Flow control works on every healthy fabric, so only a port that stands far out is worth a look.
CONGESTION_FACTOR = 10
LEAST_CONGESTION_PER_SECOND = 100
FEWEST_TO_COMPARE = 3


def port_findings(job: Job) -> Iterator[Finding]:
    carrying = {(port.host, port.name) for port in job.data_ports}
    for port in job.ports:
        if port.rdma and port.rdma.state != "ACTIVE":
            yield from _inactive(job, port)
            continue
        for finding in _counter_findings(port):
            is_beside_the_job = (port.host, port.name) not in carrying and finding.status == "fail"
            yield replace(finding, status="warn") if is_beside_the_job else finding
    yield from _congested(job)


def congestion_of(port: Port) -> dict[str, int]:
    return {name: rise for name, rise in of_kind("healthy", port.risen).items() if CONGESTION.search(name)}


def _inactive(job: Job, port: Port) -> Iterator[Finding]:
    """Yield a finding for a port that is down, if the plan or the first look shows that it should work.

    Hosts also have ports without a cable.
    """
    host = job.hosts[port.host]
    was_active = any(each.name == port.name and each.rdma and each.rdma.state == "ACTIVE" for each in host.first.ports)
    planned = host.first.surroundings.planned.get("NCCL_IB_HCA", "")
    device, _, number = port.name.rpartition(":")
    is_planned = planned.startswith("=") and list_selects(planned, device, number)
    if port.rdma and port.rdma.state in ("DOWN", "INIT", "ARMED") and (was_active or is_planned):
        yield Finding(
            check=NetworkCheck.RDMA_PORT,
            status="fail",
            subject=subjects.Port(port.host, port.name),
            summary=f"The port is {port.rdma.state}, and {'was active' if was_active else 'the plan has it'}.",
            remedy=_with_far_end(port, _remedies(port).port),
        )


def _counter_findings(port: Port) -> Iterator[Finding]:
    subject = subjects.Port(port.host, port.name)
    if errors := of_kind("physical", port.risen):
        tally = ErrorTally()
        tally.add(errors, seconds=port.seconds)
        yield Finding(
            check=FabricCheck.LINK_ERRORS,
            status=tally.status,
            subject=subject,
            summary=f"Physical errors rose in {port.seconds:.0f} s: {tally.in_words}.",
            remedy=_with_far_end(port, _remedies(port).link_errors) if tally.status == "fail" else FEW_ARE_NORMAL,
            measured=round(max(errors.values()) / port.seconds, 1),
            unit="errors/s",
        )
    losses = of_kind("loss", port.risen)
    # An interface drops stray broadcasts all day.
    if losses and (port.rdma or max(losses.values()) > port.seconds):
        yield Finding(
            check=FabricCheck.PACKET_LOSS,
            status="warn",
            subject=subject,
            summary=f"Packets were lost or sent again in {port.seconds:.0f} s: {_in_words(losses)}.",
            remedy=_with_far_end(port, _remedies(port).packet_loss),
        )


def _congested(job: Job) -> Iterator[Finding]:
    # A port that is paused for good carries nothing, and counts all the same.
    ports = [port for port in job.data_ports if port.gbit_s >= FLOWING_GBIT_S or congestion_of(port)]
    everyone = ports if len(ports) >= FEWEST_TO_COMPARE else job.data_ports
    names = {name for port in ports for name in congestion_of(port)} if len(everyone) >= FEWEST_TO_COMPARE else set()
    standing_out: dict[int, dict[str, int]] = defaultdict(dict)
    for name in sorted(names):
        usual = statistics.median(port.risen.get(name, 0) / port.seconds for port in everyone)
        for at, port in enumerate(ports):
            if port.risen.get(name, 0) / port.seconds > max(CONGESTION_FACTOR * usual, LEAST_CONGESTION_PER_SECOND):
                standing_out[at][name] = port.risen[name]
    for at, risen in standing_out.items():
        yield Finding(
            check=LiveCheck.PORT_CONGESTION,
            status="warn",
            subject=subjects.Port(ports[at].host, ports[at].name),
            summary=f"It was paused or held back over {CONGESTION_FACTOR} times as much as most ports: "
            f"{_in_words(risen)}.",
            remedy=_with_far_end(ports[at], _remedies(ports[at]).path),
        )


def _remedies(port: Port) -> Remedies:
    traits = transports.of_port(port.rdma) if port.rdma else None
    return (traits or transports.named("tcp")).remedies


def _with_far_end(port: Port, remedy: str) -> str:
    return f"{remedy} It is cabled to {port.far_end}." if port.far_end else remedy


def _in_words(risen: Mapping[str, int]) -> str:
    return listing(f"{name} +{rise}" for name, rise in risen.items())
