"""Read the status report of NCCL's RAS subsystem in text, which is all that it gives before 2.28.7."""

from __future__ import annotations

import re
from dataclasses import replace

from .._model.ranks import Communicator, RankState, RasRank, RasReport

_MAX_RANKS = 4096
_NODE = r"on node (?P<node>[\w.:-]{1,100})"
# NVML's number is given where it differs from CUDA's.
_GPU = r"(?P<cuda>\d{1,3})\b[\d,]{0,200}(?: \(NVML (?P<nvml>\d{1,3})\b[\d,]{0,200}\))?"
_PROCESS = re.compile(rf"Process (?P<pid>\d{{1,10}}) {_NODE} managing GPUs? {_GPU}")
_RANK = re.compile(rf"Rank (?P<rank>\d{{1,9}}) .{{0,100}}?-- GPU {_GPU} managed by process (?P<pid>\d{{1,10}}) {_NODE}")
_DECLARED_DEAD = re.compile(r"RAS declaring peer ([\w.:-]{1,100})<\d+> as DEAD")
_COMMUNICATOR = re.compile(r"#\d+-\d+ \((\w{1,16})\) [A-Z]+")
_COUNTS = re.compile(r"Communicator ranks have different (\w{1,40}) operation counts")
_LAUNCHED = re.compile(
    r"(?:(\d{1,9}) ranks have|Rank \d+ has) (?:launched up to operation (\d{1,18})\b|not launched any operations)"
)


class RasTextReader:
    def __init__(self, reports: list[RasReport]) -> None:
        """Start a reader that appends each report to `reports`, where it grows as its lines come."""
        self._reports = reports
        self._communicators: list[Communicator] | None = None
        self._name = ""
        self._ranks_read = 0
        # What the heading says of the ranks that are listed under it.
        self._state: RankState | None = None
        self._operation = ""
        self._launched: int | None = None
        self._counted = 0

    def read(self, line: str) -> None:
        if "Job summary" in line:
            self._communicators = None
            self._current()
            self._begin(None)
        elif communicator := _COMMUNICATOR.search(line):
            self._name = communicator[1]
            self._begin(None)
        elif "Missing communicator data" in line:
            # A communicator also misses a rank whose process answers. The list of processes tells them apart.
            self._begin("unresponsive" if " job process" in line else "absent")
        elif "considered dead" in line:
            self._begin("dead")
        elif "Initialization error" in line or "Asynchronous error" in line:
            self._begin("failed")
        elif counts := _COUNTS.search(line):
            self._begin("running", counts[1])
        elif "Communicator ranks have different" in line:
            self._begin(None)
        elif dead := _DECLARED_DEAD.search(line):
            self._name = ""
            self._add(RasRank(dead[1], 0, "dead"))
        elif self._state:
            self._read_listing(line, self._state)

    def _begin(self, state: RankState | None, operation: str = "") -> None:
        self._state, self._operation, self._launched, self._counted = state, operation, None, 0
        if state in ("unresponsive", "dead"):
            self._name = ""

    def _read_listing(self, line: str, state: RankState) -> None:
        if self._operation and (launched := _LAUNCHED.search(line)):
            self._note_count(int(launched[2] or 0), ranks=int(launched[1] or 1))
        if listed := _RANK.search(line) or _PROCESS.search(line):
            rank = listed.groupdict().get("rank")
            self._add(
                RasRank(
                    node=listed["node"],
                    pid=int(listed["pid"]),
                    state=state,
                    rank=None if rank is None else int(rank),
                    gpu=int(listed["nvml"] or listed["cuda"]),
                    launched={} if self._launched is None else {self._operation: self._launched},
                )
            )

    def _note_count(self, launched: int, *, ranks: int) -> None:
        self._launched = launched
        self._counted += ranks
        communicators = self._current()
        furthest = communicators[-1].furthest
        furthest[self._operation] = max(launched, furthest.get(self._operation, 0))
        communicators[-1] = replace(communicators[-1], size=self._counted)

    def _add(self, rank: RasRank) -> None:
        ranks = self._current()[-1].ranks
        if self._ranks_read < _MAX_RANKS:
            self._ranks_read += 1
            ranks.append(rank)

    def _current(self) -> list[Communicator]:
        """Return the present report's communicators, of which the last is the one that is being listed."""
        if self._communicators is None:
            self._communicators, self._ranks_read = [], 0
            self._reports.append(RasReport(self._communicators))
        is_new = not self._communicators or self._communicators[-1].name != self._name
        if is_new and len(self._communicators) < _MAX_RANKS:
            self._communicators.append(Communicator(self._name, None, []))
        return self._communicators
