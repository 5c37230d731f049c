"""NVIDIA's GPUs, through nvidia-smi."""

from __future__ import annotations

import contextlib
import csv
import os
import re
import time
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from ..._model.gpu import DriverStatus, GpuIdentity, GpuStatus
from ..._model.gpu_activity import Activity
from ..._model.gpu_links import GpuFabric, Imex, Interconnect, LinkCounters
from ..._model.gpu_vendors import NVIDIA
from ..._model.pci import sysfs_address
from ..._model.peermem import PeermemFacts
from ..._parsers.nvidia_smi_activity import parse_activity
from ..._parsers.nvidia_smi_health import HEALTH_FIELDS, REMAP_FIELDS, RESET_FIELDS, parse_health_query
from ..._parsers.nvidia_smi_links import parse_nvlink_errors, parse_nvlink_status, parse_p2p, parse_topology
from ..._parsers.nvidia_smi_status import parse_gpu_status
from ..._parsers.nvidia_smi_values import LOST_GPU, names_a_driver_fault
from ..._parsers.output import OutputError
from ..._parsers.xids import parse_xids
from ..._system.process import MAX_MESSAGE_CHARACTERS, Finished
from ..._system.rights import is_in_pod
from ..._system.sysfs import children, read_text
from ..pci import find_pci_devices
from ..peermem import read_peermem
from ..processes import running_programs
from . import nvlink
from .driver import Run

NVSWITCH_CLASS = "0x0680"
# DGX Spark's GPU shares the CPU's memory, and has no GPUDirect RDMA.
GB10 = "0x2e12"
TOOL_SECONDS = 30
QUERY_FIELDS = ("pci.bus_id", "name", "uuid", "driver_version")
UVM_DEVICE = "/dev/nvidia-uvm"
# The kernel keeps 15 characters of a process's name.
FABRIC_MANAGER = "nv-fabricmanage"
IMEX = "nvidia-imex"
IMEX_PEERS = "etc/nvidia-imex/nodes_config.cfg"
# Schedulers make the other channels, for one job each.
IMEX_CHANNEL = "dev/nvidia-caps-imex-channels/channel0"


