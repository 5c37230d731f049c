"""The questions that an agent answers itself, and the readers of its tools' output."""

from __future__ import annotations

import socket
from collections.abc import Callable
from dataclasses import asdict, is_dataclass
from typing import Any

from .._host.counters import read_counters
from .._host.gpu.busy import why_ours_are_busy
from .._host.gpu.questions import GPU_QUESTIONS
from .._host.infiniband_routes import read_lid, read_port_load, trace_route
from .._parsers.dcgm import parse_dcgm
from .._parsers.iperf3 import parse_iperf3
from .._parsers.nvbandwidth import parse_nvbandwidth
from .._parsers.perftest import parse_perftest

MAX_TEXT_CHARACTERS = 2**18


def unused_port() -> int:
    with socket.socket() as probe:
        probe.bind(("", 0))
        return int(probe.getsockname()[1])


# These two need the readers of NCCL's logs. Loading those would hold up the inspection, which Ansible waits for.
def _parse_nccl_job(text: str) -> Any:
    from .._parsers.nccl_job import parse_nccl_job

    return parse_nccl_job(text)


def _parse_probe(text: str) -> Any:
    from .._parsers.probe import parse_probe

    return parse_probe(text)


# A question that takes arguments needs an entry in KNOWN_JOBS too.
QUESTIONS: dict[str, Callable[..., Any]] = {
    "counters": read_counters,
    "busy": why_ours_are_busy,
    "unused_port": unused_port,
    "port_lid": read_lid,
    "switch_route": trace_route,
    "switch_port": read_port_load,
    **GPU_QUESTIONS,
}
PARSERS: dict[str, Callable[[str], Any]] = {
    "perftest": parse_perftest,
    "iperf3": parse_iperf3,
    "nvbandwidth": parse_nvbandwidth,
    "dcgm": parse_dcgm,
    "nccl_job": _parse_nccl_job,
    "probe": _parse_probe,
    "text": lambda text: text[-MAX_TEXT_CHARACTERS:],
}
# The other readers get stdout alone.
READ_BOTH_STREAMS = ("nccl_job", "probe", "text")


def plain(value: Any) -> Any:
    if isinstance(value, list):
        return [plain(each) for each in value]
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    return value
