"""Each check yields a line for each fault, and an Unknown for what it cannot read."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Union

from ..._model.gpu_health import gpu_faults
from ..._model.health import Standard
from ..._model.pci import PciDevice
from ..._model.pcie import IDLE_GPU_GT_S, REDIRECT_BITS
from ..._system.sysfs import children, read_number, read_text
from ..acs import read_control
from ..pci import is_off_the_bus
from .node import Node, Rail

# Provisioning writes the settings in force to this file too.
PROVISIONED_SETTINGS = "etc/gpufabric/container.env"
NETWORK_SETTINGS = ("NCCL_SOCKET_IFNAME", "NCCL_SOCKET_FAMILY", "NCCL_IB_HCA", "NCCL_IB_GID_INDEX", "NCCL_IB_DISABLE")
INACTIVE_STATES = ("DOWN", "INIT", "ARMED")


@dataclass(frozen=True)
class Unknown:
    """Something could not be read, or has a value that we do not know. That shows neither health nor a fault."""

    text: str


# A plain text reports a fault.
Lines = Iterator[Union[str, Unknown]]


def check_ports(node: Node, standard: Standard) -> Lines:
    rails = node.rails()
    if rails and not any(each.name.startswith("uverbs") for each in children(node.sys / "class/infiniband_verbs")):
        yield "the kernel offers no verbs device"
    for rail in rails:
        yield from _port_state(rail, standard)
        if rail.pci:
            yield from _narrow_link(rail.name, rail.pci, standard)
            speed, wanted = rail.pci.link_speed_gt_s, standard.pcie_speeds_gt_s.get(rail.name, 0)
            if wanted and not speed:
                yield Unknown(f"{rail.name} states no PCIe speed")
            elif speed and speed < wanted:
                yield f"{rail.name} has a PCIe link of {speed:g} GT/s, not {wanted:g}"


def check_interface(node: Node, _standard: Standard) -> Lines:
    name, wanted = node.plan["interface"], node.plan["speed_gbit_s"] or 0
    folder = node.sys / "class/net" / name
    mbit_s = read_number(folder / "speed")
    if not folder.exists():
        yield f"{name} is gone"
    elif read_text(folder / "operstate") in ("down", "lowerlayerdown"):
        yield f"{name} is down"
    elif mbit_s and mbit_s / 1000 < wanted:
        yield f"{name} runs at {mbit_s / 1000:g} Gb/s, not {wanted:g}"


def check_gpus_present(node: Node, standard: Standard) -> Lines:
    # A guest may get other addresses at each boot, so only the count decides.
    if len(node.gpus) < len(standard.gpus):
        missing = set(standard.gpus).difference(gpu.address for gpu in node.gpus)
        yield f"it has {len(node.gpus)} of {len(standard.gpus)} GPUs; gone: {', '.join(sorted(missing))}"
    for gpu in node.gpus:
        if is_off_the_bus(gpu.address, node.sys):
            yield f"GPU {gpu.address} has fallen off the bus"
        elif (gpu.link_speed_gt_s or 0) > IDLE_GPU_GT_S:
            yield from _narrow_link(gpu.address, gpu, standard, title="GPU ")


def check_gpu_health(node: Node, _standard: Standard) -> Lines:
    if not node.gpus:
        return
    status = node.driver.read_health()
    yield from (f"{fault.part} {fault.address} {fault.text}" for fault in gpu_faults(status) if fault.condemns)
    version = status.driver_version or "of unknown version"
    for gpu in status.gpus:
        if gpu.fabric_state and not gpu.has_joined_fabric:
            state = ", ".join(filter(None, (gpu.fabric_state, gpu.fabric_status)))
            yield f"GPU {gpu.address} has not joined the NVLink fabric: {state}"
        # A GPU that is split into partitions may give no count of ECC errors for the whole, however healthy it is.
        if unread := gpu.unread if gpu.mig else gpu.all_unread:
            yield Unknown(f"GPU {gpu.address}: {', '.join(unread)} (driver {version})")
    if status.error and not status.error_is_known:
        yield Unknown(status.error)
    elif status.error:
        yield f"the GPU driver does not answer: {status.error}"
    else:
        listed = {gpu.address for gpu in status.gpus}
        yield from (f"GPU {gpu.address} is not listed by its driver" for gpu in node.gpus if gpu.address not in listed)
    if status.log_error:
        yield Unknown(status.log_error)


def check_gpudirect(node: Node, standard: Standard) -> Lines:
    if standard.has_gpudirect and node.gpus and node.plan["rails"] and not node.has_gpudirect():
        yield f"RDMA has no way to GPU memory: {node.driver.vendor.peer_memory_module or 'peer memory'} is not loaded"


def check_acs(node: Node, standard: Standard) -> Lines:
    for bridge in standard.direct_bridges:
        try:
            control = read_control(bridge, node.sys)
        except FileNotFoundError:
            # The device below this bridge is gone too, and has its own line.
            continue
        except OSError as error:
            yield Unknown(f"{bridge}: {error.strerror}")
            continue
        if (control or 0) & REDIRECT_BITS:
            yield f"ACS on the bridge {bridge} sends GPU traffic through the CPU"


def check_settings(node: Node, _standard: Standard) -> Lines:
    path = node.driver.vendor.settings_file
    found, wanted = _settings(node.root / path.lstrip("/")), _settings(node.root / PROVISIONED_SETTINGS)
    if not wanted:
        yield Unknown(f"/{PROVISIONED_SETTINGS} is gone")
        return
    if not found:
        yield f"{path} is gone or empty"
        return
    for name in NETWORK_SETTINGS:
        if found.get(name) != wanted.get(name):
            yield f"{path}: {name} is {found.get(name, 'not set')}, and was provisioned as {wanted.get(name, 'unset')}"


CHECKS: dict[str, Callable[[Node, Standard], Lines]] = {
    "GPUs": check_gpus_present,
    "GPU health": check_gpu_health,
    "RDMA ports": check_ports,
    "the socket interface": check_interface,
    "GPUDirect": check_gpudirect,
    "ACS": check_acs,
    "NCCL's settings": check_settings,
}


def _port_state(rail: Rail, standard: Standard) -> Lines:
    wanted = standard.rates_gbit_s.get(rail.name, 0)
    if rail.is_gone:
        yield f"{rail.name} is gone"
    elif rail.state in INACTIVE_STATES:
        yield f"{rail.name} is {rail.state}"
    elif rail.state != "ACTIVE":
        yield Unknown(f"the state of {rail.name} is {rail.state or 'unreadable'}")
    elif wanted and not rail.rate_gbit_s:
        yield Unknown(f"{rail.name} states no rate")
    elif rail.rate_gbit_s and rail.rate_gbit_s < wanted:
        yield f"{rail.name} runs at {rail.rate_gbit_s:g} Gb/s, not {wanted:g}"


def _narrow_link(name: str, device: PciDevice, standard: Standard, title: str = "") -> Lines:
    wanted = standard.pcie_widths.get(name, 0)
    if wanted and not device.link_width:
        yield Unknown(f"{title}{name} states no PCIe width")
    elif device.link_width and device.link_width < wanted:
        yield f"{title}{name} has a PCIe link of x{device.link_width}, not x{wanted}"


def _settings(path: Path) -> dict[str, str]:
    """Read a file of settings. As in NCCL, the first line for each name wins."""
    # A file that is there and cannot be read raises, and so counts as unknown.
    text = path.read_bytes().decode(errors="replace") if path.exists() else ""
    return dict(reversed(re.findall(r"^(\w+)=(.*?)\s*$", text, re.MULTILINE)))
