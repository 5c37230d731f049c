"""The PCIe switches that a cloud declares to NCCL, because its virtual machines do not show them."""

from __future__ import annotations

import re
from pathlib import Path
from xml.etree import ElementTree

from .._model.pci import sysfs_address
from .._system.sysfs import read_bytes

SETTING = re.compile(r"^NCCL_TOPO_FILE=([^\r\n]+)", re.MULTILINE)
# NCCL reads this file when no other is named.
DEFAULT_FILE = "/var/run/nvidia-topologyd/virtualTopology.xml"
BRIDGE_CLASS = "0x0604"


def read_declared_switches(nccl_conf: str, root: Path = Path("/")) -> dict[str, str]:
    """Return the topmost switch above each device in NCCL's topology file, by the device's address."""
    named = SETTING.search(nccl_conf)
    path = root / (named[1] if named else DEFAULT_FILE).lstrip("/")
    try:
        system = ElementTree.fromstring(read_bytes(path))
    except ElementTree.ParseError:
        # Most hosts have no such file. With a broken one NCCL fails too, and says why.
        return {}
    switches = {}
    for top in system.findall("cpu/pci"):
        for device in top.iterfind(".//pci"):
            if not device.get("class", "").startswith(BRIDGE_CLASS):
                switches[sysfs_address(device.get("busid", ""))] = top.get("busid", "")
    return switches
