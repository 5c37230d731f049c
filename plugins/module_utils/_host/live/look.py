"""Look at a host while a job runs on it. Nothing is started, written or left behind."""

from __future__ import annotations

import functools
import hashlib
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..._model.gpu_activity import Activity
from ..._model.live import Look, RasAnswer, Surroundings
from ..._model.rdma import RdmaFacts
from ..._system import process
from ..._system.sysfs import SYS
from ..gpu.devices import find_gpus
from ..gpu.discovery import driver_for, read_gpu_status, read_gpus
from ..processes import PROC
from ..rdma import read_rdma
from ..switches import read_cabling
from .dumps import read_dumps
from .ports import look_at_ports
from .processes import find_ranks, read_settings
from .ras_client import ask_ras, find_endpoints
from .sockets import addresses_of

KERNEL_LOG_SECONDS = 30
MAX_KERNEL_LINES = 200
MAX_KERNEL_LINE = 500


class LiveHost:
    def __init__(self, sys: Path = SYS, proc: Path = PROC) -> None:
        self._sys, self._proc = sys, proc
        # The GPUs' health and their activity come from one answer of a slow tool.
        self._run_once = functools.cache(process.run)
        self._gpus = find_gpus(sys)
        self._driver = driver_for(self._gpus, sys, proc, self._run)
        self._activity = self._driver.read_activity() if self._gpus else Activity()
        self._read_at = time.monotonic()
        self._ranks = find_ranks(proc, self._driver.vendor, computing=self._activity.pids)

    def first_look(self) -> Look:
        rdma = read_rdma(self._sys)
        return replace(self._look(rdma), surroundings=self._surroundings(rdma))

    def second_look(self, *, kernel_mark: str | None, rank_numbers: Mapping[int, int]) -> Look:
        dumps, unused = read_dumps(self._ranks, rank_numbers)
        look = self._look(read_rdma(self._sys))
        return replace(look, new_kernel_lines=self._kernel_lines_after(kernel_mark), dumps=dumps, unused_dumps=unused)

    def ask_ras(self) -> RasAnswer:
        return ask_ras(find_endpoints(self._proc, self._ranks))

    def _look(self, rdma: RdmaFacts) -> Look:
        lines = self._kernel_lines()
        return Look(
            ranks=[rank.process for rank in self._ranks],
            addresses=addresses_of(self._proc / "self"),
            has_ras=bool(find_endpoints(self._proc, self._ranks)),
            ports=look_at_ports(rdma.ports, self._sys),
            driver=read_gpu_status(self._gpus, self._sys, self._run),
            activity=self._activity,
            read_at_seconds=self._read_at,
            kernel_mark=None if lines is None else _mark("".join(lines[-1:])),
        )

    def _surroundings(self, rdma: RdmaFacts) -> Surroundings:
        cabling = read_cabling(rdma)
        # Several switches on one link are heard through one that passes LLDP on, and none of them is the far end.
        heard = {interface: found[0] for interface, found in cabling.lldp.items() if len(found) == 1}
        of_ports = {port.name: heard[port.netdev] for port in rdma.ports if port.netdev and port.netdev in heard}
        gpus = read_gpus(rdma.ports, self._sys, self._run).gpus
        return Surroundings(
            planned=read_settings(Path(self._driver.vendor.settings_file)),
            switches=heard | of_ports | cabling.infiniband,
            nearest_ports={gpu.pci.address: gpu.nearest_rdma_ports for gpu in gpus},
        )

    def _kernel_lines(self) -> list[str] | None:
        log = self._run(["dmesg"], KERNEL_LOG_SECONDS)
        return log.stdout.splitlines() if log.ok else None

    def _kernel_lines_after(self, mark: str | None) -> list[str]:
        """Return the kernel's lines since the marked one. If that has left the kernel's buffer, all lines are new."""
        if mark is None:
            return []
        new = []
        for line in reversed(self._kernel_lines() or []):
            if _mark(line) == mark:
                break
            new.append(line[:MAX_KERNEL_LINE])
        # The first lines of a flood tell the most.
        return new[::-1][:MAX_KERNEL_LINES]

    def _run(self, command: Sequence[str], seconds: float) -> process.Finished:
        return self._run_once(tuple(command), seconds)


def _mark(line: str) -> str:
    return hashlib.sha256(line.encode()).hexdigest()
