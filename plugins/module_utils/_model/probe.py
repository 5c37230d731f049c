"""The built-in probe: what it finds on a node, and what its processes report."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Literal

from .compute import BlasFacts, Computed

# The names of the probe and of the library among a host's tools. Each is listed only if it can be used, which for the
# probe takes the GPU driver.
PROBE = "probe"
LIBRARY = "libnccl"
# The lines of the probe's standard output start with one of these.
ID_MARK = "gpufabric-id"
REPORT_MARK = "gpufabric-probe"

LibrarySource = Literal["variable", "environment", "image", "system"]
# A rank waits for its peers in `join` and `enqueue`. In the other stages only its own host can keep it silent.
Stage = Literal["load", "open", "join", "prepare", "enqueue", "wait", "check", "copy", "multiply", "memory", "done"]
FailureKind = Literal["no_driver", "no_library", "old_library", "driver", "library", "blas", "wrong_values", "died"]


def environment_root(text: str) -> str:
    """Return a Python environment's folder, which people also name by its `bin`, `bin/python` or `bin/activate`."""
    return re.sub(r"(/+bin(/+(python[\d.]*|activate[.\w]*))?)?/*$", "", text.strip(), count=1)


@dataclass(frozen=True)
class OtherLibrary:
    """A collective library in a Python environment, which jobs from that environment load."""

    path: str
    environment: str
    version: str | None


@dataclass(frozen=True)
class ProbeFacts:
    # Why the probe cannot start at all. The rest is then unknown.
    error: str | None = "it was not looked for"
    driver_error: str | None = None
    library: str | None = None
    source: LibrarySource | None = None
    version: str | None = None
    # Why the library cannot be used. None when it can, and when there is none.
    library_error: str | None = None
    # A path that another user can write to, where the job's user is root.
    unsafe_path: str | None = None
    others: list[OtherLibrary] = field(default_factory=list)
    blas: BlasFacts = field(default_factory=BlasFacts)


@dataclass(frozen=True)
class Failure:
    kind: FailureKind
    text: str
    # The result of the driver's or the library's call, or the signal that ended the process.
    code: int | None = None


@dataclass(frozen=True)
class Timing:
    size_bytes: int
    # The time of one operation.
    seconds: float


@dataclass(frozen=True)
class CopyRate:
    gpu: str
    # The peer is None for a copy with host memory.
    peer: str | None
    # The slower of reading and writing. None without peer access.
    gbyte_s: float | None


@dataclass(frozen=True)
class Worker:
    """One process of the probe, as it was when the run ended."""

    rank: int
    pid: int
    stage: Stage = "load"
    # The GPUs by PCI address. A copy between GPUs has both.
    gpu: str | None = None
    peer: str | None = None
    # The driver's number for the GPU.
    device: int = 0
    silent_seconds: float = 0
    failure: Failure | None = None
    # What it printed last, other than NCCL's INFO lines.
    last_lines: list[str] = field(default_factory=list)
    timings: list[Timing] = field(default_factory=list)
    copies: list[CopyRate] = field(default_factory=list)
    computed: Computed | None = None


@dataclass(frozen=True)
class ProbeReport:
    workers: list[Worker]
    cpus: str
    # The limit is in KiB, or "unlimited".
    memlock: str
    # Whether the probe's own deadline ended it, and not a failure or a signal.
    timed_out: bool
