"""What stands between a node's GPUs and their peers: the IOMMU and ACS, and the kind of machine that has them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from .._model.pci import PciDevice
from .._model.pcie import Machine, PcieFacts
from .._system.sysfs import SYS, children, read_text
from .acs import read_control

CPU_MAKERS = {"GenuineIntel": "intel", "AuthenticAMD": "amd", "HygonGenuine": "amd"}
# A CPU's PCIe speed, by vendor, family and model. A guest that sees no bridge has no other way to learn it.
CPU_PCIE_GT_S = {
    # Haswell, Broadwell, and Skylake to Cooper Lake; then Ice Lake.
    **dict.fromkeys(("GenuineIntel 6 63", "GenuineIntel 6 79", "GenuineIntel 6 85"), 8.0),
    "GenuineIntel 6 106": 16.0,
    # Naples; then Rome and Milan.
    "AuthenticAMD 23 1": 8.0,
    **dict.fromkeys(("AuthenticAMD 23 49", "AuthenticAMD 25 1"), 16.0),
}
PASSTHROUGH_DRIVERS = re.compile(r"vfio|pci[-_]stub|pciback")
# An Arm guest has no CPU flag to show that it is virtual.
VIRTUAL_MACHINES = re.compile(r"QEMU|KVM|VMware|Virtual Machine|Google Compute Engine|OpenStack")


def read_pcie(devices: Sequence[PciDevice], sys: Path = SYS, proc: Path = Path("/proc")) -> PcieFacts:
    facts = PcieFacts(_read_machine(sys, proc))
    for device in devices:
        group = sys / "bus/pci/devices" / device.address / "iommu_group"
        if group.exists():
            facts.iommu_types[device.address] = read_text(group / "type") or "unknown"
    for bridge in sorted({bridge for device in devices for bridge in device.path[1:-1] if not _is_bus(bridge)}):
        try:
            control = read_control(bridge, sys)
        except OSError:
            facts.unreadable_bridges.append(bridge)
        else:
            facts.acs_controls.update({} if control is None else {bridge: control})
    return facts


def _is_bus(step: str) -> bool:
    return step.startswith("pci")


def _read_machine(sys: Path, proc: Path) -> Machine:
    cpuinfo = read_text(proc / "cpuinfo") or ""
    vendor = re.search(r"^vendor_id\s*:\s*(\S+)", cpuinfo, re.MULTILINE)
    identity = re.findall(r"^(?:vendor_id|cpu family|model)\s*:\s*(\S+)", cpuinfo, re.MULTILINE)[:3]
    firmware = " ".join(read_text(sys / "class/dmi/id" / name) or "" for name in ("sys_vendor", "product_name"))
    arm = "CPU implementer" in cpuinfo
    # CPUs that are offline now still need their interrupts after the next boot.
    present = re.findall(r"\d+", read_text(sys / "devices/system/cpu/present") or "0")
    return Machine(
        cpu_maker="arm" if arm else CPU_MAKERS.get(vendor[1] if vendor else ""),
        cpu_count=max(len(re.findall(r"^processor\s*:", cpuinfo, re.MULTILINE)), int(present[-1]) + 1),
        guest=bool(re.search(r"^flags\s*:.* hypervisor\b", cpuinfo, re.MULTILINE) or VIRTUAL_MACHINES.search(firmware)),
        passed_through=[device.name for device in children(sys / "bus/pci/devices") if _is_passed_through(device)],
        cpu_pcie_gt_s=CPU_PCIE_GT_S.get(" ".join(identity)),
    )


def _is_passed_through(device: Path) -> bool:
    driver = (device / "driver").resolve().name
    # The folder is there on a GPU that is shared out to guests.
    return bool(PASSTHROUGH_DRIVERS.search(driver)) or (device / "mdev_supported_types").exists()
