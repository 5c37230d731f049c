"""One GPU's three matrices, with the stream and the library that multiply them."""

from __future__ import annotations

from collections.abc import Callable

from ...._model.compute import Data
from ..driver import OUT_OF_MEMORY, WORD_BYTES, Driver
from ..native import ProbeError
from .blas import Blas, Product
from .matrices import vectors
from .precisions import SIZES, NumberType, Precision

# The size that gpu-burn, gpu-fryer and DCGM use, and for which figures are published.
FULL_SIDE = 8192
# A job may start meanwhile, so one matrix takes at most this share of a GPU's memory. 16 GB allow the full side.
MATRIX_SHARE = 1 / 56
# The three matrices, and as much as one more for the library.
NEEDED_MATRICES = 4
NAN = 0xFFFFFFFF


class Workspace:
    def __init__(self, driver: Driver, blas: Blas) -> None:
        """Allocate the matrices on the selected GPU."""
        self.driver, self.blas = driver, blas
        free_bytes, total_bytes = driver.memory_info()
        # The size follows the total memory and not the free, so that GPUs of one model do the same sums.
        self.side = FULL_SIDE
        while self.matrix_bytes > MATRIX_SHARE * total_bytes:
            self.side //= 2
        if free_bytes < NEEDED_MATRICES * self.matrix_bytes:
            needed = NEEDED_MATRICES * self.matrix_bytes
            text = f"only {free_bytes / 2**20:.4g} MiB of its memory are free, and the test needs {needed / 2**20:.4g}"
            raise ProbeError("driver", text, OUT_OF_MEMORY)
        self.stream = driver.new_stream()
        blas.open(self.stream)
        self._a, self._b, self._c = (driver.allocate(self.matrix_bytes) for _ in range(3))
        self._start, self._end = driver.new_event(), driver.new_event()

    @property
    def matrix_bytes(self) -> int:
        return self.side**2 * WORD_BYTES

    def prepare(self, precision: Precision, data: Data, output: NumberType) -> Product:
        """Write the inputs and spoil the result, so that a product which never ran cannot pass."""
        side = self.side // precision.shrink
        for address, period in zip((self._a, self._b), vectors(data, precision.inputs, self.side)):
            self._repeat(address, period, side * self.side * SIZES[precision.inputs])
        self.driver.fill(self._c, NAN, self.side**2)
        self.driver.synchronize()
        return Product(
            precision=precision.name,
            inputs=precision.inputs,
            sums=precision.sums,
            output=output,
            side=side,
            length=self.side,
            a=self._a,
            b=self._b,
            c=self._c,
        )

    def start_timing(self, enqueue: Callable[[int], None], times: int) -> None:
        # While this one runs the others are enqueued, so the clock does not wait for Python.
        enqueue(1)
        self.driver.record(self._start, self.stream)
        enqueue(times)
        self.driver.record(self._end, self.stream)

    def await_seconds(self) -> float:
        """Wait for the timed work, and return how long it took by the GPU's own clock."""
        return self.driver.seconds_between(self._start, self._end)

    def _repeat(self, address: int, period: bytes, size: int) -> None:
        written = min(len(period), size)
        self.driver.write(address, period[:written])
        while written < size:
            more = min(written, size - written)
            self.driver.copy(address + written, address, more)
            written += more
