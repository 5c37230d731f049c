"""Judge the GPUs of a running job, and what the kernel logged meanwhile."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from ...module_utils._model.gpu_activity import GpuActivity
from ...module_utils._model.gpu_health import GpuFault, gpu_faults, new_gpu_faults
from ...module_utils._parsers.nccl_log import read_nccl_log
from .._core import subjects
from .._core.checks.live import LiveCheck
from .._core.checks.platform import PlatformCheck
from .._core.evidence import UNPROVEN
from .._core.findings import Finding
from .._core.words import percent
from .._diagnose.causes import cause_of
from .._diagnose.causes.cause import Depth
from .._diagnose.errors import quoted
from .._verify.layers.common.gpu_health import fault_finding
from .job import Job
from .watched import WatchedHost

BUSY_PERCENT = 50
# A GPU that only waits in a collective runs at its top clock, and one at its power cap up to a third lower.
LOW_CLOCK_SHARE = 0.6
# A GPU that was slowed for this share of the time sets the pace of the job.
SLOWED_SHARE = 0.1
FEWEST_TO_COMPARE = 3


def gpu_findings(job: Job) -> Iterator[Finding]:
    for host in job.hosts.values():
        findings = list(_health(host))
        slowed = {finding.device for finding in findings if finding.check is PlatformCheck.GPU_SLOWDOWN}
        findings += [finding for finding in _slowed_in_between(host) if finding.device not in slowed]
        for finding in findings:
            yield replace(finding, ranks=job.ranks_on(host.name, finding.device) if finding.device else ())
        yield from _kernel_messages(host)
    yield from _low_clocks(job)


def _health(host: WatchedHost) -> Iterator[Finding]:
    first, second = host.first.driver, host.second.driver
    at_both_looks = set(gpu_faults(first)) & set(gpu_faults(second))
    faults: dict[tuple[str, str, str], GpuFault] = {}
    for fault in (*new_gpu_faults(first, second), *gpu_faults(second), *gpu_faults(first)):
        faults.setdefault((fault.kind, fault.address, fault.text.partition(",")[0]), fault)
    for fault in faults.values():
        finding = fault_finding(host.name, second, fault)
        if fault.kind == "slowdown" and not fault.condemns and fault in at_both_looks:
            # The slowdown lasts, so it slows the job. The driver's word does not prove the host at fault.
            finding = replace(finding, status="fail", evidence=UNPROVEN)
        yield finding


def _slowed_in_between(host: WatchedHost) -> Iterator[Finding]:
    for before, after in host.gpus:
        if before.slowed_seconds is None or after.slowed_seconds is None:
            continue
        share = (after.slowed_seconds - before.slowed_seconds) / host.seconds
        if share >= SLOWED_SHARE:
            yield Finding(
                check=PlatformCheck.GPU_SLOWDOWN,
                status="fail",
                subject=subjects.Gpu(host.name, after.address),
                summary=f"This GPU was slowed for heat or by its power supply, {percent(min(share, 1))} of the time.",
                remedy="Check the host's cooling and power supplies.",
                evidence=UNPROVEN,
            )


def _low_clocks(job: Job) -> Iterator[Finding]:
    by_model: dict[str | None, list[tuple[str, GpuActivity, float]]] = defaultdict(list)
    for host in job.hosts.values():
        models = {gpu.address: gpu.name for gpu in host.second.driver.gpus}
        for before, after in host.gpus:
            is_busy = min(before.use_percent or 0, after.use_percent or 0) >= BUSY_PERCENT
            if is_busy and before.clock_mhz and after.clock_mhz:
                by_model[models.get(after.address)].append((host.name, after, max(before.clock_mhz, after.clock_mhz)))
    for alike in by_model.values():
        usual = statistics.median(clock for _, _, clock in alike)
        for name, gpu, clock in alike if len(alike) >= FEWEST_TO_COMPARE else ():
            if clock < LOW_CLOCK_SHARE * usual:
                yield Finding(
                    check=LiveCheck.GPU_CLOCK,
                    status="fail",
                    subject=subjects.Gpu(name, gpu.address),
                    summary=f"This GPU is busy at {clock:.0f} MHz, and most of the others at {usual:.0f}.",
                    remedy="Check its temperature and its power limit, and whether its clocks are locked.",
                    measured=clock,
                    limit=round(LOW_CLOCK_SHARE * usual),
                    unit="MHz",
                    ranks=job.ranks_on(name, gpu.address),
                )


def _kernel_messages(host: WatchedHost) -> Iterator[Finding]:
    log = read_nccl_log(host.second.new_kernel_lines)
    judged = [error.name for error in host.second.driver.logged_errors]
    reported = set()
    for event in log.events:
        cause = cause_of(event, log) if event.level == "KERNEL" else None
        # The check of the GPU's health has already reported the Xids that it knows.
        is_judged = "Xid" in event.text and any(f": {name.split()[-1]}," in event.text for name in judged)
        if cause and cause not in reported and not is_judged:
            reported.add(cause)
            yield Finding(
                check=cause.check,
                status="fail" if cause.depth is Depth.DEVICE and not cause.explains else "warn",
                subject=subjects.Host(host.name),
                summary=f"While the job was watched: {cause.summary} {quoted(event)}",
                remedy=cause.remedy,
            )
