"""Run collectives on groups of hosts with the chosen runner, and decide whether each run is valid."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ....module_utils._model.job_setup import hide_values
from ....module_utils._model.jobs import Job, JobResult
from ....module_utils._parsers.nccl_job import NcclJob
from ..._core import subjects
from ..._core.checks.jobs import JobCheck
from ..._core.checks.logs import LogCheck
from ..._core.evidence import FIGURE, UNKNOWN, Evidence
from ..._core.findings import Finding
from ..._core.vocabulary import FaultKind
from ..._core.words import counted, in_order, listing
from ..._diagnose.findings import log_findings
from ..fleet import Host
from ..layers.nccl.limits import NcclLimits
from ..layers.nccl.placement import note_placement
from ..ledger import Gap
from ..run.session import Session
from .choice import choose, runners_for
from .log_checks import departure_from_plan
from .probe.library import note_library, note_own_variables
from .runner import Attempt, Case, Group, Runner, deadline, sizes

# These causes only say that a log is short, which the run's own failure says better.
VAGUE_CAUSES = (LogCheck.STARTUP, LogCheck.NCCL_LOGGING, LogCheck.BENCHMARK_UNFINISHED)


@dataclass(frozen=True, kw_only=True)
class Result:
    # Bus bandwidth by message size.
    curve: dict[int, float] = field(default_factory=dict)
    error: str | None = None
    remedy: str | None = None
    culprit: Host | None = None
    fault_kind: FaultKind | None = None
    evidence: Evidence = FIGURE

    @property
    def size(self) -> int:
        return max(self.curve, default=0)

    @property
    def value(self) -> float | None:
        return None if self.error else self.curve[self.size]

    @property
    def details(self) -> dict[str, Any]:
        return {"curve": [list(point) for point in sorted(self.curve.items())]}


NOT_STARTED = Result(error="a host was lost or became busy", evidence=UNKNOWN)


class Collectives:
    """A layer's collective runs, either within hosts or across them. `hosts` are those that its runner can run on."""

    def __init__(self, session: Session, limits: NcclLimits, hosts: Group, *, across_hosts: bool) -> None:
        self._session, self.limits = session, limits
        runners = runners_for(session.options, hosts, across_hosts=across_hosts)
        choice = choose(session, runners, hosts)
        session.ledger.add(session.layer, choice.obstacles)
        self._runner, self.hosts = choice.runner, choice.hosts
        # These runners take over if the chosen one proves unusable before it has measured anything.
        self._reserves = runners[runners.index(choice.runner) + 1 :]
        # Hosts on which the runner could not start, or NCCL did not do what the plan says. Each has its finding.
        self.astray: set[Host] = set()
        if choice.passed_over:
            self._note_change(choice.passed_over)
        note_own_variables(session, self.hosts)

    def is_gone(self, host: Host) -> bool:
        return host in self.astray or self._session.is_absent(host.name)

    def commands(self, group: Group, case: Case) -> list[str]:
        return self._runner.commands(self._session, group, case, self._seconds(group))

    def context(self, group: Group, case: Case, size: int = 0) -> dict[str, Any]:
        return {
            "collective": case.collective,
            "memory": "gpu",
            "size_bytes": size or sizes(group)[1],
            "ranks": sum(self._runner.ranks(group)),
            "tool": self._runner.tool,
        }

    def run(self, groups: Sequence[Group], case: Case, retest: bool = False) -> list[Result]:
        """Run all the groups at once.

        A group is not started if one of its hosts has been left out, as for being busy.
        """
        is_present = [not any(self._session.is_absent(host.name) for host in group) for group in groups]
        results = iter(self._run(list(itertools.compress(groups, is_present)), case, retest))
        return [next(results) if present else NOT_STARTED for present in is_present]

    def job(self, group: Group, case: Case) -> Job:
        """Return a group's job, for a caller that runs it beside other jobs. Pass its result to `read`."""
        return self._runner.job(group, case, self._seconds(group))

    def read(self, group: Group, job: Job, result: JobResult) -> Result:
        return self._result(group, self._runner.read(group, job, result))

    def _run(self, groups: Sequence[Group], case: Case, retest: bool) -> list[Result]:
        if not groups:
            return []
        attempts = self._attempt(groups, case)
        while (unusable := self._unusable(groups, attempts)) and self._change_runner(unusable[0][1]):
            attempts = self._attempt(groups, case)
        if unusable:
            self._report_unusable(unusable, case)
        self._reserves = []

        results = [self._result(group, attempt) for group, attempt in zip(groups, attempts)]
        for group, result in zip(groups, results):
            self._record(group, case, result, retest)
        return results

    def _seconds(self, group: Group) -> float:
        return deadline(group, self.limits.expected_gbyte_s(group))

    def _attempt(self, groups: Sequence[Group], case: Case) -> list[Attempt]:
        session = self._session
        jobs = [self.job(group, case) for group in groups]
        results = session.run(jobs)
        for group, job in zip(groups, jobs):
            if session.is_absent(job.client.host) and not any(map(self.is_gone, group)):
                self._note_stranded(group, job.client.host)
        return list(map(self._runner.read, groups, jobs, results))

    def _note_stranded(self, group: Group, head: str) -> None:
        self.astray.update(group)
        gap = Gap(
            layer=self._session.layer,
            hosts=[host.name for host in group],
            summary=f"{head}, the only host that could start their ranks, was lost.",
            remedy="Run again.",
        )
        self._session.ledger.gaps.append(gap)

    def _unusable(self, groups: Sequence[Group], attempts: Sequence[Attempt]) -> list[tuple[Group, Attempt]]:
        """Return the runs in which the runner was unusable, except those that a lost host explains."""
        runs = zip(groups, attempts)
        return [(group, attempt) for group, attempt in runs if attempt.unusable and not any(map(self.is_gone, group))]

    def _change_runner(self, failure: Attempt) -> bool:
        hosts = [host for host in self.hosts if not self.is_gone(host)]
        choice = choose(self._session, self._reserves, hosts) if self._reserves else None
        if choice is None or choice.obstacles:
            return False
        reason = f"{self._runner.title} does not work: {failure.error}"
        self._runner, self._reserves = choice.runner, self._reserves[self._reserves.index(choice.runner) + 1 :]
        self._note_change(reason)
        return True

    def _note_change(self, reason: str) -> None:
        summary = f"Measured with {self._runner.title}, because {reason.rstrip('.')}."
        self._session.say(summary)
        self._session.ledger.skip(self._session.layer, summary, check=JobCheck.LAUNCH)

    def _report_unusable(self, runs: Sequence[tuple[Group, Attempt]], case: Case) -> None:
        affected: set[Host] = set()
        for group, attempt in runs:
            affected.update([attempt.culprit] if attempt.culprit else group)
        self.astray |= affected
        group, example = runs[0]
        names = in_order(host.name for host in affected)
        finding = Finding(
            check=JobCheck.LAUNCH,
            status="fail",
            subject=subjects.host_or_group(names),
            summary=f"On {listing(names)}, {self._runner.title} does not work: {str(example.error).rstrip('.')}.",
            remedy=example.remedy,
            commands=self.commands(group, case),
        )
        self._session.ledger.add(self._session.layer, [finding])

    def _result(self, group: Group, attempt: Attempt) -> Result:
        job = attempt.job
        if job is None:
            return _failure(group, attempt, attempt.error or "it printed nothing")
        error = attempt.error or _why_invalid(self._runner, group, job)
        if len(group) > 1:
            self._check_logs(group, job, run_failed=bool(error))
        if error:
            return _failure(group, attempt, error)
        if len(group) > 1:
            note_placement(self._session, group, job)
        for host in group:
            log = job.log.hosts.get(host.short_name)
            note_library(self._session, host, tool=self._runner.tool, logged_version=log.version if log else None)
        return Result(curve={row.size_bytes: row.busbw_gbyte_s for row in job.runs[0].rows})

    def _check_logs(self, group: Group, job: NcclJob, *, run_failed: bool) -> None:
        for host in group:
            if host in self.astray:
                continue
            if finding := departure_from_plan(host, job.log.hosts.get(host.short_name), run_failed=run_failed):
                self.astray.add(host)
                self._session.ledger.add(self._session.layer, [finding])

    def _record(self, group: Group, case: Case, result: Result, retest: bool) -> None:
        measurement = {
            "test": case.collective,
            "round": self._session.rounds,
            "retest": retest,
            "hosts": [host.name for host in group],
            "settings": case.settings,
        }
        if result.error:
            measurement["error"] = result.error
        else:
            measurement |= {"value": result.value, "unit": "GB/s", "size_bytes": result.size}
        self._session.ledger.measurements.append(measurement)