class NvidiaDriver:
    vendor = NVIDIA

    def __init__(self, sys: Path, proc: Path, run: Run) -> None:
        self._sys, self._proc, self._run = sys, proc, run

    def identify(self) -> tuple[dict[str, GpuIdentity], str | None]:
        answer = self._query()
        identities = {}
        for index, (address, fields) in enumerate(sorted(parse_gpu_query(answer.stdout).items())):
            identities[address] = GpuIdentity(
                index=index,
                model=fields.get("name"),
                uuid=fields.get("uuid"),
                driver_version=fields.get("driver_version", "").partition(" ")[0] or self._version(),
            )
        return identities, None if answer.ok and identities else answer.message

    def why_busy(self) -> str | None:
        answer = self._smi("--query-compute-apps=pid", "--format=csv,noheader")
        lines = [line.strip() for line in answer.stdout.splitlines() if line.strip()]
        for line in lines if answer.ok else ():
            # A process in another PID namespace is listed as [N/A]. A GPU that is lost runs none.
            if re.fullmatch(r"\d+|\[.*\]", line) and not LOST_GPU.search(line):
                return f"nvidia-smi lists a compute process ({line})"
        if answer.ok and not lines:
            return None
        for process in children(self._proc):
            if process.name.isdigit() and _holds_uvm(process):
                return f"process {process.name} holds {UVM_DEVICE}"
        return None

    def why_busy_among(self, addresses: Collection[str]) -> str | None:
        answer = self._smi("--query-compute-apps=gpu_bus_id,pid", "--format=csv,noheader")
        for bus, process in re.findall(r"^([0-9A-Fa-f:.]+), (\S+)", answer.stdout, re.MULTILINE):
            if sysfs_address(bus) in addresses:
                return f"nvidia-smi lists a compute process ({process})"
        # In a pod the tool may list none, and every process that we can see there is the job's.
        if is_in_pod() or not answer.ok:
            for holder in children(self._proc):
                if holder.name.isdigit() and _holds_uvm(holder):
                    return f"process {holder.name} holds {UVM_DEVICE}"
        return None

    def read_status(self) -> DriverStatus:
        answer = self._smi("-q", "-x")
        try:
            status = parse_gpu_status(answer.stdout)
        except OutputError as error:
            words = str(error) if answer.ok else answer.message
            # A lost GPU can crash the tool in the middle of its document.
            is_known = names_a_driver_fault(answer.stdout + answer.stderr)
            status = DriverStatus(self._version(), error=words, error_is_known=is_known)
        return self._with_kernel_log(status)

    def read_health(self) -> DriverStatus:
        """Read the GPUs' health with a query, because `-q -x` takes seconds on eight GPUs.

        A query fails on a field that this driver lacks, so it is repeated without that field.
        """
        # The log comes first, because a GPU that has logged an error may hang the tool.
        logged = self._with_kernel_log(DriverStatus(self._version()))
        fields = [*HEALTH_FIELDS, *(RESET_FIELDS if logged.logged_errors else ())]
        while True:
            answer = self._smi(f"--query-gpu={','.join(fields)}", "--format=csv,noheader")
            lacking = [] if answer.ok else [field for field in fields[1:] if f'"{field}"' in answer.message]
            if not lacking:
                break
            fields.remove(lacking[0])
        gpus, strange_lines = parse_health_query(answer.stdout, fields)
        if answer.ok and gpus and not strange_lines:
            return replace(logged, gpus=gpus if REMAP_FIELDS[1] in fields else self._with_remaps(gpus))
        error = " ".join([*strange_lines, answer.stderr]).strip() if gpus else ""
        error = (error or answer.message)[:MAX_MESSAGE_CHARACTERS]
        return replace(logged, gpus=gpus, error=error, error_is_known=names_a_driver_fault(error))

    def read_activity(self) -> Activity:
        listed = self._smi("--query-compute-apps=pid", "--format=csv,noheader").stdout
        pids = [int(pid) for pid in re.findall(r"^ *([0-9]{1,10}) *$", listed, re.MULTILINE)]
        return Activity(parse_activity(self._smi("-q", "-x").stdout), pids)

    def read_interconnect(self) -> Interconnect:
        try:
            listed = parse_gpu_query(_printed(self._query()))
            topology = parse_topology(_printed(self._smi("topo", "-m")))
            access = parse_p2p(_printed(self._smi("topo", "-p2p", "r")))
            pairs = nvlink.gpu_pairs(list(listed), topology, access)
        except OutputError as error:
            return Interconnect(error=self._with_version(error))
        try:
            statuses = parse_nvlink_status(_printed(self._smi("nvlink", "-s")))
            return Interconnect(pairs, nvlink.link_rates(_addresses_by_uuid(listed), statuses))
        except OutputError as error:
            # For GPUs without NVLink, some drivers print nothing.
            return Interconnect(pairs, error=self._with_version(error) if any(pair.links for pair in pairs) else None)

    def read_link_counters(self) -> LinkCounters:
        try:
            addresses = _addresses_by_uuid(parse_gpu_query(_printed(self._query())))
            by_uuid = parse_nvlink_errors(_printed(self._smi("nvlink", "-e")))
        except OutputError as error:
            found = self.read_interconnect()
            has_no_links = not found.error and not any(found.link_rates.values())
            return LinkCounters(error=None if has_no_links else self._with_version(error))
        counters = LinkCounters(read_at_seconds=time.monotonic())
        for uuid, address in addresses.items():
            if critical := nvlink.critical_counters(by_uuid.get(uuid, {})):
                counters.critical[address] = critical
                counters.correctable[address] = nvlink.correctable_counters(by_uuid[uuid])
        uncounted = set(addresses.values()).difference(counters.critical)
        rates = self.read_interconnect().link_rates if uncounted else {}
        if unread := sorted(address for address in uncounted if rates.get(address)):
            error_text = f"nvidia-smi shows no counter that we know for {', '.join(unread)}."
            return replace(counters, error=self._with_version(error_text))
        return counters

    def hold_open(self) -> None:
        """Keep the GPUs open.

        Without persistence mode, the driver forgets a GPU's errors when its last user closes it.
        """
        for device in (self._sys.parent / "dev").glob("nvidia[0-9]*"):
            with contextlib.suppress(OSError):
                os.open(device, os.O_RDONLY)

    def read_fabric(self) -> GpuFabric:
        root, programs = self._sys.parent, running_programs(self._proc)
        peers = re.findall(r"^[ \t]*([^#\s]+)", read_text(root / IMEX_PEERS) or "", re.MULTILINE)
        return GpuFabric(
            switches=len(find_pci_devices(_is_nvswitch, self._sys)),
            manager_runs=FABRIC_MANAGER in programs,
            imex=Imex(runs=IMEX in programs, has_channel=(root / IMEX_CHANNEL).exists(), peers=peers),
        )

    def read_peer_memory(self) -> PeermemFacts:
        facts = read_peermem(self._sys, self._proc, self._run)
        return replace(facts, supported=not find_pci_devices(_is_gb10, self._sys))

    def _with_remaps(self, gpus: list[GpuStatus]) -> list[GpuStatus]:
        answer = self._smi(f"--query-remapped-rows={','.join(REMAP_FIELDS)}", "--format=csv,noheader")
        by_address = {each.address: each for each in parse_health_query(answer.stdout, REMAP_FIELDS)[0]}
        merged = []
        for gpu in gpus:
            rows = by_address.get(gpu.address) or GpuStatus(gpu.address, unread=["remapped_rows is not given"])
            pending = gpu.remap_pending or rows.remap_pending
            unread = [*gpu.unread, *rows.unread]
            merged.append(replace(gpu, remap_pending=pending, remap_failed=rows.remap_failed, unread=unread))
        return merged

    def _version(self) -> str | None:
        """Return the kernel module's version, which is nvidia-smi's too and can be read when that does not answer."""
        return read_text(self._sys / "module/nvidia/version")

    def _with_version(self, error: OutputError | str) -> str:
        version = self._version()
        return f"{error} (driver {version})" if version else str(error)

    def _with_kernel_log(self, status: DriverStatus) -> DriverStatus:
        log = self._run(["dmesg"], TOOL_SECONDS)
        return replace(status, logged_errors=parse_xids(log.stdout), log_error=None if log.ok else log.message)

    def _query(self) -> Finished:
        answer = self._smi(f"--query-gpu={','.join(QUERY_FIELDS)}", "--format=csv,noheader")
        # Driver 610 deprecates the last field, and says that CUDA 14 will remove it.
        if not answer.ok and f'"{QUERY_FIELDS[-1]}"' in answer.message:
            return self._smi(f"--query-gpu={','.join(QUERY_FIELDS[:-1])}", "--format=csv,noheader")
        return answer

    def _smi(self, *arguments: str) -> Finished:
        return self._run(["nvidia-smi", *arguments], TOOL_SECONDS)


