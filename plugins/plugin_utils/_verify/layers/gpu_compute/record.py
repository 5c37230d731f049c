"""All that one GPU has shown, over any number of runs. It is plain data of a bounded size."""

from __future__ import annotations

import functools
import statistics
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from .....module_utils._model.compute import Computed, MemoryTest, SpeedSample
from ...._core import subjects
from ...bench.fault import Fault
from ...fleet import Host
from .runs import GpuRun

# The first third of the timed load is not counted, because a cold GPU is faster.
WARM_UP_SHARE = 1 / 3
# A GPU that is wrong every time must not fill the memory. Further results are counted together.
MOST_DIGESTS = 32
OTHER_DIGESTS = "others"


class Calculation(NamedTuple):
    precision: str
    data: str


_shared_calculation = functools.lru_cache(Calculation)


@dataclass
class Heat:
    """The extremes under load. Each is None where the GPU gives no reading."""

    celsius: float | None = None
    watts: float | None = None
    lowest_clock_mhz: int | None = None
    # For each reason for throttling, when it was first seen, in words. None where the reasons cannot be read.
    throttles: dict[str, str] | None = None

    def add(self, sample: SpeedSample, when: Callable[[float], str]) -> None:
        sensors = sample.sensors
        self.celsius = max(filter(None, (self.celsius, sensors.celsius)), default=None)
        self.watts = max(filter(None, (self.watts, sensors.watts)), default=None)
        self.lowest_clock_mhz = min(filter(None, (self.lowest_clock_mhz, sensors.clock_mhz)), default=None)
        if sensors.throttles is not None:
            self.throttles = self.throttles or {}
            for reason in sensors.throttles:
                if reason not in self.throttles:
                    self.throttles[reason] = when(sample.seconds)

    @property
    def in_words(self) -> str:
        readings = []
        if self.celsius:
            readings.append(f"up to {self.celsius:g} °C")
        if self.watts:
            readings.append(f"up to {self.watts:g} W")
        if self.lowest_clock_mhz:
            readings.append(f"no less than {self.lowest_clock_mhz} MHz")
        return f"It ran at {', '.join(readings)}." if readings else ""


@dataclass(eq=False)
class GpuRecord:
    host: str
    address: str
    serial: str | None
    # Its PCI device id, and the name that its driver gives.
    device_id: str | None
    model: str | None
    driver_version: str | None
    library_version: str | None = None
    side: int | None = None
    power_limit_watts: float | None = None
    speed_precision: str | None = None
    # One figure for each run of the layer. The soak keeps its own.
    tflop_s: list[float] = field(default_factory=list)
    memory_gbyte_s: list[float] = field(default_factory=list)
    # The speed samples of the GPU's first run.
    samples: list[SpeedSample] = field(default_factory=list)
    heat: Heat = field(default_factory=Heat)
    # How often each result came. A large cluster has a million of these, and Counters would be several times as slow.
    digests: dict[Calculation, dict[str, int]] = field(default_factory=dict)
    expected: dict[Calculation, str] = field(default_factory=dict)
    products: int = 0
    lacking: dict[str, str] = field(default_factory=dict)
    # Its worst test, and how many tests found a wrong word.
    memory: MemoryTest | None = None
    memory_misses: int = 0
    corrected_errors: int = 0
    remapped_rows: int = 0
    finished_runs: int = 0
    # The number of failed runs since the last one that finished.
    failed_runs: int = 0
    hangs: int = 0
    # Why a run did not finish. A fault that the device itself reports outweighs any other.
    fault: Fault | None = None

    @classmethod
    def of(cls, host: Host) -> dict[str, GpuRecord]:
        """Return an empty record for each of the host's GPUs, by PCI address."""
        records = {}
        for gpu in host.gpu.gpus:
            address = gpu.pci.address
            status = host.gpu_status.get(address)
            serial = status.serial if status else None
            records[address] = cls(host.name, address, serial, gpu.pci.device_id, gpu.model, gpu.driver_version)
        return records

    @property
    def subject(self) -> subjects.Gpu:
        return subjects.Gpu(self.host, self.address)

    @property
    def serial_sentence(self) -> str:
        return f"Its serial number is {self.serial}." if self.serial else ""

    @property
    def kind(self) -> Hashable:
        """Return a key for GPUs that give the same bits. At one power limit they are also about as fast."""
        return self.device_id, self.model, self.driver_version, self.library_version, self.side

    def add(self, run: GpuRun, when: Callable[[float], str]) -> None:
        """Add a run to the record. `when` puts a time since the run's start into words."""
        self.finished_runs += run.fault is None
        self.failed_runs = self.failed_runs + 1 if run.fault else 0
        self.hangs += run.hung
        if run.fault and not (self.fault and self.fault.evidence.kind == "device"):
            self.fault = replace(run.fault, culprit=None)
        if computed := run.computed:
            self.library_version, self.side = computed.library_version, computed.side
            self.power_limit_watts = computed.power_limit_watts
            self.speed_precision = computed.speed_precision
            for sample in computed.samples:
                self.heat.add(sample, when)
            self._add_digests(computed)
            self._add_memory(computed)

    def add_figures(self, computed: Computed) -> None:
        if warm := computed.samples[int(WARM_UP_SHARE * len(computed.samples)) :]:
            # A mean, so that a GPU which slows down late still shows.
            self.tflop_s.append(round(statistics.fmean(sample.tflop_s for sample in warm), 2))
            self.samples = self.samples or computed.samples
        if computed.memory_gbyte_s:
            self.memory_gbyte_s.append(computed.memory_gbyte_s)

    def _add_digests(self, computed: Computed) -> None:
        self.lacking |= computed.lacking
        for digests in computed.digests:
            calculation = _shared_calculation(digests.precision, digests.data)
            counts = self.digests.setdefault(calculation, {})
            for digest, count in digests.counts.items():
                counted_as = digest if digest in counts or len(counts) < MOST_DIGESTS else OTHER_DIGESTS
                counts[counted_as] = counts.get(counted_as, 0) + count
            if digests.expected:
                self.expected[calculation] = digests.expected
            self.products += digests.products

    def _add_memory(self, computed: Computed) -> None:
        if test := computed.memory:
            self.memory_misses += bool(test.wrong_words)
            self.memory = max(test, self.memory or test, key=lambda each: (each.wrong_words, each.size_bytes))
        before, after = computed.counters_before, computed.counters_after
        self.corrected_errors += _rise(before.corrected_errors, after.corrected_errors)
        self.remapped_rows += _rise(before.remapped_rows, after.remapped_rows)


def alike(records: Iterable[GpuRecord], key: Callable[[GpuRecord], Hashable]) -> Sequence[list[GpuRecord]]:
    groups = defaultdict(list)
    for record in records:
        groups[key(record)].append(record)
    return list(groups.values())


def sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))


def _rise(before: int | None, after: int | None) -> int:
    return 0 if before is None or after is None else max(0, after - before)
