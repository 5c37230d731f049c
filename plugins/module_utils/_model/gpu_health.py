"""Which states of a GPU are faults. Verification and the check between jobs share these rules."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from .gpu import DriverStatus, GpuStatus, LoggedError, Part

Kind = Literal["lost", "no_answer", "reset", "xid", "memory", "slowdown"]

NO_RECOVERY = "None"
HARDWARE_SLOWDOWNS = {"hw_thermal_slowdown": "it is too hot", "hw_power_brake_slowdown": "its power supply brakes it"}
# The driver also sets this reason for a moment while it changes clocks.
UNEXPLAINED_SLOWDOWN = "hw_slowdown"
# The driver lowers the clocks for heat before the hardware has to. Jobs run, but slower.
THERMAL_SLOWDOWN = "sw_thermal_slowdown"
RESET = "Reset the GPU or reboot the host. If it recurs, replace the GPU."
POWER_CYCLE = "Power-cycle the host. If it recurs, check the GPU's seat and power cables, or replace it."
REBOOT = "Reboot the host, which resets its GPUs and switches and clears the log."
REPLACE = "Replace the GPU."


@dataclass(frozen=True)
class GpuFault:
    kind: Kind
    address: str
    # The text completes the sentence "This GPU ..." or "This NVSwitch ...".
    text: str
    remedy: str
    # This is False for what is worth a look, but does not stop a job.
    condemns: bool = True
    part: Part = "GPU"


@dataclass(frozen=True)
class Throttling:
    address: str
    # The reason is in the driver's words.
    reason: str
    # How long ago it was first seen. This is no time of day, because the node's clock may be wrong.
    seconds_ago: float


def gpu_faults(status: DriverStatus) -> list[GpuFault]:
    faults = [GpuFault("lost", address, "has fallen off the bus", POWER_CYCLE) for address in status.lost]
    by_address = {gpu.address: gpu for gpu in status.gpus}
    for error in status.logged_errors:
        if error.address not in status.lost:
            faults.append(_logged_fault(error, by_address.get(error.address)))
    for gpu in status.gpus:
        if gpu.address not in status.lost:
            faults += [*_driver_faults(gpu), *_memory_faults(gpu), *_slowdowns(gpu)]
    return faults


def new_gpu_faults(before: DriverStatus, after: DriverStatus) -> list[GpuFault]:
    """Return the faults that appeared between two readings.

    No GPU is reset while we test it, so an error that was logged meanwhile counts whatever the driver says.
    """
    known = set(gpu_faults(replace(before, logged_errors=[])))
    faults = [fault for fault in gpu_faults(replace(after, logged_errors=[])) if fault not in known]
    for error in after.logged_errors:
        if error not in before.logged_errors and not before.log_error and error.address not in after.lost:
            faults.append(_logged_fault(error, None))
    return faults


def _logged_fault(error: LoggedError, gpu: GpuStatus | None) -> GpuFault:
    remedy = f"If it recurs, replace the {error.part}."
    text = f"logged {error.name} ({error.meaning})"
    warning = GpuFault("xid", error.address, text, remedy, condemns=False, part=error.part)
    if error.urgency == "watch":
        return replace(warning, remedy="Look it up in NVIDIA's catalogue of Xid errors, and see whether it recurs.")
    # The kernel's log outlives a reset.
    if error.was_reset:
        return replace(warning, text=f"{text}, but has been reset since")
    if error.urgency == "reboot":
        return replace(warning, remedy=POWER_CYCLE if error.part == "GPU" else f"{REBOOT} {remedy}", condemns=True)
    if gpu and gpu.recovery_action == NO_RECOVERY and not (gpu.fault or gpu.unread):
        return replace(warning, text=f"{text}, but the driver says that it needs no reset now")
    return replace(warning, remedy=f"{REBOOT} {remedy}", condemns=True)


def _driver_faults(gpu: GpuStatus) -> Iterator[GpuFault]:
    if gpu.fault:
        yield GpuFault("no_answer", gpu.address, f"does not answer its driver: {gpu.fault}", RESET)
    elif gpu.recovery_action not in (None, NO_RECOVERY):
        yield GpuFault("reset", gpu.address, f"needs recovery, and the driver asks for: {gpu.recovery_action}", RESET)


def _memory_faults(gpu: GpuStatus) -> Iterator[GpuFault]:
    troubles = []
    if gpu.uncorrectable_errors:
        errors = "error" if gpu.uncorrectable_errors == 1 else "errors"
        troubles.append(f"{gpu.uncorrectable_errors} uncorrectable ECC {errors} since its last reset")
    if gpu.remap_failed:
        troubles.append("bad memory that it failed to remap")
    if gpu.sram_worn_out:
        troubles.append("more SRAM errors than its maker allows")
    if gpu.remap_pending:
        troubles.append("bad memory that stays in use until it is reset")
    if troubles:
        remedy = REPLACE if gpu.remap_failed or gpu.sram_worn_out else RESET
        yield GpuFault("memory", gpu.address, f"has {', and '.join(troubles)}", remedy)


def _slowdowns(gpu: GpuStatus) -> Iterator[GpuFault]:
    remedy = "Check the host's cooling and power supplies."
    causes = [cause for name, cause in HARDWARE_SLOWDOWNS.items() if name in gpu.throttles]
    if causes:
        yield GpuFault("slowdown", gpu.address, f"is slowed down by its hardware: {' and '.join(causes)}", remedy)
    elif THERMAL_SLOWDOWN in gpu.throttles:
        yield GpuFault("slowdown", gpu.address, "is slowed down by its driver: it is too hot", remedy, condemns=False)
    elif UNEXPLAINED_SLOWDOWN in gpu.throttles:
        yield GpuFault("slowdown", gpu.address, "is slowed down by its hardware", remedy, condemns=False)