def parse_gpu_query(text: str) -> dict[str, dict[str, str]]:
    """Return each GPU's known fields, by its address as sysfs spells it. nvidia-smi brackets what it does not know."""
    described = {}
    for row in csv.reader(text.splitlines(), skipinitialspace=True):
        if len(QUERY_FIELDS) - len(row) in (0, 1) and row[0].count(":") == 2 and " " not in row[0]:
            known = {name: value for name, value in zip(QUERY_FIELDS, row) if not value.startswith(("[", "N/A"))}
            described[sysfs_address(row[0])] = known
    return described


def _printed(answer: Finished) -> str:
    if not answer.ok:
        raise OutputError(answer.message)
    return answer.stdout


def _addresses_by_uuid(listed: dict[str, dict[str, str]]) -> dict[str, str]:
    return {fields["uuid"]: address for address, fields in listed.items() if "uuid" in fields}


def _is_nvswitch(vendor_id: str, _device_id: str, pci_class: str) -> bool:
    return vendor_id == NVIDIA.pci_vendor_id and pci_class.startswith(NVSWITCH_CLASS)


def _is_gb10(vendor_id: str, device_id: str, _pci_class: str) -> bool:
    return (vendor_id, device_id) == (NVIDIA.pci_vendor_id, GB10)


def _holds_uvm(process: Path) -> bool:
    for descriptor in children(process / "fd"):
        with contextlib.suppress(OSError):
            if os.readlink(descriptor) == UVM_DEVICE:
                return True
    return False
