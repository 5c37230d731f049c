"""The PCIe links between a device and the CPU."""

from __future__ import annotations

from pathlib import Path

from .._model.pci import pcie_gbit_s
from .._system.sysfs import read_integer, read_number, read_text

# The ports that QEMU and VMware emulate state speeds that have nothing to do with the real link.
EMULATED_VENDORS = ("0x1b36", "0x15ad")
EMULATED_DEVICES = (("0x8086", "0x3420"), ("0x104c", "0x8232"), ("0x104c", "0x8233"))


def read_max_path_gbit_s(device: Path) -> float | None:
    """Return the best rate of the narrowest link between a device and the CPU.

    `device` is its folder in /sys/devices.
    """
    functions = [each for each in (device, *device.parents) if (each / "vendor").exists()]
    # A switch's own upstream and downstream ports have no link between them.
    links = [_max_gbit_s(functions[index : index + 2]) for index in range(0, len(functions), 2)]
    return min(filter(None, links), default=None)


def _max_gbit_s(ends: list[Path]) -> float | None:
    speeds, widths = [], []
    for end in ends:
        speed, width = read_number(end / "max_link_speed"), read_integer(end / "max_link_width")
        if speed and width and not _is_emulated(end):
            speeds.append(speed)
            widths.append(width)
    return pcie_gbit_s(min(speeds, default=None), min(widths, default=None))


def _is_emulated(function: Path) -> bool:
    vendor = read_text(function / "vendor")
    return vendor in EMULATED_VENDORS or (vendor, read_text(function / "device")) in EMULATED_DEVICES
