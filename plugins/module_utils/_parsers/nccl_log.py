"""Read a job's NCCL log in one pass, in memory that does not grow with its length."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import cast

from .._model.ranks import Dump, RasReport
from .launchers import RAY_REPEATS
from .nccl_log_benchmark import BenchmarkReader, Stage
from .nccl_log_ending import STARTED
from .nccl_log_events import BadEnding, Event, Level, Origin, Sightings
from .nccl_log_host import VERSION, WORTH_READING, HostLog, HostReader
from .nccl_log_origins import Origins
from .nccl_log_outcome import Endings
from .nccl_log_programs import ProgramReader
from .nccl_log_ranks import MAX_RANKS, RankReader, Ranks
from .nccl_log_sieve import Sieve
from .nccl_log_speakers import Process, Speakers
from .nccl_log_tears import Name, torn_names
from .nccl_log_wrapping import unwrapped
from .output import clean_text
from .ras_json import RasJsonReader
from .ras_text import RasTextReader

_BLOCK = 2**16
_MAX_VERSIONS = 16
_MAX_STARTING = 64
_MAX_MESSAGE = 4096
_LEVEL = re.compile(r" NCCL (INFO|WARN|ATTN) ")
_INIT = re.compile(r"comm (\S{1,20}) rank (\d{1,9}) nranks (\d{1,9}) .*- Init (START|COMPLETE)")
_COMMUNICATOR_ID = re.compile(r" commId (\w{1,20}) ")
_NOTABLE = ("Could not find a path for pattern", "External tuner plugin", "TUNER/Plugin: Could", "TUNER/Plugin: Failed")
_ENDINGS = ("- Abort COMPLETE", "- Destroy COMPLETE")
# This stands for the communicator in versions that print no Init START line.
_UNNAMED = ""


@dataclass(frozen=True)
class NcclLog:
    hosts: dict[str, HostLog]
    # The events are in the order of the log, with repeats left out.
    events: list[Event]
    # There were more than MAX_EVENTS, and the rest are lost.
    overflowed: bool
    # Every version that the log names, with or without a host.
    versions: list[str]
    ranks: Ranks = field(default_factory=Ranks)
    # The last two of RAS's reports, and whether any other was cut off.
    ras: list[RasReport] = field(default_factory=list)
    has_damaged_ras: bool = False
    dumps: list[Dump] = field(default_factory=list)
    # Every process that started a communicator lived to close one.
    all_closed: bool = False
    benchmark: Stage = "absent"
    bad_endings: list[BadEnding] = field(default_factory=list)


def read_nccl_log(lines: Iterable[str]) -> NcclLog:
    reader = LogReader()
    block: list[str] = []
    size = 0
    for line in lines:
        block.append(line.rstrip("\n"))
        size += len(line) + 1
        if size > _BLOCK:
            reader.read("\n".join(block))
            block, size = [], 0
    reader.read("\n".join(block))
    return reader.finished()


class LogReader:
    def __init__(self) -> None:
        self._speakers = Speakers()
        self._sightings = Sightings()
        self._ranks = RankReader()
        self.dumps: dict[int, Dump] = {}
        self._ras: list[RasReport] = []
        self._ras_text = RasTextReader(self._ras)
        self._ras_json = RasJsonReader(self._ras)
        self._benchmark = BenchmarkReader()
        self._programs = ProgramReader(self._sightings, self._ranks)
        self._sieve = Sieve(self._programs, self._ranks, self._ras_text, self._benchmark)
        self._endings = Endings(self._sightings)
        self._hosts: defaultdict[int, HostReader] = defaultdict(HostReader)
        self._hosts_in_file: set[int] = set()
        self._hosts_by_file: dict[str | None, set[int]] = {None: self._hosts_in_file}
        self._last_speaker: Process | None = None
        # Each process's communicators that have not started yet, with their IDs where the log has them.
        self._starting: dict[Process, dict[str, str | None]] = {}
        self._started_ids: set[str | None] = set()
        self._open: set[Process] = set()
        self._has_closed = False
        self._has_merged_lines = False
        self._first_ranks: set[int] = set()
        # Old releases print their version without a host. This maps each version to the hosts whose line came just
        # before.
        self._bare_versions: dict[str, set[int]] = {}
        self._sightings_at_last_step: dict[Process, int] = {}

    def start_file(self, name: str) -> None:
        self._end_file()
        self._sightings.file = name
        self._hosts_in_file = self._hosts_by_file.setdefault(name, set())

    def read(self, text: str) -> None:
        """Read any number of whole lines."""
        text = clean_text(unwrapped(text))
        self._ras_json.read(text)
        del self._ras[:-2]
        if "CCL " not in text:
            self._endings.tail.add(text)
            self._sieve.read(text)
            return
        others, tail = [], []
        for line in filter(None, text.split("\n")):
            parts = _LEVEL.split(line) if "CCL " in line else None
            if parts is None:
                others.append(line)
                tail.append(line)
            elif len(parts) == 1:
                self._read_bare_version(line)
                others.append(line)
                if " NCCL DIAG " not in line:
                    tail.append(line)
            elif len(parts) == 3 and parts[1] == "INFO":
                self._read_info(parts[0], parts[2])
                if line.endswith("Init COMPLETE"):
                    tail.append(STARTED)
            else:
                # Errors are kept in the order of the log.
                if others:
                    self._sieve.read("\n".join(others))
                    others = []
                self._read_records(parts)
        if others:
            self._sieve.read("\n".join(others))
        self._endings.tail.add("\n".join(tail))

    def finished(self) -> NcclLog:
        self._end_file()
        self._assign_bare_versions()
        torn = self._mend_tears()
        names = [self._speakers.names[torn.get(number, number)] for number in range(len(self._speakers.names))]
        starting = {names[process.host] for process in self._unfinished_processes(is_torn=bool(torn))}
        hosts = {}
        for number, name in enumerate(names):
            if number in torn:
                continue
            host = self._hosts[number]
            # Ray prints one line for many like it, so most ranks never show their last one.
            host.has_started |= self._has_merged_lines
            host.has_traffic |= self._benchmark.stage == "finished"
            # The line that ends a start-up may be the torn one.
            host.has_started |= bool(torn) and host.has_traffic and bool(self._started_ids)
            hosts[name] = host.finished(is_starting=name in starting and not self._has_merged_lines)
        ranks = self._ranks.finished(names)
        versions = {host.version for host in hosts.values() if host.version}
        origins = self._origins(hosts, ranks, names)
        return NcclLog(
            hosts=dict(sorted(hosts.items())),
            events=self._events(origins, names),
            overflowed=self._sightings.overflowed,
            versions=sorted(versions | set(self._bare_versions)),
            ranks=ranks,
            ras=self._ras[-2:],
            has_damaged_ras=self._ras_json.has_damaged_report,
            dumps=list(self.dumps.values()),
            all_closed=self._has_closed and not self._open,
            benchmark=self._benchmark.stage,
            bad_endings=self._endings.finished(origins),
        )

    def _end_file(self) -> None:
        self._ras_json.end()
        self._endings.end_file()

    def _mend_tears(self) -> dict[int, int]:
        """Give each torn name's lines to its real host, and return a map from the name's number to the host's."""
        names = {}
        for number, text in enumerate(self._speakers.names):
            host = self._hosts[number]
            names[number] = Name(text, host.lines, self._speakers.pids[number], host.address, host.has_warning)
        torn = torn_names(names)
        for number, host_number in torn.items():
            self._hosts[host_number].absorb(self._hosts[number])
        self._open = {process for process in self._open if process.host not in torn}
        return torn

    def _unfinished_processes(self, *, is_torn: bool) -> Iterator[Process]:
        """Yield the processes whose start-up never ended.

        Where lines are torn some are lost, so a communicator then counts as started if any of its ranks says so.
        """
        for process, communicators in self._starting.items():
            identifiers = set(communicators.values()) - {None}
            if not is_torn or identifiers - self._started_ids:
                yield process

    def _read_records(self, parts: list[str]) -> None:
        """Read one of NCCL's lines, or several that were glued together."""
        for at in range(0, len(parts) - 1, 2):
            head, level, message = parts[at : at + 3]
            if at + 3 < len(parts):
                message = self._speakers.without_frame(message)
            if level == "INFO":
                self._read_info(head, message)
                continue
            process = self._speakers.of(head)
            self._sightings.add(Origin(process), cast(Level, level), head=head, text=message)
            if process:
                self._hosts_in_file.add(process.host)
                self._hosts[process.host].read_warning(message)

    def _read_info(self, head: str, message: str) -> None:
        process = self._speakers.of(head)
        if not process:
            return
        host = self._hosts[process.host]
        host.has_info = True
        host.lines += 1
        self._last_speaker = process
        if ": opCount " in message:
            host.has_traffic = True
        elif " via NET/" in message:
            host.read_channel(message)
        elif " - Init " in message:
            self._read_init(process, message[:_MAX_MESSAGE])
        elif " COMPLETE" in message and any(ending in message for ending in _ENDINGS):
            self._has_closed = True
            self._open.discard(process)
        elif message.startswith(WORTH_READING):
            if message.endswith(("]", ")")):
                message = RAY_REPEATS.sub("", message)
            host.read(message[:_MAX_MESSAGE])
            self._hosts_in_file.add(process.host)
            if message.startswith("Using network"):
                self._note_step(process, _UNNAMED)
        elif "retrying" in message and "onnect" in message:
            self._sightings.add(Origin(process), "RETRY", head=head, text=message)
        elif message.startswith("RAS declaring"):
            self._ras_text.read(message[:_MAX_MESSAGE])
        elif message.startswith(_NOTABLE):
            self._sightings.add(Origin(process), "INFO", head=head, text=message)

    def _read_init(self, process: Process, message: str) -> None:
        init = _INIT.search(message)
        if not init:
            return
        communicator, rank, count, stage = init.groups()
        host = self._hosts[process.host]
        host.shows_init = True
        if rank == "0":
            self._first_ranks.add(process.host)
        self._ranks.note_communicator(rank=int(rank), count=int(count), host=process.host)
        identifier = _COMMUNICATOR_ID.search(message)
        self._note_step(process, communicator, identifier[1] if identifier else None)
        if stage == "COMPLETE":
            host.has_started = True
            self._note_started(process, communicator)
            if len(self._open) < MAX_RANKS:
                self._open.add(process)
            self._has_merged_lines |= "[repeated " in message

    def _note_started(self, process: Process, communicator: str) -> None:
        starting = self._starting.get(process, {})
        starting.pop(_UNNAMED, None)
        identifier = starting.pop(communicator, None)
        if len(self._started_ids) < MAX_RANKS:
            self._started_ids.add(identifier)
        if not starting:
            self._starting.pop(process, None)

    def _note_step(self, process: Process, communicator: str, identifier: str | None = None) -> None:
        if len(self._starting) < MAX_RANKS and len(self._starting.get(process, ())) < _MAX_STARTING:
            self._starting.setdefault(process, {})[communicator] = identifier
        steps = self._sightings_at_last_step
        if self._sightings.kept and (len(steps) < MAX_RANKS or process in steps):
            steps[process] = len(self._sightings.kept)

    def _read_bare_version(self, line: str) -> None:
        version = VERSION.search(line[-_MAX_MESSAGE:])
        if version and len(self._bare_versions) < _MAX_VERSIONS:
            speakers = self._bare_versions.setdefault(version[1], set())
            speakers.add(self._last_speaker.host if self._last_speaker else 0)

    def _assign_bare_versions(self) -> None:
        # The first rank prints the version, but in a shared file any host's line can come just before.
        is_ambiguous = len(self._bare_versions) > 1 or not self._first_ranks
        for version, speakers in self._bare_versions.items():
            for number in speakers if is_ambiguous else self._first_ranks:
                self._hosts[number].version = self._hosts[number].version or version

    def _origins(self, hosts: dict[str, HostLog], ranks: Ranks, names: list[str]) -> Origins:
        hosts_by_file = {}
        for file, numbers in self._hosts_by_file.items():
            hosts_by_file[file] = {names[number] for number in numbers}
        hosts_by_task = dict(self._programs.hosts_by_task)
        # One label on every line may be that of a launcher, which passes on the lines of other hosts.
        for task, numbers in self._speakers.tasks.items() if len(self._speakers.tasks) > 1 else ():
            speakers = {names[number] for number in numbers}
            if len(speakers) == 1:
                hosts_by_task[task] = speakers.pop()
        return Origins(
            hosts=hosts,
            ranks=ranks,
            sightings=self._sightings.kept,
            hosts_by_file=hosts_by_file,
            hosts_by_task=hosts_by_task,
        )

    def _events(self, origins: Origins, names: list[str]) -> list[Event]:
        events = []
        for at, sighting in enumerate(self._sightings.kept):
            process = sighting.origin.process
            went_on = process is not None and at < self._sightings_at_last_step.get(process, 0)
            event = Event(
                host=names[process.host] if process else origins.host_of(sighting),
                level=sighting.level,
                text=sighting.text,
                peer=sighting.peer,
                time=sighting.time,
                survived=went_on or at in self._endings.outlived,
                rank=sighting.origin.rank,
                pid=process.pid if process else None,
                source=sighting.source,
                file=sighting.file,
            )
            events.append(event)
        return events
