"""Take one GPU through its load. What is done is reported at once, so a later crash loses none of it."""

from __future__ import annotations

import itertools
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from ...._model.compute import Computed, Data
from ...._model.gpu_vendors import AMD, NVIDIA
from ..driver import Driver
from ..workers import Progress
from .arithmetic import Arithmetic
from .blas import Blas, Cublas, Rocblas
from .memory import Memory
from .precisions import PRECISIONS
from .sensors import Hwmon, Monitor, Nvml
from .speed import BATCH_SECONDS, Speed
from .workspace import Workspace

LIBRARIES: dict[str, Callable[[str], Blas]] = {NVIDIA.name: Cublas, AMD.name: Rocblas}
MONITORS: dict[str, Callable[[str], Monitor]] = {NVIDIA.name: Nvml, AMD.name: Hwmon}
DATA: tuple[Data, ...] = ("known", "random")
# A burn spends this long on checked products between two timed batches.
CHECKING_SECONDS = 1.5


@dataclass(frozen=True)
class Load:
    """The load to run. A part that is zero or None is left out."""

    # How long only timed products run.
    speed_seconds: float
    # How often each calculation is checked.
    repeats: int
    # How long checked and timed products run in turn.
    burn_seconds: float
    # How much of the free memory is tested, beyond the minimum.
    memory_percent: float | None


def run_gpu_test(
    progress: Progress, *, load: Load, gpu: str, vendor: str, library: str, load_driver: Callable[[], Driver]
) -> None:
    burn_ends_at = time.monotonic() + load.burn_seconds
    blas, driver = LIBRARIES[vendor](library), load_driver()
    progress.update(stage="open")
    driver.start()
    driver.select(driver.device_at(gpu))
    test = _GpuTest(progress, Workspace(driver, blas), MONITORS[vendor](gpu))
    if load.speed_seconds:
        test.time_products(load.speed_seconds)
    # This comes straight after the timed load, because marginal circuits fail when they are hot.
    test.check_products(load.repeats)
    if load.burn_seconds:
        test.burn(burn_ends_at)
    if load.memory_percent is not None:
        test.test_memory(load.memory_percent)
    test.finish()


class _GpuTest:
    def __init__(self, progress: Progress, workspace: Workspace, monitor: Monitor) -> None:
        self._progress, self._workspace, self._monitor = progress, workspace, monitor
        self._computed = Computed(
            library_version=workspace.blas.version(),
            side=workspace.side,
            power_limit_watts=monitor.power_limit_watts(),
            counters_before=monitor.counters(),
        )
        progress.update(stage="multiply")
        self._speed, self._arithmetic = Speed(workspace, monitor), Arithmetic(workspace)

    def time_products(self, seconds: float) -> None:
        for _ in range(math.ceil(seconds / BATCH_SECONDS)):
            self._speed.run_batch()
            self._progress.beat()
        self._report_products()

    def check_products(self, repeats: int) -> None:
        for _, precision, data in itertools.product(range(repeats), PRECISIONS, DATA):
            self._arithmetic.run_chain(precision, data)
            self._progress.beat()
        self._report_products()

    def burn(self, ends_at: float) -> None:
        """Run checked and timed products until `ends_at`. However late it is, every calculation is checked once."""
        calculations = list(itertools.product(PRECISIONS, DATA))
        next_batch_at = 0.0
        for done, calculation in enumerate(itertools.cycle(calculations)):
            if done >= len(calculations) and time.monotonic() >= ends_at:
                break
            self._arithmetic.run_chain(*calculation)
            if time.monotonic() >= next_batch_at:
                self._speed.run_batch()
                next_batch_at = time.monotonic() + CHECKING_SECONDS
            self._progress.beat()
        self._report_products()

    def test_memory(self, percent: float) -> None:
        self._progress.update(stage="memory")
        memory = Memory(self._workspace, self._progress.beat)
        self._report(memory_gbyte_s=memory.gbyte_s())
        self._report(memory=memory.test(percent))

    def finish(self) -> None:
        self._report(counters_after=self._monitor.counters())
        self._progress.update(stage="done")

    def _report_products(self) -> None:
        self._report(
            speed_precision=self._speed.precision.name,
            samples=self._speed.samples,
            digests=self._arithmetic.digests(),
            lacking=self._arithmetic.lacking,
        )

    def _report(self, **changes: Any) -> None:
        self._computed = replace(self._computed, **changes)
        self._progress.update(computed=self._computed)
