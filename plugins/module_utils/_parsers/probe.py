"""Read what the built-in probe printed on one host: its report, and NCCL's log."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from .._model.compute import Computed, Digests, MemoryCounters, MemoryTest, Sensors, SpeedSample
from .._model.probe import REPORT_MARK, CopyRate, Failure, ProbeReport, Timing, Worker
from .json_values import SHAPE_ERRORS, as_record
from .nccl_job import SENDING
from .nccl_log import NcclLog, read_nccl_log
from .output import OutputError, unexpected

REPORT_LINE = re.compile(rf"^{REPORT_MARK} (.*)", re.MULTILINE)
Mismatch = Literal["old_library", "old_driver", "no_memory"]
# CUDA's and HIP's words, as NCCL and RCCL pass them on.
MISMATCHES: dict[Mismatch, re.Pattern[str]] = {
    "old_library": re.compile(r"no kernel image is available|invalid device function|NoBinaryForGpu"),
    "old_driver": re.compile(r"driver version is insufficient|compiled with an unsupported toolchain"),
    "no_memory": re.compile(r"(?:Cuda|HIP) failure.*out of memory"),
}


@dataclass(frozen=True)
class Sender:
    rank: int
    # NCCL's number of a network device through which the rank sends.
    device: int


@dataclass(frozen=True)
class ProbeOutput:
    report: ProbeReport
    log: NcclLog
    senders: list[Sender]


def parse_probe(text: str) -> ProbeOutput:
    line = REPORT_LINE.search(text)
    if line is None:
        raise unexpected(text, "report of the probe")
    try:
        fields = json.loads(line[1])
        report = as_record(ProbeReport, fields | {"workers": [_worker(each) for each in fields["workers"]]})
    except SHAPE_ERRORS as error:
        raise OutputError(f"The probe's report is cut off or damaged: {error}") from None
    if not report.workers:
        raise OutputError("The probe's report names no process.")
    senders = [Sender(int(rank), int(device)) for rank, device in sorted(set(SENDING.findall(text)))]
    log = text[: line.start()] + text[line.end() :]
    return ProbeOutput(report, read_nccl_log(io.StringIO(log)), senders)


def mismatch_in(lines: Sequence[str]) -> Mismatch | None:
    """Return how a failed rank's last lines say that the library does not suit the GPU, its driver or its memory."""
    text = "\n".join(lines)
    return next((mismatch for mismatch, words in MISMATCHES.items() if words.search(text)), None)


def _worker(fields: dict[str, Any]) -> Worker:
    nested: dict[str, Any] = {
        "failure": as_record(Failure, fields["failure"]) if "failure" in fields else None,
        "timings": [as_record(Timing, each) for each in fields.get("timings", [])],
        "copies": [as_record(CopyRate, each) for each in fields.get("copies", [])],
        "computed": _computed(fields["computed"]) if "computed" in fields else None,
    }
    return as_record(Worker, fields | nested)


def _computed(fields: dict[str, Any]) -> Computed:
    nested: dict[str, Any] = {
        "samples": [_sample(each) for each in fields["samples"]],
        "digests": [as_record(Digests, each) for each in fields["digests"]],
        "memory": None if fields["memory"] is None else _memory_test(fields["memory"]),
        "counters_before": as_record(MemoryCounters, fields["counters_before"]),
        "counters_after": as_record(MemoryCounters, fields["counters_after"]),
    }
    return as_record(Computed, fields | nested)


def _sample(fields: dict[str, Any]) -> SpeedSample:
    return as_record(SpeedSample, fields | {"sensors": as_record(Sensors, fields["sensors"])})


def _memory_test(fields: dict[str, Any]) -> MemoryTest:
    if "wrong_words" not in fields:
        raise ValueError("the memory test has no count of wrong words")
    return as_record(MemoryTest, fields)
