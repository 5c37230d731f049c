"""Time batches of products as gpu-fryer does, with the GPU's sensors read while each batch runs."""

from __future__ import annotations

import functools
import time

from ...._model.compute import SpeedSample
from ..native import ProbeError
from .blas import UnsupportedError
from .precisions import PRECISIONS, Precision
from .sensors import Monitor
from .workspace import Workspace

BATCH_SECONDS = 0.5
# A stream holds about this many launches before the caller has to wait.
MOST_IN_A_BATCH = 1000
TRIAL_PRODUCTS = 4
# The first of these precisions that the GPU has is timed.
TIMED_PRECISIONS = PRECISIONS[:2]


class Speed:
    def __init__(self, workspace: Workspace, monitor: Monitor) -> None:
        self._workspace, self._monitor = workspace, monitor
        self.samples: list[SpeedSample] = []
        self.precision = self._first_supported()
        self._started_at = time.monotonic()
        self._start_batch(TRIAL_PRODUCTS)
        self._batch = self._products_for(TRIAL_PRODUCTS, self._await_seconds())

    def run_batch(self) -> None:
        operations = self._start_batch(self._batch)
        sensors = self._monitor.sensors()
        seconds = self._await_seconds()
        since_start = round(time.monotonic() - self._started_at, 1)
        self.samples.append(SpeedSample(since_start, round(operations / seconds / 1e12, 2), sensors))
        self._batch = self._products_for(self._batch, seconds)

    def _first_supported(self) -> Precision:
        for precision in TIMED_PRECISIONS:
            try:
                self._workspace.blas.enqueue(self._workspace.prepare(precision, "random", precision.inputs))
            except UnsupportedError as error:
                cause = error
            else:
                self._workspace.driver.synchronize()
                return precision
        raise ProbeError("blas", f"it can multiply in neither BF16 nor FP16: {cause}")

    def _start_batch(self, products: int) -> int:
        """Start a timed batch, and return its number of operations."""
        product = self._workspace.prepare(self.precision, "random", self.precision.inputs)
        self._workspace.start_timing(functools.partial(self._workspace.blas.enqueue, product), products)
        return products * product.operations

    def _await_seconds(self) -> float:
        seconds = self._workspace.await_seconds()
        if seconds <= 0:
            raise ProbeError("blas", "the products took no time, so they cannot have run")
        return seconds

    @staticmethod
    def _products_for(products: int, seconds: float) -> int:
        return max(1, min(round(products * BATCH_SECONDS / seconds), MOST_IN_A_BATCH))
