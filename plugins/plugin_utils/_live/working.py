"""Tell a rank that works alone, as when it saves a checkpoint or validates, from one that hangs."""

from __future__ import annotations

from .._diagnose.waiting.ras import Process
from .job import Job

# A kernel that polls for a peer shows as full use, at a fraction of the power that real work takes.
WORKING_POWER_SHARE = 0.4
# A rank that only waits stays far below these, with its logs and heartbeats.
WORKING_MB_S = 1
WORKING_PAGE_FAULTS_PER_SECOND = 1000


def work_of(job: Job, process: Process) -> str | None:
    """Return what a rank was seen to do, as the end of a sentence about it. None means that it showed no work."""
    if _has_worked_its_gpu(job, process) and not all(_has_worked_its_gpu(job, each) for each in job.processes):
        return "works its GPU"
    return work_on_the_host(job, process)


def work_on_the_host(job: Job, process: Process) -> str | None:
    """Return what a rank did beside its GPU. CPU time tells nothing, because a rank that waits for its GPU spins."""
    host = job.hosts.get(process.node)
    if host is None or process.pid not in host.ranks or host.state_of(process.pid) in ("stopped", "ended"):
        return None
    before = next((rank for rank in host.first.ranks if rank.pid == process.pid), None)
    after = host.ranks[process.pid]
    if before is None:
        return None
    mb_s = _rise(before.file_bytes, after.file_bytes) / 1e6 / host.seconds
    if mb_s >= WORKING_MB_S:
        return f"reads or writes files at {mb_s:.0f} MB/s"
    if _rise(before.page_faults, after.page_faults) / host.seconds >= WORKING_PAGE_FAULTS_PER_SECOND:
        return "works through memory on the CPU"
    return None


def _has_worked_its_gpu(job: Job, process: Process) -> bool:
    gpu = job.gpu_of(process)
    if gpu is None:
        return False
    looks = next(pair for pair in job.hosts[process.node].gpus if pair[1].address == gpu.address)
    shares = [each.power_w / each.power_limit_w for each in looks if each.power_w and each.power_limit_w]
    return max(shares, default=0) >= WORKING_POWER_SHARE


def _rise(before: int | None, after: int | None) -> int:
    return 0 if before is None or after is None else after - before
