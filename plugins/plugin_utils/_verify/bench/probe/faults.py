"""Why a run of the probe failed, and on which host. One rank's fault fails all the others, so the order matters."""

from __future__ import annotations

import signal
from collections.abc import Sequence
from dataclasses import dataclass, replace

from .....module_utils._model.jobs import Output
from .....module_utils._model.probe import Failure, Stage, Worker
from .....module_utils._parsers.nccl_log_host import HostLog
from .....module_utils._parsers.probe import ProbeOutput, mismatch_in
from ...._core.evidence import DEVICE, FIGURE, READ
from ...._core.records import load
from ...._core.words import counted, listing
from ...fleet import Host
from ..fault import Fault
from ..gpu_errors import explained

# A working rank reports twice a second, except while it waits for its peers.
STUCK_SECONDS = 5
WAITING_FOR_PEERS: tuple[Stage, ...] = ("join", "enqueue")
DOING: dict[Stage, str] = {
    "load": "loading the libraries",
    "open": "opening the GPU",
    "join": "joining the other ranks",
    "prepare": "filling the buffers",
    "enqueue": "starting a collective",
    "wait": "waiting for a collective",
    "check": "reading the result",
    "copy": "copying",
    "multiply": "multiplying matrices",
    "memory": "testing its memory",
    "done": "closing",
}
# These are two of NCCL's result codes.
GPU_ERROR, REMOTE_ERROR = 1, 6

NAME_A_LIBRARY = "Name the environment or image that jobs use, in fabric_verify_python_environment or _container_image."
GPU_REMEDY = "Look for the GPU's errors in the kernel's log. Reset it, and have it replaced if this comes again."
HIDDEN_GPU = "Give the job's user, and its container, every GPU. Turn MIG off."
NO_MEMORY = "Free the GPU's memory, or lower fabric_verify_nccl_last_bytes."
WRONG_DRIVER = "Install a GPU driver that suits the library, see that jobs load no stub in its place, and reboot."
CANNOT_START = "See that nvidia_uvm is loaded, and that the job's user and its container may open the GPUs' devices."
# The driver's results, in CUDA and HIP alike, that say nothing against the hardware.
UNUSABLE_BY_CODE = {
    2: NO_MEMORY,
    3: CANNOT_START,
    34: WRONG_DRIVER,
    35: WRONG_DRIVER,
    46: "End what holds the GPU, or change its compute mode.",
    100: HIDDEN_GPU,
    101: HIDDEN_GPU,
    304: CANNOT_START,
    711: "A GPU may have eight peers at a time. Set NCCL_P2P_LEVEL to keep it to fewer.",
    800: CANNOT_START,
    803: WRONG_DRIVER,
    804: WRONG_DRIVER,
    805: "Start the MPS daemon, or unset CUDA_MPS_PIPE_DIRECTORY.",
}
SYSTEM_NOT_READY = 802
# The codes for an uncorrectable error in the GPU's memory, and for one on an NVLink.
HARDWARE_CODES = (214, 220)


@dataclass(frozen=True)
class HostRun:
    host: Host
    # None when the probe was never started there, or the host was lost.
    output: Output | None
    probe: ProbeOutput | None

    @classmethod
    def of(cls, host: Host, output: Output | None) -> HostRun:
        return cls(host, output, load(ProbeOutput, output.parsed) if output and output.parsed else None)

    @property
    def workers(self) -> list[Worker]:
        return self.probe.report.workers if self.probe else []

    @property
    def log(self) -> HostLog | None:
        """Return the host's part of NCCL's log, under whatever name. A container may have a host name of its own."""
        return next(iter(self.probe.log.hosts.values()), None) if self.probe else None

    @property
    def timed_out(self) -> bool:
        return bool(self.output and self.output.timed_out) or bool(self.probe and self.probe.report.timed_out)


Ranks = Sequence[tuple[Host, Worker]]


