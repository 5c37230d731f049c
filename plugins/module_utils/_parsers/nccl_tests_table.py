"""The rows of one nccl-tests table. A row is printed in pieces, so other lines can split it."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from .output import is_rest_of_a_number

_NUMBER = r"\d{1,20}(?:\.\d+)?(?:e[+-]\d\d)?"
_CHECK = r"N/A|\d{1,20}|\d(?:\.\d+)?e[+-]\d\d"
_HALF = re.compile(rf"({_NUMBER}) ({_NUMBER}) ({_NUMBER}) ({_CHECK})", re.ASCII)
_CELL = re.compile(rf"N/A|-?{_NUMBER}", re.ASCII)
_TYPE = re.compile(r"(?:u?int|half|b?float|double|char|bf16|fp?8)\w*", re.ASCII)
_ROW_START = re.compile(rf"(?<![\w.-])(\d{{1,20}})\s+\d+\s+{_TYPE.pattern}(?:\s+[a-z]\w*)?(?=\s|$)", re.ASCII)
# NCCL's own line follows the last piece with no space between, so `glued` is a cell and then a host name.
_LOG_LINE = re.compile(r"(?<!\S)(?P<glued>\S*?)(?::\d+:\d+ \[-?\d+\] |(?P<bare>NCCL version \d))")
_HALF_WIDTH = 4


@dataclass(frozen=True)
class Row:
    size_bytes: int
    # These three are out of place.
    time_us: float
    algbw_gbyte_s: float
    busbw_gbyte_s: float
    in_place_busbw_gbyte_s: float
    # The count of wrong values, in place and out of place. None when the run did not check.
    wrong: int | None


class Table:
    def __init__(self, headings: Sequence[str] = (), hosts: Collection[str] = ()) -> None:
        """Start a table. `headings` are those after `type`, and with none a row ends in the usual eight cells."""
        self.headings = headings
        self.rows: list[Row] = []
        self.shows_deviations = False
        self._hosts = sorted(hosts, key=len, reverse=True)
        # The operation is a word, or blank, and never counts as a cell.
        columns = [each for each in headings if each != "redop"]
        self._halves = [index - 1 for index, each in enumerate(columns) if each == "algbw"]
        self._rows_begun = 0
        self._size: int | None = None
        self._cells: list[str] = []
        self._previous_line = ""

    @staticmethod
    def starts_row(line: str) -> bool:
        return bool(_ROW_START.search(line)) and " NCCL " not in line

    @property
    def is_whole(self) -> bool:
        return self._rows_begun == len(self.rows)

    def read(self, line: str) -> None:
        is_torn = is_rest_of_a_number(line, previous=self._previous_line)
        self._previous_line = line
        line = self._without_log(line)
        if start := _ROW_START.search(line):
            self._rows_begun += 1
            if is_torn:
                self._size = None
                return
            self._size, self._cells = int(start[1]), line[start.end() :].split()
        elif self._size is not None and _continues_row(line):
            self._cells += line.split()
        else:
            self._rows_begun += _is_row_without_size(line)
            return
        self._close_row(self._size)

    def _without_log(self, line: str) -> str:
        log = _LOG_LINE.search(line) if "NCCL" in line else None
        if not log:
            return line
        before, glued = line[: log.start()], log["glued"]
        if not before.strip():
            return ""
        if log["bare"]:
            return before + glued
        host = next((each for each in self._hosts if glued.endswith(each)), None)
        if host:
            return before + glued[: -len(host)]
        cell = _CELL.match(glued)
        return before + (cell.group() if cell else glued)

    def _close_row(self, size: int) -> None:
        cells = self._cells
        starts = self._halves if len(self._halves) == 2 else [len(cells) - 2 * _HALF_WIDTH, len(cells) - _HALF_WIDTH]
        if starts[0] < 0 or len(cells) < starts[1] + _HALF_WIDTH:
            return
        self._size = None
        out_of_place, in_place = (_HALF.fullmatch(" ".join(cells[at : at + _HALF_WIDTH])) for at in starts)
        if not out_of_place or not in_place:
            return
        checks = [half[4] for half in (out_of_place, in_place) if half[4] != "N/A"]
        are_deviations = "error" in self.headings or any("e-" in each for each in checks)
        self.shows_deviations |= are_deviations and bool(checks)
        wrong = sum(int(float(each)) for each in checks) if checks and not are_deviations else None
        time, algbw, busbw = map(float, out_of_place.groups()[:3])
        self.rows.append(Row(size, time, algbw, busbw, float(in_place[3]), wrong))


def _is_row_without_size(line: str) -> bool:
    """Tell whether the line is a row whose start is damaged. Passing over it would leave a table that looks whole."""
    words = line.split()
    cells = words[-2 * _HALF_WIDTH :]
    return len(words) > len(cells) and all(map(_CELL.fullmatch, cells)) and any(map(_TYPE.fullmatch, words))


def _continues_row(line: str) -> bool:
    """Return whether a line is a later piece of a row.

    Every piece after the first starts with one half's four cells.
    """
    cells = line.split()[:_HALF_WIDTH]
    return len(cells) == _HALF_WIDTH and all(map(_CELL.fullmatch, cells))
