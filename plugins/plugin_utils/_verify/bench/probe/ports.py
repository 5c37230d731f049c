"""GPUDirect without a GPU build of perftest: an all-reduce of two ranks, each pinned to one port and its GPU.

In a ring of two, each rank sends and receives the whole buffer. So the bus bandwidth is what the port carries each way.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from .....module_utils._model.job_setup import hide_values
from .....module_utils._model.jobs import Job, JobResult
from .....module_utils._model.probe import LIBRARY, PROBE
from ...._core import subjects
from ...._core.checks.run import RunCheck
from ...._core.findings import Finding
from ...._core.limit import Limit
from ...._core.words import in_order, listing, size_text
from ...._plan.wiring import Rail
from ...._provision.nccl_content import planned_settings
from ...blame.parts import Pair, Part, Reading
from ...fleet import Host
from ...run.flows import record_of
from ...run.pairing import take_turns
from ...run.session import Session
from ..fault import Fault
from ..log_checks import departure_when_pinned
from ..port_test import TEST, UNIT, PortTest
from ..runner import START_UP_SECONDS, sizes
from .collectives import host_runs, rows_of
from .faults import HostRun, find_fault
from .library import note_library, note_own_variables
from .orders import TOOL, Member, collective_job, repetition

NEEDS = [PROBE, LIBRARY]
COLLECTIVE = "all_reduce"
MESSAGE_BYTES = 2**30
# A smaller message does not fill a port.
LIMIT_FROM_BYTES = 2**28
# Where perftest has to reach 90 % of a port's rate, NCCL has to reach 75 %, as in the layer `nccl`.
SHARE_OF_PERFTEST = 75 / 90
PINNING = {
    "NCCL_ALGO": "Ring",
    # NVLink between the hosts would carry the data instead.
    "NCCL_MNNVL_ENABLE": "0",
    # As perftest does, send from and to GPU memory at any distance.
    "NCCL_NET_GDR_LEVEL": "SYS",
    "NCCL_NET_GDR_READ": "1",
    # So that the port sets the pace, and not the few of the GPU's processors that a small job gets.
    "NCCL_MIN_NCHANNELS": "8",
}

# NCCL gives each queue pair an equal share, so it takes many for a hash to load the members evenly.
ON_A_BOND = {"NCCL_IB_QPS_PER_CONNECTION": "16"}


def can_pin(host: Host) -> bool:
    """Return whether NCCL can be held to one port on this host. A libfabric plugin chooses its adapters itself."""
    return host.traits.uses_nccl_ib


def can_measure(host: Host) -> bool:
    return can_pin(host) and all(name in host.tools for name in NEEDS)


class PinnedRuns(PortTest):
    def __init__(self, session: Session, hosts: Sequence[Host]) -> None:
        self._session, self._hosts = session, session.fleet.hosts
        self._size = min(MESSAGE_BYTES, sizes(hosts)[1])
        self._seconds = session.options.nccl_timeout_seconds or START_UP_SECONDS
        # These hosts each have a finding of their own, which would otherwise come again for every port.
        self._set_aside: set[str] = set()
        self._remedies: dict[Part, str | None] = {}
        note_own_variables(session, hosts)

    def limit(self, host: Host, rail: Rail) -> Limit:
        for_perftest = self._session.hardware.gpudirect_limit(host, rail)
        if for_perftest.value is None or host.options.gpudirect_min_gbit_s:
            return for_perftest
        if self._size < LIMIT_FROM_BYTES:
            return Limit(None, f"messages of {size_text(self._size)} are too small to fill a port")
        basis = f"for NCCL, five sixths of perftest's limit, which is {for_perftest.basis}"
        return Limit(round(SHARE_OF_PERFTEST * for_perftest.value, 3), basis)

    def measure(self, pairs: Sequence[Pair], retest: bool) -> list[list[Reading]]:
        readings = []
        for turn in take_turns(pairs):
            readings += self._run([pair for pair in turn if not any(map(self.is_gone, pair))])
        for reading in readings:
            self._session.ledger.measurements.append(record_of(TEST, UNIT, reading, self._session.rounds, retest))
        return [[reading] for reading in readings]

    def is_gone(self, part: Part) -> bool:
        return part.host in self._set_aside or self._session.is_absent(part.host)

    def known_remedy(self, part: Part) -> str | None:
        return self._remedies.get(part)

    def context(self, part: Part) -> dict[str, Any]:
        return {"tool": TOOL, "memory": "gpu", "collective": COLLECTIVE, "size_bytes": self._size, "ranks": 2}

    def commands(self, pair: Pair) -> list[str]:
        return [repetition(self._group(pair), "gpudirect")]

    def _group(self, pair: Pair) -> list[Host]:
        return [self._hosts[part.host] for part in pair]

    def _run(self, pairs: Sequence[Pair]) -> list[Reading]:
        results = self._session.run(list(map(self._job, pairs)))
        readings, unusable = [], []
        for pair, result in zip(pairs, results):
            outcome = self._read(pair, result)
            if isinstance(outcome, Fault):
                unusable.append((pair, outcome))
            elif outcome:
                readings.append(outcome)
        self._report_unusable(unusable)
        return [reading for reading in readings if not (self.is_gone(reading.source) or self.is_gone(reading.target))]

    def _job(self, pair: Pair) -> Job:
        members = []
        for host, part in zip(self._group(pair), pair):
            port = str(part.device)
            members.append(Member(host, [host.gpu_near(port).pci.address], _environment(host, port)))
        return collective_job(members, COLLECTIVE, sizes=(self._size, self._size), seconds=self._seconds)

    def _read(self, pair: Pair, result: JobResult) -> Reading | Fault | None:
        """Return the pair's reading, or a fault if the probe could not work.

        Return None when a host's own finding explains the run.
        """
        if any(map(self.is_gone, pair)):
            return None
        runs = host_runs(self._group(pair), result)
        fault = find_fault(runs, self._seconds)
        if fault and fault.unusable:
            return fault
        for part, run in zip(pair, runs):
            self._check_log(part, run, run_failed=fault is not None)
        if fault:
            culprit = next((part for part in pair if self._hosts[part.host] is fault.culprit), None)
            self._remedies |= dict.fromkeys([culprit] if culprit else pair, fault.remedy)
            return Reading(*pair, error=self._hidden(pair, fault.error), culprit=culprit, evidence=fault.evidence)
        if "nccl" not in self._session.options.layers:
            for run in runs:
                note_library(self._session, run.host, tool=TOOL, logged_version=None)
        (row,) = rows_of(runs, COLLECTIVE)
        return Reading(*pair, value=round(8 * row.busbw_gbyte_s, 6))

    def _check_log(self, part: Part, run: HostRun, *, run_failed: bool) -> None:
        if finding := departure_when_pinned(run.host, run.log, port=str(part.device), run_failed=run_failed):
            self._set_aside.add(part.host)
            self._session.ledger.add(self._session.layer, [finding])

    def _report_unusable(self, failures: Sequence[tuple[Pair, Fault]]) -> None:
        by_remedy = defaultdict(list)
        for pair, fault in failures:
            by_remedy[fault.remedy].append((pair, fault))
        for alike in by_remedy.values():
            names: set[str] = set()
            for pair, fault in alike:
                names.update([fault.culprit.name] if fault.culprit else [part.host for part in pair])
            self._set_aside |= names
            pair, fault = alike[0]
            finding = Finding(
                check=RunCheck.TOOL,
                status="fail",
                subject=subjects.host_or_group(in_order(names)),
                summary=f"On {listing(names)}, the built-in probe does not work: {self._hidden(pair, fault.error)}.",
                remedy=fault.remedy,
                commands=[repetition(self._group(pair), "gpudirect")],
            )
            self._session.ledger.add(self._session.layer, [finding])

    def _hidden(self, pair: Pair, error: str) -> str:
        for host in self._group(pair):
            error = hide_values(error, host.options.job_environment)
        return error.rstrip(".")


def _environment(host: Host, port: str) -> dict[str, str]:
    """Return the variables that pin NCCL to one port. Like perftest, they must work on an unprovisioned node."""
    variables = planned_settings(host.plan)
    if "NCCL_IB_GID_INDEX" in host.settings | host.options.job_environment:
        variables.pop("NCCL_IB_GID_INDEX", None)
    if host.rails_by_name[port].bond:
        variables |= ON_A_BOND
    variables |= host.unless_users(host.gpu.vendor.collective_environment)
    return variables | host.traits.nccl_settings([port]) | PINNING
