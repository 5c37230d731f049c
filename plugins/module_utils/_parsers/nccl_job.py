"""Boil the output of one nccl-tests launch down to its tables, NCCL's choices and where its ranks ran."""

from __future__ import annotations

import io
import re
from collections import defaultdict
from dataclasses import dataclass

from .._model.command_lines import RANK_MARK
from .nccl_log import NcclLog, read_nccl_log
from .nccl_tests import NcclTestsRun, parse_nccl_tests
from .output import OutputError

RANK_LINE = re.compile(rf"{RANK_MARK} (\d{{1,9}}) cpus=([\d,-]+) memlock=(\w+)")
# A rank in brackets after the device means that another GPU's adapter is used, over NVLink.
SENDING = re.compile(r" (\d{1,9})\[\w+\] -> \d+\[\w+\] \[send\] via NET/[^/]+/(\d{1,3})(?![\d(])")
WHOLE_LOG_LINE = re.compile(r"\S+:\d+:\d+ \[-?\d+\] NCCL INFO ")


@dataclass(frozen=True)
class Process:
    rank: int
    cpus: str
    # The limit is in KiB, or "unlimited".
    memlock: str
    # NCCL's numbers of the network devices through which it sends.
    devices: list[int]


@dataclass(frozen=True)
class NcclJob:
    runs: list[NcclTestsRun]
    unreadable: str | None
    log: NcclLog
    processes: list[Process]


def parse_nccl_job(text: str) -> NcclJob:
    log = read_nccl_log(io.StringIO(text))
    devices = defaultdict(set)
    for rank, device in SENDING.findall(text):
        devices[rank].add(int(device))
    processes = [
        Process(int(rank), cpus, limit, sorted(devices[rank])) for rank, cpus, limit in RANK_LINE.findall(text)
    ]
    # On many ranks the log is far larger than the table's reader accepts.
    table = "".join(
        line for line in io.StringIO(text) if not WHOLE_LOG_LINE.match(line) and not line.startswith(RANK_MARK)
    )
    try:
        return NcclJob(parse_nccl_tests(table), None, log, processes)
    except OutputError as error:
        return NcclJob([], str(error), log, processes)
