"""Findings about a GPU's own health. The rules are in the model, because a node's own check shares them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from .....module_utils._model.gpu import DriverStatus
from .....module_utils._model.gpu_health import GpuFault, Kind, gpu_faults, new_gpu_faults
from .....module_utils._model.inspection import Unread
from ...._core import subjects
from ...._core.checks.platform import PlatformCheck
from ...._core.evidence import GPU_FATAL, READ, UNKNOWN, Evidence
from ...._core.findings import Finding
from ...._core.vocabulary import Status
from ...._core.words import listing
from ...fleet import Host
from .unread import graded

CHECKS: dict[Kind, PlatformCheck] = {
    "lost": PlatformCheck.GPU_HEALTH,
    "reset": PlatformCheck.GPU_HEALTH,
    "no_answer": PlatformCheck.NVIDIA_SMI,
    "xid": PlatformCheck.XID,
    "memory": PlatformCheck.GPU_MEMORY,
    "slowdown": PlatformCheck.GPU_SLOWDOWN,
}
AFTER_THE_TEST = "After the test: "


def health_findings(host: Host) -> list[Finding]:
    """Return the findings on a host's GPU health, from what was read before any load."""
    status = host.seen.driver
    findings = [fault_finding(host.name, status, fault) for fault in gpu_faults(status)]
    findings += _unread_findings(host, status)
    # A GPU that is off the bus makes the tool fail, and is the better finding.
    if host.gpu.nvidia_smi_error and not status.lost and not any(map(_is_about_the_tool, findings)):
        findings.append(_tool_finding(host, status, host.gpu.nvidia_smi_error, UNKNOWN))
    if status.gpus and not findings:
        findings.append(_host_finding(host, PlatformCheck.GPU_HEALTH, "pass", "No GPU reports a fault."))
    return findings


def unread_log_findings(hosts: Sequence[Host]) -> Iterator[Finding]:
    """Yield a finding for each host whose kernel log, and with it the GPUs' Xid errors, could not be read."""
    tried = [host for host in hosts if host.gpu.gpus and Unread.KERNEL_LOG not in host.seen.unread]
    read_models = {host.gpu.gpus[0].pci.device_id for host in tried if not host.seen.driver.log_error}
    for host in tried:
        if error := host.seen.driver.log_error:
            summary = f"The kernel's log cannot be read, so its GPU errors are unknown: {error}"
            gap = _host_finding(host, PlatformCheck.XID, "warn", summary, "Run as root, outside any container.")
            gap = replace(gap, not_covered="some hosts' Xid errors")
            yield graded(gap, works_elsewhere=host.gpu.gpus[0].pci.device_id in read_models)


def new_fault_findings(host: Host, after_load: DriverStatus) -> list[Finding]:
    before = host.seen.driver
    findings = [fault_finding(host.name, before, fault, AFTER_THE_TEST) for fault in new_gpu_faults(before, after_load)]
    known = {(each.check, each.status) for each in _unread_findings(host, host.seen.driver)}
    for finding in _unread_findings(host, after_load):
        if (finding.check, finding.status) not in known:
            findings.append(replace(finding, summary=AFTER_THE_TEST + finding.summary))
    return findings


def _unread_findings(host: Host, status: DriverStatus) -> Iterator[Finding]:
    if status.error and not status.lost:
        yield _tool_finding(host, status, status.error, READ if status.error_is_known else UNKNOWN)
    listed = {gpu.address for gpu in status.gpus}.union(status.lost)
    if status.gpus and (unlisted := [gpu.pci.address for gpu in host.gpu.gpus if gpu.pci.address not in listed]):
        yield _tool_finding(host, status, f"{host.gpu.vendor.smi_tool} does not list {listing(unlisted)}", READ)
    # The GPUs that do not answer have findings of their own.
    unread = [gpu for gpu in status.gpus if gpu.all_unread and not gpu.fault and gpu.address not in status.lost]
    if unread:
        example = max(unread, key=lambda gpu: len(gpu.unread))
        yield Finding(
            check=PlatformCheck.GPU_HEALTH,
            # A guest's driver may never count, and that must not keep every such host from passing.
            status="fail" if example.unread else "warn",
            subject=subjects.gpu_or_host(host.name, example.address if len(unread) == 1 else None),
            summary=(
                f"The health of {listing(gpu.address for gpu in unread)} is partly unread{_version(status)}: "
                f"{listing(example.all_unread)}."
            ),
            remedy=f"Run {host.gpu.vendor.smi_tool} there, and judge those values yourself.",
            evidence=UNKNOWN,
            not_covered="some GPUs' health",
        )


def _is_about_the_tool(finding: Finding) -> bool:
    return finding.check is PlatformCheck.NVIDIA_SMI


def _tool_finding(host: Host, status: DriverStatus, error: str, evidence: Evidence) -> Finding:
    summary = f"The GPUs' state cannot be read{_version(status)}: {error}"
    remedy = f"Run {host.gpu.vendor.smi_tool} there, and repair the driver."
    return replace(_host_finding(host, PlatformCheck.NVIDIA_SMI, "fail", summary, remedy), evidence=evidence)


def _version(status: DriverStatus) -> str:
    return f" with driver {status.driver_version}" if status.driver_version else ""


def fault_finding(host: str, driver: DriverStatus, fault: GpuFault, lead: str = "") -> Finding:
    status = next((gpu for gpu in driver.gpus if gpu.address == fault.address), None)
    serial = f" Its serial number is {status.serial}." if status and status.serial else ""
    is_gpu = fault.part == "GPU"
    who = "This GPU" if is_gpu else f"Its {fault.part} {fault.address}"
    return Finding(
        check=CHECKS[fault.kind],
        status="fail" if fault.condemns else "warn",
        subject=subjects.gpu_or_host(host, fault.address if is_gpu else None),
        summary=f"{lead}{who} {fault.text}.{serial}",
        remedy=fault.remedy,
        fault_kind="hardware",
        evidence=GPU_FATAL if fault.kind == "no_answer" else None,
    )


def _host_finding(host: Host, check: PlatformCheck, status: Status, summary: str, remedy: str | None = None) -> Finding:
    return Finding(
        check=check,
        status=status,
        subject=subjects.Host(host.name),
        summary=summary,
        remedy=remedy,
        fault_kind="configuration",
    )
