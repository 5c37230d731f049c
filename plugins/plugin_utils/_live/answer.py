"""One answer: whether the job is hung, slow or well, where the others wait, and what is different there."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from .._core import subjects
from .._core.checks.live import LiveCheck
from .._core.checks.logs import LogCheck
from .._core.findings import Finding
from .._core.playbooks import playbook
from .._core.words import NAMES_IN_A_SENTENCE, listing
from .._diagnose.causes.frameworks import UNEQUAL_COLLECTIVES
from .._diagnose.waiting.flight_recorder import Hold
from .coverage import coverage, gaps, in_words
from .gpus import gpu_findings
from .job import Job
from .ports import port_findings
from .progress import LOOK_AGAIN, Progress, part_to_judge, progress_finding, progress_of
from .settings import settings_findings
from .waiting import (
    Awaited,
    always_last,
    awaited_findings,
    awaited_in_dumps,
    find_awaited,
    find_deadlock,
    find_holds_in_dumps,
)

State = Literal["hung", "idle", "slow", "well", "unknown", "absent"]
MOST_HOSTS_IN_THE_ANSWER = 3


@dataclass(frozen=True, kw_only=True)
class JobAnswer:
    state: State
    text: str
    next_step: str
    # The most telling finding comes first.
    findings: list[Finding]
    awaited: list[Awaited] = field(default_factory=list)


def answer(job: Job, *, seconds: float, lost: Sequence[Finding], ras_errors: Sequence[str]) -> JobAnswer:
    """Return the answer about a job. `lost` has a finding for each host that could not be looked at."""
    troubles = [*gpu_findings(job), *port_findings(job), *settings_findings(job)]
    if absence := _absence(job):
        text = absence.summary if job.hosts else "No host could be looked at."
        findings = [absence, *troubles, *lost] if job.hosts else [*lost, absence]
        return JobAnswer(state="absent", text=text, next_step=str(findings[0].remedy), findings=findings)

    judged = part_to_judge(job)
    progress = progress_of(judged)
    holds = find_holds_in_dumps(job)
    awaited = _awaited(job, holds)
    if judged.only:
        # A rank that works alone in another job does not explain why this one stands still.
        awaited = [each for each in awaited if not each.is_at_work]
    stops = awaited_findings(job, awaited) or _stop_without_a_rank(job, holds)
    at_work = []
    if awaited and awaited[0].is_at_work and not holds:
        at_work, stops, progress = [replace(finding, status="warn") for finding in stops], [], "working"
    elif not stops:
        own = progress_finding(judged, progress, seconds=seconds)
        stops, troubles = ([own], troubles) if own.status == "fail" else ([], [*troubles, own])
    failures = [finding for finding in troubles if finding.status == "fail"]
    state = _state(progress, is_stopped=bool(stops), has_failures=bool(failures), is_whole=not lost)
    if progress == "idle" and stops and not (awaited or holds) and stops[0].check is LiveCheck.JOB_PROGRESS:
        state = "idle"
    leads = stops or at_work
    if state == "slow" and not at_work:
        awaited = always_last(job)
        leads = [replace(finding, status="warn") for finding in awaited_findings(job, awaited)]

    findings = [*leads, *troubles, *lost, *gaps(job, ras_errors=ras_errors)]
    looked_at = in_words(coverage(job, seconds=seconds))
    return JobAnswer(
        state=state,
        text=" ".join(_sentences(state, leads, troubles, lost, looked_at)),
        next_step=_next_step(leads, troubles, findings),
        findings=findings,
        awaited=awaited,
    )


def _absence(job: Job) -> Finding | None:
    def finding(summary: str, remedy: str) -> Finding:
        return Finding(
            check=LiveCheck.JOB_FOUND, status="fail", subject=subjects.Fleet(), summary=summary, remedy=remedy
        )

    looks = [host.second for host in job.hosts.values()]
    if job.later or any(look.ranks or look.activity.pids or look.driver.error for look in looks):
        return None
    if job.earlier or job.processes:
        return finding("The job ended while it was watched.", f"Give its output to {playbook('diagnose_nccl_log')}.")
    if any((gpu.use_percent or 0) > 0 for look in looks for gpu in look.activity.gpus):
        return None
    return finding(
        "No job was found: no process computes on these hosts' GPUs, and NCCL's RAS does not listen.",
        f"Check that these are the job's hosts. For idle hosts, run {playbook('verify_gpu_nodes')}.",
    )


def _awaited(job: Job, holds: Sequence[Hold]) -> list[Awaited]:
    """Return the ranks that the others wait for, by RAS or by the dumps.

    RAS counts what is launched. A dump also shows what has finished, so it finds a GPU that has stalled.
    """
    live = find_awaited(job)
    if live and live[0].check is LogCheck.RANK_STOPPED:
        return live
    is_telling = any(hold.kind in ("idle", "stalled") for hold in holds)
    return live if live and not is_telling else awaited_in_dumps(job, holds)


def _stop_without_a_rank(job: Job, holds: Sequence[Hold]) -> list[Finding]:
    if not holds:
        deadlock = find_deadlock(job)
        return [deadlock] if deadlock else []
    hold = holds[0]
    has_arrived = hold.kind == "arrived"
    finding = Finding(
        check=LiveCheck.JOB_PROGRESS if has_arrived else UNEQUAL_COLLECTIVES.check,
        status="fail",
        subject=subjects.Fleet(),
        summary=f"PyTorch's flight recorder shows where the waiting starts. {hold.summary}",
        remedy="End the job and verify its hosts." if has_arrived else UNEQUAL_COLLECTIVES.remedy,
        ranks=() if has_arrived else hold.ranks,
    )
    return [finding]


def _state(progress: Progress, *, is_stopped: bool, has_failures: bool, is_whole: bool) -> State:
    if is_stopped:
        return "hung"
    if has_failures:
        return "slow"
    return "well" if progress == "moving" and is_whole else "unknown"


def _sentences(
    state: State, leads: Sequence[Finding], troubles: Sequence[Finding], lost: Sequence[Finding], looked_at: str
) -> list[str]:
    openings = {
        "hung": "The job is hung.",
        "idle": "The job is doing nothing.",
        "slow": "The job is slow: something on its hosts holds it back.",
        "well": "The job is well.",
        "unknown": "Whether the job is well cannot be told.",
    }
    sentences = [openings[state]]
    shown = leads[:MOST_HOSTS_IN_THE_ANSWER]
    for lead in shown:
        sentences.append(lead.summary)
        if lead.host:
            there = [_placed(each) for each in troubles if lead.host in each.named_hosts][:NAMES_IN_A_SENTENCE]
            sentences += ["What is different there:", *there] if there else [f"Nothing else differs on {lead.host}."]
    if more := [lead.host for lead in leads[len(shown) :] if lead.host]:
        sentences.append(f"They also wait on {listing(more)}.")
    told = {lead.host for lead in shown if lead.host}
    elsewhere = [each for each in troubles if each.status == "fail" and told.isdisjoint(each.named_hosts)]
    if elsewhere and told:
        sentences.append("Elsewhere:")
    sentences += map(_placed, elsewhere[:MOST_HOSTS_IN_THE_ANSWER])
    if len(elsewhere) > MOST_HOSTS_IN_THE_ANSWER:
        sentences.append("The findings have more.")
    if lost:
        sentences.append(f"These hosts could not be looked at: {listing(str(each.host) for each in lost)}.")
    if state == "unknown":
        sentences += [
            each.summary for each in troubles if each.check is LiveCheck.JOB_PROGRESS and each.status == "warn"
        ]
    if not leads and not elsewhere:
        sentences.append(f"No fault was found in {looked_at}.")
    return sentences


def _placed(finding: Finding) -> str:
    return f"{finding.host} {finding.device}: {finding.summary}" if finding.device else finding.summary


def _next_step(leads: Sequence[Finding], troubles: Sequence[Finding], findings: Sequence[Finding]) -> str:
    """Return what to do next.

    A fault on the host that the others wait for comes before the rank that merely shows it.
    """
    awaited_hosts = {lead.host for lead in leads if lead.host}
    there = [each for each in troubles if each.host in awaited_hosts and each.device]
    for finding in (*there, *findings):
        if finding.status == "fail":
            place = f"On {finding.host} {finding.device}: " if finding in troubles and finding.device else ""
            return f"{place}{finding.remedy}"
    if leads:
        return str(leads[0].remedy)
    if any(each.check is LiveCheck.JOB_PROGRESS and each.status == "warn" for each in findings):
        return LOOK_AGAIN
    return f"Nothing needs mending. If the job is too slow, run {playbook('verify_gpu_nodes')} once it has ended."
