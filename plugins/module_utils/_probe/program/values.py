"""What each rank sends in a collective, what it must then hold, and the check of that."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .driver import WORD_BYTES, Driver
from .native import ProbeError

# Small whole numbers add up exactly in 32-bit floats, in any order, on up to 66,000 ranks.
LARGEST_VALUE = 251
# all_reduce has no blocks of its own. Different values along the buffer show a piece that lands in the wrong place.
ALL_REDUCE_BLOCKS = 16
# nccl-tests keeps each rank's share a multiple of 16 bytes.
ALIGNMENT_WORDS = 4
READ_BYTES = 2**22


@dataclass(frozen=True)
class Block:
    value: int
    words: int

    @property
    def word(self) -> bytes:
        return struct.pack("=f", self.value)


@dataclass(frozen=True)
class Layout:
    # The count that NCCL's call takes.
    count: int
    send: list[Block]
    receive: list[Block]

    @property
    def size_bytes(self) -> int:
        """Return the size as nccl-tests states it, which is that of the larger buffer."""
        return max(bytes_in(self.send), bytes_in(self.receive))


def layout_of(collective: str, size_bytes: int, *, rank: int, ranks: int) -> Layout:
    words = size_bytes // WORD_BYTES
    if collective == "all_reduce":
        return _all_reduce(max(words, 1), rank, ranks)
    count = max(words // ranks // ALIGNMENT_WORDS, 1) * ALIGNMENT_WORDS
    for_each_peer = [Block(_value(rank, peer), count) for peer in range(ranks)]
    if collective == "reduce_scatter":
        return Layout(count, for_each_peer, [Block(_sum(rank, ranks), count)])
    if collective == "all_gather":
        return Layout(count, for_each_peer[:1], [Block(_value(peer, 0), count) for peer in range(ranks)])
    return Layout(count, for_each_peer, [Block(_value(peer, rank), count) for peer in range(ranks)])


def bytes_in(blocks: Sequence[Block]) -> int:
    return WORD_BYTES * sum(block.words for block in blocks)


def write_blocks(driver: Driver, address: int, blocks: Sequence[Block]) -> None:
    for block in blocks:
        (word,) = struct.unpack("=I", block.word)
        driver.fill(address, word, block.words)
        address += block.words * WORD_BYTES
    driver.synchronize()


def clear(driver: Driver, address: int, size_bytes: int) -> None:
    """Fill a buffer with zeros, which no block of a right result holds."""
    write_blocks(driver, address, [Block(0, size_bytes // WORD_BYTES)])


def check_blocks(driver: Driver, address: int, blocks: Sequence[Block], beat: Callable[[], None]) -> None:
    """Compare every word of a buffer with its blocks. That can take long, so `beat` is called as it goes."""
    offset = 0
    for block in blocks:
        end = offset + block.words * WORD_BYTES
        expected = block.word * min(block.words, READ_BYTES // WORD_BYTES)
        while offset < end:
            size = min(len(expected), end - offset)
            data = driver.read(address + offset, size)
            if data != expected[:size]:
                raise _wrong_value(data, block, offset, bytes_in(blocks))
            offset += size
            beat()


def _value(rank: int, block: int) -> int:
    return (7 * rank + 3 * block) % LARGEST_VALUE + 1


def _sum(block: int, ranks: int) -> int:
    return sum(_value(rank, block) for rank in range(ranks))


def _all_reduce(count: int, rank: int, ranks: int) -> Layout:
    blocks = min(ALL_REDUCE_BLOCKS, count)
    lengths = [count // blocks] * blocks
    lengths[-1] += count % blocks
    send = [Block(_value(rank, block), words) for block, words in enumerate(lengths)]
    receive = [Block(_sum(block, ranks), words) for block, words in enumerate(lengths)]
    return Layout(count, send, receive)


def _wrong_value(data: bytearray, block: Block, offset: int, size_bytes: int) -> ProbeError:
    word = block.word
    at = next(at for at in range(0, len(data), WORD_BYTES) if data[at : at + WORD_BYTES] != word)
    (found,) = struct.unpack_from("=f", data, at)
    return ProbeError("wrong_values", f"byte {offset + at} of {size_bytes} holds {found:.9g}, not {block.value}")
