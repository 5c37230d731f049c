"""Whether a job is using the node's GPUs."""

from __future__ import annotations

from pathlib import Path

from ..._system.rights import tenancy_kind
from ..._system.sysfs import SYS
from ..processes import PROC
from .discovery import all_drivers, driver_for
from .granted import own_gpus


def why_busy(proc: Path = PROC, sys: Path = SYS) -> str | None:
    """Return why the node is busy, or None.

    Every vendor is asked, as a reboot or a change of ACS ends a job on any GPU.
    """
    for driver in all_drivers(sys, proc):
        if reason := driver.why_busy():
            return reason
    return None


def why_ours_are_busy() -> str | None:
    """Return why our GPUs are busy, or None. In a Slurm job or a pod, only the job's own GPUs count."""
    gpus = own_gpus()
    if tenancy_kind() is None or not gpus:
        return why_busy()
    return driver_for(gpus).why_busy_among({gpu.address for gpu in gpus})
