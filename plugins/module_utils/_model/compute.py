"""What the built-in probe measures on one GPU with the vendor's BLAS library."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

# The BLAS library's name among a host's tools.
BLAS = "libblas"

PrecisionName = Literal["bf16", "fp16", "tf32", "fp32", "fp64", "int8"]
# Small whole numbers, whose product the CPU knows, or values that use every bit.
Data = Literal["known", "random"]


@dataclass(frozen=True)
class BlasFacts:
    library: str | None = None
    # Why no library may be loaded.
    error: str | None = None


@dataclass(frozen=True)
class Sensors:
    """A GPU's sensors. Each reading is None where the GPU does not give it."""

    celsius: float | None = None
    watts: float | None = None
    clock_mhz: int | None = None
    # The reasons for a lowered clock, in the driver's words.
    throttles: list[str] | None = None


@dataclass(frozen=True)
class SpeedSample:
    # The time since the load began.
    seconds: float
    tflop_s: float
    sensors: Sensors = field(default_factory=Sensors)


@dataclass(frozen=True)
class Digests:
    """The results of one calculation that was done again and again."""

    precision: PrecisionName
    data: Data
    # How often each result came, by its CRC-32.
    counts: dict[str, int]
    products: int
    # The CPU's result, for known data.
    expected: str | None = None


@dataclass(frozen=True)
class MemoryTest:
    size_bytes: int
    total_bytes: int
    wrong_words: int = 0
    # The first wrong word, described for the report.
    example: str | None = None


@dataclass(frozen=True)
class MemoryCounters:
    corrected_errors: int | None = None
    remapped_rows: int | None = None


@dataclass(frozen=True)
class Computed:
    """What one GPU has done so far. A part that it has not reached keeps its default."""

    library_version: str
    # The number of rows and of columns in each matrix.
    side: int
    power_limit_watts: float | None = None
    speed_precision: PrecisionName | None = None
    samples: list[SpeedSample] = field(default_factory=list)
    digests: list[Digests] = field(default_factory=list)
    # By precision, why the GPU or its library cannot multiply in it.
    lacking: dict[str, str] = field(default_factory=dict)
    # Bytes read plus bytes written.
    memory_gbyte_s: float | None = None
    memory: MemoryTest | None = None
    counters_before: MemoryCounters = field(default_factory=MemoryCounters)
    counters_after: MemoryCounters = field(default_factory=MemoryCounters)
