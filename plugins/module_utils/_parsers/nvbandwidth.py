"""Read nvbandwidth's output, in its JSON or its text form."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from .json_values import SHAPE_ERRORS
from .launchers import MAX_LINE, without_prefix
from .output import OutputError, clean_lines, unexpected, with_cut_marked

_JSON_START = re.compile(r'\{\s*"nvbandwidth"\s*:')
# Any other line inside the document was put there by another process.
_JSON_LINE = re.compile(r'\s*(?:["{}\]]|\[\s*(?:$|["\[\]{])|(?:[\d.e+-]+|null),?\s*$)')
_DEVICE = re.compile(
    r"(?:Device |Process +(?P<process>\d{1,6}) *\(.*?\): device )?(?P<index>\d{1,6}): (?P<name>.+?)"
    r"(?: \((?P<domain>[0-9a-fA-F]{4,8}):(?P<slot>[0-9a-fA-F]{2}:[0-9a-fA-F]{2})\).*)?"
)
_VERSION = re.compile(r"nvbandwidth Version: (\S+)")
_TEST = re.compile(r"(Running|Waiving) (?:benchmark )?([a-z0-9]+_\w+)\.")
_DESCRIPTION = re.compile(r".*(?:\(GB/s\)|\(ns\))")
_FIRST_OF_THREE = re.compile(r"(?:Read|Write)[12] ")
_ERROR = re.compile(r"ERROR\b|Error:|\[(?:CUDA_ERROR|NVML_ERROR|cudaError)|ASSERT|.* in expression |Invalid value when")
_CELL = re.compile(r"N/A|\d{1,12}(?:\.\d+)?(?:e[+-]\d\d)?", re.ASCII)


@dataclass(frozen=True)
class Device:
    # Its row and column in a matrix. In a run over several nodes that is the process's number.
    index: int
    name: str
    bus_id: str | None


@dataclass(frozen=True)
class Testcase:
    # The tool's words: Passed (it ran), Waived, Running (it never ended), Error, and so on.
    status: str
    # None marks the diagonal and pairs without peer access. A two-way GPU test stacks each way, then the total.
    matrix: list[list[float | None]]
    description: str | None


@dataclass(frozen=True)
class Nvbandwidth:
    version: str | None
    devices: list[Device]
    tests: dict[str, Testcase]
    error: str | None


def parse_nvbandwidth(text: str) -> Nvbandwidth:
    # Every cell has two decimals.
    lines = [without_prefix(line) for line in clean_lines(with_cut_marked(text, whole=r".*\.\d\d"))]
    document = "\n".join(filter(_JSON_LINE.match, lines))
    # After an error the tool prints the document again, so the last one says most.
    starts = [match.start() for match in _JSON_START.finditer(document)]
    result = _from_json(document[starts[-1] :]) if starts else _from_text([line[:MAX_LINE].strip() for line in lines])
    if not result.tests and not result.error:
        raise unexpected(text, "nvbandwidth test")
    return result


def _from_json(document: str) -> Nvbandwidth:
    try:
        root = json.JSONDecoder().raw_decode(document)[0]["nvbandwidth"]
        cases = root.get("testcases") or []
        tests = {str(case["name"]): _json_test(case) for case in cases}
        devices = [_device(str(each)[:MAX_LINE]) for each in root.get("GPU Device list") or []]
        errors = [root.get("error"), *(case.get("error") for case in cases), _unfinished(tests)]
    except (ValueError, RecursionError) as error:
        raise OutputError(f"nvbandwidth's JSON is cut off or damaged: {error}") from None
    except SHAPE_ERRORS:
        raise OutputError("nvbandwidth's JSON lacks a list of test cases, each with a name and a status.") from None
    version = str(root["version"]) if "version" in root else None
    return Nvbandwidth(version, list(filter(None, devices)), tests, next((str(each) for each in errors if each), None))


def _json_test(case: dict[str, Any]) -> Testcase:
    matrix = []
    for row in case.get("bandwidth_matrix") or []:
        matrix.append([_cell(str(cell)) for cell in row])
    if len(set(map(len, matrix))) > 1 or (case["status"] == "Passed" and not matrix):
        raise OutputError(f"the matrix of {case['name']} lacks cells")
    description = str(case.get("bandwidth_description", "")).strip() or None
    return Testcase("Error" if case.get("error") else str(case["status"]), matrix, description)


@dataclass
class _PrintedTest:
    status: str
    description: str = ""
    columns: int = 0
    is_damaged: bool = False
    # The rows of the matrix that is being printed. `matrix` gathers them all.
    rows: list[list[str]] = field(default_factory=list)
    matrix: list[list[float | None]] = field(default_factory=list)

    def read(self, line: str) -> None:
        cells = line.split()
        if _DESCRIPTION.fullmatch(line):
            self.status, self.description, self.columns, self.rows = "Running", line, 0, []
        elif line.startswith("SUM ") and self.rows:
            self.status = "Running" if _FIRST_OF_THREE.search(self.description) or self._lacks_rows else "Passed"
        elif line.startswith("Waived:") and not self.description:
            self.status = "Waived"
        elif self.description and not self.columns and cells == [str(each) for each in range(len(cells))]:
            self.columns = len(cells)
        elif self.columns and len(cells) == self.columns + 1 and all(map(_CELL.fullmatch, cells)):
            self.is_damaged |= cells[0] != str(len(self.rows))
            self._add_row(cells[1:])

    @property
    def has_every_row(self) -> bool:
        enough = len(self.rows) == self.columns if self._is_between_gpus else bool(self.rows)
        return enough and not _FIRST_OF_THREE.search(self.description)

    @property
    def _lacks_rows(self) -> bool:
        """Return whether the matrix is incomplete. A single row is whole, since some tests print one for a square."""
        return self.is_damaged or (self._is_between_gpus and 1 < len(self.rows) < self.columns)

    @property
    def _is_between_gpus(self) -> bool:
        return "GPU(row)" in self.description and "GPU(column)" in self.description and self.columns > 1

    def _add_row(self, cells: list[str]) -> None:
        row = [_cell(each) for each in cells]
        diagonal = len(self.rows)
        # Old releases print a zero on the diagonal.
        if self._is_between_gpus and diagonal < len(row) and not row[diagonal]:
            row[diagonal] = None
        self.rows.append(cells)
        self.matrix.append(row)


def _from_text(lines: Sequence[str]) -> Nvbandwidth:
    version = error = current = None
    devices, printed = [], {}
    for line in lines:
        if banner := _VERSION.search(line):
            version = banner[1]
        elif start := _TEST.fullmatch(line):
            current = printed[start[2]] = _PrintedTest("Running" if start[1] == "Running" else "Waived")
        elif line.startswith(("Device ", "Process ")):
            devices.append(_device(line))
        elif _ERROR.match(line):
            error = error or line
            if current and current.status == "Running":
                current.status, current = "Error", None
        elif current:
            current.read(line)
    for test in printed.values():
        # The oldest releases print neither a version nor a SUM, so only a whole last cell shows the end.
        is_whole = test.status == "Running" and test.has_every_row and re.search(r"N/A|\.\d\d", test.rows[-1][-1])
        test.status = "Passed" if is_whole and not version else test.status
    tests = {name: Testcase(each.status, each.matrix, each.description or None) for name, each in printed.items()}
    return Nvbandwidth(version, list(filter(None, devices)), tests, error or _unfinished(tests))


def _unfinished(tests: dict[str, Testcase]) -> str | None:
    return next((f"The output of {name} is cut off." for name, each in tests.items() if each.status == "Running"), None)


def _device(line: str) -> Device | None:
    match = _DEVICE.fullmatch(line)
    if not match:
        return None
    bus_id = f"{int(match['domain'], 16):04x}:{match['slot'].lower()}" if match["domain"] else None
    return Device(int(match["process"] or match["index"]), match["name"], bus_id)


def _cell(text: str) -> float | None:
    if not _CELL.fullmatch(text):
        raise OutputError(f"a cell reads {text[:40]!r}")
    return None if text == "N/A" else float(text)