def _why_invalid(runner: Runner, group: Group, job: NcclJob) -> str | None:
    if not job.runs:
        return f"the output cannot be read: {job.unreadable}"
    for run in job.runs:
        if run.failed:
            return f"the run is invalid: {run.error}"
    wanted: Counter[str] = Counter()
    for host, ranks in zip(group, runner.ranks(group)):
        wanted[host.short_name] += ranks
    run = job.runs[0]
    if len(job.runs) > 1 or Counter(rank.host for rank in run.devices) != wanted:
        return (
            f"the run is invalid: it printed {counted(len(job.runs), 'table')}, "
            f"the first with {counted(run.ranks, 'rank')} on {listing(run.hosts)}, "
            f"not one with {counted(wanted.total(), 'rank')} on {listing(wanted)}"
        )
    if not run.complete:
        return "the run is invalid: its table is cut off"
    if not 0 < run.rows[-1].busbw_gbyte_s < math.inf:
        return f"the run is invalid: its bandwidth is {run.rows[-1].busbw_gbyte_s}"
    if run.rows[-1].wrong is None:
        return "the run is invalid: it did not check its values"
    return None


def _failure(group: Group, attempt: Attempt, error: str) -> Result:
    """Return a failed run's result. If the runner does not know the cause, look for it in NCCL's own log."""
    remedy, culprit, fault_kind, evidence = attempt.remedy, attempt.culprit, attempt.fault_kind, attempt.evidence
    if attempt.job and any(row.wrong for run in attempt.job.runs for row in run.rows):
        evidence = FIGURE
    if culprit is None and attempt.job and (cause := _logged_cause(attempt.job)):
        error = f"{cause.summary.rstrip('.')}; {error[:200]}"
        remedy, fault_kind = cause.remedy, cause.fault
        # A log's line may follow from trouble elsewhere, so it has to repeat as a figure does.
        evidence = FIGURE if cause.fault else evidence
        culprit = next((host for host in group if host.short_name == cause.host), None)
    # The agent has read the log unfiltered, so the error may quote the user's variables.
    for host in group:
        error = hide_values(error, host.options.job_environment)
    return Result(error=error, remedy=remedy, culprit=culprit, fault_kind=fault_kind, evidence=evidence)


def _logged_cause(job: NcclJob) -> Finding | None:
    for finding in log_findings(job.log) if job.log.events else ():
        if finding.status == "fail" and finding.check not in VAGUE_CAUSES:
            return finding
    return None
