"""Everything that verification reads on a node without putting load on it."""

from __future__ import annotations

import os
import re
import socket
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

from .._model.inspection import Inspection, JobLimits, Unread
from .._probe.libnccl import ask_interface, find_library
from .._system.managed_files import read_file
from .._system.process import run
from .._system.rights import as_user, is_operator, login_user, sees_all_processes, tenancy_kind
from .._system.sysfs import SYS, read_integer, read_text
from .chassis import read_chassis
from .declared_topology import read_declared_switches
from .gpu.devices import find_gpus
from .gpu.discovery import driver_for, find_accelerators
from .gpu.granted import own_gpus, read_own_status
from .links import read_links
from .memlock import process_limit, soft_limit
from .nccl_overrides import find_overrides
from .pcie_survey import survey_pcie
from .port_speeds import read_port_speeds
from .processes import running_programs
from .slurm import read_memlock_propagation

JOB_STARTERS = ("slurmd", "containerd", "dockerd")
OUR_ENROOT_FILE = "/etc/enroot/environ.d/90-gpufabric.env"
CAP_IPC_LOCK = 14
PRINT_JOB_LIMITS = "cat /proc/self/limits /proc/self/status; df -Pk /dev/shm"


def inspect(
    user: str | None, prefix: Sequence[str], nccl_library: str | None, nic: str | None, *, rails: Sequence[str] = ()
) -> Inspection:
    pcie = replace(survey_pcie(ask_loader=False), gpus=own_gpus())
    driver = driver_for(pcie.gpus)
    fabric = driver.read_fabric()
    processes = running_programs()
    nccl_conf = (read_file(Path(driver.vendor.settings_file)) or b"").decode(errors="replace")
    library = find_library(nccl_library)
    addresses = [device.address for device in (*pcie.gpus, *pcie.ports.values())] + ([nic] if nic else [])
    seen = Inspection(
        hostname=socket.gethostname(),
        peermem=driver.read_peer_memory(),
        pcie=pcie,
        job=_job_limits(user or login_user(), prefix),
        chassis=read_chassis([*pcie.gpus, *pcie.ports.values()]),
        driver=read_own_status(),
        nvswitches=fabric.switches,
        fabric_manager_runs=fabric.manager_runs,
        imex=fabric.imex,
        foreign_gpus=[] if find_gpus() else find_accelerators(),
        service_memlock={name: limit for name in JOB_STARTERS if (limit := process_limit(processes.get(name)))},
        slurm_propagates_memlock=read_memlock_propagation() if "slurmd" in processes else None,
        nccl_conf=nccl_conf,
        declared_switches=read_declared_switches(nccl_conf),
        overrides=find_overrides([OUR_ENROOT_FILE]),
        nccl_choice=ask_interface(library) if library else None,
        cpu_count=len(os.sched_getaffinity(0)),
        near_cpus={address: cpus for address in addresses if (cpus := _near_cpus(address))},
        system_uuid=read_text(SYS / "class/dmi/id/product_uuid"),
        booted=_boot_time(),
        links=read_links({name: pcie.ports[name] for name in rails if name in pcie.ports}),
        port_speeds=read_port_speeds(list(rails)),
    )
    return seen if is_operator() else _without_what_takes_root(seen)


def _without_what_takes_root(seen: Inspection) -> Inspection:
    """List what we were not allowed to read as unread, so that it does not count as an error of the node."""
    refused = {
        Unread.KERNEL_LOG: seen.driver.log_error,
        Unread.ACS: seen.pcie.pcie.unreadable_bridges,
        Unread.SIGNALS: any(link.signal_error for link in seen.links.values()),
        Unread.SWITCHES: any(link.interface is None for link in seen.links.values()) and not _may_ask_switches(),
        Unread.SERVICES: not sees_all_processes(),
    }
    links = {name: replace(link, signal_error=None) for name, link in seen.links.items()}
    unread = [topic.value for topic, is_refused in refused.items() if is_refused]
    return replace(seen, driver=replace(seen.driver, log_error=None), links=links, unread=unread)


def _may_ask_switches() -> bool:
    return any(os.access(device, os.R_OK | os.W_OK) for device in Path("/dev/infiniband").glob("umad*"))


def _job_limits(user: str, prefix: Sequence[str]) -> JobLimits:
    answer = run([*as_user(user), *prefix, "sh", "-c", PRINT_JOB_LIMITS], 240)
    free = re.search(r"\s\d+\s+\d+\s+(\d+)\s+\d+%\s+/", answer.stdout)
    # A pod's usual way out of the limit is this capability, which takes effect only for root.
    memlock = "unlimited" if tenancy_kind() and _may_lock_any(answer.stdout) else soft_limit(answer.stdout)
    return JobLimits(user, memlock, int(free[1]) * 1024 if free else None, None if answer.ok else answer.message)


def _may_lock_any(status: str) -> bool:
    effective = re.search(r"^CapEff:\s*([0-9a-f]+)", status, re.MULTILINE)
    return bool(effective and int(effective[1], 16) >> CAP_IPC_LOCK & 1)


def _boot_time() -> str:
    seconds = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
    return datetime.fromtimestamp(seconds, timezone.utc).isoformat(timespec="seconds")


def _near_cpus(address: str) -> str | None:
    device = SYS / "bus/pci/devices" / address
    on_node = SYS / f"devices/system/node/node{read_integer(device / 'numa_node')}/cpulist"
    return read_text(device / "local_cpulist") or read_text(on_node)
