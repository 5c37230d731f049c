"""Find a node's GPUs. Sysfs says which exist, so a broken driver hides none."""

from __future__ import annotations

from pathlib import Path

from ..._model.gpu_vendors import VENDORS, GpuVendor
from ..._model.pci import PciDevice
from ..._system.sysfs import SYS
from ..pci import find_pci_devices


def find_gpus(sys: Path = SYS) -> list[PciDevice]:
    """Return the GPUs of the first vendor that has any here, because no job spans vendors."""
    for vendor in VENDORS:
        if gpus := _gpus_of(vendor, sys):
            return gpus
    return []


def _gpus_of(vendor: GpuVendor, sys: Path) -> list[PciDevice]:
    def is_gpu(vendor_id: str, device_id: str, pci_class: str) -> bool:
        if vendor_id != vendor.pci_vendor_id:
            return False
        return pci_class.startswith(vendor.pci_classes) or device_id in vendor.pci_device_ids

    return find_pci_devices(is_gpu, sys)
