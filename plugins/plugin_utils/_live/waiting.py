"""Find the ranks that the others wait for, by RAS, by the processes' own state and by flight-recorder dumps."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from .._core import subjects
from .._core.checks.logs import LogCheck
from .._core.evidence import LEAD
from .._core.findings import Finding
from .._core.words import NAMES_IN_A_SENTENCE
from .._diagnose.causes.frameworks import UNEQUAL_COLLECTIVES
from .._diagnose.waiting.flight_recorder import Hold, find_holds
from .._diagnose.waiting.ras import Process, Straggler, find_stragglers
from .job import Job
from .watched import Halt
from .working import work_of

HALTS: dict[Halt, str] = {
    "stopped": "is stopped by a signal or a debugger",
    "blocked": "is blocked in the kernel",
    "ended": "has ended",
}


@dataclass(frozen=True, kw_only=True)
class Awaited:
    """A rank that the others wait for."""

    check: LogCheck
    # This is None for a rank that only a dump names.
    process: Process | None
    rank: int | None
    # The state completes a sentence about the rank.
    state: str
    # It is behind because it works alone, so the job may well go on.
    is_at_work: bool = False


def find_awaited(job: Job) -> list[Awaited]:
    # In text, RAS also lists processes that left long ago and that no communicator misses.
    is_telling = job.later and any(communicator.name for communicator in job.later.communicators)
    stragglers = find_stragglers(job.later, job.earlier) if job.later else []
    stragglers = [each for each in stragglers if is_telling or each.kind != "dead"]
    if silent := [each for each in stragglers if each.kind in ("dead", "unresponsive")]:
        return _silent(job, silent)
    standing = [part for part in job.parts if not (part.has_launched or part.has_traffic)]
    if halted := [each for part in standing for each in _halted(part)]:
        return halted
    # Without two reports, counts that differ mean nothing.
    if job.earlier and (behind := [each for each in stragglers if each.kind != "circular"]):
        check = LogCheck.RANK_STOPPED if behind[0].kind == "failed" else LogCheck.RANK_BEHIND
        awaited = [_with_its_work(job, each, check) for each in behind]
        return [each for each in awaited if not each.is_at_work] or awaited
    return []


def find_deadlock(job: Job) -> Finding | None:
    stragglers = find_stragglers(job.later, job.earlier) if job.later and job.earlier else []
    circle = [each.process for each in stragglers if each.kind == "circular"]
    if not circle:
        return None
    return Finding(
        check=LogCheck.UNEQUAL_COLLECTIVES,
        status="fail",
        subject=subjects.Fleet(),
        summary="Some ranks wait for each other: each has launched a collective that another has not. This is the "
        "program's doing, not the hardware's.",
        remedy=UNEQUAL_COLLECTIVES.remedy,
        ranks=sorted(job.numbers[process] for process in circle if process in job.numbers),
    )


def find_holds_in_dumps(job: Job) -> list[Hold]:
    """Return the holds that the dumps show.

    A dump is from one moment, so it is ignored if the job has gone on since.
    """
    dumps = {dump.rank: dump for host in job.hosts.values() for dump in host.second.dumps}
    if not dumps or job.has_launched:
        return []
    holds = find_holds(list(dumps.values()))
    # A running job's ranks write their dumps one by one, at their own time-outs.
    return [hold for hold in holds if hold.kind != "silent" or len(hold.ranks) < len(dumps)]


def awaited_in_dumps(job: Job, holds: Sequence[Hold]) -> list[Awaited]:
    states = {
        "idle": "never joined the collective in which the others wait, by PyTorch's flight recorder",
        "stalled": "never finished a collective that its peers did, by PyTorch's flight recorder",
        "silent": "wrote no flight-recorder dump, unlike the ranks that wait for it",
    }
    starts = [hold for hold in holds if hold.kind in ("idle", "stalled")] or holds[:1]
    processes = {rank: process for process, rank in job.numbers.items()}
    awaited = []
    for hold in starts:
        for rank in hold.ranks if hold.kind in states else ():
            state = states[hold.kind]
            awaited.append(Awaited(check=LogCheck.RANK_BEHIND, process=processes.get(rank), rank=rank, state=state))
    return awaited


def always_last(job: Job) -> list[Awaited]:
    """Return the ranks that were behind at both looks, in a job that moves."""
    if not (job.earlier and job.later):
        return []
    before = {each.process for each in find_stragglers(job.earlier) if each.kind == "behind"}
    last = [each for each in find_stragglers(job.later) if each.kind == "behind" and each.process in before]
    return [_awaited(job, each.process, LogCheck.RANK_BEHIND, "was the last at both looks") for each in last]


def awaited_findings(job: Job, awaited: Sequence[Awaited]) -> list[Finding]:
    """Return one finding for each host that has ranks which the others wait for."""
    by_host = defaultdict(list)
    for each in awaited:
        by_host[each.process.node if each.process else None].append(each)
    findings = []
    for host, own in by_host.items():
        sentences = [f"{_who(job, each)} {each.state}{_where(job, each)}." for each in own[:NAMES_IN_A_SENTENCE]]
        finding = Finding(
            check=own[0].check,
            status="fail",
            subject=subjects.Host(host) if host else subjects.Fleet(),
            summary=f"The others wait here. {' '.join(sentences)}",
            remedy=_next_step(job, own[0]),
            ranks=sorted(each.rank for each in own if each.rank is not None),
            evidence=LEAD if host else None,
        )
        gpu = job.gpu_of(own[0].process) if own[0].process and len(own) == 1 else None
        findings.append(replace(finding, subject=subjects.Gpu(host, gpu.address)) if host and gpu else finding)
    return findings


def _silent(job: Job, silent: Sequence[Straggler]) -> list[Awaited]:
    """Return the silent ranks, preferring those whose process is seen to have stopped.

    RAS passes its questions from rank to rank, so a healthy one can fall silent behind two that have stopped.
    """
    confirmed = [each for each in silent if _own_state(job, each.process) or each.process not in job.processes]
    chosen = confirmed if any(_own_state(job, each.process) for each in confirmed) else silent
    return [_awaited(job, each.process, LogCheck.RANK_STOPPED, _with_own_state(job, each)) for each in chosen]


def _halted(job: Job) -> list[Awaited]:
    """Return the ranks that were stopped, or that ended while others of their job did not."""
    halted = []
    for team in job.teams:
        states = {process: _own_state(job, process) for process in sorted(team) if process in job.processes}
        if set(states.values()) == {"ended"}:
            continue
        for process, state in states.items():
            # A rank that reads or writes files is often blocked, and a process without a rank may be a short task.
            if state == "stopped" or (state == "ended" and process in job.numbers):
                halted.append(_awaited(job, process, LogCheck.RANK_STOPPED, HALTS[state]))
    return halted


def _own_state(job: Job, process: Process) -> Halt | None:
    host = job.hosts.get(process.node)
    if host is None:
        return None
    if process in job.processes:
        return host.state_of(process.pid)
    # Only where we see the host's ranks does the lack of this one mean anything.
    return "ended" if any(rank.settings is not None for rank in host.second.ranks) else None


def _with_its_work(job: Job, straggler: Straggler, check: LogCheck) -> Awaited:
    work = work_of(job, straggler.process) if check is LogCheck.RANK_BEHIND else None
    if work is None:
        return _awaited(job, straggler.process, check, _with_own_state(job, straggler))
    return replace(_awaited(job, straggler.process, check, f"{straggler.state}, and {work}"), is_at_work=True)


def _with_own_state(job: Job, straggler: Straggler) -> str:
    own = _own_state(job, straggler.process)
    if straggler.process not in job.processes and straggler.kind not in ("dead", "unresponsive"):
        own = None
    return f"{straggler.state}: its process {HALTS[own]}" if own else straggler.state


def _awaited(job: Job, process: Process, check: LogCheck, state: str) -> Awaited:
    return Awaited(check=check, process=process, rank=job.numbers.get(process), state=state)


def _who(job: Job, awaited: Awaited) -> str:
    if awaited.process is None:
        return f"Rank {awaited.rank}"
    host, pid = awaited.process
    gpu = job.gpu_of(awaited.process)
    place = f"GPU {gpu.index} of {host}" if gpu else host
    return f"Process {pid} on {place}" if awaited.rank is None else f"Rank {awaited.rank} (process {pid} on {place})"


def _where(job: Job, awaited: Awaited) -> str:
    """Return a sentence with the ports nearest to the rank's GPU, and their switches."""
    gpu = job.gpu_of(awaited.process) if awaited.process else None
    if not (awaited.process and gpu):
        return ""
    ports = job.hosts[awaited.process.node].ports_near(gpu.address)
    named = [f"{port.name} on {port.far_end}" if port.far_end else port.name for port in ports]
    return f". Its nearest port is {' and '.join(named)}" if named else ""


def _next_step(job: Job, awaited: Awaited) -> str:
    if awaited.process is None:
        return "See what that rank is doing, in its output or with py-spy."
    host, pid = awaited.process
    own = _own_state(job, awaited.process)
    if host not in job.hosts:
        return f"See whether {host} is up. It was not looked at: it is not in this play, or did not answer."
    if own == "stopped":
        return f"See who stopped it. `kill -CONT {pid}` on {host} lets it go on."
    if awaited.is_at_work:
        return "It may be saving, validating or compiling. Look again once that should be over."
    if own == "blocked":
        return f"Read /proc/{pid}/stack and dmesg on {host}, for a file system or a driver that hangs."
    if awaited.check is LogCheck.RANK_STOPPED:
        return f"Read that rank's output, and dmesg on {host}. The job will not go on without it, so start it again."
    return (
        f"See what it is doing: `py-spy dump --nonblocking --pid {pid}` on {host}. If it works alone, as when it "
        "saves or validates, the job will go on."
    )
