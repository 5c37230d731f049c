"""What the rest of the code may ask of a vendor's GPUs."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Protocol

from ..._model.gpu import DriverStatus, GpuIdentity
from ..._model.gpu_activity import Activity
from ..._model.gpu_links import GpuFabric, Interconnect, LinkCounters
from ..._model.gpu_vendors import GpuVendor
from ..._model.peermem import PeermemFacts
from ..._system.process import Finished

# This runs a tool for at most so many seconds.
Run = Callable[[Sequence[str], float], Finished]


class GpuDriver(Protocol):
    """One vendor's GPU driver.

    Every answer names a GPU by its PCI address, as sysfs spells it. Errors are part of the answer, and are not raised.
    """

    vendor: GpuVendor

    def identify(self) -> tuple[dict[str, GpuIdentity], str | None]:
        """Return the GPUs that the driver lists, and its error if it has one."""

    def why_busy(self) -> str | None:
        """Return what shows that a job holds a GPU, or None."""

    def why_busy_among(self, addresses: Collection[str]) -> str | None:
        """Return what shows a tenant that a process holds one of these GPUs, or None."""

    def read_status(self) -> DriverStatus:
        """Read the versions, and each GPU's memory, PCIe link and health."""

    def read_health(self) -> DriverStatus:
        """Read only the GPUs' health, in well under a second."""

    def read_activity(self) -> Activity:
        """Read how hard each GPU is working, and which processes compute."""

    def read_interconnect(self) -> Interconnect:
        """Read the links between the node's GPUs."""

    def read_link_counters(self) -> LinkCounters:
        """Read the errors that the links between the GPUs have counted."""

    def hold_open(self) -> None:
        """Keep the driver from forgetting the errors that it counts, until this process ends."""

    def read_fabric(self) -> GpuFabric:
        """Read the switches and services that the links between the GPUs need."""

    def read_peer_memory(self) -> PeermemFacts:
        """Read how RDMA adapters can reach the GPUs' memory."""
