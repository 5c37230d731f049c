"""The server around the GPUs: what it is, and the errors that its memory and its PCIe links have counted."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class MemoryErrors:
    """The host memory's errors since boot, as the kernel's EDAC counts them."""

    corrected: int
    uncorrected: int
    # The labels of the modules that have errors.
    modules: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class PcieErrors:
    """A device's PCIe errors since boot, by the names that the kernel's AER gives them. Counts of zero are left out."""

    correctable: dict[str, int]
    nonfatal: dict[str, int]
    fatal: dict[str, int]


@dataclass(frozen=True)
class Disk:
    path: str
    free_bytes: int
    total_bytes: int


@dataclass(frozen=True)
class Chassis:
    """The server's facts. Each field is None or empty where the host does not show it, as in most guests."""

    model: str | None = None
    # Only root may read the serial number.
    serial: str | None = None
    bios_version: str | None = None
    memory_bytes: int | None = None
    cpus: int | None = None
    uptime_seconds: float | None = None
    memory_errors: MemoryErrors | None = None
    # By PCI address, for the GPUs, the adapters and the bridges above them.
    pcie_errors: dict[str, PcieErrors] = field(default_factory=dict)
    disks: list[Disk] = field(default_factory=list)
