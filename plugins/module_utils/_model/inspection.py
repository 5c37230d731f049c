"""What verification reads on a node without putting load on it."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum

from .chassis import Chassis
from .gpu import DriverStatus
from .gpu_links import Imex
from .links import Link
from .nccl import NcclChoice, Override
from .pcie import PcieSurvey
from .peermem import PeermemFacts


class Unread(str, Enum):
    """What may be closed to all but the node's root, as a report names it."""

    KERNEL_LOG = "GPU errors in the kernel's log"
    ACS = "ACS"
    SIGNALS = "bit errors and optics"
    SWITCHES = "InfiniBand's switches"
    SERVICES = "the node's services"


@dataclass(frozen=True)
class JobLimits:
    user: str
    # The limit is in bytes, or "unlimited".
    memlock: str | None = None
    free_shm_bytes: int | None = None
    error: str | None = None


@dataclass(frozen=True)
class Inspection:
    hostname: str
    peermem: PeermemFacts
    pcie: PcieSurvey
    job: JobLimits
    driver: DriverStatus = field(default_factory=DriverStatus)
    chassis: Chassis | None = None
    nvswitches: int = 0
    fabric_manager_runs: bool = False
    imex: Imex = field(default_factory=Imex)
    # The addresses of accelerators that we cannot drive, on a node that has no GPU that we can.
    foreign_gpus: list[str] = field(default_factory=list)
    service_memlock: dict[str, str] = field(default_factory=dict)
    # Slurm gives a job the limit of the shell that submitted it. None without slurmd, or where Slurm does not say.
    slurm_propagates_memlock: bool | None = None
    nccl_conf: str = ""
    overrides: list[Override] = field(default_factory=list)
    nccl_choice: NcclChoice | None = None
    # The switch above each PCI address, where a cloud declares it to NCCL.
    declared_switches: dict[str, str] = field(default_factory=dict)
    cpu_count: int = 1
    # The CPUs near each PCI address, as a list such as 0-23,48-71.
    near_cpus: dict[str, str] = field(default_factory=dict)
    # These tell the machine from another of its name. Only root may read the first.
    system_uuid: str | None = None
    booted: str | None = None
    # Each rail's link.
    links: dict[str, Link] = field(default_factory=dict)
    # By rail, in Gb/s, where libibverbs gives the sum of its planes or members.
    port_speeds: dict[str, float] = field(default_factory=dict)
    # What could not be read, as values of `Unread`.
    unread: list[str] = field(default_factory=list)
