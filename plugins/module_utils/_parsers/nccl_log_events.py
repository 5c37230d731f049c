"""The warnings and errors of a job's log, with repeats left out."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal, NamedTuple

from .launchers import RAY_REPEATS
from .nccl_log_speakers import Process
from .output import printable

Level = Literal[
    "WARN",
    "ATTN",
    # An INFO line of NCCL's about a failed connect.
    "RETRY",
    # Another INFO line of NCCL's that can show a fault.
    "INFO",
    # What NCCL's own diagnostics found.
    "DIAG",
    # From a library or a server that runs beside NCCL.
    "STACK",
    # NCCL's last warning, as a framework repeats it.
    "QUOTE",
    # From a framework, about NCCL, the GPU or the network.
    "ERROR",
    # Like ERROR, but printed as a warning.
    "NOTE",
    # A Python exception that ended a rank.
    "UNCAUGHT",
    # Any other Python exception. The program may have caught it.
    "EXCEPTION",
    # From a launcher or Slurm, about a process that ended.
    "EXIT",
    "KERNEL",
]
MAX_EVENTS = 20_000
_MAX_ALIKE = 1000
# A failing rank prints many kinds of line, and all ranks print the same ones.
_MAX_ALIKE_FROM_PROGRAMS = 250
_MAX_PEERS_OF_A_KIND = 4
_MAX_TEXT = 500
_MAX_HEAD = 400
_PEER = re.compile(
    r"(?:peer|[Cc]onnect to|recv from|send to) (?:\[([\w.:-]{1,100})\]:\d|([\w.:-]{1,100})(?:%[^\s<]+)?(?:<\d+>|$))"
)
_SOURCE = re.compile(r"(\S{1,200}):\d+(?: \(\S*\))?$")
# This matches addresses, ports, sizes and ranks. Other small numbers stay, because they tell one status from another.
_PARTICULARS = re.compile(r"[0-9](?:(?:[0-9]{2}|[0-9]?[.:x])[\w.:]*|(?<=ank .)[0-9]?)", re.ASCII)
_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()
_CLOCK = r"(\d\d:\d\d:\d\d)"
_TIMES = (
    re.compile(rf"\d{{4}}-(\d\d)-(\d\d)[ T_]{_CLOCK}"),
    re.compile(rf"\b[EWF](\d\d?)(\d\d) {_CLOCK}"),  # PyTorch
    re.compile(rf"({'|'.join(_MONTHS)}) +(\d\d?) {_CLOCK}"),  # syslog
)


@dataclass(frozen=True)
class Event:
    # The host is None when nothing in the log tells.
    host: str | None
    level: Level
    text: str
    # The address or name of the other end, where the text has one.
    peer: str | None
    # The time is in the form MM-DD HH:MM:SS.
    time: str | None
    # The process went on to a later step of its start-up, or the job went on with its work.
    survived: bool = False
    # The rank in the whole job.
    rank: int | None = None
    pid: str | None = None
    # The file of NCCL's source, or the function of a plugin, that printed it.
    source: str | None = None
    file: str | None = None


@dataclass(frozen=True)
class BadEnding:
    """The first line that matters in a file that ends badly."""

    text: str
    # The lines before it.
    context: list[str]
    # It is a traceback or a fatal error, and not merely an error or an exit code.
    is_grave: bool
    host: str | None
    rank: int | None
    file: str | None


class Origin(NamedTuple):
    """What a line says about where it comes from. Only the whole log turns that into a host."""

    process: Process | None = None
    # A name or an address that is certainly a host's.
    host: str | None = None
    # A word in front of the line that may be a host's name.
    label: str | None = None
    rank: int | None = None
    # Slurm's number for the task.
    task: int | None = None


class Sighting(NamedTuple):
    """An event whose host is still to be found."""

    origin: Origin
    file: str | None
    level: Level
    text: str
    peer: str | None
    time: str | None
    source: str | None


class Sightings:
    def __init__(self) -> None:
        self.kept: list[Sighting] = []
        self.overflowed = False
        # The file that is being read.
        self.file: str | None = None
        self._peers: dict[tuple[object, str], set[str | None]] = {}
        self._alike: Counter[str] = Counter()

    def add(self, origin: Origin, level: Level, *, head: str, text: str, kind: str | None = None) -> None:
        """Note an event. `head` is the line up to `text`, and lines of one `kind` count as repeats."""
        kind = kind or _PARTICULARS.sub("", text[:160])
        key = (origin.process.host if origin.process else (origin, level, self.file), kind)
        peers = self._peers.get(key, set())
        limit = _MAX_ALIKE if origin.process else _MAX_ALIKE_FROM_PROGRAMS
        if len(peers) == _MAX_PEERS_OF_A_KIND or self._alike.get(kind, 0) >= limit:
            return
        text = RAY_REPEATS.sub("", text[:_MAX_TEXT]).rstrip()
        named = _PEER.search(text)
        peer = (named[1] or named[2]) if named else None
        if peer in peers:
            return
        if len(self.kept) == MAX_EVENTS:
            self.overflowed = True
            return
        self._peers[key] = peers | {peer}
        self._alike[kind] += 1
        head = head[-_MAX_HEAD:]
        source = _SOURCE.search(head) if level in ("WARN", "ATTN") else None
        sighting = Sighting(
            origin=origin,
            file=self.file,
            level=level,
            text=printable(text),
            peer=peer,
            time=_time_in(head),
            source=source[1] if source else None,
        )
        self.kept.append(sighting)


def _time_in(head: str) -> str | None:
    """Return a line's last time stamp, which is the program's own. Those in front of it are from log collectors."""
    stamps = [stamp for pattern in _TIMES for stamp in pattern.finditer(head)]
    if not stamps:
        return None
    month, day, clock = max(stamps, key=re.Match.start).groups()
    number = _MONTHS.index(month) + 1 if month in _MONTHS else int(month)
    return f"{number:02}-{int(day):02} {clock}"
