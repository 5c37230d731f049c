"""Turn a log's errors into faults, each naming the host that is to blame if there is one."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...module_utils._parsers.nccl_log import NcclLog
from ...module_utils._parsers.nccl_log_events import Event
from ...module_utils._parsers.nccl_log_origins import address_owners, is_address, short_name
from .._core import subjects
from .._core.checks.logs import LogCheck
from .._core.words import in_order, listing
from .causes.cause import Blame, Depth
from .causes.frameworks import WATCHDOG
from .causes.init import MIXED_VERSIONS
from .fault import Fault
from .lines import Lines, Reading, events_of, port_in
from .stalls import watchdog_fault

# A fault on more hosts than this is the whole fleet's.
MAX_HOSTS_BLAMED_SINGLY = 32
_QUOTE_LENGTH = 300
_GPU_ADDRESS = re.compile(r"NVRM: Xid \((?:PCI:)?(\w{4}:\w\w:\w\w)|amdgpu (\w{4}:\w\w:\w\w)")
_LISTED_RANKS = re.compile(r"\brank(?:\(s\))? \{?(\d{1,6}(?:[,-]\d{1,6}){0,256})")
_COMMUNICATOR_SIZE = re.compile(r"across (?:\d+/)?(\d{1,9}) ranks")
_ON_HOST = re.compile(r" on host ([\w-]{1,100})")


def error_faults(log: NcclLog, lines: Lines) -> Iterator[Fault]:
    blamer = _Blamer(log, lines)
    for reading, events in lines.items():
        if reading.cause is MIXED_VERSIONS and len(log.versions) > 1:
            # The comparison of the hosts says more.
            continue
        if reading.depth is Depth.HARMLESS:
            yield from _warning(reading, events, log)
        elif reading.cause is WATCHDOG and not reading.explains:
            yield watchdog_fault(log, quote=quoted(events[0]), time=_earliest(events))
        elif reading.cause.blame is Blame.HOST:
            yield from blamer.own_faults(reading, events)
        elif reading.cause.blame is Blame.NAMED_RANKS:
            ranks, hosts = _named_ranks(events, log)
            yield replace(_fault(reading, events, subjects.host_or_group(hosts), detail=""), ranks=tuple(ranks))
        else:
            yield blamer.shared_fault(reading, events)


class _Blamer:
    def __init__(self, log: NcclLog, lines: Lines) -> None:
        self._log = log
        self._hosts = {*log.hosts, *log.ranks.by_host, *_hosts(log.events)}
        self._owners = address_owners(log.hosts)
        self._watchdog_events = events_of(lines, WATCHDOG)
        self._complainers: set[str] = set()
        for reading, events in lines.items():
            if reading.depth is not Depth.HARMLESS and not reading.explains:
                self._complainers.update(_hosts([event for event in events if event.level != "EXIT"]))

    def own_faults(self, reading: Reading, events: Sequence[Event]) -> Iterator[Fault]:
        hosts = _hosts(events)
        if not self._are_blamed_singly(reading, hosts):
            where = f" Seen on {listing(hosts)}." if hosts else _whereabouts(events)
            yield _fault(reading, events, subjects.Group(hosts), detail=where)
            return
        for host in hosts:
            own = [event for event in events if event.host == host]
            yield _fault(reading, own, _part_of(host, own), detail=self._setting(reading, host))

    def shared_fault(self, reading: Reading, events: Sequence[Event]) -> Fault:
        reporters = _hosts(events)
        peers = [self._host_behind(event.peer) or event.peer for event in events if event.peer]
        involved = in_order(reporters + [peer for peer in peers if peer in self._hosts])
        detail = _whereabouts(events)
        if reporters:
            towards = f", towards {listing(peers)}" if peers else ""
            detail = f" Seen on {listing(reporters)}{towards}."
        culprit = self._culprit(reading, events)
        if culprit is None:
            return _fault(reading, events, subjects.Group(involved), detail=detail)
        own = [event for event in events if event.host == culprit]
        return _fault(reading, events, _part_of(culprit, own), detail=detail, witnesses=involved)

    def _are_blamed_singly(self, reading: Reading, hosts: Sequence[str]) -> bool:
        if len(hosts) <= 1:
            return bool(hosts)
        kind = reading.cause.fault_kind or reading.cause.check.about.fault_kind
        if kind is None or len(hosts) > MAX_HOSTS_BLAMED_SINGLY:
            return False
        # Every host can have the wrong setting. When all have the same broken part, something that they share broke.
        return kind == "configuration" or set(hosts) != self._hosts

    def _culprit(self, reading: Reading, events: Sequence[Event]) -> str | None:
        if reading.cause.blame is Blame.COMMON_END:
            return self._common_end(events)
        if reading.cause.blame is Blame.SILENT_PEER:
            return self._silent_peer(events)
        if reading.cause.blame is Blame.FIRST_RANK:
            return self._log.ranks.hosts().get(0)
        return None

    def _common_end(self, events: Sequence[Event]) -> str | None:
        """Return the one host at which all the failed paths meet, or None. A single path cannot tell its ends apart."""
        paths = set()
        for event in events:
            if event.host and event.peer:
                paths.add(frozenset({event.host, self._host_behind(event.peer) or event.peer}))
        if len(paths) < 2:
            return None
        common = frozenset.intersection(*paths) & self._hosts
        return next(iter(common)) if len(common) == 1 else None

    def _silent_peer(self, events: Sequence[Event]) -> str | None:
        # Without times, the silent peer may be one that its watchdog ended.
        if self._watchdog_events and not (_earliest(events) and _earliest(self._watchdog_events)):
            return None
        # A peer that reports an error of its own has only followed another.
        silent = {self._host_behind(event.peer) for event in events if event.peer} - self._complainers
        return silent.pop() if len(silent) == 1 else None

    def _host_behind(self, peer: str) -> str | None:
        name = short_name(peer)
        # Without NCCL's own lines, a peer's name is all that there is to go by.
        is_host = name in self._hosts or not (self._log.hosts or is_address(peer) or name == "localhost")
        return self._owners.get(peer) or (name if is_host else None)

    def _setting(self, reading: Reading, host: str) -> str:
        if reading.cause.check is not LogCheck.NO_INTERFACE or host not in self._log.hosts:
            return ""
        name = self._log.hosts[host].settings.get("NCCL_SOCKET_IFNAME")
        return f' NCCL_SOCKET_IFNAME is "{name}".' if name else ""


def _warning(reading: Reading, events: Sequence[Event], log: NcclLog) -> Iterator[Fault]:
    event = events[0]
    if event.level == "QUOTE":
        # This is NCCL's last warning, which may be from long before the failure.
        return
    cause = reading.cause
    check, summary, remedy = cause.check, cause.summary, cause.remedy
    if cause.depth is not Depth.HARMLESS and event.level == "KERNEL":
        summary = f"On another day than the job's errors: {summary}"
    elif cause.depth is not Depth.HARMLESS and event.level in ("ERROR", "STACK"):
        summary = f"The job went on after this: {summary}"
    elif cause.depth is not Depth.HARMLESS:
        check = LogCheck.NCCL_WARNING
        summary = "NCCL printed a warning, and went on."
        remedy = "Read it if the job is slow or fails later."
    ranks, hosts = _named_ranks(events, log) if cause.blame is Blame.NAMED_RANKS else ([], _hosts(events))
    yield Fault(
        check=check,
        depth=Depth.HARMLESS,
        subject=subjects.Group(hosts),
        ranks=tuple(ranks),
        layer=cause.layer if event.level == "DIAG" else None,
        summary=f"{summary} {quoted(event)}",
        remedy=remedy,
    )


def _fault(
    reading: Reading,
    events: Sequence[Event],
    subject: subjects.Host | subjects.Group,
    *,
    detail: str,
    witnesses: Sequence[str] = (),
) -> Fault:
    cause = reading.cause
    return Fault(
        check=cause.check,
        depth=reading.depth,
        subject=subject,
        summary=f"{cause.summary} {quoted(events[0])}{detail}",
        remedy=cause.remedy,
        witnesses=tuple(witnesses),
        fault_kind=cause.fault_kind,
        layer=cause.layer,
        time=_earliest(events),
        explains=reading.explains,
        is_notable=events[0].level in ("WARN", "ATTN", "KERNEL", "DIAG", "STACK"),
    )


def _named_ranks(events: Sequence[Event], log: NcclLog) -> tuple[list[int], list[str]]:
    """Return the ranks and hosts that NCCL's diagnostics name.

    A communicator of only part of the job has rank numbers of its own, which are ignored.
    """
    ranks: set[int] = set()
    hosts = set()
    for event in events:
        hosts.update(_ON_HOST.findall(event.text))
        listed = _LISTED_RANKS.search(event.text)
        size = _COMMUNICATOR_SIZE.search(event.text)
        if not listed or (size and int(size[1]) < (log.ranks.count or 0)):
            continue
        for span in listed[1].split(","):
            ends = [int(end) for end in span.split("-")]
            ranks.update(range(ends[0], ends[-1] + 1))
    rank_hosts = log.ranks.hosts()
    return sorted(ranks), in_order([*hosts, *(rank_hosts[rank] for rank in ranks if rank in rank_hosts)])


def _part_of(host: str, events: Sequence[Event]) -> subjects.Host:
    """Return the port or GPU that all of a host's lines name, or else the host."""
    ports = {port for event in events if (port := port_in(event))}
    if len(ports) == 1:
        return subjects.Port(host, ports.pop())
    gpus = {gpu[1] or gpu[2] for event in events if (gpu := _GPU_ADDRESS.search(event.text))}
    if len(gpus) == 1:
        return subjects.Gpu(host, f"{gpus.pop().lower()}.0")
    return subjects.Host(host)


def _whereabouts(events: Sequence[Event]) -> str:
    """Return a sentence with the ranks or files of lines whose host is unknown."""
    ranks = {str(event.rank) for event in events if event.rank is not None}
    if ranks:
        return f" Seen on {'rank' if len(ranks) == 1 else 'ranks'} {listing(ranks)}."
    files = {event.file for event in events if event.file and event.level == "KERNEL"}
    return f" Seen in {listing(files)}." if files else ""


def quoted(event: Event) -> str:
    return f'The log says: "{event.text[:_QUOTE_LENGTH]}".'


def _earliest(events: Sequence[Event]) -> str | None:
    return min((event.time for event in events if event.time), default=None)


def _hosts(events: Sequence[Event]) -> list[str]:
    return in_order(event.host for event in events if event.host)