def find_fault(runs: Sequence[HostRun], seconds: float) -> Fault | None:
    """Return why the run failed, or None if every rank on every host has finished."""
    ranks = [(run.host, worker) for run in runs for worker in run.workers]
    if all(run.probe for run in runs) and all(worker.stage == "done" for _, worker in ranks):
        return None

    own = [fault for run in runs if (fault := _no_report(run, seconds))]
    own += [fault for host, worker in ranks if worker.failure and (fault := _own_fault(host, worker, worker.failure))]
    if own:
        return _first_of(own)
    if fault := _wrong_values(ranks):
        return fault
    if any(run.timed_out for run in runs):
        return _hang(ranks, seconds)
    if fault := _library_error(ranks):
        return fault
    silent = [run.host.name for run in runs if run.probe is None]
    if silent:
        return Fault(error=f"no report came from {listing(silent)}")
    return Fault(error="the probe was told to end before it had finished")


def _first_of(faults: Sequence[Fault]) -> Fault:
    first = faults[0]
    others = {fault.culprit.name for fault in faults if fault.culprit and fault.culprit is not first.culprit}
    if others:
        return replace(first, error=f"{first.error}; ranks on {listing(others)} fail too", culprit=None, gpu=None)
    if any(fault.gpu != first.gpu for fault in faults):
        return replace(first, error=f"{first.error}; {counted(len(faults), 'rank')} fail there in all", gpu=None)
    return first


def _no_report(run: HostRun, seconds: float) -> Fault | None:
    output = run.output
    if output is None or run.probe or output.stopped:
        return None
    if output.timed_out:
        error = f"the probe on {run.host.name} gave no report within {seconds:g} seconds"
    else:
        error = f"the probe on {run.host.name} ended without a report: {output.message or output.unreadable}"
    remedy = "Check the node's load and free memory, and that the job's user can run Python there and in the container."
    return Fault(error=error, remedy=remedy, culprit=run.host, unusable=True)


def _own_fault(host: Host, worker: Worker, failure: Failure) -> Fault | None:
    """Return the fault if no other rank can have caused this failure, and otherwise None."""
    fault = Fault(error=f"{_who(host, worker)}: {failure.text}", culprit=host, gpu=worker.gpu)
    library = f"{host.gpu.vendor.library} {host.probe.version} ({host.probe.library})"
    mismatch = mismatch_in(worker.last_lines) if failure.kind in ("library", "died") else None
    if mismatch == "old_library":
        error = f"on {host.name}, {library} is too old for the GPU: it has no code that the GPU can run"
        remedy = f"Install a newer {host.gpu.vendor.library}. {NAME_A_LIBRARY}"
        return Fault(error=error, remedy=remedy, culprit=host, unusable=True)
    if mismatch == "old_driver":
        error = f"on {host.name}, the GPU driver is too old for {library}"
        return Fault(error=error, remedy=WRONG_DRIVER, culprit=host, unusable=True)
    if mismatch == "no_memory":
        return replace(fault, error=fault.error + _last_words(worker), remedy=NO_MEMORY, unusable=True)
    if failure.kind == "no_driver":
        return replace(fault, remedy=WRONG_DRIVER, gpu=None, unusable=True)
    if failure.kind in ("no_library", "old_library"):
        return replace(fault, remedy=NAME_A_LIBRARY, gpu=None, unusable=True)
    if failure.kind == "driver":
        return _driver_fault(fault, failure)
    if failure.kind == "died":
        return _death(host, worker, failure)
    if failure.kind == "library" and failure.code == GPU_ERROR:
        return explained(replace(fault, error=fault.error + _last_words(worker)), worker.last_lines)
    return None


