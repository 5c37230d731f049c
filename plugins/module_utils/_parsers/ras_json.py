"""Read the JSON that NCCL's RAS subsystem gives from 2.28.7 on, wherever it stands in a text."""

from __future__ import annotations

import json
import re
from typing import Any

from .._model.ranks import Communicator, RankState, RasRank, RasReport
from .json_values import SHAPE_ERRORS, as_count, as_integer
from .launchers import without_prefix
from .output import MAX_CHARACTERS, printable

_START = re.compile(r'"communicators" ?: ?(?=\[)')
# 2.28.9 leaves this comma out when a rank is missing.
_MISSING_COMMA = re.compile(r'(?<=\d)(?=\s*"status")')
_DEATH = re.compile(
    r'"event": ?"PEER_DEAD".{0,200}?"host": ?"([\w.:]{1,45})".{0,200}?"pid": ?(\d{1,10})[,}\s]', re.DOTALL
)
# Values of ncclResult_t.
_SUCCESS, _IN_PROGRESS = 0, 7


class RasJsonReader:
    def __init__(self, reports: list[RasReport]) -> None:
        """Start a reader that appends each report to `reports`."""
        self._reports = reports
        self.has_damaged_report = False
        # The text so far of a list of communicators. None outside one.
        self._pieces: list[str] | None = None
        self._size = 0
        self._depth = 0

    def read(self, text: str) -> None:
        """Read any number of whole lines."""
        if self._pieces is None and '"' not in text:
            return
        for node, pid in _DEATH.findall(text) if "PEER_DEAD" in text else ():
            self._reports.append(RasReport([Communicator("", None, [RasRank(node, int(pid), "dead")])]))
        if self._pieces is None and '"communicators"' not in text:
            return
        for line in text.split("\n"):
            if start := _START.search(line):
                self.end()
                self._pieces, self._size, self._depth = [], 0, 0
                self._collect(self._pieces, line[start.end() :])
            elif self._pieces is not None:
                self._collect(self._pieces, without_prefix(line))

    def end(self) -> None:
        text = "".join(self._pieces or [])
        self._pieces = None
        # Other programs print JSON too.
        if '"secondary_hash"' not in text:
            return
        try:
            listed, _ = json.JSONDecoder().raw_decode(_MISSING_COMMA.sub(",", text))
            self._reports.append(RasReport([_communicator(each) for each in listed], lists_every_rank=True))
        except SHAPE_ERRORS:
            self.has_damaged_report = True

    def _collect(self, pieces: list[str], piece: str) -> None:
        pieces.append(piece)
        self._size += len(piece) + 1
        self._depth += piece.count("[") - piece.count("]")
        if self._depth <= 0 or self._size > MAX_CHARACTERS:
            self.end()


def _communicator(data: dict[str, Any]) -> Communicator:
    ranks = [_rank(each, _state(each["status"])) for each in data["ranks"]]
    ranks += [_rank(each, _missing_state(each["status"])) for each in data["missing_ranks"]]
    furthest: dict[str, int] = {}
    for rank in ranks:
        for operation, count in rank.launched.items():
            furthest[operation] = max(count, furthest.get(operation, 0))
    name = printable(f"{data['hash']}:{data['secondary_hash']}"[:100])
    return Communicator(name, as_count(data["size"]), ranks, furthest)


def _rank(data: dict[str, Any], state: RankState) -> RasRank:
    counts = {printable(name[:40]): as_count(count) for name, count in data.get("collective_counts", {}).items()}
    return RasRank(
        node=printable(data["host"][:100]),
        pid=as_count(data["pid"]),
        state=state,
        rank=as_count(data["rank"]),
        gpu=as_integer(data["nvml_dev"]),
        launched={operation: count for operation, count in counts.items() if count},
    )


def _state(status: dict[str, Any]) -> RankState:
    if {status["init_state"], status["async_error"]} - {_SUCCESS, _IN_PROGRESS}:
        return "failed"
    if status["init_state"] == _IN_PROGRESS:
        return "starting"
    is_closing = status["finalize_called"] or status["destroy_flag"] or status["abort_flag"]
    return "closing" if is_closing else "running"


def _missing_state(status: dict[str, Any]) -> RankState:
    if status["considered_dead"]:
        return "dead"
    return "unresponsive" if status["unresponsive"] else "absent"
