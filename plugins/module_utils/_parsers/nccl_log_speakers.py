"""Tell which process printed a line of NCCL's log, from the text in front of the level."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import NamedTuple

from .launchers import task_in, without_prefix
from .output import OutputError

MAX_HOSTS = 10_000
_MAX_HEAD = 400
_MAX_PROCESSES = 256
_MAX_REMEMBERED = 50_000
_NAME = r"(?<![\w.-])(?P<host>[\w.-]{1,100})"
_FRAME = re.compile(rf"{_NAME}:(?P<pid>\d{{1,10}}):\d+ \[-?\d+\](?: \S+:\d+(?: \(\S*\))?)?$", re.ASCII)
# Some vendors' builds print only the host and the place in the source.
_SHORT_FRAME = re.compile(rf"{_NAME}:(?P<pid>) \S+\.\w+:\d+$", re.ASCII)


class Process(NamedTuple):
    """A process in the log. `host` indexes Speakers.names, because a host's true name may come after a garbled one."""

    host: int
    pid: str


class Speakers:
    """The hosts and processes that print NCCL's lines.

    NCCL's line can follow another program's unfinished one, which glues text to the host's name.
    """

    def __init__(self) -> None:
        self.names: list[str] = []
        self._certain: dict[str, int] = {}
        self._doubtful: dict[str, int] = {}
        self._remembered: dict[str, Process] = {}
        # The process ids of each host, by its number.
        self.pids: defaultdict[int, set[str]] = defaultdict(set)
        # The hosts whose lines each of Slurm's tasks printed.
        self.tasks: defaultdict[int, set[int]] = defaultdict(set)

    def of(self, head: str) -> Process | None:
        end = head.rfind(" [")
        word = head[head.rfind(" ", 0, end) + 1 : end]
        return self._remembered.get(word) or self._identify(head[-_MAX_HEAD:], word)

    def without_frame(self, text: str) -> str:
        """Return a message without the start of the log's next line, if that was glued to it."""
        frame = _FRAME.search(text[-_MAX_HEAD:])
        speaker = self.of(text)
        if not frame or not speaker:
            return text
        glued = frame["host"].removesuffix(self.names[speaker.host])
        return text[: -len(frame.group())] + glued

    def _identify(self, head: str, word: str) -> Process | None:
        line = without_prefix(head)
        frame = _FRAME.search(line) or _SHORT_FRAME.search(line)
        if not frame:
            return None
        # NCCL cuts a host's name at the first dot, so a dot in it belongs to the text in front.
        is_glued = line[: frame.start()].strip() or "." in frame["host"]
        host = self._glued(frame["host"]) if is_glued else self._plain(frame["host"])
        process = Process(host, frame["pid"])
        if len(self.pids[host]) < _MAX_PROCESSES:
            self.pids[host].add(process.pid)
        if (task := task_in(head)) is not None:
            self.tasks[task].add(host)
        if process.pid and len(word) < _MAX_HEAD:
            if len(self._remembered) > _MAX_REMEMBERED:
                self._remembered.clear()
            self._remembered[word] = process
        return process

    def _plain(self, name: str) -> int:
        if name not in self._certain:
            garbled = min((each for each in self._doubtful if each.endswith(name)), key=len, default=None)
            self._certain[name] = self._doubtful.pop(garbled) if garbled else self._add(name)
            self.names[self._certain[name]] = name
        return self._certain[name]

    def _glued(self, name: str) -> int:
        for start in range(len(name)):
            if name[start:] in self._certain:
                return self._certain[name[start:]]
        if name not in self._doubtful:
            self._doubtful[name] = self._add(name)
        return self._doubtful[name]

    def _add(self, name: str) -> int:
        if len(self.names) == MAX_HOSTS:
            raise OutputError(f"The log names more than {MAX_HOSTS} hosts, which is the limit.")
        self.names.append(name)
        return len(self.names) - 1
