"""Run a tool as the user `nobody` wherever it can work without root."""

from __future__ import annotations

import glob
import os
import resource
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .._model.gpu_vendors import GpuVendor
from .._model.known_jobs import KnownJob
from .._model.tools import Tool
from .._system.rights import is_operator

NOBODY = 65534
RDMA_DEVICES = "/dev/infiniband/uverbs*"
# Where the first device exists without the second, the first job since boot has to create it, which can take root.
MADE_ON_FIRST_USE = {"/dev/nvidiactl": "/dev/nvidia-uvm"}
CAN_USE = 'test -x "$0" && for device; do test -r "$device" && test -w "$device" || exit; done'


@dataclass(frozen=True)
class Account:
    # The groups that own the devices, such as render.
    groups: list[int]
    locks_memory: bool

    def enter(self) -> None:
        """Switch to this account. Call it in the tool's process, before the tool starts."""
        if self.locks_memory:
            resource.setrlimit(resource.RLIMIT_MEMLOCK, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
        os.setgroups(self.groups)
        os.setgid(NOBODY)
        os.setuid(NOBODY)


def unprivileged_account(job: KnownJob, tool: Tool, vendor: GpuVendor) -> Account | None:
    """Return the unprivileged account to run a tool under.

    Return None for a tenant, and where the tool needs root: for its container, a folder, a device or locked memory.
    """
    if not is_operator() or tool.prefix or (job.uses_gpus and _gpu_device_is_missing()):
        return None
    patterns = list(vendor.device_nodes) if job.uses_gpus else []
    if job.uses_rdma:
        patterns.append(RDMA_DEVICES)
    devices = [path for pattern in patterns for path in glob.glob(pattern) if Path(path).is_char_device()]
    groups = {Path(path).stat().st_gid for path in devices} - {0}
    account = Account(groups=sorted(groups), locks_memory=job.uses_rdma)
    try:
        subprocess.run(["/bin/sh", "-c", CAN_USE, tool.path, *devices], preexec_fn=account.enter, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return account


def _gpu_device_is_missing() -> bool:
    return any(Path(first).exists() and not Path(second).exists() for first, second in MADE_ON_FIRST_USE.items())
