"""Time a GPU's memory, and write and read it back. The driver's fills and copies do both, so no kernel is needed."""

from __future__ import annotations

import statistics
import struct
from collections.abc import Callable, Iterator

from ...._model.compute import MemoryTest
from ..driver import OUT_OF_MEMORY, WORD_BYTES
from ..native import ProbeError
from .workspace import Workspace

# A piece is as large as this many matrices, which makes 1 GiB, far more than any cache holds.
PIECE_MATRICES = 4
BLOCKS_IN_A_PIECE = 256
COPIES_IN_A_SAMPLE = 32
SAMPLES = 5
# An odd factor gives each block a word of its own, with about half of its bits set.
SCATTER = 0x9E3779B1
ALL_BITS = 0xFFFFFFFF


class Memory:
    def __init__(self, workspace: Workspace, beat: Callable[[], None]) -> None:
        self._workspace, self._driver, self._beat = workspace, workspace.driver, beat
        self._piece_bytes = PIECE_MATRICES * workspace.matrix_bytes
        self._block_words = self._piece_bytes // BLOCKS_IN_A_PIECE // WORD_BYTES
        self._pieces = [self._driver.allocate(self._piece_bytes) for _ in range(2)]

    def gbyte_s(self) -> float:
        """Measure the memory's bandwidth, as bytes read plus bytes written, which is how published figures count."""
        source, target = self._pieces[:2]

        def copy(times: int) -> None:
            for _ in range(times):
                self._driver.enqueue_copy(target, source, self._piece_bytes, self._workspace.stream)

        self._write(inverse=False)
        samples = []
        for _ in range(SAMPLES):
            self._workspace.start_timing(copy, COPIES_IN_A_SAMPLE)
            samples.append(self._workspace.await_seconds())
        return round(2 * COPIES_IN_A_SAMPLE * self._piece_bytes / statistics.median(samples) / 1e9, 1)

    def test(self, percent: float) -> MemoryTest:
        """Test two pieces, and `percent` of the free memory besides. Each bit is written as both 0 and 1."""
        free_bytes, total_bytes = self._driver.memory_info()
        self._take(int(free_bytes * percent / 100) // self._piece_bytes)
        wrong_words, example = 0, None
        for inverse in (False, True):
            # All is written before any is read, so that a write which lands elsewhere shows.
            self._write(inverse=inverse)
            for count, description in self._wrong_blocks(inverse=inverse):
                wrong_words += count
                example = example or description
        return MemoryTest(len(self._pieces) * self._piece_bytes, total_bytes, wrong_words, example)

    def _take(self, pieces: int) -> None:
        try:
            for _ in range(pieces):
                self._pieces.append(self._driver.allocate(self._piece_bytes))
        except ProbeError as error:
            # The report says how much was covered.
            if error.failure.code != OUT_OF_MEMORY:
                raise

    def _blocks(self, *, inverse: bool) -> Iterator[tuple[int, int]]:
        """Yield each block's address, and the word that it should hold."""
        number = 0
        for piece in self._pieces:
            for address in range(piece, piece + self._piece_bytes, self._block_words * WORD_BYTES):
                number += 1
                yield address, (number * SCATTER & ALL_BITS) ^ (ALL_BITS if inverse else 0)
            self._beat()

    def _write(self, *, inverse: bool) -> None:
        for address, word in self._blocks(inverse=inverse):
            self._driver.fill(address, word, self._block_words)
        self._driver.synchronize()

    def _wrong_blocks(self, *, inverse: bool) -> Iterator[tuple[int, str]]:
        """Yield for each wrong block how many words are wrong, and what the first of them holds."""
        block = bytearray(self._block_words * WORD_BYTES)
        view = memoryview(block)
        for number, (address, word) in enumerate(self._blocks(inverse=inverse)):
            self._driver.read_into(view, address)
            if block != struct.pack("=I", word) * self._block_words:
                words = view.cast("I").tolist()
                first = next(place for place, found in enumerate(words) if found != word)
                offset = number * len(block) + first * WORD_BYTES
                yield len(words) - words.count(word), f"byte {offset} holds {words[first]:#010x}, not {word:#010x}"
