"""The matrices that every GPU multiplies, and the answer that the CPU knows.

A matrix repeats a few vectors, which are the rows of A and the columns of B. So Python can make the inputs and work
out the answer in a second, while the GPU still does every multiplication. The counts are prime, so that a tile which
lands in the wrong place shows.
"""

from __future__ import annotations

import functools
import itertools
import operator
import random
import zlib
from collections.abc import Sequence
from typing import NamedTuple

from ...._model.compute import Data
from .precisions import SIZES, NumberType, encode

KNOWN_VECTORS, RANDOM_VECTORS = 31, 251
# With 8192 terms no sum passes 2**23, so twice the sum is exact in FP32, in any order.
LARGEST_KNOWN = 32
# By type: a byte's place from the number's top, the bits that stay random, and those that are set.
# This keeps every magnitude between 1/8 and 2, so there is no NaN and no overflow.
EXPONENTS: dict[NumberType, Sequence[tuple[int, int, int]]] = {
    "bf16": [(0, 0x81, 0x3E)],
    "fp32": [(0, 0x81, 0x3E)],
    "fp16": [(0, 0x8F, 0x30)],
    "fp64": [(0, 0x80, 0x3F), (1, 0x3F, 0xC0)],
    "int8": [],
}


class KnownProduct(NamedTuple):
    rows: list[list[int]]
    columns: list[list[int]]
    # The answer is indexed by column, and then by row.
    answer: list[list[int]]


@functools.cache
def vectors(data: Data, kind: NumberType, length: int) -> tuple[bytes, bytes]:
    """Return the bytes that A repeats, and those that B repeats. They are the same on every host."""
    if data == "random":
        return _random_vectors(kind, length, seed=1), _random_vectors(kind, length, seed=2)
    known = known_product(length)
    return _encoded(known.rows, kind), _encoded(known.columns, kind)


@functools.cache
def known_product(length: int) -> KnownProduct:
    """Return vectors with their product. No element of it is zero, because a library may give a zero either sign."""
    generator = random.Random(length)
    while True:
        rows, columns = _whole_vectors(generator, length), _whole_vectors(generator, length)
        answer = []
        for column in columns:
            answer.append([sum(map(operator.mul, row, column)) for row in rows])
        if all(map(all, answer)):
            return KnownProduct(rows, columns, answer)


@functools.cache
def known_digest(kind: NumberType, *, length: int, side: int, multiple: int) -> str:
    """Return the digest of `multiple` times the answer, as a column-major matrix with `side` rows and columns."""
    columns = []
    for numbers in known_product(length).answer:
        period = [encode(multiple * number, kind) for number in numbers]
        columns.append(b"".join(itertools.islice(itertools.cycle(period), side)))
    crc = 0
    for column in itertools.islice(itertools.cycle(columns), side):
        crc = zlib.crc32(column, crc)
    return f"{crc:08x}"


def digest_of(result: memoryview) -> str:
    return f"{zlib.crc32(result):08x}"


def _whole_vectors(generator: random.Random, length: int) -> list[list[int]]:
    whole = []
    for _ in range(KNOWN_VECTORS):
        whole.append([byte % (2 * LARGEST_KNOWN) - LARGEST_KNOWN for byte in generator.randbytes(length)])
    return whole


def _encoded(whole: Sequence[Sequence[int]], kind: NumberType) -> bytes:
    codes = {number: encode(number, kind) for number in range(-LARGEST_KNOWN, LARGEST_KNOWN)}
    return b"".join(codes[number] for number in itertools.chain.from_iterable(whole))


def _random_vectors(kind: NumberType, length: int, *, seed: int) -> bytes:
    """Return random vectors. Switching bits draws power, so zeros or small numbers would run faster than a real job."""
    size = SIZES[kind]
    data = bytearray(random.Random(seed).randbytes(RANDOM_VECTORS * length * size))
    for from_top, kept, fixed in EXPONENTS[kind]:
        place = slice(size - 1 - from_top, None, size)
        data[place] = data[place].translate(bytes(byte & kept | fixed for byte in range(256)))
    return bytes(data)
