"""The node as the check sees it. It reads only what the saved plan names, to stay quick."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..._model.health import Standard
from ..._model.pci import PciDevice
from ..._model.pcie import REDIRECT_BITS, crossed_bridges
from ..._system import process
from ..._system.sysfs import read_number, read_text
from ..gpu.devices import find_gpus
from ..gpu.discovery import driver_for
from ..gpu.driver import Run
from ..pci import read_pci_device
from ..pcie import read_pcie


@dataclass(frozen=True)
class Rail:
    name: str
    is_gone: bool
    state: str | None
    rate_gbit_s: float | None
    pci: PciDevice | None


class Node:
    def __init__(self, plan: Mapping[str, Any], root: Path = Path("/"), run: Run = process.run) -> None:
        self.plan, self.root, self.sys = plan, root, root / "sys"
        self.gpus = find_gpus(self.sys)
        self.driver = driver_for(self.gpus, self.sys, root / "proc", run)

    def rails(self) -> list[Rail]:
        rails = []
        for name in (rail["name"] for rail in self.plan["rails"]):
            device_name, _, number = name.rpartition(":")
            device = self.sys / "class/infiniband" / device_name
            port = device / "ports" / number
            state = (read_text(port / "state") or "").rpartition(": ")[2] or None
            rail = Rail(
                name=name,
                is_gone=not port.exists(),
                state=state,
                rate_gbit_s=read_number(port / "rate"),
                pci=read_pci_device(device / "device"),
            )
            rails.append(rail)
        return rails

    def has_gpudirect(self) -> bool:
        facts = self.driver.read_peer_memory()
        return facts.loaded or facts.legacy_loaded or facts.can_use_dmabuf

    def standard(self, timeout_seconds: float) -> Standard:
        """Return what the node has now, as a standard to compare it with later."""
        rails = self.rails()
        adapters = {rail.name: rail.pci for rail in rails if rail.pci}
        devices = adapters | {gpu.address: gpu for gpu in self.gpus}
        controls = read_pcie(list(devices.values()), self.sys, self.root / "proc").acs_controls
        crossed = crossed_bridges(self.gpus, list(adapters.values()))
        return Standard(
            gpus=[gpu.address for gpu in self.gpus],
            rates_gbit_s={rail.name: rail.rate_gbit_s or 0 for rail in rails},
            pcie_widths={name: device.link_width or 0 for name, device in devices.items()},
            pcie_speeds_gt_s={name: device.link_speed_gt_s or 0 for name, device in adapters.items()},
            direct_bridges=sorted(each for each in crossed & controls.keys() if not controls[each] & REDIRECT_BITS),
            has_gpudirect=bool(self.gpus and rails) and self.has_gpudirect(),
            timeout_seconds=timeout_seconds,
        )
