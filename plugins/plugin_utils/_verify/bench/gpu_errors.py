"""What an error of CUDA, HIP or NCCL in one of our runs shows. The table of causes is the one that explains logs."""

from __future__ import annotations

import io
from collections.abc import Sequence
from dataclasses import replace

from ....module_utils._parsers.nccl_log import read_nccl_log
from ....module_utils._parsers.nccl_log_events import Event
from ..._core.checks.logs import LogCheck
from ..._core.evidence import DEVICE, FIGURE, READ
from ..._diagnose.causes import cause_of
from ..._diagnose.causes.cause import Cause, Depth
from ..._diagnose.causes.gpu import FABRIC_NOT_READY
from .fault import Fault

LOOK_THERE = "Run nvidia-smi or amd-smi there, and look in the kernel's log."


def explained(fault: Fault, lines: Sequence[str]) -> Fault:
    """Return the fault with the remedy and evidence of the cause in its lines.

    Only a known hardware error counts as hardware.
    """
    cause = _deepest_cause(lines)
    if cause is None:
        return replace(fault, remedy=LOOK_THERE)
    fault = replace(fault, remedy=cause.remedy)
    kind = cause.fault_kind or cause.check.about.fault_kind
    if cause.depth is Depth.DEVICE and kind == "hardware":
        return replace(fault, fault_kind=kind, evidence=DEVICE)
    if cause is FABRIC_NOT_READY:
        return replace(fault, gpu=None, fault_kind=kind, evidence=READ)
    if kind == "configuration" and (cause.layer == "gpu_peer" or cause.check is LogCheck.NVLINK_FABRIC):
        # The job's own container may be what keeps the GPUs apart, so it has to repeat while comparable hosts pass.
        error = f"{cause.summary.rstrip('.')}; {fault.error}"
        return replace(fault, error=error, gpu=None, fault_kind=kind, evidence=FIGURE)
    return fault


def _deepest_cause(lines: Sequence[str]) -> Cause | None:
    log = read_nccl_log(io.StringIO("".join(f"{line}\n" for line in lines)))
    events = log.events or [Event(host=None, level="ERROR", text=line, peer=None, time=None) for line in lines]
    causes = [cause for event in events if (cause := cause_of(event, log)) and cause.depth is not Depth.HARMLESS]
    return min(causes, key=lambda cause: cause.depth, default=None)
