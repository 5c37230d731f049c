"""Find the best that each kind of part shows anywhere in the fleet, which is then expected of them all.

The best counts, because a majority can be degraded, and nothing runs faster than it was built to. Parts are alike when
they are of one model and their hosts have the same model of GPU.
"""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Hashable, Iterable

from ...module_utils._model.pci import PciDevice, pcie_gbit_s
from ...module_utils._model.pcie import IDLE_GPU_GT_S
from ...module_utils._model.rdma import RdmaPort
from .._core.majority import commonest
from .._plan.wiring import Rail
from .fleet import Host

# A port that carries this many times its stated rate must understate it. Noise is far smaller.
BEYOND_ITS_RATE = 1.1
WIDEST_LINK = 16


def hides_its_link(host: Host, device: PciDevice) -> bool:
    """Return whether the device's PCIe link is hidden, as in a guest.

    A guest sees the device's own maximum, but no real bridge to say what the slot allows.
    """
    return host.seen.pcie.pcie.machine.guest or len(device.path) <= 2


def model_of(port: RdmaPort) -> str:
    return f"{port.pci.vendor_id}:{port.pci.device_id}" if port.pci else "software"


class LikeHardware:
    """The best value for each kind of part. A method returns None where no such part states the value."""

    def __init__(self, hosts: Iterable[Host]) -> None:
        self._best: dict[Hashable, float] = {}
        self._carried: dict[Hashable, float] = {}
        widths: dict[Hashable, list[int]] = defaultdict(list)
        for host in hosts:
            for rail in host.working_rails:
                self._note(_rate_key(host, rail), rail.rate_gbit_s)
                self._note(_rate_key(host, rail), host.seen.port_speeds.get(rail.name))
                if adapter := host.ports[rail.name].pci:
                    self._note(_path_key(host, adapter), _path_gbit_s(host, adapter))
            if socket := host.plan.wiring.socket:
                self._note(_speed_key(host), socket.speed_gbit_s)
            for gpu in host.gpu.gpus:
                self._note(_path_key(host, gpu.pci), _path_gbit_s(host, gpu.pci))
                if status := host.gpu_status.get(gpu.pci.address):
                    self._note(_generation_key(host), status.pcie_max_generation)
                if gpu.pci.link_width and hides_its_link(host, gpu.pci):
                    self._note_trained_link(host, gpu.pci)
                    widths[_server_key(host)].append(gpu.pci.link_width)
        self._usual_widths = {server: commonest(found) for server, found in widths.items()}

    def note_carried(self, figures: Iterable[tuple[Host, Rail, float]]) -> bool:
        """Record the best that ports have carried, and return whether that raised the rate of any kind of port."""
        beyond = defaultdict(list)
        for host, rail, gbit_s in figures:
            stated = self.rate_gbit_s(host, rail)
            if stated and gbit_s > BEYOND_ITS_RATE * stated:
                beyond[_rate_key(host, rail)].append(gbit_s)
        before = dict(self._carried)
        for key, carried in beyond.items():
            if len(carried) > 1:
                self._carried[key] = max(round(statistics.median_low(carried)), before.get(key, 0))
        return self._carried != before

    def carried_gbit_s(self, host: Host, rail: Rail) -> float | None:
        """Return the median bandwidth of the comparable ports that have carried more than their stated rate."""
        return self._carried.get(_rate_key(host, rail)) if self._carried else None

    def rate_gbit_s(self, host: Host, rail: Rail) -> float | None:
        return self._best.get(_rate_key(host, rail))

    def socket_gbit_s(self, host: Host) -> float | None:
        return self._best.get(_speed_key(host))

    def path_gbit_s(self, host: Host, device: PciDevice) -> float | None:
        """Return the best rate, in this slot of any comparable host, of the narrowest PCIe link up to the CPU."""
        return self._best.get(_path_key(host, device))

    def gpu_pcie_generation(self, host: Host) -> float | None:
        return self._best.get(_generation_key(host))

    def gpu_trained_width(self, host: Host, gpu: PciDevice) -> int | None:
        """Return the expected width of a GPU's hidden link: the widest in its slot, or the usual in such servers."""
        in_slot = int(self._best.get(("width", _server_key(host), gpu.address), 0))
        return max(in_slot, self._usual_widths.get(_server_key(host), 0)) or None

    def gpu_trained_gt_s(self, host: Host) -> float | None:
        """Return the best speed of hidden GPU links in such servers.

        It is None if all were idle, which slows a link.
        """
        return self._best.get(("trained speed", _server_key(host)))

    def _note_trained_link(self, host: Host, gpu: PciDevice) -> None:
        self._note(("width", _server_key(host), gpu.address), gpu.link_width)
        if (gpu.link_speed_gt_s or 0) > IDLE_GPU_GT_S:
            self._note(("trained speed", _server_key(host)), gpu.link_speed_gt_s)

    def _note(self, key: Hashable, figure: float | None) -> None:
        if figure:
            self._best[key] = max(figure, self._best.get(key, 0))


def _path_gbit_s(host: Host, device: PciDevice) -> float | None:
    """Return the rate of the device's PCIe path, capped at what the CPU supports.

    On AWS's p4d a Gen4 GPU has trained with a switch that the guest does not see, under CPUs that have Gen3.
    """
    at_the_cpu = pcie_gbit_s(host.seen.pcie.pcie.machine.cpu_pcie_gt_s, WIDEST_LINK)
    return min(filter(None, (device.max_path_gbit_s, at_the_cpu)), default=None)


def _rate_key(host: Host, rail: Rail) -> Hashable:
    return "rate", host.gpu_model, model_of(host.ports[rail.name]), rail.bond


def _server_key(host: Host) -> Hashable:
    return host.gpu_model, len(host.gpu.gpus)


def _speed_key(host: Host) -> Hashable:
    return "speed", host.gpu_model, host.nic_model


def _generation_key(host: Host) -> Hashable:
    return "generation", host.gpu_model


def _path_key(host: Host, device: PciDevice) -> Hashable:
    """Return the key under which PCIe paths are compared. It has the slot, because slots may differ by design."""
    return "path", host.gpu_model, device.device_id, device.address
