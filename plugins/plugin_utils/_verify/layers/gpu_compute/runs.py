"""Start the probe's test on a host's GPUs, and read how each GPU fared."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from .....module_utils._model.compute import Computed
from .....module_utils._model.jobs import Command, Output
from .....module_utils._model.probe import Worker
from ...._core.evidence import UNKNOWN
from ...bench.fault import Fault
from ...bench.probe.faults import NO_MEMORY, HostRun, find_fault
from ...bench.probe.orders import Member, probe_command
from ...fleet import Host

FILL_PERCENT = 90
# This goes into the deadline. The library may come over NFS, and an old GPU is ten times slower than a new one.
START_UP_SECONDS = 90
REPEAT_SECONDS = 30
SECONDS_A_GIB = 3


@dataclass(frozen=True, kw_only=True)
class Load:
    """The load that the probe puts on a GPU. It leaves out each part that is zero or None."""

    speed_seconds: int = 0
    repeats: int = 0
    burn_seconds: int = 0
    # How much of the free memory is tested, beyond the 2 GiB that the copies take.
    memory_percent: int | None = None


@dataclass(frozen=True)
class GpuRun:
    address: str
    # What the GPU computed before any failure.
    computed: Computed | None
    fault: Fault | None = None
    # The GPU itself stopped answering.
    hung: bool = False


def compute_command(host: Host, gpus: Sequence[str], load: Load) -> Command:
    arguments = ["compute", "--speed-seconds", str(load.speed_seconds), "--repeats", str(load.repeats)]
    arguments += ["--burn-seconds", str(load.burn_seconds)]
    seconds = START_UP_SECONDS + 2 * load.speed_seconds + REPEAT_SECONDS * load.repeats + load.burn_seconds
    if load.memory_percent is not None:
        # A GPU that states no size shares the host's memory, and filling that would freeze the host.
        memory_mib = min((gpu.memory_mib or 0 for gpu in host.seen.driver.gpus), default=0)
        # And a job that is already there would die at its next allocation.
        percent = load.memory_percent if memory_mib and not host.options.allow_busy else 0
        arguments += ["--memory-percent", str(percent)]
        seconds += round(SECONDS_A_GIB * memory_mib / 1024 * percent / 100)
    return probe_command(Member(host, gpus, {}), arguments, seconds)


def read_runs(host: Host, command: Command, output: Output) -> list[GpuRun]:
    run = HostRun.of(host, output)
    if not run.workers:
        fault = find_fault([run], command.seconds) or Fault(error="the probe started no process")
        gpus = command.arguments[command.arguments.index("--gpus") + 1].split(",")
        return [GpuRun(address, None, fault) for address in gpus]
    return [_gpu_run(run, worker, command.seconds) for worker in run.workers]


def _gpu_run(run: HostRun, worker: Worker, seconds: float) -> GpuRun:
    address = str(worker.gpu)
    if worker.stage == "done" or run.probe is None:
        return GpuRun(address, worker.computed)
    # Unlike the ranks of a collective, each process fails for itself alone.
    timed_out = run.timed_out and not worker.failure
    report = replace(run.probe.report, workers=[worker], timed_out=timed_out)
    fault = find_fault([HostRun(run.host, None, replace(run.probe, report=report))], seconds)
    if fault is None:
        return GpuRun(address, worker.computed)
    if fault.remedy == NO_MEMORY:
        fault = replace(fault, remedy="End what holds the GPU's memory.")
    hung = timed_out and fault.gpu is not None and worker.stage != "load"
    # A crash may well be our own mistake.
    if fault.evidence.kind == "figure" and not hung:
        fault = replace(fault, evidence=UNKNOWN)
    return GpuRun(address, worker.computed, fault, hung)
