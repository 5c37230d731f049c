"""RDMA ports from sysfs."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from .._model.pci import PciDevice
from .._model.rdma import MELLANOX, Gid, RdmaFacts, RdmaPort, is_efa_id
from .._system.rights import is_in_pod, is_operator
from .._system.sysfs import SYS, children, read_bytes, read_integer, read_number, read_text
from .pci import find_pci_devices, read_pci_device

INFINIBAND_CLASSES = ("0x0207", "0x0c06")
EMPTY_GUID = "0000:0000:0000:0000"


class _Device(NamedTuple):
    directory: Path
    pci: PciDevice | None
    nvswitch_management: bool
    management_only: bool
    open_error: str | None


def read_rdma(sys: Path = SYS, dev: Path = Path("/dev")) -> RdmaFacts:
    devices = {directory: read_pci_device(directory / "device") for directory in children(sys / "class/infiniband")}
    # Only some functions of an NVSwitch management adapter carry the mark, so it counts for the whole slot.
    management_slots = {
        _slot(pci) for directory, pci in devices.items() if pci and b"SW_MNG" in read_bytes(directory / "device/vpd")
    }
    verbs = _verbs_names(sys)
    functions_with_verbs = {pci.address for directory, pci in devices.items() if pci and directory.name in verbs}
    ports = []
    for directory, pci in devices.items():
        device = _Device(
            directory=directory,
            pci=pci,
            nvswitch_management=pci is not None and _slot(pci) in management_slots,
            # The kernel gives a verbs node to the real device, and none to the sub-devices on its function.
            management_only=pci is not None and pci.address in functions_with_verbs and directory.name not in verbs,
            open_error=_open_error(dev, verbs.get(directory.name)) if verbs else None,
        )
        ports += [_port(device, port) for port in children(directory / "ports")]
    driven = {pci.address for pci in devices.values() if pci}
    return RdmaFacts(
        ports=ports,
        adapters_without_driver=[pci for pci in find_pci_devices(_is_rdma_only, sys) if pci.address not in driven],
        verbs_loaded=bool(verbs),
    )


def withheld_devices(sys: Path = SYS, dev: Path = Path("/dev")) -> list[str]:
    """Return the RDMA devices that we lack the right to open. A pod has device files only for those that it may."""
    if is_operator():
        return []
    withheld = []
    for device, verbs_name in _verbs_names(sys).items():
        path = dev / "infiniband" / verbs_name
        if device and not os.access(path, os.R_OK | os.W_OK) and (is_in_pod() or os.path.exists(path)):
            withheld.append(device)
    return withheld


def _verbs_names(sys: Path) -> dict[str | None, str]:
    entries = children(sys / "class/infiniband_verbs")
    return {read_text(entry / "ibdev"): entry.name for entry in entries if entry.name.startswith("uverbs")}


def _is_rdma_only(vendor: str, device: str, pci_class: str) -> bool:
    return pci_class.startswith(INFINIBAND_CLASSES) or is_efa_id(vendor, device)


def _slot(pci: PciDevice) -> str:
    return pci.address.rpartition(".")[0]


def _open_error(dev: Path, verbs_name: str | None) -> str | None:
    if verbs_name is None:
        return "it has no verbs device"
    path = dev / "infiniband" / verbs_name
    try:
        os.close(os.open(path, os.O_RDWR))
    except OSError as error:
        return f"{path}: {error.strerror}"
    return None


def _port(device: _Device, port: Path) -> RdmaPort:
    gids = _gids(port)
    link_layer = read_text(port / "link_layer")
    guid = read_text(device.directory / "sys_image_guid")
    return RdmaPort(
        name=f"{device.directory.name}:{port.name}",
        device=device.directory.name,
        port=int(port.name),
        state=_state_word(port / "state"),
        physical_state=_state_word(port / "phys_state"),
        link_layer=link_layer,
        rate_gbit_s=_rate_gbit_s(device, port, link_layer),
        subnet_prefix=gids[0].gid[:19] if gids and link_layer == "InfiniBand" else None,
        gids=gids,
        netdev=_netdev(device.directory, int(port.name), gids),
        firmware=read_text(device.directory / "fw_ver"),
        pci=device.pci,
        nvswitch_management=device.nvswitch_management,
        open_error=device.open_error,
        management_only=device.management_only,
        subnet_manager_lid=_lid(port / "sm_lid"),
        adapter_guid=None if guid == EMPTY_GUID else guid,
        partition_keys=_partition_keys(port) if link_layer == "InfiniBand" else [],
    )


def _rate_gbit_s(device: _Device, port: Path, link_layer: str | None) -> float | None:
    """Return a port's rate, taking a RoCE port's from its netdev unless the adapter is Mellanox's.

    mlx5 works out the rate itself. For other drivers, kernels before 6.6 report anything over 40 Gb/s as 100.
    """
    if link_layer == "Ethernet" and device.pci and device.pci.vendor_id != MELLANOX:
        for interface in _own_interfaces(device.directory, int(port.name)):
            if speed_mbit_s := read_number(interface / "speed"):
                return speed_mbit_s / 1000
    return read_number(port / "rate")


def _own_interfaces(device: Path, port: int) -> list[Path]:
    """Return the netdevs of one port, since a PCI function can have a netdev for each of its ports."""
    interfaces = children(device / "device/net")
    return [each for each in interfaces if (read_integer(each / "dev_port") or 0) == port - 1]


def _lid(path: Path) -> int | None:
    """Read a LID. Zero gives None, as on every Ethernet port."""
    return int(read_text(path) or "0", 16) or None


def _partition_keys(port: Path) -> list[int]:
    """Read a port's partition keys up to the last one in use, or none if the table cannot be read whole."""
    try:
        keys = [int(read_text(entry) or "", 16) for entry in children(port / "pkeys")]
    except ValueError:
        return []
    while len(keys) > 1 and not keys[-1]:
        keys.pop()
    return keys


def _state_word(path: Path) -> str | None:
    return (read_text(path) or "").partition(": ")[2] or None


def _gids(port: Path) -> list[Gid]:
    table = ((entry.name, read_text(entry)) for entry in children(port / "gids"))
    return [
        Gid(int(index), gid, read_text(port / "gid_attrs/types" / index), read_text(port / "gid_attrs/ndevs" / index))
        for index, gid in table
        if gid and not gid.endswith(EMPTY_GUID)
    ]


def _netdev(device: Path, port: int, gids: list[Gid]) -> str | None:
    named = [gid.netdev for gid in gids if gid.netdev]
    on_function = [interface.name for interface in _own_interfaces(device, port)]
    # Soft-RoCE names its netdev in `parent`.
    return next(iter(named), None) or read_text(device / "parent") or next(iter(on_function), None)
