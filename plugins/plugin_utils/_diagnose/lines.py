"""Give each warning and error its cause, and weigh it by what the same process, host or job had logged."""

from __future__ import annotations

import re
from collections import defaultdict
from datetime import datetime
from typing import NamedTuple

from ...module_utils._parsers.nccl_log import NcclLog
from ...module_utils._parsers.nccl_log_events import Event
from .._core.checks.check import Check
from .._core.checks.logs import LogCheck
from .causes import UNKNOWN_ERROR, cause_of
from .causes.cause import STALLS, Cause, Depth
from .causes.exits import CANCELLED, KILLED
from .causes.init import JOB_ERROR
from .causes.sockets import PEER_LOST

# Hosts and programs may keep their clocks in different zones.
_DAYS_OF_DOUBT = 1
_SURVIVABLE = (Depth.CRASH, Depth.VAGUE, Depth.ECHO)
_AFTER_AN_EXCEPTION: frozenset[Check] = frozenset(
    {LogCheck.PEER_LOST, LogCheck.CONNECTION_REFUSED, LogCheck.JOB_ERROR, LogCheck.STARTUP}
)


class Reading(NamedTuple):
    """A cause, with the weight that it has in this log."""

    cause: Cause
    depth: Depth
    explains: frozenset[Check]


Lines = dict[Reading, list[Event]]


def read_lines(log: NcclLog) -> Lines:
    """Group the log's lines by their reading, in the order of each reading's first line."""
    scale = _Scale(log)
    lines = defaultdict(list)
    for event in log.events:
        cause = cause_of(event, log)
        if cause and (reading := scale.weigh(event, cause)):
            lines[reading].append(event)
    return _without_orderly_end(log, dict(lines))


def events_of(lines: Lines, *causes: Cause) -> list[Event]:
    return [event for reading, events in lines.items() if reading.cause in causes for event in events]


class _Scale:
    def __init__(self, log: NcclLog) -> None:
        self._log = log
        self._job_days = {_day(event.time) for event in log.events if event.time and event.level != "KERNEL"}
        self._by_host = defaultdict(list)
        for event in log.events:
            self._by_host[event.host].append(event)
        self._victims: set[tuple[object, ...]] = set()
        self._hosts_with_failed_paths: set[str | None] = set()
        self._is_cancelled = False

    def weigh(self, event: Event, cause: Cause) -> Reading | None:
        """Return an event's reading, or None if it has no bearing on the job. Call it in the order of the log."""
        if event.level == "RETRY":
            # A connect that is tried again matters only if the start-up then hangs.
            is_stuck = not event.survived and self._log.hosts[str(event.host)].startup == "unfinished"
            return Reading(cause, cause.depth, cause.explains) if is_stuck else None
        if event.level == "EXCEPTION" and event.survived:
            return None
        if event.level == "STACK" and event.survived and cause.depth is Depth.SETUP and cause.explains:
            # A wrong set-up stays wrong, but a job that worked with it has not failed for want of NCCL's lines.
            return Reading(cause, cause.depth, cause.explains - {LogCheck.NCCL_LOGGING})
        if self._is_past(event, cause):
            return Reading(cause, Depth.HARMLESS, frozenset())
        if cause.explains or cause.depth is Depth.HARMLESS:
            return Reading(cause, cause.depth, cause.explains)
        if event.level == "NOTE":
            return Reading(cause, cause.depth, _explained_by_note(event, cause))
        if event.level == "EXCEPTION":
            return Reading(cause, cause.depth, _AFTER_AN_EXCEPTION)
        if self._has_recovered(event, cause):
            return Reading(cause, cause.depth, STALLS)
        if self._is_aftermath(event, cause):
            return Reading(JOB_ERROR, Depth.ECHO, frozenset())
        self._remember(event, cause)
        return Reading(cause, cause.depth, frozenset())

    def _is_past(self, event: Event, cause: Cause) -> bool:
        if event.level == "ATTN":
            return True
        if event.level == "KERNEL" and event.time and self._job_days:
            return all(abs(_day(event.time) - day) > _DAYS_OF_DOUBT for day in self._job_days)
        if cause is UNKNOWN_ERROR and self._log.benchmark == "finished":
            return True
        if event.level in ("ERROR", "STACK"):
            return event.survived and (event.level == "STACK" or cause.depth in _SURVIVABLE)
        return event.survived and cause.depth in _SURVIVABLE

    def _has_recovered(self, event: Event, cause: Cause) -> bool:
        pattern = cause.recovered_by
        if not pattern:
            return False
        events = self._by_host[event.host]
        later = events[events.index(event) :]
        return any(re.search(pattern, each.text) and port_in(each) == port_in(event) for each in later)

    def _is_aftermath(self, event: Event, cause: Cause) -> bool:
        """Return whether the event only follows from an earlier failure.

        A process that has lost a peer goes on to print more errors as it shuts down, or dies doing so.
        """
        if cause is KILLED and self._is_cancelled:
            return True
        if cause.depth is Depth.KILLED and event.host and event.host in self._hosts_with_failed_paths:
            return True
        return cause.depth in (Depth.VAGUE, Depth.KILLED) and _process(event) in self._victims

    def _remember(self, event: Event, cause: Cause) -> None:
        process = _process(event)
        if process and cause.depth in (Depth.PATH, Depth.FAR_END, Depth.LATE, Depth.PEER):
            self._victims.add(process)
        if cause.depth is Depth.PATH:
            self._hosts_with_failed_paths.add(event.host)
        self._is_cancelled |= cause is CANCELLED or cause.depth is Depth.STOPPED


def _explained_by_note(event: Event, cause: Cause) -> frozenset[Check]:
    if "CUDA initialization:" in event.text:
        # PyTorch gives the reason as a warning, and then fails because it has no GPU.
        return frozenset({LogCheck.JOB_ERROR, LogCheck.NCCL_LOGGING, LogCheck.CUDA_FAILURE})
    if cause.depth is Depth.LATE and event.text.startswith("[c10d]"):
        return frozenset({LogCheck.JOB_ERROR, LogCheck.NCCL_LOGGING})
    return frozenset({LogCheck.JOB_ERROR})


def port_in(event: Event) -> str | None:
    named = re.search(r" (?:hca|on dev) ([^\s,]+)|NET/IB ?: (\w+:\d+) ", event.text)
    return (named[1] or named[2]) if named else None


def _process(event: Event) -> tuple[object, ...] | None:
    if event.pid is not None:
        return (event.host, event.pid)
    return None if event.rank is None else (event.rank,)


def _day(time: str) -> int:
    """Return a time stamp's day of the year, or 0 if there is no such day.

    Stamps have no year, so a leap year is used.
    """
    try:
        return datetime.strptime(f"2000-{time[:5]}", "%Y-%m-%d").timetuple().tm_yday
    except ValueError:
        return 0


def _without_orderly_end(log: NcclLog, lines: Lines) -> Lines:
    """Drop the errors of a normal shutdown, in which ranks close at different moments and see each other go."""
    failures = [reading for reading in lines if reading.depth is not Depth.HARMLESS and not reading.explains]
    is_orderly = (
        log.all_closed
        and all(host.startup == "complete" for host in log.hosts.values())
        and all(reading.cause in (PEER_LOST, JOB_ERROR) for reading in failures)
        and all(event.level == "WARN" for reading in failures for event in lines[reading])
    )
    if not is_orderly:
        return lines
    return {reading: events for reading, events in lines.items() if reading not in failures}
