"""What the hardware should deliver. No limit comes from a state that may itself be degraded."""

from __future__ import annotations

import functools
import statistics
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

from ...module_utils._model.pci import PciDevice, pcie_gbit_s
from .._core.limit import Limit
from .._core.majority import commonest
from .._core.words import percent
from .._plan.wiring import Rail
from .blame.parts import FEWEST_TO_COMPARE
from .fleet import Host
from .like_hardware import LikeHardware, hides_its_link

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value", bound=Hashable)

WRITE_SHARE = 0.90
PEER_SHARE = 0.75
PEER_LATENCY_FACTOR = 2
HOST_COPY_SHARE = 0.65
PCIE_PAYLOAD_SHARE = 0.85
# Two links carry at least this many times the rate of one.
SEVERAL_LINKS_FACTOR = 1.5
TCP_FAIL_SHARE, TCP_WARN_SHARE = 0.50, 0.80
PCIE_GT_S_BY_GENERATION = {1: 2.5, 2: 5.0, 3: 8.0, 4: 16.0, 5: 32.0, 6: 64.0, 7: 128.0}
UNDER_ONE_SWITCH = ("PIX", "PXB")
# In these systems the GPUs are joined to a Grace CPU by a link that is faster than any adapter.
GRACE_SUPERCHIPS = ("GH200", "GB200", "GB300")
TOO_FEW = Limit(None, "no formula covers it, and there are too few comparable parts")


def usual(pairs: Iterable[tuple[Key, Value | None]]) -> dict[Key, Value]:
    """Return the most common known value for each key. A tie goes to the greater."""
    groups = defaultdict(list)
    for key, value in pairs:
        if value is not None:
            groups[key].append(value)
    return {key: commonest(values) for key, values in groups.items()}


def payload_gbit_s(device: PciDevice) -> float | None:
    """Return the payload that the device's own PCIe link carries at its best."""
    raw = pcie_gbit_s(device.max_link_speed_gt_s, device.max_link_width)
    return PCIE_PAYLOAD_SHARE * raw if raw else None


def least(*bounds: float | None) -> float | None:
    """Return the least of the bounds that are known, or None if none is."""
    return min(filter(None, bounds), default=None)


