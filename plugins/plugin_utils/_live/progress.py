"""Tell whether a job is getting on when no one rank holds it up."""

from __future__ import annotations

from typing import Literal

from .._core import subjects
from .._core.checks.live import LiveCheck
from .._core.findings import Finding
from .._core.vocabulary import Status
from .._core.words import listing
from .job import Job
from .working import WORKING_POWER_SHARE, work_on_the_host

# A job that is `spinning` has its GPUs in kernels that wait for data.
# In one that is `working`, the GPUs and ports stand still while a rank is busy on its host.
Progress = Literal["moving", "working", "spinning", "idle", "unknown"]
FULL_USE_PERCENT = 90
IDLE_PERCENT = 5
LOOK_AGAIN = "Look again for longer, with job_inspect_seconds."


def part_to_judge(job: Job) -> Job:
    """Return the job that hangs, where several share the hosts. One that is idle may be serving one that moves."""
    return next((part for part in job.parts if progress_of(part) == "spinning"), job)


def progress_of(job: Job) -> Progress:
    progress = _on_gpus_and_ports(job)
    return "working" if progress != "moving" and _first_at_work(job) else progress


def _first_at_work(job: Job) -> str | None:
    for process in job.processes:
        if work := work_on_the_host(job, process):
            return f"process {process.pid} on {process.node} {work}"
    return None


def _on_gpus_and_ports(job: Job) -> Progress:
    """Judge progress by the GPUs and the ports as well as by RAS's counts.

    The counts can stand still in a healthy job: they leave out sends, receives and what CUDA graphs replay.
    """
    if job.has_launched or job.has_traffic:
        return "moving"
    of_ranks = {(process.node, gpu.address) for process in job.processes if (gpu := job.gpu_of(process))}
    samples = []
    for name, host in job.hosts.items():
        samples += [gpu for pair in host.gpus for gpu in pair if not of_ranks or (name, gpu.address) in of_ranks]
    uses = [gpu.use_percent for gpu in samples if gpu.use_percent is not None]
    shares = [gpu.power_w / gpu.power_limit_w for gpu in samples if gpu.power_w and gpu.power_limit_w]
    if shares and max(shares) >= WORKING_POWER_SHARE:
        return "moving"
    if not uses or len(uses) < len(samples):
        return "unknown"
    if max(uses) < IDLE_PERCENT:
        return "idle"
    # Light work comes and goes, and polling does not.
    is_polling = all(use >= FULL_USE_PERCENT or use < IDLE_PERCENT for use in uses)
    if not is_polling:
        return "moving"
    return "spinning" if shares and job.has_launched is False else "unknown"


def progress_finding(job: Job, progress: Progress, *, seconds: float) -> Finding:
    def finding(status: Status, summary: str, remedy: str | None = None) -> Finding:
        return Finding(
            check=LiveCheck.JOB_PROGRESS, status=status, subject=subjects.Fleet(), summary=summary, remedy=remedy
        )

    if progress == "moving":
        sign = "launches collectives" if job.has_launched else "moves data" if job.has_traffic else "works its GPUs"
        return finding("pass", f"The job {sign}.")
    launched = "launched no collective and " if job.has_launched is False else ""
    which = f"the job on {listing(job.hosts)}" if job.only else "the job"
    still = f"For {seconds:.0f} s {which} {launched}moved no data over the ports that were read"
    if progress == "working":
        return finding(
            "warn", f"{still}, but {_first_at_work(job)}. It may be saving, loading or compiling.", LOOK_AGAIN
        )
    if progress == "spinning":
        return finding(
            "fail",
            f"{still}, while its GPUs were busy at low power. No rank is behind, so all seem to wait in one "
            "collective, which points to the network or a GPU.",
            "If a second, longer look shows the same, end the job and verify its hosts.",
        )
    if progress == "idle":
        return finding(
            "fail",
            f"{still}, and its GPUs were idle. It waits outside NCCL: for data, a file system, a lock or requests.",
            "See what a rank is doing, with `py-spy dump --nonblocking --pid PID`.",
        )
    return finding("warn", f"{still}. Whether it is hung cannot be told from what could be read.", LOOK_AGAIN)
