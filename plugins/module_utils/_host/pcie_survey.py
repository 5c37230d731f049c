"""Everything that the role gpu_pcie knows about a node."""

from __future__ import annotations

from .._model.pci import PciDevice
from .._model.pcie import PcieSurvey
from .._model.rdma import RdmaPort
from .._model.state import SAVED_PLAN
from .._setup.boot.staging import read_boot
from .._system.state import read_state
from .gpu.devices import find_gpus
from .pcie import read_pcie
from .rdma import read_rdma


def survey_pcie(ask_loader: bool) -> PcieSurvey:
    gpus, ports = find_gpus(), port_functions(read_rdma().ports)
    saved = read_state(SAVED_PLAN)
    rails = [rail["name"] for rail in saved["rails"]] if saved else None
    return PcieSurvey(gpus, ports, read_pcie([*gpus, *ports.values()]), read_boot(ask_loader), rails)


def port_functions(ports: list[RdmaPort]) -> dict[str, PciDevice]:
    return {
        port.name: port.pci for port in ports if port.pci and not (port.nvswitch_management or port.management_only)
    }
