"""The collective runner that needs nothing but the node's own library."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from dataclasses import replace

from .....module_utils._model.jobs import Job, JobResult
from .....module_utils._model.probe import LIBRARY, PROBE
from .....module_utils._parsers.nccl_job import NcclJob, Process
from .....module_utils._parsers.nccl_log import NcclLog
from .....module_utils._parsers.nccl_tests import NcclTestsRun, Rank
from .....module_utils._parsers.nccl_tests_table import Row
from ...._core.findings import Finding
from ...fleet import Host
from ...run.session import Session
from ..runner import Attempt, Case, Group, Runner, environment, sizes
from .faults import HostRun, find_fault
from .orders import TOOL, Member, collective_job, every_gpu, repetition


class BuiltinRunner(Runner):
    tool = TOOL
    title = "the built-in probe"

    def needs(self, host: Host) -> list[str]:
        return [PROBE, LIBRARY]

    def prepare(self, session: Session, hosts: Group) -> list[Finding]:
        return []

    def ranks(self, group: Group) -> list[int]:
        return [len(host.gpu.gpus) for host in group]

    def job(self, group: Group, case: Case, seconds: float) -> Job:
        members = [Member(host, every_gpu(host), environment(group, case, host)) for host in group]
        return collective_job(members, case.collective, sizes=sizes(group), seconds=seconds)

    def read(self, group: Group, job: Job, result: JobResult) -> Attempt:
        runs = host_runs(group, result)
        fault = find_fault(runs, job.client.seconds)
        if fault is None:
            arguments = job.client.arguments
            table = _table(runs, collective=arguments[arguments.index("--name") + 1])
            return Attempt(NcclJob([table], None, _merged_log(runs), _processes(runs)))
        return Attempt(
            job=NcclJob([], None, _merged_log(runs), []) if fault.is_vague else None,
            error=fault.error,
            remedy=fault.remedy,
            culprit=fault.culprit,
            fault_kind=fault.fault_kind,
            evidence=fault.evidence,
            unusable=fault.unusable,
        )

    def commands(self, session: Session, group: Group, case: Case, seconds: float) -> list[str]:
        return [repetition(group, "nccl")]


def host_runs(group: Group, result: JobResult) -> list[HostRun]:
    outputs = [result.client, *result.followers]
    outputs += [None] * (len(group) - len(outputs))
    return list(map(HostRun.of, group, outputs))


def rows_of(runs: Sequence[HostRun], collective: str) -> list[Row]:
    """Return the table's rows as nccl-tests computes them, from the mean of the ranks' times."""
    workers = [worker for run in runs for worker in run.workers]
    # This share of the buffer crosses each rank's link.
    share = (len(workers) - 1) / len(workers)
    if collective == "all_reduce":
        share *= 2
    rows = []
    for timings in zip(*(worker.timings for worker in workers), strict=True):
        size = timings[0].size_bytes
        seconds = statistics.fmean(timing.seconds for timing in timings)
        gbyte_s = size / 1e9 / seconds
        row = Row(
            size_bytes=size,
            time_us=seconds * 1e6,
            algbw_gbyte_s=gbyte_s,
            busbw_gbyte_s=float(f"{gbyte_s * share:.5g}"),
            # The in-place figure is not judged, so the probe saves the time of measuring it.
            in_place_busbw_gbyte_s=math.nan,
            wrong=0,
        )
        rows.append(row)
    return rows


def _table(runs: Sequence[HostRun], *, collective: str) -> NcclTestsRun:
    ranks = [
        Rank(worker.rank, run.host.short_name, worker.pid, worker.device, bus_id=str(worker.gpu), name="")
        for run in runs
        for worker in run.workers
    ]
    return NcclTestsRun(
        ranks=len(ranks),
        hosts=[run.host.short_name for run in runs],
        devices=ranks,
        rows=rows_of(runs, collective),
        collective=collective,
        average_busbw_gbyte_s=None,
        complete=True,
        failed=False,
        error=None,
    )


def _processes(runs: Sequence[HostRun]) -> list[Process]:
    processes = []
    for output in filter(None, (run.probe for run in runs)):
        for worker in output.report.workers:
            devices = [sender.device for sender in output.senders if sender.rank == worker.rank]
            processes.append(Process(worker.rank, output.report.cpus, output.report.memlock, devices))
    return processes


def _merged_log(runs: Sequence[HostRun]) -> NcclLog:
    """Merge the NCCL logs of the hosts, each of which was read by that host's agent."""
    merged = NcclLog(hosts={}, events=[], overflowed=False, versions=[])
    for run in runs:
        if run.probe is None:
            continue
        log, name = run.probe.log, run.host.short_name
        if run.log:
            merged.hosts[name] = run.log
        merged.events.extend(replace(event, host=name) for event in log.events)
        merged.versions.extend(version for version in log.versions if version not in merged.versions)
    return merged
