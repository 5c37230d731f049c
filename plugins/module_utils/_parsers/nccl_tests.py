"""Read the text that the nccl-tests binaries print."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace

from .launchers import program_lines
from .nccl_tests_table import Row, Table
from .output import CUT_MARK, unexpected, with_cut_marked

_RANK = re.compile(
    r"#\s+Rank\s+(\d{1,9})\s+(?:Group\s+\d+\s+)?Pid\s+(\d{1,10})\s+on\s+(\S+)\s+device\s+(\d{1,9})\s+\[(\S+?)\]\s*(.*)"
)
# What opens a run, in the order of printing. A step that comes again, or too late, belongs to another run.
_OPENING = (
    re.compile(r"# nccl-tests version"),
    re.compile(r"# Collective test starting: (?:\S*/)?(?P<collective>\w+?)(?:_perf\w*)?(?:\s|$)"),
    re.compile(r"# nThread \d"),
    re.compile(r"# Using devices"),
    _RANK,
    re.compile(r"#\s+size\s+count\s+type\s+(?P<headings>.*busbw.*busbw.*)"),
)
_RANKS_STEP, _HEADER_STEP = _OPENING.index(_RANK), len(_OPENING) - 1
_OUT_OF_BOUNDS = re.compile(r"# Out of bounds values\s*:\s*(\d+) (?:OK|FAILED)")
_AVERAGE = re.compile(
    r"# Avg bus bandwidth\s*:\s*(?:(\d{1,12}(?:\.\d+)?(?:e[+-]\d\d)?)|-?nan|inf|"
    rf"\d[\d.]*{re.escape(CUT_MARK)})(?:\s|$)"
)
# Text that people paste may end in a row's last cell, or in the average, which has at most six digits.
_WHOLE_NUMBER = r"0|.*e[+-]\d\d|[1-9][\d.]{6}"
_FAILURE = re.compile(
    r"(?:(?<![\w.-])[\w.-]+(?: pid \d+)?: )?Test (?:\w+ )?(?:failure|timeout)\b.*|Invalid number of GPUs.*"
    r"|invalid option.*|# (?:Out of bounds values|Avg bus bandwidth).*FAILED"
)


@dataclass(frozen=True)
class Rank:
    rank: int
    host: str
    pid: int
    device: int
    # The bus id as printed: 0000:0f:00, or 0x0f in old builds.
    bus_id: str
    name: str


@dataclass(frozen=True)
class NcclTestsRun:
    ranks: int
    hosts: list[str]
    devices: list[Rank]
    rows: list[Row]
    # The collective, such as all_reduce. Only recent builds print it.
    collective: str | None
    average_busbw_gbyte_s: float | None
    # It has rows, none of them broken, and one footer. Two footers mean that two tables are mixed.
    complete: bool
    failed: bool
    error: str | None


@dataclass
class _Run:
    step: int = -1
    collective: str | None = None
    devices: dict[int, Rank] = field(default_factory=dict)
    table: Table = field(default_factory=Table)
    # None until the footer has given its verdict.
    all_in_bounds: bool | None = None
    averages: list[float | None] = field(default_factory=list)
    error: str | None = None


def parse_nccl_tests(text: str) -> list[NcclTestsRun]:
    runs = [_Run()]
    for line in program_lines(with_cut_marked(text, whole=_WHOLE_NUMBER)):
        if "#" not in line or not _read_opening(line, runs):
            _read_result(line, runs)
    if not any(run.step >= _RANKS_STEP or run.error for run in runs):
        raise unexpected(text, "nccl-tests table")
    return [_finished(run) for run in runs if run.step >= 0]


def _read_opening(line: str, runs: list[_Run]) -> bool:
    for step, pattern in enumerate(_OPENING):
        match = pattern.search(line)
        if not match:
            continue
        is_further_rank = step == runs[-1].step == _RANKS_STEP and int(match[1]) not in runs[-1].devices
        if step <= runs[-1].step and not is_further_rank:
            runs.append(_Run())
        run = runs[-1]
        run.step = step
        run.collective = match.groupdict().get("collective", run.collective)
        if step == _RANKS_STEP:
            rank, pid, host, device, bus_id, name = match.groups()
            run.devices[int(rank)] = Rank(int(rank), host, int(pid), int(device), bus_id, name.strip())
        elif step == _HEADER_STEP:
            run.table = Table(match["headings"].split(), {each.host for each in run.devices.values()})
        return True
    return False


def _read_result(line: str, runs: list[_Run]) -> None:
    run = runs[-1]
    failure = None if " NCCL INFO " in line or " NCCL WARN " in line else _FAILURE.search(line)
    if failure:
        run.error = run.error or failure.group().strip()
        # A failure with no opening before it is a run of its own.
        run.step = _HEADER_STEP if run.step < 0 else run.step
    if bounds := _OUT_OF_BOUNDS.search(line):
        run.all_in_bounds = bounds[1] == "0"
    elif average := _AVERAGE.search(line):
        run.averages.append(float(average[1]) if average[1] else None)
    elif not failure:
        if run.averages and Table.starts_row(line):
            run = _Run(table=Table(run.table.headings))
            runs.append(run)
        run.table.read(line)
        run.step = _HEADER_STEP if run.table.rows else run.step


def _finished(run: _Run) -> NcclTestsRun:
    rows = run.table.rows
    if run.table.shows_deviations and run.all_in_bounds:
        # Old builds print the largest deviation in a row, and count wrong values only in the footer.
        rows = [replace(row, wrong=0) for row in rows]
    wrong = next((f"{row.wrong} wrong values at {row.size_bytes} bytes" for row in rows if row.wrong), None)
    has_footer = run.all_in_bounds is not None and len(run.averages) == 1
    return NcclTestsRun(
        ranks=len(run.devices),
        hosts=list(dict.fromkeys(each.host for each in run.devices.values())),
        devices=list(run.devices.values()),
        rows=rows,
        collective=run.collective,
        average_busbw_gbyte_s=run.averages[0] if run.averages else None,
        complete=has_footer and bool(rows) and run.table.is_whole,
        failed=bool(run.error or wrong),
        error=run.error or wrong,
    )
