"""AMD's Instinct GPUs, through what amdgpu shows in sysfs. That needs no ROCm on the node."""

from __future__ import annotations

import itertools
import os
import re
import time
from collections.abc import Collection
from pathlib import Path

from ..._model.gpu import DriverStatus, GpuIdentity, GpuStatus
from ..._model.gpu_activity import Activity, GpuActivity
from ..._model.gpu_links import GpuFabric, GpuPair, Interconnect, LinkCounters
from ..._model.gpu_vendors import AMD
from ..._model.peermem import PeermemFacts
from ..._system.sysfs import children, read_integer, read_text

# KFD's type of link, and its weight for one hop.
XGMI, ONE_HOP = 11, 15
# MI300X and MI325X, with their virtual functions. KFD's own figure is a constant that differs between kernels.
XGMI_GBYTE_S = dict.fromkeys(("0x74a1", "0x74b5", "0x74a5", "0x74b9"), 64.0)
WHOLE_GPU = "SPX"
# Newer drivers give MI300X and its successors the second name in place of the first.
ERROR_COUNTER = re.compile(r"(\w+)_err_count|aca_(\w+)")
# This is xGMI's name among the blocks that count errors.
XGMI_BLOCK = "xgmi_wafl"
# Where RCCL looks for GPUDirect RDMA: a marker in one of three folders, or else the symbol.
PEER_MARKER, PEER_MARKER_FOLDERS = "memory_peers/amdkfd/version", ("kernel/mm", "kernel", ".")
PEER_SYMBOL = " ib_register_peer_memory_client"
NO_GPU = "amdgpu drives no GPU"


