"""Check every product, although reading a result takes far longer than making it.

Products are chained in one result: the first writes AB, and each later one writes 2AB - C, which is AB again. An error
in any of them stays in C, so one reading at the end checks them all. cuBLAS scales INT8 products only by 0 or 1, so
those are added up instead.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import replace

from ...._model.compute import Data, Digests
from ..native import ProbeError
from .blas import Product, UnsupportedError
from .matrices import digest_of, known_digest
from .precisions import SIZES, Precision
from .workspace import NAN, Workspace

# A GPU that is wrong every time must not fill the report. Further results are counted together.
MOST_DIGESTS = 8
OTHERS = "others"

Calculation = tuple[Precision, Data]


class Arithmetic:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.lacking: dict[str, str] = {}
        self._counts: dict[Calculation, Counter[str]] = defaultdict(Counter)
        self._buffer = memoryview(bytearray(workspace.matrix_bytes))
        # The result in the buffer, while it has no digest yet.
        self._unread: tuple[Calculation, memoryview] | None = None

    def run_chain(self, precision: Precision, data: Data) -> None:
        if precision.name in self.lacking:
            return
        blas, driver = self._workspace.blas, self._workspace.driver
        first = self._workspace.prepare(precision, data, precision.sums)
        later = replace(first, beta=1) if precision.sums == "int32" else replace(first, alpha=2, beta=-1)
        try:
            blas.enqueue(first)
            blas.enqueue(later, precision.chain - 1)
        except UnsupportedError as error:
            self.lacking[precision.name] = str(error)
            driver.synchronize()
            return
        # The CPU digests the last result while the GPU works, so the load has no long gap.
        self._digest_unread()
        driver.synchronize()
        result = self._buffer[: first.side**2 * SIZES[first.output]]
        driver.read_into(result, first.c)
        self._unread = (precision, data), result
        if not self._counts:
            self._prove_comparison(first, result)

    def digests(self) -> list[Digests]:
        self._digest_unread()
        digests = []
        for (precision, data), counts in self._counts.items():
            expected = self._expected(precision) if data == "known" else None
            products = sum(counts.values()) * precision.chain
            digests.append(Digests(precision.name, data, dict(counts), products, expected))
        return digests

    def _digest_unread(self) -> None:
        if self._unread:
            calculation, result = self._unread
            counts, digest = self._counts[calculation], digest_of(result)
            counts[digest if digest in counts or len(counts) < MOST_DIGESTS else OTHERS] += 1
            self._unread = None

    def _expected(self, precision: Precision) -> str:
        length = self._workspace.side
        multiple = precision.chain if precision.sums == "int32" else 1
        return known_digest(precision.sums, length=length, side=length // precision.shrink, multiple=multiple)

    def _prove_comparison(self, product: Product, result: memoryview) -> None:
        """Change a word on the GPU, and check that the digest changes. A digest that missed it would pass anything."""
        driver, before = self._workspace.driver, digest_of(result)
        self._digest_unread()
        changed_word = int.from_bytes(result[-4:], "little") ^ NAN
        driver.fill(product.c + len(result) - 4, changed_word, 1)
        driver.synchronize()
        driver.read_into(result, product.c)
        if digest_of(result) == before:
            raise ProbeError("blas", "a word that was changed on purpose did not change the result's digest")