def _driver_fault(fault: Fault, failure: Failure) -> Fault:
    if failure.code in UNUSABLE_BY_CODE:
        return replace(fault, remedy=UNUSABLE_BY_CODE[failure.code], unusable=True)
    if failure.code == SYSTEM_NOT_READY:
        remedy = "Start the fabric manager, in the driver's own version."
        return replace(fault, remedy=remedy, gpu=None, fault_kind="configuration", evidence=READ)
    if failure.code in HARDWARE_CODES:
        return replace(fault, remedy=GPU_REMEDY, fault_kind="hardware", evidence=DEVICE)
    if failure.text.startswith(("cuInit", "hipInit")):
        return replace(fault, remedy=CANNOT_START, gpu=None, unusable=True)
    return explained(fault, [failure.text])


def _death(host: Host, worker: Worker, failure: Failure) -> Fault:
    error = f"{_who(host, worker)} died with {failure.text} while {DOING[worker.stage]}{_last_words(worker)}"
    if failure.code is None:
        # Something chose to exit, so no hardware stopped it.
        remedy = "Run again with fabric_verify_keep_output, and read what the rank printed."
        return Fault(error=error, remedy=remedy, culprit=host, unusable=True)
    if failure.code == signal.SIGKILL:
        remedy = "Look in the kernel's log for what killed it, such as a lack of memory."
        return Fault(error=error, remedy=remedy, culprit=host, unusable=True)
    remedy = "Look for GPU and memory errors in the kernel's log. If there are none, try another driver or library."
    return Fault(error=error, remedy=remedy, culprit=host, gpu=worker.gpu, evidence=FIGURE)


def _wrong_values(ranks: Ranks) -> Fault | None:
    """Return a fault if any rank saw wrong values. They spread to every rank's sum, so it need not be their source."""
    for host, worker in ranks:
        if worker.failure and worker.failure.kind == "wrong_values":
            is_alone = all(each is host for each, _ in ranks)
            is_host_copy = worker.stage == "copy" and worker.peer is None
            return Fault(
                error=f"the result has wrong values, as {_who(host, worker)} found: {worker.failure.text}",
                remedy="Data is being corrupted. Run the GPUs' and the adapters' diagnostics before any job.",
                culprit=host if is_alone else None,
                gpu=worker.gpu if is_host_copy else None,
                fault_kind="hardware",
                evidence=FIGURE,
            )
    return None


def _hang(ranks: Ranks, seconds: float) -> Fault:
    stuck = []
    for host, worker in ranks:
        is_running = worker.failure is None and worker.stage != "done"
        if is_running and worker.stage not in WAITING_FOR_PEERS and worker.silent_seconds >= STUCK_SECONDS:
            error = f"{_who(host, worker)} hung for {worker.silent_seconds:.0f} seconds while {DOING[worker.stage]}"
            gpu = None if worker.peer else worker.gpu
            stuck.append(Fault(error=error, remedy=GPU_REMEDY, culprit=host, gpu=gpu, evidence=FIGURE))
    if stuck:
        return _first_of(stuck)
    doing = dict.fromkeys(DOING[worker.stage] for _, worker in ranks)
    error = f"it timed out after {seconds:g} seconds, with its ranks still {' or '.join(doing)}"
    return Fault(error=error, evidence=FIGURE, is_vague=True)


def _library_error(ranks: Ranks) -> Fault | None:
    failed = [(host, worker, worker.failure) for host, worker in ranks if worker.failure]
    if not failed:
        return None
    # A remote error mostly follows from another.
    host, worker, failure = min(failed, key=lambda each: each[2].code == REMOTE_ERROR)
    return Fault(error=f"{_who(host, worker)}: {failure.text}{_last_words(worker)}", is_vague=True)


def _who(host: Host, worker: Worker) -> str:
    if worker.gpu is None:
        return f"the process on {host.name}"
    if worker.peer:
        return f"the process on {host.name} (GPUs {worker.gpu} and {worker.peer})"
    return f"the process on {host.name} (GPU {worker.gpu})"


def _last_words(worker: Worker) -> str:
    return f", after: {worker.last_lines[-1]}" if worker.last_lines else ""
