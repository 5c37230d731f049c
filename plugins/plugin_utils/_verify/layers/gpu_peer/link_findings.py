"""Judge the number and speed of the links between a host's GPUs, and their access to each other's memory."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ...._core import subjects
from ...._core.checks.gpu_peer import GpuPeerCheck
from ...._core.evidence import UNKNOWN
from ...._core.findings import Finding
from ...._core.limit import set_by_user
from ...._core.vocabulary import Status
from ...._core.words import counted, listing
from ...fleet import Host
from ..common.gpu_links import GpuLinks

RESEAT = "Reset the GPU. If that does not help, have it and its connectors reseated."


def link_findings(host: Host, links: GpuLinks) -> list[Finding]:
    found, wanted, noun = links.of(host), links.count(host), host.gpu.vendor.link_name
    if found.error:
        unread = _host_finding(host, "fail", f"Its links cannot be read: {found.error}", "Repair the GPU driver.")
        return [replace(unread, evidence=UNKNOWN)]
    if not wanted and host.seen.nvswitches:
        return [_host_finding(host, "fail", "It has NVSwitches, but no active NVLink.", "Check the fabric manager.")]
    if not wanted:
        return [_host_finding(host, "skipped", f"Its GPUs have no active {noun}.")]
    if links.are_optional(host) and not any(found.link_rates.values()):
        summary = f"Its GPUs have no active {noun}, and some like them have {wanted}."
        return [_host_finding(host, "warn", summary, "If they have bridges, reseat those.")]
    faults = list(_short_of_links(host, links))
    passed = _host_finding(host, "pass", f"Every GPU has {counted(wanted, f'active {noun}')}.")
    return faults or [replace(passed, measured=wanted, limit=wanted, unit="links")]


def access_findings(host: Host, links: GpuLinks) -> list[Finding]:
    refused = [pair for pair in links.of(host).pairs if pair.no_access]
    if not refused:
        return []
    names = listing(f"{pair.one} and {pair.other} ({pair.no_access})" for pair in refused)
    status: Status = "warn"
    remedy = "Their traffic goes through host memory, which is normal between CPU sockets."
    if any(pair.links for pair in refused):
        status, remedy = "fail", "Check the fabric manager and the driver's options."
    finding = Finding(
        check=GpuPeerCheck.PEER_ACCESS,
        status=status,
        subject=subjects.Host(host.name),
        summary=f"These GPUs have no peer access: {names}.",
        remedy=remedy,
    )
    return [finding]


def _short_of_links(host: Host, links: GpuLinks) -> Iterator[Finding]:
    wanted, full_rate, link_rates = links.count(host), links.rate_gbyte_s(host), links.of(host).link_rates
    basis = set_by_user("nvlink_count") if host.options.nvlink_count else "what the best comparable GPUs have"
    for gpu in host.gpu.gpus:
        good = len([rate for rate in link_rates.get(gpu.pci.address, []) if rate >= full_rate])
        if good >= wanted:
            continue
        has = counted(good, host.gpu.vendor.link_name)
        yield Finding(
            check=GpuPeerCheck.NVLINK,
            status="fail",
            subject=subjects.Gpu(host.name, gpu.pci.address),
            summary=f"GPU {host.gpu.index_of(gpu)} has {has} at full speed, and should have {wanted}.",
            remedy=RESEAT,
            measured=good,
            limit=wanted,
            unit="links",
            basis=basis,
        )


def _host_finding(host: Host, status: Status, summary: str, remedy: str | None = None) -> Finding:
    """Return a finding about all of a host's links at once, which points at the driver or the fabric manager."""
    return Finding(
        check=GpuPeerCheck.NVLINK,
        status=status,
        subject=subjects.Host(host.name),
        summary=summary,
        remedy=remedy,
        fault_kind="configuration",
    )
