"""Read the tables of ib_write_bw, ib_write_lat and their kin."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .launchers import without_prefix
from .output import OutputError, clean_lines, is_rest_of_a_number, unexpected

# perftest's MB is 2^20 bytes, whichever way it spells it.
GBIT_PER_UNIT = {"Gb/sec": 1.0, "MB/sec": 2**20 * 8 / 1e9, "MiB/sec": 2**20 * 8 / 1e9}
NUMBER = r"\d{1,15}(?:\.\d{1,15})?"
ROW = re.compile(rf"\s*\d{{1,15}}\s+\d{{1,15}}(?:\s+{NUMBER})+\s*", re.ASCII)
ROW_START = re.compile(r"\s*\d+\s+\d+\s+\S+\s+\S")
JSON_KEY = re.compile(r"""\s*(?:\{\s*)?"?(test_info|results|BW_average|MsgSize)"?\s*:""")


@dataclass(frozen=True)
class Row:
    size_bytes: int
    iterations: int
    average_gbit_s: float | None = None
    peak_gbit_s: float | None = None
    average_us: float | None = None
    p99_us: float | None = None


@dataclass(frozen=True)
class Perftest:
    rows: list[Row]


def parse_perftest(text: str) -> Perftest:
    heading, previous, rows, is_json = "", "", [], False
    for line in map(without_prefix, clean_lines(text)):
        is_json |= bool(JSON_KEY.match(line))
        if line.lstrip().startswith("#bytes"):
            heading = line
        elif heading and ROW.fullmatch(line) and not is_rest_of_a_number(line, previous=previous):
            rows.append(_row(heading, [float(field) for field in line.split()]))
        elif heading and ROW_START.match(line):
            # If it were left out, another size would pass for the largest.
            raise OutputError(f"A row of the table is damaged: {' '.join(line.split())[:200]}")
        previous = line
    if rows:
        return Perftest(rows)
    if is_json:
        raise OutputError("This is perftest's JSON, which records no unit. Give the text table that it prints.")
    raise unexpected(text, "row of results" if heading else "perftest table")


def _row(heading: str, fields: list[float]) -> Row:
    """Read a row by position, because the headings have spaces in them."""
    size, iterations = int(fields[0]), int(fields[1])
    unit = re.search(r"BW average\[([^][]*)\]", heading)
    if unit and unit[1] not in GBIT_PER_UNIT:
        raise OutputError(f"The table's unit, {unit[1][:40]}, is unknown.")
    if unit and len(fields) >= 5:
        peak, average = (round(each * GBIT_PER_UNIT[unit[1]], 9) for each in fields[2:4])
        # A run of a set duration has no peak, and prints zero.
        return Row(size, iterations, average_gbit_s=average, peak_gbit_s=peak or None)
    if "t_min" in heading and len(fields) >= (9 if "99.9%" in heading else 8) and "99%" in heading:
        return Row(size, iterations, average_us=fields[5], p99_us=fields[7])
    if "t_avg" in heading and "t_min" not in heading and len(fields) >= 4:
        return Row(size, iterations, average_us=fields[2])
    raise OutputError(f"The row for {size} bytes is cut off, or does not fit the table's headings.")
