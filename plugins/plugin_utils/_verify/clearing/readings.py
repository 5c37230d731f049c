"""The values that are read on a host without a test, and whether each can be judged without other hosts."""

from __future__ import annotations

from collections.abc import Callable

from ....module_utils._model.pci import pcie_gbit_s
from ..._core.checks import TOPICS
from ..._core.checks.check import Check
from ..._core.checks.gpu_compute import ComputeCheck
from ..._core.checks.links import LinkCheck
from ..._core.checks.network import NetworkCheck
from ..._core.checks.platform import PlatformCheck
from ..._core.checks.settings import SettingsCheck
from .fault import Fault
from .run_view import Record

CHECKS: dict[str | None, Check] = {check.value: check for topic in TOPICS for check in topic}
# These checks need no other host. Any other may pass only because all hosts in the run have the same fault.
SELF_CONTAINED = frozenset(
    (
        *SettingsCheck,
        *(check for check in CHECKS.values() if check.about.evidence.kind in ("gpu_fatal", "device")),
        NetworkCheck.RDMA_PORT,
        NetworkCheck.RDMA_DRIVER,
        NetworkCheck.RDMA_VERBS,
        NetworkCheck.EFA_PLUGIN,
        NetworkCheck.TRANSPORT,
        PlatformCheck.GPU_PRESENT,
        PlatformCheck.NVIDIA_SMI,
        PlatformCheck.VERSION,
        PlatformCheck.FABRIC_MANAGER,
        PlatformCheck.GPUDIRECT_MECHANISM,
        PlatformCheck.IOMMU,
        PlatformCheck.ACS,
        PlatformCheck.REBOOT,
        PlatformCheck.MEMLOCK,
        PlatformCheck.SHARED_MEMORY,
        LinkCheck.SOAK,
        ComputeCheck.MEMORY_TEST,
        ComputeCheck.LOAD,
        ComputeCheck.DCGM,
    )
)


def _port(entry: Record, device: str | None) -> Record:
    port: Record = entry.get("ports", {}).get(device, {})
    return port


def _pcie_rate(entry: Record, device: str | None) -> float | None:
    port = _port(entry, device)
    rate = pcie_gbit_s(port.get("pcie_gt_s"), port.get("pcie_width"))
    return round(rate) if rate else None


# For each check that compares a host with comparable ones, how to read its value from the host's entry, in the unit of
# its findings.
READERS: dict[str | None, Callable[[Record, str | None], float | None]] = {
    PlatformCheck.GPU_COUNT: lambda entry, _: len(entry.get("gpus", ())),
    NetworkCheck.RDMA_PORT_COUNT: lambda entry, _: len(entry.get("ports", ())),
    NetworkCheck.RDMA_PORT_RATE: lambda entry, device: _port(entry, device).get("rate_gbit_s"),
    PlatformCheck.PCIE_LINK: _pcie_rate,
}


def reading_in(entry: Record, fault: Fault) -> float | None:
    read = READERS.get(fault.check)
    return read(entry, fault.device) if read else None


def is_cleared_by_its_value(fault: Fault) -> bool:
    """Return whether a reading that meets the fault's limit is enough to clear it.

    It is not for a PCIe link, whose limit is the device's own best, which a healthy slot need not reach.
    """
    return fault.check in READERS and fault.check != PlatformCheck.PCIE_LINK and fault.limit is not None


def is_present(entry: Record, fault: Fault) -> bool:
    """Return whether the fault's part is still there.

    A part that is gone fails no check, so it must not count as fixed.
    """
    if fault.part == "gpu":
        return any(gpu["address"] == fault.device for gpu in entry.get("gpus", ()))
    if fault.part != "port" or fault.device == entry.get("interface"):
        return True
    for name, port in entry.get("ports", {}).items():
        if fault.device in (name, port.get("netdev")):
            return not port["trouble"]
    return False


def was_read(entry: Record, fault: Fault) -> bool:
    """Return whether the cable's own figures were read. They take a tool that a host may lack and still pass."""
    links = entry.get("links", {})
    own = [links.get(fault.device, {})] if fault.device else list(links.values()) or [{}]
    if fault.check == LinkCheck.BIT_ERRORS:
        return all(link.get("ber") is not None for link in own)
    if fault.check == LinkCheck.OPTICS:
        # A copper cable in its place has no optics, and its error rate shows that it was read.
        return all(link.get("ber") is not None or "receive_power" in link for link in own)
    return True
