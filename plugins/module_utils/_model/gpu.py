"""A node's GPUs, and what their driver says of them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from .gpu_vendors import GpuVendor, vendor_of
from .pci import PciDevice

# What a logged error calls for.
Urgency = Literal["reboot", "reset", "watch"]
Part = Literal["GPU", "NVSwitch"]


@dataclass(frozen=True)
class Gpu:
    pci: PciDevice
    model: str | None = None
    uuid: str | None = None
    driver_version: str | None = None
    nearest_rdma_ports: list[str] = field(default_factory=list)
    nearest_rdma_distance: str | None = None
    # The number that CUDA or HIP gives it. None when the driver does not list it.
    index: int | None = None


@dataclass(frozen=True)
class GpuFacts:
    gpus: list[Gpu] = field(default_factory=list)
    # The name is public, and stands for any vendor's driver.
    nvidia_smi_error: str | None = None

    @property
    def vendor(self) -> GpuVendor:
        return vendor_of([gpu.pci for gpu in self.gpus])

    def index_of(self, gpu: Gpu) -> int:
        """Return the number by which a tool is told to use this GPU."""
        return self.gpus.index(gpu) if gpu.index is None else gpu.index


@dataclass(frozen=True)
class GpuIdentity:
    """What a driver says of a GPU that it drives."""

    index: int
    model: str | None = None
    uuid: str | None = None
    driver_version: str | None = None


@dataclass(frozen=True)
class GpuStatus:
    address: str
    name: str | None = None
    uuid: str | None = None
    serial: str | None = None
    vbios: str | None = None
    # Whether the GPU is split into partitions, which NVIDIA calls MIG.
    mig: bool = False
    memory_mib: int | None = None
    free_memory_mib: int | None = None
    fabric_state: str | None = None
    fabric_status: str | None = None
    # What the fabric reports as unhealthy, in the driver's words.
    fabric_faults: list[str] = field(default_factory=list)
    # GPUs that agree in both fields are joined by NVLink, across nodes. They are None where the fabric ends at the
    # node.
    cluster_uuid: str | None = None
    clique_id: str | None = None
    # The maximum generation allows for the slot.
    pcie_generation: int | None = None
    pcie_max_generation: int | None = None
    pcie_width: int | None = None
    pcie_max_width: int | None = None
    pcie_replays: int | None = None
    throttles: list[str] = field(default_factory=list)
    # The driver's words, when it cannot talk to the GPU.
    fault: str | None = None
    # What the driver says must be done before the GPU is used again. "None" is an answer; None is no answer.
    recovery_action: str | None = None
    # The count is since the last reset. It is None where the GPU has ECC, but its driver shows no counter.
    uncorrectable_errors: int | None = 0
    # These are about the remapping of memory rows or pages that have gone bad.
    remap_pending: bool = False
    remap_failed: bool = False
    sram_worn_out: bool = False
    # Each field whose value we do not know, with that value. It shows neither a fault nor health.
    unread: list[str] = field(default_factory=list)

    @property
    def all_unread(self) -> list[str]:
        return [*self.unread, *(["its driver counts no ECC errors"] if self.uncorrectable_errors is None else [])]

    @property
    def has_joined_fabric(self) -> bool:
        return (self.fabric_state, self.fabric_status) == ("Completed", "Success")


@dataclass(frozen=True)
class LoggedError:
    """An error in the kernel's log that may speak against a GPU or a switch."""

    address: str
    name: str
    meaning: str
    urgency: Urgency
    # The line's time stamp tells one occurrence from the next.
    line: str = ""
    part: Part = "GPU"
    # A later line shows that the device was started afresh.
    was_reset: bool = False


@dataclass(frozen=True)
class DriverStatus:
    driver_version: str | None = None
    cuda_version: str | None = None
    gpus: list[GpuStatus] = field(default_factory=list)
    error: str | None = None
    # The error is one that we know to stop every job. Any other, as of a tool that is absent or slow, shows no fault.
    error_is_known: bool = False
    # The addresses of GPUs that have fallen off the bus.
    lost: list[str] = field(default_factory=list)
    logged_errors: list[LoggedError] = field(default_factory=list)
    # Why the kernel's log could not be read.
    log_error: str | None = None
