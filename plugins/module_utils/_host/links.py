"""What each rail knows about its link: flaps, bit-error rates, optics, and the settings for RoCE."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from .._model.links import Link, Signal
from .._model.pci import PciDevice
from .._model.rdma import MELLANOX
from .._parsers.mlxlink import parse_mlxlink
from .._parsers.output import OutputError
from .._system.process import find_tool, run
from .._system.sysfs import SYS, children, read_integer, read_text
from .qos import read_qos

# These virtual functions cannot reach the port's registers. In a guest only the ID tells that a function is virtual.
VIRTUAL_FUNCTIONS = ("0x1012", "0x1014", "0x1016", "0x1018", "0x101a", "0x101c", "0x101e")
SIGNAL_TOOLS = ("mlxlink", "mstlink")
SIGNAL_SECONDS = 30


def read_links(rails: Mapping[str, PciDevice], sys: Path = SYS) -> dict[str, Link]:
    """Read each rail's link. mlxlink is slow, so the adapters are read in parallel, and one adapter's ports in turn."""
    adapters = defaultdict(list)
    for name, function in rails.items():
        adapters[function.address.rpartition(".")[0]].append(name)

    def read_adapter(names: list[str]) -> dict[str, Link]:
        return {name: _read_link(name, rails[name], sys) for name in names}

    links: dict[str, Link] = {}
    with ThreadPoolExecutor(max(len(adapters), 1)) as pool:
        for own in pool.map(read_adapter, adapters.values()):
            links.update(own)
    return links


def _read_link(name: str, function: PciDevice, sys: Path) -> Link:
    device_name, _, number = name.rpartition(":")
    device = sys / "class/infiniband" / device_name
    link = Link(uptime_seconds=int(time.clock_gettime(time.CLOCK_BOOTTIME)))
    is_mlx5 = function.vendor_id == MELLANOX
    if read_text(device / "ports" / number / "link_layer") != "Ethernet":
        link = replace(link, downs=read_integer(device / "ports" / number / "counters/link_downed"))
    elif interface := _interface(device, int(number)):
        qos = read_qos(interface=interface, class_file=device / "tc" / number / "traffic_class", is_mlx5=is_mlx5)
        link = replace(link, interface=interface.name, qos=qos, downs=read_integer(interface / "carrier_down_count"))
    if not is_mlx5 or function.device_id in VIRTUAL_FUNCTIONS:
        return link
    try:
        return replace(link, signal=_read_signal(function.address))
    except OutputError as error:
        return replace(link, signal_error=str(error))


def _interface(device: Path, port: int) -> Path | None:
    for interface in children(device / "device/net"):
        if (read_integer(interface / "dev_port") or 0) == port - 1:
            return interface
    return None


def _read_signal(address: str) -> Signal | None:
    tool = next(filter(find_tool, SIGNAL_TOOLS), None)
    if tool is None:
        return None
    answer = run([tool, "-d", address, "-m", "-c", "--json"], SIGNAL_SECONDS)
    if answer.code is None:
        raise OutputError(answer.message)
    return parse_mlxlink(answer.stdout + answer.stderr)
