"""Explain an NCCL log: the first cause, then what follows from it, then what merely deserves a look."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ...module_utils._parsers.nccl_log import NcclLog
from ...module_utils._parsers.nccl_log_events import MAX_EVENTS
from .._core import subjects
from .._core.checks.logs import LogCheck
from .._core.findings import Finding
from .._core.words import in_order, listing
from . import comparison, slowness
from .causes import sockets
from .causes.cause import TURN_LOGGING_ON, Depth
from .circumstances import fitted
from .confirmation import verify_command
from .ending import with_bad_ending
from .errors import error_faults, quoted
from .fault import Fault
from .first_cause import sort_faults
from .lines import Lines, events_of, read_lines
from .stalls import unfinished_benchmark
from .waiting.from_files import dump_faults, ras_faults, unwaited


class Explanation(NamedTuple):
    findings: list[Finding]
    # The command that would confirm the first finding, if one would.
    command: str | None


def log_findings(log: NcclLog) -> list[Finding]:
    return explain(log).findings


def explain(log: NcclLog) -> Explanation:
    lines = read_lines(log)
    causes, consequences, warnings = sort_faults(list(_faults(log, lines)), otherwise=_last_resort(log))
    causes, consequences = with_bad_ending(log, causes, consequences)
    slow = [*slowness.whole_job_on_tcp(log, lines), *slowness.plugin_not_loaded(log), *slowness.gpudirect_off(log)]
    failures = causes + [fault for fault in slow if fault.depth is not Depth.HARMLESS]
    warnings = [fault for fault in slow if fault.depth is Depth.HARMLESS] + warnings
    findings = [
        *(fault.as_finding("fail") for fault in failures),
        *(fault.as_consequence() for fault in consequences),
        *(fault.as_finding("warn") for fault in warnings),
        *_gaps(log, has_cause=bool(causes)),
    ]
    started = [name for name, host in log.hosts.items() if host.startup == "complete"]
    if started and not causes:
        summary = " ".join([f"NCCL started on {listing(started)}.", *_not_shown(log)])
        findings.append(Finding(check=LogCheck.STARTUP, status="pass", subject=subjects.Fleet(), summary=summary))
    if not causes:
        findings += unwaited(log)
    findings = [fitted(finding, log) for finding in findings]
    findings.sort(key=lambda finding: finding.status != "fail")
    job_hosts = {*log.hosts, *log.ranks.by_host}
    return Explanation(findings, verify_command(failures or warnings, job_hosts))


def _not_shown(log: NcclLog) -> Iterator[str]:
    """Say what a log without a failure leaves out, since the failure may be there."""
    count, unseen = log.ranks.count, log.ranks.unseen
    if count and unseen:
        yield f"The log shows only {count - unseen} of the job's {count} ranks starting, so the rest were not judged."
    if not log.all_closed and log.benchmark != "finished":
        yield "It does not show NCCL shutting down, so the job may have gone on, or failed, after the last line."


def _last_resort(log: NcclLog) -> LogCheck | None:
    """Return the check that fails when no single line of the log is a failure, or None if nothing does."""
    if log.bad_endings:
        return LogCheck.JOB_ERROR
    return None if log.hosts or _speaks_for_itself(log) else LogCheck.NCCL_LOGGING


def _speaks_for_itself(log: NcclLog) -> bool:
    """Return whether something other than NCCL's lines shows how the job fared."""
    return log.benchmark == "finished" or bool(unwaited(log))


def _faults(log: NcclLog, lines: Lines) -> Iterator[Fault]:
    yield from error_faults(log, lines)
    yield from ras_faults(log)
    yield from dump_faults(log)
    yield from comparison.mixed_versions(log)
    yield from comparison.unequal_settings(log)
    yield from comparison.unequal_ports(log)
    yield from comparison.different_networks(
        log,
        unreachable=bool(
            events_of(lines, sockets.UNREACHABLE, sockets.LINK_LOCAL, sockets.HOST_LOCAL, sockets.NOT_OPENED)
        ),
        refused=bool(events_of(lines, sockets.REFUSED)),
    )
    yield from slowness.mixed_transports(log, lines)
    yield from _unfinished(log)
    yield from unfinished_benchmark(log)


def _unfinished(log: NcclLog) -> Iterator[Fault]:
    hosts = in_order(name for name, host in log.hosts.items() if host.startup == "unfinished")
    if hosts:
        yield Fault(
            check=LogCheck.STARTUP,
            depth=Depth.CUT_OFF,
            subject=subjects.Group(hosts),
            summary=f"The log does not show NCCL finishing its start-up on {listing(hosts)}.",
            remedy="If the log is cut off, get the rest. If the job hung there, look for a rank that never started, "
            f"and for a firewall between the hosts. {TURN_LOGGING_ON}",
            layer="nccl",
        )


def _gaps(log: NcclLog, *, has_cause: bool) -> Iterator[Finding]:
    """Yield the findings on what the log cannot tell."""
    if not log.hosts and not (has_cause and (log.ras or log.dumps)):
        yield Finding(
            check=LogCheck.NCCL_LOGGING,
            status="warn" if has_cause or _speaks_for_itself(log) else "fail",
            subject=subjects.Fleet(),
            summary="The log has no NCCL lines that name a host, so NCCL's logging was off or went elsewhere.",
            remedy=TURN_LOGGING_ON,
        )
    exception = next((event for event in log.events if event.level == "EXCEPTION"), None)
    if exception and not has_cause:
        outcome = "outlived" if exception.survived else "may have caught"
        yield Finding(
            check=LogCheck.PROGRAM_ERROR,
            status="warn",
            subject=subjects.Fleet(),
            summary=f"The program printed an exception, which it {outcome}. {quoted(exception)}",
            remedy="It did not end the job." if exception.survived else "If the job failed, start with its traceback.",
        )
    if log.has_damaged_ras:
        yield Finding(
            check=LogCheck.LOG_READABLE,
            status="fail",
            subject=subjects.Fleet(),
            summary="A report of NCCL's RAS is cut off or damaged, and was not judged.",
            remedy="Save the whole output of `ncclras -f json`.",
        )
    if log.overflowed:
        yield Finding(
            check=LogCheck.TOO_MANY_ERRORS,
            status="fail",
            subject=subjects.Fleet(),
            summary=f"The log has more than {MAX_EVENTS} different errors, and the rest were not judged.",
            remedy="Give the logs of fewer hosts or jobs.",
        )
    hidden = in_order(name for name, host in log.hosts.items() if host.startup == "hidden")
    if hidden:
        yield Finding(
            check=LogCheck.STARTUP,
            status="warn",
            subject=subjects.Group(hidden),
            summary=f"The log leaves out NCCL's start-up on {listing(hidden)}, and may be incomplete.",
            remedy=TURN_LOGGING_ON,
        )
