"""The layer `platform`, on the server around the GPUs: its errors, its disks, and how it differs from its peers."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace

from .....module_utils._model.chassis import Chassis, Disk, MemoryErrors, PcieErrors
from ...._core import subjects
from ...._core.checks.platform import PlatformCheck
from ...._core.findings import Finding
from ...._core.majority import commonest
from ...._core.words import counted, in_order, listing, percent, size_text
from ...fleet import Host
from .versions import USE_ONE

DAY_SECONDS = 86400
# Corrected errors cost nothing, and a few are normal.
MOST_CORRECTED_A_DAY = 100
# Healthy machines count these when software probes or resets a device. Each has a short and a long name.
HARMLESS_PCIE_ERRORS = frozenset(
    ("UnsupReq", "Unsupported Request", "NonFatalErr", "Advisory Non-Fatal", "SDES", "Surprise Down Error")
)
# A disk is short of space when it is under both the share and the size.
WARN_FREE_SHARE, WARN_FREE_BYTES = 0.10, 50 * 2**30
FAIL_FREE_SHARE, FAIL_FREE_BYTES = 0.02, 2**30
# One memory module of 48 is 2 %. Kernels keep less than that for themselves.
MEMORY_SHARE = 0.985


def chassis_findings(hosts: Sequence[Host]) -> Iterator[Finding]:
    seen = {host: host.seen.chassis for host in hosts if host.seen.chassis}
    alike: dict[Hashable, dict[Host, Chassis]] = defaultdict(dict)
    for host, chassis in seen.items():
        alike[chassis.model, host.gpu_model][host] = chassis
        allowed = MOST_CORRECTED_A_DAY * max(1, (chassis.uptime_seconds or 0) / DAY_SECONDS)
        if chassis.memory_errors:
            yield _memory_finding(host, chassis, chassis.memory_errors, allowed)
        if chassis.pcie_errors:
            yield from _pcie_findings(host, chassis.pcie_errors, allowed)
        if chassis.disks:
            yield _disk_finding(host, chassis.disks)
    yield from _uncounted(PlatformCheck.HOST_MEMORY, "EDAC", [host for host in seen if not seen[host].memory_errors])
    yield from _uncounted(PlatformCheck.PCIE_ERRORS, "AER", [host for host in seen if not seen[host].pcie_errors])
    for like in alike.values():
        yield from _sizes(like)
        yield from _odd_versions("BIOS", {host: [chassis.bios_version] for host, chassis in like.items()})
        yield from _odd_versions("VBIOS", {host: [gpu.vbios for gpu in host.seen.driver.gpus] for host in like})


def _memory_finding(host: Host, chassis: Chassis, errors: MemoryErrors, allowed: float) -> Finding:
    summary = f"Since boot its memory has had {errors.uncorrected} uncorrected and {errors.corrected} corrected errors"
    finding = Finding(
        check=PlatformCheck.HOST_MEMORY, status="pass", subject=subjects.Host(host.name), summary=f"{summary}."
    )
    if not errors.uncorrected and errors.corrected < allowed:
        return finding
    where = f", in {listing(errors.modules)}" if errors.modules else ""
    serial = f" The server's serial number is {chassis.serial}." if chassis.serial else ""
    return replace(
        finding,
        status="fail" if errors.uncorrected else "warn",
        summary=f"{summary}{where}.{serial}",
        remedy="Have the module replaced. The BMC's log names its slot.",
    )


def _pcie_findings(host: Host, by_address: Mapping[str, PcieErrors], allowed: float) -> list[Finding]:
    findings = []
    for address, errors in by_address.items():
        fatal, nonfatal, correctable = map(_telling, (errors.fatal, errors.nonfatal, errors.correctable))
        if not fatal and not nonfatal and correctable.total() < allowed:
            continue
        kinds = []
        for severity, counts in (("fatal", fatal), ("uncorrected", nonfatal), ("corrected", correctable)):
            if counts:
                kinds.append(f"{counted(counts.total(), f'{severity} error')} ({listing(counts)})")
        findings.append(
            Finding(
                check=PlatformCheck.PCIE_ERRORS,
                status="fail" if fatal else "warn",
                subject=_pci_subject(host, address),
                summary=f"Since boot the PCIe link of {address} has had {' and '.join(kinds)}.",
                remedy="Reseat the card, its riser and its cables. A reboot resets the counts.",
            )
        )
    summary = f"No PCIe error of note on {counted(len(by_address), 'device')}."
    passing = Finding(check=PlatformCheck.PCIE_ERRORS, status="pass", subject=subjects.Host(host.name), summary=summary)
    return findings or [passing]


def _telling(counts: Mapping[str, int]) -> Counter[str]:
    return Counter({name: count for name, count in counts.items() if name not in HARMLESS_PCIE_ERRORS})


def _pci_subject(host: Host, address: str) -> subjects.Device:
    if any(gpu.pci.address == address for gpu in host.gpu.gpus):
        return subjects.Gpu(host.name, address)
    for name, port in host.ports.items():
        if port.pci and port.pci.address == address:
            return subjects.Port(host.name, name)
    return subjects.Device(host.name, address)


def _disk_finding(host: Host, disks: Sequence[Disk]) -> Finding:
    full = [disk for disk in disks if _is_under(disk, FAIL_FREE_SHARE, FAIL_FREE_BYTES)]
    short = [disk for disk in disks if _is_under(disk, WARN_FREE_SHARE, WARN_FREE_BYTES)]
    disk = min(full or short or disks, key=lambda each: each.free_bytes / each.total_bytes)
    free = size_text(disk.free_bytes) if disk.free_bytes else "nothing"
    return Finding(
        check=PlatformCheck.DISK,
        status="fail" if full else "warn" if short else "pass",
        subject=subjects.Host(host.name),
        summary=f"{disk.path} is {percent(1 - disk.free_bytes / disk.total_bytes)} full, with {free} free.",
        remedy="Delete old logs, images and core files there." if short else None,
    )


def _is_under(disk: Disk, share: float, size_bytes: int) -> bool:
    return disk.free_bytes < min(share * disk.total_bytes, size_bytes)


def _uncounted(check: PlatformCheck, counter: str, hosts: Sequence[Host]) -> Iterator[Finding]:
    if hosts:
        summary = f"The kernel has no {counter} counters, as in most guests and where the firmware keeps the errors."
        subject = subjects.host_or_group([host.name for host in hosts])
        yield Finding(check=check, status="skipped", subject=subject, summary=summary)


def _sizes(like: Mapping[Host, Chassis]) -> Iterator[Finding]:
    """Warn of a host with less memory or fewer CPUs. It is no failure, since a model may be bought in two sizes."""
    gibs = {host: round(chassis.memory_bytes / 2**30) for host, chassis in like.items() if chassis.memory_bytes}
    cpus = {host: chassis.cpus for host, chassis in like.items() if chassis.cpus}
    for sizes, unit, share, remedy in (
        (gibs, "GiB of memory", MEMORY_SHARE, "Look in the BMC's log for a module that was disabled."),
        (cpus, "CPUs", 1, "Compare its BIOS settings, such as SMT, and its kernel's command line."),
    ):
        usual = commonest(sizes.values()) if sizes else 0
        for host, size in sizes.items():
            if size < share * usual:
                yield Finding(
                    check=PlatformCheck.HOST_SIZE,
                    status="warn",
                    subject=subjects.Host(host.name),
                    summary=f"It has {size} {unit}, and most comparable hosts have {usual}.",
                    remedy=remedy,
                )


def _odd_versions(name: str, versions: Mapping[Host, Sequence[str | None]]) -> Iterator[Finding]:
    """Yield the odd versions. Hosts are compared by their whole sets, since a board may mix GPU versions by design."""
    sets = {host.name: listing(filter(None, own)) for host, own in versions.items() if any(own)}
    counts = Counter(sets.values()).most_common()
    if len(counts) < 2:
        return
    (usual, most), (_, next_most), *_ = counts
    if most == next_most:
        summary = f"The {name} versions differ, and none is the commonest: {'; '.join(in_order(sets.values()))}."
        yield _version_warning(subjects.Group(list(sets)), summary)
        return
    for host, own in sets.items():
        if own != usual:
            yield _version_warning(
                subjects.Host(host), f"Its {name} version is {own}, and most comparable hosts have {usual}."
            )


def _version_warning(subject: subjects.Subject, summary: str) -> Finding:
    return Finding(check=PlatformCheck.VERSION, status="warn", subject=subject, summary=summary, remedy=USE_ONE)
