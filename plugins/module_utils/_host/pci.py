"""PCI devices from sysfs."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path

from .._model.pci import PciDevice
from .._system.sysfs import SYS, children, read_integer, read_number, read_text
from .uplinks import read_max_path_gbit_s

PCI_ADDRESS = re.compile(r"[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")
HOST_BRIDGE = re.compile(r"pci[0-9a-f]{4,}:[0-9a-f]{2}")


def read_pci_device(link: Path) -> PciDevice | None:
    """Return the PCI function behind a sysfs `device` link, or None for a software or USB device."""
    directory = link.resolve()
    if directory.name.startswith("virtio"):
        directory = directory.parent
    if not PCI_ADDRESS.fullmatch(directory.name):
        return None
    physical_function = directory / "physfn"
    is_vf = physical_function.exists()
    can_have_vfs = read_integer(directory / "sriov_totalvfs")
    physical_role = "pf" if can_have_vfs else None
    return PciDevice(
        address=directory.name,
        path=[part for part in directory.parts if PCI_ADDRESS.fullmatch(part) or HOST_BRIDGE.fullmatch(part)],
        vendor_id=read_text(directory / "vendor"),
        device_id=read_text(directory / "device"),
        numa_node=read_integer(directory / "numa_node"),
        link_speed_gt_s=read_number(directory / "current_link_speed"),
        link_width=read_integer(directory / "current_link_width"),
        max_link_speed_gt_s=read_number(directory / "max_link_speed"),
        max_link_width=read_integer(directory / "max_link_width"),
        sriov_role="vf" if is_vf else physical_role,
        physical_function=physical_function.resolve().name if is_vf else None,
        max_path_gbit_s=read_max_path_gbit_s(directory),
    )


def find_pci_devices(wanted: Callable[[str, str, str], bool], sys: Path = SYS) -> list[PciDevice]:
    """Return the devices whose vendor, device and class IDs pass the test, sorted by address."""
    devices = []
    for link in children(sys / "bus/pci/devices"):
        ids = [read_text(link / name) or "" for name in ("vendor", "device", "class")]
        if wanted(*ids) and (device := read_pci_device(link)):
            devices.append(device)
    return sorted(devices, key=lambda device: device.address)


def is_off_the_bus(address: str, sys: Path = SYS) -> bool:
    """Return whether a device has fallen off the bus.

    The kernel still lists it, but every read of it gives all ones.
    """
    try:
        with (sys / "bus/pci/devices" / address / "config").open("rb", buffering=0) as config:
            # Read up to the class code, because a virtual function's first four bytes are always ones.
            return config.read(12) == b"\xff" * 12
    except OSError:
        return False
