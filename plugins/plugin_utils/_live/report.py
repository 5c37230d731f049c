"""Assemble inspect.json."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._core import transports
from .._core.findings import Finding, in_own_layers
from .._core.gate.cluster import Cluster, KnownHost
from .._core.gate.dispositions import dispositions
from .._core.gate.gate import rule_on
from .._core.report import UNPLANNED_HOST, base_report
from .._diagnose.waiting.ras import Process
from .._verify.layers.common.counters import of_kind
from .answer import answer
from .coverage import coverage, in_words
from .job import Job
from .ports import congestion_of
from .waiting import Awaited
from .watched import Port, WatchedHost

KERNEL_LINES_SHOWN = 50


def inspect_report(
    job: Job, *, seconds: float, lost: Mapping[str, Finding], ras_errors: Sequence[str], known: Cluster
) -> dict[str, Any]:
    """Return the content of inspect.json.

    `known` is the cluster as we last knew it, in which the gate counts the hosts that share a fault.
    """
    found = answer(job, seconds=seconds, lost=list(lost.values()), ras_errors=ras_errors)
    cluster = {**dict.fromkeys(lost, KnownHost()), **known}
    for name, host in job.hosts.items():
        before = cluster.get(name, KnownHost())
        switches = {port.name: port.switch for port in host.ports if port.switch}
        cluster[name] = replace(before, switches={**before.switches, **switches})

    # The gate reorders what it rules on, and the finding that says most must stay the first.
    order = {each.summary: at for at, each in reversed(list(enumerate(found.findings)))}
    entries = rule_on(in_own_layers(found.findings), cluster)
    entries.sort(key=lambda entry: order.get(entry.finding.summary, len(order)))
    names = [*job.hosts, *lost]
    ruled = dispositions((entry.finding for entry in entries), hosts=names, measured=job.hosts)
    hosts = {}
    for name in names:
        details = _entry(job, job.hosts[name]) if name in job.hosts else _lost_entry()
        hosts[name] = details | {"disposition": ruled.get(name, "untested")}
    covered = coverage(job, seconds=seconds)
    return base_report(entries, hosts) | {
        "state": found.state,
        "answer": found.text,
        "waits_for": [_awaited_entry(job, each) for each in found.awaited],
        "next_step": found.next_step,
        "coverage": covered | {"in_words": in_words(covered)},
    }


def _lost_entry() -> dict[str, Any]:
    return UNPLANNED_HOST | {"ranks": [], "gpus": [], "ports": [], "kernel_messages": None}


def _entry(job: Job, host: WatchedHost) -> dict[str, Any]:
    active = [port.rdma for port in host.ports if port.rdma and port.rdma.state == "ACTIVE"]
    traits = transports.of_port(active[0]) if active else None
    ranks = []
    for pid, rank in host.ranks.items():
        gpu = job.gpu_of(Process(host.name, pid))
        ranks.append(
            {
                "rank": job.numbers.get(Process(host.name, pid)),
                "pid": pid,
                "gpu": gpu.index if gpu else None,
                "state": host.state_of(pid) or "running",
                "settings": rank.settings,
            }
        )
    has_log = host.second.kernel_mark is not None
    return UNPLANNED_HOST | {
        "interface": host.first.surroundings.planned.get("NCCL_SOCKET_IFNAME", "").lstrip("=") or None,
        "transport": traits.name if traits else None,
        "hcas": [port.name for port in active],
        "ranks": ranks,
        "gpus": _gpu_entries(host),
        "ports": [_port_entry(port) for port in host.ports],
        "kernel_messages": host.second.new_kernel_lines[:KERNEL_LINES_SHOWN] if has_log else None,
    }


def _gpu_entries(host: WatchedHost) -> list[dict[str, Any]]:
    throttles = {gpu.address: gpu.throttles for gpu in host.second.driver.gpus}
    entries = []
    for _, gpu in host.gpus:
        figures = {name: getattr(gpu, name) for name in ("use_percent", "clock_mhz", "power_w", "power_limit_w")}
        entries.append(
            {"index": gpu.index, "address": gpu.address, **figures, "throttles": throttles.get(gpu.address, [])}
        )
    return entries


def _port_entry(port: Port) -> dict[str, Any]:
    return {
        "name": port.name,
        "state": port.rdma.state if port.rdma else None,
        "switch": port.switch,
        "switch_port": port.switch_port,
        "sent_gbit_s": port.sent_gbit_s,
        "received_gbit_s": port.received_gbit_s,
        "errors": of_kind("physical", port.risen),
        "losses": of_kind("loss", port.risen),
        "congestion": congestion_of(port),
    }


def _awaited_entry(job: Job, awaited: Awaited) -> dict[str, Any]:
    process = awaited.process
    gpu = job.gpu_of(process) if process else None
    ports = []
    if process and gpu:
        ports = job.hosts[process.node].ports_near(gpu.address)
    return {
        "rank": awaited.rank,
        "host": process.node if process else None,
        "pid": process.pid if process else None,
        "gpu": gpu.address if gpu else None,
        "ports": [{"name": port.name, "switch": port.switch, "switch_port": port.switch_port} for port in ports],
        "state": awaited.state,
    }
