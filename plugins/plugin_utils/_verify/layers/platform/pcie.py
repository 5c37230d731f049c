"""The layer `platform`, on the PCIe links of adapters and GPUs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

from .....module_utils._model.pci import PciDevice, pcie_gbit_s
from .....module_utils._model.pcie import IDLE_GPU_GT_S
from ...._core import subjects
from ...._core.checks.platform import PlatformCheck
from ...._core.findings import Finding
from ...fleet import Host
from ...limits import PCIE_PAYLOAD_SHARE, Hardware, usual

BEST = "what comparable hosts have in this slot"
MAJORITY = "what most comparable devices have"


class _Widths:
    """How wide a link should be: as the widest in the same slot of a comparable host, and as most of its model."""

    def __init__(self, devices: Iterable[tuple[Hashable, PciDevice]]) -> None:
        self._widest: dict[Hashable, int] = defaultdict(int)
        widths = []
        for slot, device in devices:
            self._widest[slot] = max(self._widest[slot], device.link_width or 0)
            widths.append((device.device_id, device.link_width))
        self._usual = usual(widths)

    def why_too_narrow(self, slot: Hashable, device: PciDevice) -> str | None:
        width = device.link_width or 0
        if width < self._usual.get(device.device_id, 0):
            return MAJORITY
        return BEST if width < self._widest[slot] else None


def adapter_link_findings(hosts: Sequence[Host], hardware: Hardware) -> Iterator[Finding]:
    adapters = []
    for host in hosts:
        for rail in host.working_rails:
            if adapter := host.ports[rail.name].pci:
                adapters.append((host, rail, (host.gpu_model, adapter.device_id, rail.name), adapter))
    widths = _Widths((slot, adapter) for _, _, slot, adapter in adapters)
    speeds = usual((adapter.device_id, adapter.link_speed_gt_s) for _, _, _, adapter in adapters)
    for host, rail, slot, adapter in adapters:
        now = pcie_gbit_s(adapter.link_speed_gt_s, adapter.link_width)
        top = pcie_gbit_s(adapter.max_link_speed_gt_s, adapter.max_link_width)
        if now is None or top is None or now >= top:
            continue
        # A slow slot that all hosts have, and that still carries the port's rate, is how the machine is built.
        basis = widths.why_too_narrow(slot, adapter)
        if (adapter.link_speed_gt_s or 0) < speeds[adapter.device_id]:
            basis = MAJORITY
        if not rail.bond and PCIE_PAYLOAD_SHARE * now < hardware.port_gbit_s(host, rail):
            basis = "the adapter's own maximum"
        if basis is None:
            continue
        yield Finding(
            check=PlatformCheck.PCIE_LINK,
            status="fail",
            subject=subjects.Port(host.name, rail.name),
            summary=(
                f"The PCIe link of {rail.name} is {_link(adapter)}, "
                f"and can be {adapter.max_link_speed_gt_s:g} GT/s x{adapter.max_link_width}."
            ),
            remedy="Reseat the adapter and its riser, and check the slot's settings in the firmware.",
            measured=round(now),
            limit=round(top),
            unit="Gb/s",
            basis=basis,
        )


def gpu_link_findings(hosts: Sequence[Host], hardware: Hardware) -> Iterator[Finding]:
    gpus = []
    # Grace reaches its GPUs by another link.
    for host in (host for host in hosts if not host.is_arm):
        for place, gpu in enumerate(each.pci for each in host.gpu.gpus):
            gpus.append((host, (host.gpu_model, len(host.gpu.gpus), place), gpu))
    widths = _Widths((slot, gpu) for _, slot, gpu in gpus)
    for host, slot, gpu in gpus:
        if not (gpu.link_width and gpu.link_speed_gt_s and gpu.link_width < (gpu.max_link_width or 0)):
            continue
        basis = widths.why_too_narrow(slot, gpu) if gpu.link_speed_gt_s > IDLE_GPU_GT_S else None
        # A cloud builds its machines so, and the guest cannot see the slot.
        if basis is None and gpu.link_width == hardware.trained_width(host, gpu):
            continue
        remedy = "It may be idle, or its slot may be built so. The layer gpu_peer measures it."
        yield Finding(
            check=PlatformCheck.PCIE_LINK,
            status="fail" if basis else "warn",
            subject=subjects.Gpu(host.name, gpu.address),
            summary=f"The PCIe link of this GPU is {_link(gpu)}, and can be x{gpu.max_link_width}.",
            remedy="Reseat the GPU and its riser." if basis else remedy,
            measured=gpu.link_width,
            limit=gpu.max_link_width,
            unit="lanes",
            basis=basis,
        )


def _link(device: PciDevice) -> str:
    return f"{device.link_speed_gt_s:g} GT/s x{device.link_width}"
