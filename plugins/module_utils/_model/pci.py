"""PCI devices, and how far apart two of them are."""

from __future__ import annotations

from dataclasses import dataclass

# The words of `nvidia-smi topo -m`, nearest first.
DISTANCES = ("PIX", "PXB", "PHB", "NODE", "SYS")


@dataclass(frozen=True)
class PciDevice:
    address: str
    # The host bridge, every bridge below it, then the device itself.
    path: list[str]
    vendor_id: str | None = None
    device_id: str | None = None
    numa_node: int | None = None
    link_speed_gt_s: float | None = None
    link_width: int | None = None
    max_link_speed_gt_s: float | None = None
    max_link_width: int | None = None
    sriov_role: str | None = None
    physical_function: str | None = None
    # What the narrowest link between it and the CPU can carry at its best.
    max_path_gbit_s: float | None = None


def pcie_gbit_s(speed_gt_s: float | None, width: int | None) -> float | None:
    """Return a link's rate after line coding: 8b/10b up to generation 2, 128b/130b up to 5, then flits."""
    if not speed_gt_s or not width:
        return None
    if speed_gt_s <= 5:
        return speed_gt_s * width * 8 / 10
    if speed_gt_s <= 32:
        return speed_gt_s * width * 128 / 130
    return speed_gt_s * width * 242 / 256


def sysfs_address(bus_id: str) -> str:
    """Return a bus id as sysfs spells it. NVIDIA's tools write the domain with eight digits, and in capitals."""
    domain, _, rest = bus_id.lower().partition(":")
    return f"{domain.lstrip('0').zfill(4)}:{rest}"


def _shared_depth(first: PciDevice, second: PciDevice) -> int:
    """Return how many steps from the host bridge the two paths have in common."""
    depth = 0
    for one, other in zip(first.path, second.path):
        if one != other:
            break
        depth += 1
    return depth


def distance(first: PciDevice, second: PciDevice) -> str:
    depth = _shared_depth(first, second)
    if depth >= 2:
        # Below a switch's upstream port come one downstream port and the device.
        return "PIX" if max(len(first.path), len(second.path)) - depth <= 2 else "PXB"
    if depth == 1:
        return "PHB"
    return "NODE" if first.numa_node == second.numa_node else "SYS"