class Hardware:
    """What each part should deliver, from its declared speed or else from the best of comparable parts."""

    def __init__(self, hosts: Iterable[Host]) -> None:
        self._hosts = list(hosts)

    @functools.cached_property
    def _like(self) -> LikeHardware:
        return LikeHardware(self._hosts)

    def note_carried(self, figures: Iterable[tuple[Host, Rail, float]]) -> bool:
        """Record the best that ports have carried, and return whether that may have raised any limit."""
        return self._like.note_carried(figures)

    def rate(self, host: Host, rail: Rail) -> float:
        """Return the rate that a rail should have.

        That is the declared rate, or else what comparable ports have carried beyond their stated rate, or else the best
        stated rate.
        """
        return host.options.rate_gbit_s or self._like.carried_gbit_s(host, rail) or self._stated_rate(host, rail)

    def has_several_links(self, host: Host, rail: Rail) -> bool:
        """Return whether a hash may spread the rail's queue pairs over a bond's members, or over several planes."""
        if rail.bond or not host.traits.may_hide_planes:
            return rail.bond
        return self.rate(host, rail) >= SEVERAL_LINKS_FACTOR * rail.rate_gbit_s > 0

    def job_rate(self, host: Host, rail: Rail) -> float | None:
        """Return the rate that NCCL is sure to get.

        It opens few queue pairs, which a bond may put all on one member.
        """
        rate = self.sure_rate(host, rail)
        return least(rate, host.ports[rail.name].rate_gbit_s) if rate and rail.bond else rate

    def sure_rate(self, host: Host, rail: Rail) -> float | None:
        """Return a rate that the port is known to reach, or None if there is none."""
        port = host.ports[rail.name]
        if port.pci is None:
            return None
        is_known = host.options.rate_gbit_s or host.traits.states_true_rate(port)
        # Where a driver states a constant, every machine that has the adapter on a GPU's switch reaches it.
        if is_known or self.is_beside_gpu(host, rail):
            return self.rate(host, rail) or None
        return None

    def top_rate(self, host: Host, rail: Rail) -> float | None:
        """Return a rate that no traffic can exceed. A port may understate its own, so its PCIe link sets the bound."""
        adapter = _sole_adapter(host, rail)
        bus = pcie_gbit_s(adapter.max_link_speed_gt_s, adapter.max_link_width) if adapter else None
        return max(bus, self.rate(host, rail), rail.rate_gbit_s) if bus else None

    def speed(self, host: Host) -> float | None:
        """Return the speed that the host's socket interface should have, in Gb/s."""
        if host.options.rate_gbit_s and not host.rails:
            return host.options.rate_gbit_s
        return self._like.socket_gbit_s(host)

    def port_gbit_s(self, host: Host, rail: Rail) -> float:
        """Return the lesser of the port's rate and the payload of its adapter's own PCIe link."""
        adapter = _sole_adapter(host, rail)
        return least(self.rate(host, rail), payload_gbit_s(adapter) if adapter else None) or 0.0

    def gpu_bus_gbit_s(self, host: Host, gpu: PciDevice) -> float | None:
        """Return the raw rate of the GPU's own PCIe link. It is None on Arm, where most GPUs use another link."""
        if host.is_arm:
            return None
        generation = int(self._like.gpu_pcie_generation(host) or 0)
        status = host.gpu_status.get(gpu.address)
        width = gpu.max_link_width or (status.pcie_max_width if status else None)
        speed = PCIE_GT_S_BY_GENERATION.get(generation, gpu.max_link_speed_gt_s)
        if hides_its_link(host, gpu):
            width = self.trained_width(host, gpu) or width
            speed = least(speed, self._like.gpu_trained_gt_s(host))
        return pcie_gbit_s(speed, width)

    def trained_width(self, host: Host, gpu: PciDevice) -> int | None:
        """Return the link width of comparable GPUs where a guest cannot see what the slot allows, or else None."""
        return self._like.gpu_trained_width(host, gpu) if hides_its_link(host, gpu) else None

    def is_beside_gpu(self, host: Host, rail: Rail) -> bool:
        if rail.name not in host.nearest_gpus:
            return False
        return host.distances[rail.name][host.nearest_gpus[rail.name]] in UNDER_ONE_SWITCH

    def ways_to_memory(self, host: Host, rail: Rail) -> tuple[Hashable, ...]:
        """Return what the port may share with others between its cable and host memory, such as a root port.

        Ports that share any of it must take turns.
        """
        port = host.ports[rail.name]
        if port.pci is None:
            return (port.device,)
        ways: list[Hashable] = [port.adapter_guid] if port.adapter_guid else []
        if port.pci.address in host.seen.declared_switches:
            ways.append(host.seen.declared_switches[port.pci.address])
        elif len(port.pci.path) > 2:
            # This is the root port, which follows the host bridge in the path.
            ways.append(port.pci.path[1])
        elif host.seen.pcie.pcie.machine.guest:
            # The PCIe switches are hidden, but no switch spans NUMA nodes.
            ways.append(("NUMA node", port.pci.numa_node))
        else:
            ways.append(port.pci.address.rpartition(".")[0])
        return tuple(ways)

    def write_limit(self, host: Host, rail: Rail) -> Limit:
        """Return the limit for RDMA writes in host memory, where every PCIe link up to the CPU counts."""
        limit = self._port_limit(host, rail)
        adapter = _sole_adapter(host, rail)
        if limit.is_users or adapter is None:
            return limit
        return _within_pcie(limit, self._like.path_gbit_s(host, adapter), "its PCIe path to the CPU")

    def gpudirect_limit(self, host: Host, rail: Rail) -> Limit:
        if host.options.gpudirect_min_gbit_s:
            return Limit.from_user(host.options.gpudirect_min_gbit_s, "gpudirect_min_gbit_s")
        index = host.nearest_gpus[rail.name]
        if self.is_beside_gpu(host, rail):
            # This traffic stays under the PCIe switch, so the links above the switch do not matter.
            bus = self.gpu_bus_gbit_s(host, host.gpu.gpus[index].pci)
            return _within_pcie(self._port_limit(host, rail), bus, "the GPU's PCIe link")
        if _is_grace_superchip(host):
            return self.write_limit(host, rail)
        distance = host.distances[rail.name][index]
        return Limit(None, f"the GPU and the port share no PCIe switch ({distance}), so there is no derived limit")

    def host_copy_limit(self, host: Host, gpu: PciDevice) -> Limit | None:
        """Return the limit for copies between the GPU and host memory, or None where no formula covers them."""
        if host.options.host_copy_min_gbyte_s:
            return Limit.from_user(host.options.host_copy_min_gbyte_s, "host_copy_min_gbyte_s")
        bus = self.gpu_bus_gbit_s(host, gpu)
        is_hidden = hides_its_link(host, gpu)
        if bus is None or (is_hidden and self._like.gpu_trained_gt_s(host) is None):
            return None
        path = "the PCIe path that comparable GPUs have trained at" if is_hidden else "its PCIe path at its best"
        return _host_copy_limit(min(bus, self._like.path_gbit_s(host, gpu) or bus) / 8, path)

    def tcp_limit(self, host: Host) -> Limit:
        if host.options.tcp_min_gbit_s:
            return Limit.from_user(host.options.tcp_min_gbit_s, "tcp_min_gbit_s")
        speed = self.speed(host)
        if speed is None:
            return Limit(None, "the link's speed is unknown")
        return Limit(TCP_FAIL_SHARE * speed, f"{percent(TCP_FAIL_SHARE)} of the link's {speed:g} Gb/s")

    def _stated_rate(self, host: Host, rail: Rail) -> float:
        return max(rail.rate_gbit_s, self._like.rate_gbit_s(host, rail) or 0)

    def _port_limit(self, host: Host, rail: Rail) -> Limit:
        if host.options.write_min_gbit_s:
            return Limit.from_user(host.options.write_min_gbit_s, "write_min_gbit_s")
        rate = self.sure_rate(host, rail)
        if rate is None:
            return Limit(None, "a software device, or one of unknown rate, has no derived limit")
        is_declared = bool(host.options.rate_gbit_s)
        if not is_declared and not host.traits.can_write(host.ports[rail.name]):
            return Limit(None, "the adapter can only send small messages, which have no derived limit")
        stated = self._stated_rate(host, rail)
        limit = _rate_limit(rate) if is_declared or rate == stated else _carried_limit(rate, stated)
        adapter = _sole_adapter(host, rail)
        if adapter is None:
            return limit
        bus = pcie_gbit_s(adapter.max_link_speed_gt_s, adapter.max_link_width)
        return _within_pcie(limit, bus, "the adapter's PCIe link")