class AmdDriver:
    vendor = AMD

    def __init__(self, sys: Path, proc: Path) -> None:
        self._sys, self._proc = sys, proc
        # KFD is the compute half of amdgpu.
        self._kfd = sys / "class/kfd/kfd"

    def identify(self) -> tuple[dict[str, GpuIdentity], str | None]:
        identities = {}
        # HIP numbers the GPUs as KFD does, which need not be the order of their addresses.
        for index, address in enumerate(self._nodes().values()):
            device = self._device(address)
            unique_id = read_text(device / "unique_id")
            identities[address] = GpuIdentity(
                index=index,
                model=read_text(device / "product_name"),
                uuid=f"GPU-{unique_id}" if unique_id else None,
                driver_version=self._version(),
            )
        return identities, None if identities else NO_GPU

    def why_busy(self) -> str | None:
        pids = self._computing()
        return f"process {pids[0]} computes on an AMD GPU" if pids else None

    def why_busy_among(self, addresses: Collection[str]) -> str | None:
        nodes = [number for number, address in self._nodes().items() if address in addresses]
        gpu_ids = {read_text(self._kfd / f"topology/nodes/{number}/gpu_id") for number in nodes}
        for process in children(self._kfd / "proc"):
            has_memory = any(read_integer(process / f"vram_{gpu_id}") for gpu_id in gpu_ids)
            if has_memory or any(read_text(queue / "gpuid") in gpu_ids for queue in children(process / "queues")):
                return f"process {process.name} computes on an AMD GPU"
        return None

    def read_status(self) -> DriverStatus:
        # The further partitions of a split GPU have addresses that are on no bus.
        addresses = [address for address in self._nodes().values() if self._device(address).exists()]
        gpus = [self._status(address) for address in sorted(addresses)]
        return DriverStatus(self._version(), gpus=gpus, error=None if gpus else NO_GPU, error_is_known=not gpus)

    def read_health(self) -> DriverStatus:
        return self.read_status()

    def read_activity(self) -> Activity:
        gpus = []
        for index, address in enumerate(self._nodes().values()):
            device = self._device(address)
            activity = GpuActivity(
                address=address,
                index=index,
                use_percent=read_integer(device / "gpu_busy_percent"),
                clock_mhz=_millionths(device, "freq1_input"),
                power_w=_millionths(device, "power1_input") or _millionths(device, "power1_average"),
                power_limit_w=_millionths(device, "power1_cap"),
            )
            gpus.append(activity)
        return Activity(gpus, self._computing())

    def read_interconnect(self) -> Interconnect:
        nodes = self._nodes()
        if not nodes:
            return Interconnect(error=NO_GPU)
        links = {address: self._xgmi_links(number, nodes) for number, address in nodes.items()}
        pairs = []
        for one, other in itertools.combinations(sorted(links), 2):
            count = min(links[one].get(other, 0), links[other].get(one, 0))
            pairs.append(GpuPair(one, other, links=count, path=f"XGMI{count}" if count else "PCIE"))
        rates = {}
        for address, peers in links.items():
            rate = XGMI_GBYTE_S.get(read_text(self._device(address) / "device") or "", 0.0)
            rates[address] = [rate] * sum(peers.values())
        return Interconnect(pairs, rates)

    def read_link_counters(self) -> LinkCounters:
        counters = LinkCounters(read_at_seconds=time.monotonic())
        for address in self._nodes().values():
            # A virtual function counts nothing, which the GPU's status says.
            errors = _error_counts(self._device(address)).get(XGMI_BLOCK, {})
            counters.critical[address] = {"uncorrectable": errors["ue"]} if "ue" in errors else {}
            counters.correctable[address] = {"correctable": errors["ce"]} if "ce" in errors else {}
        return counters

    def hold_open(self) -> None:
        """Do nothing, because amdgpu keeps its counts for as long as it is loaded."""

    def read_fabric(self) -> GpuFabric:
        """Return an empty fabric, because xGMI joins GPUs directly and needs no service."""
        return GpuFabric()

    def read_peer_memory(self) -> PeermemFacts:
        has_marker = any((self._sys / folder / PEER_MARKER).exists() for folder in PEER_MARKER_FOLDERS)
        return PeermemFacts(
            kernel=os.uname().release,
            driver_version=self._version(),
            in_driver=True,
            loaded=has_marker or PEER_SYMBOL in (read_text(self._proc / "kallsyms") or ""),
        )

    def _computing(self) -> list[int]:
        # A monitor opens /dev/kfd too, but takes no memory and makes no queue.
        pids = []
        for process in children(self._kfd / "proc"):
            has_memory = any(read_integer(usage) for usage in process.glob("vram_*"))
            if process.name.isdigit() and (has_memory or children(process / "queues")):
                pids.append(int(process.name))
        return pids

    def _status(self, address: str) -> GpuStatus:
        device = self._device(address)
        total, used = (read_integer(device / f"mem_info_vram_{amount}") for amount in ("total", "used"))
        blocks = _error_counts(device)
        uncorrectable = [errors["ue"] for errors in blocks.values() if "ue" in errors]
        unread = [f"the count of {block} has no line ue" for block, errors in blocks.items() if "ue" not in errors]
        # A line for each page, ending in R when it is retired, P while that is pending, or F when it failed.
        pages = (read_text(device / "ras/gpu_vram_bad_pages") or "").splitlines()
        bad_pages = {page.rpartition(":")[2].strip() for page in pages}
        unread += [f"a bad page is marked {mark[:40]!r}" for mark in sorted(bad_pages - {"R", "P", "F"})]
        return GpuStatus(
            address=address,
            name=read_text(device / "product_name"),
            serial=read_text(device / "serial_number"),
            vbios=read_text(device / "vbios_version"),
            mig=read_text(device / "current_compute_partition") not in (None, WHOLE_GPU),
            memory_mib=total // 2**20 if total else None,
            free_memory_mib=(total - (used or 0)) // 2**20 if total else None,
            pcie_replays=read_integer(device / "pcie_replay_count"),
            uncorrectable_errors=sum(uncorrectable) if uncorrectable else None,
            remap_pending="P" in bad_pages,
            remap_failed="F" in bad_pages,
            unread=unread,
        )

    def _xgmi_links(self, number: int, nodes: dict[int, str]) -> dict[str, int]:
        """Return how many links lead straight from a KFD node to each other GPU."""
        counts = {}
        for folder in children(self._kfd / f"topology/nodes/{number}/io_links"):
            link = _properties(folder)
            if link.get("type") == XGMI and link.get("weight") == ONE_HOP and link.get("node_to") in nodes:
                # The least is what one link carries, and the most what all do. A guest is told neither.
                least, most = link.get("min_bandwidth", 0), link.get("max_bandwidth", 0)
                counts[nodes[link["node_to"]]] = most // least if least else 1
        return counts

    def _device(self, address: str) -> Path:
        return self._sys / "bus/pci/devices" / address

    def _version(self) -> str | None:
        return read_text(self._sys / "module/amdgpu/version")

    def _nodes(self) -> dict[int, str]:
        """Return the PCI address of each KFD node that is a GPU, by the node's number."""
        addresses = {}
        for node in children(self._kfd / "topology/nodes"):
            properties = _properties(node)
            if properties.get("simd_count"):
                bus, function = divmod(properties.get("location_id", 0), 256)
                domain = properties.get("domain", 0)
                addresses[int(node.name)] = f"{domain:04x}:{bus:02x}:{function >> 3:02x}.{function & 7}"
        return addresses


def _millionths(device: Path, sensor: str) -> float | None:
    """Read a sensor and divide by a million, which turns hertz into MHz and microwatts into watts."""
    readings = [read_integer(path) for path in device.glob(f"hwmon/hwmon*/{sensor}")]
    return readings[0] / 1e6 if readings and readings[0] is not None else None


def _error_counts(device: Path) -> dict[str, dict[str, int]]:
    """Return each block's error counts: uncorrectable ones under "ue", and corrected ones under "ce"."""
    blocks: dict[str, dict[str, int]] = {}
    for counter in children(device / "ras"):
        name = ERROR_COUNTER.fullmatch(counter.name)
        text = read_text(counter) if name else None
        # A block that counts nothing refuses to be read.
        if not name or text is None:
            continue
        counts = blocks.setdefault(name[1] or name[2], {})
        for kind, count in re.findall(r"^(\w+): (\d{1,20})$", text, re.MULTILINE):
            counts[kind] = max(int(count), counts.get(kind, 0))
    return blocks


def _properties(folder: Path) -> dict[str, int]:
    pairs = re.findall(r"^(\w+) (\d{1,20})$", read_text(folder / "properties") or "", re.MULTILINE)
    return {name: int(value) for name, value in pairs}
