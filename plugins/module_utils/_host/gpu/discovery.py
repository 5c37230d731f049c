"""Choose the driver for a node's GPUs, and read them through it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..._model.gpu import DriverStatus, Gpu, GpuFacts, GpuIdentity
from ..._model.gpu_vendors import vendor_of
from ..._model.pci import DISTANCES, PciDevice, distance
from ..._model.rdma import RdmaPort
from ..._system import process
from ..._system.rights import tenancy_kind
from ..._system.sysfs import SYS, children, read_text
from ..pci import is_off_the_bus
from ..processes import PROC
from .amd import AmdDriver
from .devices import find_gpus
from .driver import GpuDriver, Run
from .nvidia import NvidiaDriver

# Processing accelerators, 3D controllers, and the display controllers that drive no screen.
ACCELERATOR_CLASSES = ("0x1200", "0x0302", "0x0380")
# These drivers' devices are in PCI classes that other things share.
ACCELERATOR_DRIVERS = ("amdgpu", "neuron")


def all_drivers(sys: Path = SYS, proc: Path = PROC, run: Run = process.run) -> list[GpuDriver]:
    return [NvidiaDriver(sys, proc, run), AmdDriver(sys, proc)]


def find_accelerators(sys: Path = SYS) -> list[str]:
    """Return the PCI addresses of everything that looks like a GPU, whoever made it."""
    addresses = []
    for device in children(sys / "bus/pci/devices"):
        pci_class = read_text(device / "class") or ""
        if pci_class.startswith(ACCELERATOR_CLASSES) or (device / "driver").resolve().name in ACCELERATOR_DRIVERS:
            addresses.append(device.name)
    return addresses


def driver_for(gpus: Sequence[PciDevice], sys: Path = SYS, proc: Path = PROC, run: Run = process.run) -> GpuDriver:
    vendor = vendor_of(gpus)
    return next(driver for driver in all_drivers(sys, proc, run) if driver.vendor is vendor)


def read_gpus(ports: Sequence[RdmaPort], sys: Path = SYS, run: Run = process.run) -> GpuFacts:
    devices = find_gpus(sys)
    if not devices:
        return GpuFacts()
    driver = driver_for(devices, sys, run=run)
    identities, error = driver.identify()
    missing = [device.address for device in devices if device.address not in identities]
    # A tenant is not shown the other tenants' GPUs.
    if missing and not error and tenancy_kind() is None:
        error = f"{driver.vendor.smi_tool} does not list {', '.join(missing)}"
    return GpuFacts([_gpu(device, identities.get(device.address), ports) for device in devices], error)


def read_gpu_status(gpus: Sequence[PciDevice], sys: Path = SYS, run: Run = process.run) -> DriverStatus:
    if not gpus:
        return DriverStatus()
    status = driver_for(gpus, sys, run=run).read_status()
    return replace(status, lost=[gpu.address for gpu in gpus if is_off_the_bus(gpu.address, sys)])


def _gpu(device: PciDevice, identity: GpuIdentity | None, ports: Sequence[RdmaPort]) -> Gpu:
    distances = {
        port.name: distance(device, port.pci)
        for port in ports
        if port.pci and not (port.nvswitch_management or port.management_only)
    }
    nearest = min(distances.values(), key=DISTANCES.index, default=None)
    return Gpu(
        pci=device,
        nearest_rdma_ports=[name for name, value in distances.items() if value == nearest],
        nearest_rdma_distance=nearest,
        **(vars(identity) if identity else {}),
    )