def latency_limit(host: Host, rail: Rail) -> Limit:
    if host.options.latency_max_us:
        return Limit.from_user(host.options.latency_max_us, "latency_max_us")
    if not host.ports[rail.name].pci:
        return Limit(None, "a software device has no default")
    return host.traits.latency_limit(on_grace=_is_grace_superchip(host))


def from_peers(values: Sequence[float], noun: str) -> Limit:
    """Return a limit from the median of comparable parts, for a test that no formula covers."""
    if len(values) < FEWEST_TO_COMPARE:
        return TOO_FEW
    middle = statistics.median_high(values)
    return Limit(
        round(PEER_SHARE * middle, 3),
        f"{percent(PEER_SHARE)} of the median of {len(values)} comparable {noun}, {middle:.4g}",
    )


def latency_from_peers(values: Sequence[float]) -> Limit:
    if len(values) < FEWEST_TO_COMPARE:
        return TOO_FEW
    middle = statistics.median_low(values)
    return Limit(
        round(PEER_LATENCY_FACTOR * middle, 3), f"twice the median of {len(values)} comparable ports, {middle:.4g}"
    )


@functools.cache
def _rate_limit(gbit_s: float) -> Limit:
    return Limit(round(WRITE_SHARE * gbit_s, 3), f"{percent(WRITE_SHARE)} of the port's {gbit_s:g} Gb/s")


@functools.cache
def _carried_limit(gbit_s: float, stated_gbit_s: float) -> Limit:
    return Limit(
        round(WRITE_SHARE * gbit_s, 3),
        f"{percent(WRITE_SHARE)} of the {gbit_s:g} Gb/s that comparable ports carry, "
        f"though they state {stated_gbit_s:g}",
    )


@functools.cache
def _host_copy_limit(gbyte_s: float, path: str) -> Limit:
    return Limit(
        round(HOST_COPY_SHARE * gbyte_s, 1),
        f"{percent(HOST_COPY_SHARE)} of the {gbyte_s:.1f} GB/s of {path}",
    )


def _within_pcie(limit: Limit, raw_gbit_s: float | None, link: str) -> Limit:
    """Return the limit, or a lower one if this PCIe link cannot carry that much."""
    payload = PCIE_PAYLOAD_SHARE * (raw_gbit_s or 0)
    if not payload or limit.value is None or limit.value <= round(WRITE_SHARE * payload, 3):
        return limit
    return Limit(
        round(WRITE_SHARE * payload, 3), f"{percent(WRITE_SHARE)} of the {payload:.0f} Gb/s that {link} carries"
    )


def _sole_adapter(host: Host, rail: Rail) -> PciDevice | None:
    """Return the rail's adapter, or None for a bond, whose members may be on several."""
    return None if rail.bond else host.ports[rail.name].pci


def _is_grace_superchip(host: Host) -> bool:
    return any(name in (gpu.model or "") for gpu in host.gpu.gpus for name in GRACE_SUPERCHIPS)
