"""Hand on the few lines of other programs that matter, among the gigabytes that a job can print.

Most lines differ from many others only in their digits. A line's shape is what is left without them, and searching
each shape once is far quicker than searching each line.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable

from .nccl_log_benchmark import BenchmarkReader
from .nccl_log_programs import Outcome, ProgramReader
from .nccl_log_ranks import RankReader
from .nccl_log_stacks import STACK_SIGNS
from .ras_text import RasTextReader

MAX_LINE = 4096
# Every line that ProgramReader reads has one of these in its shape, so "[c10d]" and "mlx5" stand without digits.
_ERROR_SIGNS = (
    *(b"rror", b"xception", b"ailure", b"ailed", b"FAILED", b"ignal", b"dumped", b"of memory", b"NCCL", b"[cd]"),
    *(b"gloo/", b"GLOO_", b"_MEMLOCK", b"FORK_SAFE", b"NVRM", b"SXid", b"amdgpu", b"mlx_core", b"IO_PAGE_FAULT"),
    *(b"DMAR: ", b"access fault", b"step aborted", b"return code", b"UCX  ERROR", b":cq:", b"TCP connection"),
    *(b"reliably start", b"unexpected process", b"non-zero status", b"OOMKilled", b"(): invalid", b"corrupt"),
    *(b"terminate called", b" exited with code", *STACK_SIGNS),
)
# The same kind of signs for the other readers, which need every such line.
_RANK_SIGNS = (b"Watchdog caught", b"ast enqueued", b" Pid ")
_RAS_SIGNS = (
    *(b" on node ", b"launched", b"ommunicator", b"considered dead", b"Job summary"),
    *(b") MISMATCH", b") INCOMPLETE", b") ERROR", b"n error on", b"s error on", b"errors on"),
)
_BENCHMARK_SIGNS = (b"# nThread", b" algbw ", b"# Avg bus bandwidth")
_HEX_LETTERS = b"abcdef"
_MAX_SHAPES = 2000
# This is more than Sightings keeps of one kind.
_MESSAGES_OF_A_SHAPE = 1000


class Sieve:
    def __init__(
        self, programs: ProgramReader, ranks: RankReader, ras: RasTextReader, benchmark: BenchmarkReader
    ) -> None:
        self._programs = programs
        self._ranks = ranks
        self._ras = ras
        self._benchmark = benchmark
        # How many more lines of a shape are worth ProgramReader's time.
        self._allowance: dict[bytes, int] = {}

    def read(self, text: str) -> None:
        """Read any number of whole lines."""
        if "\n" not in text:
            text = text[-MAX_LINE:]
        shapes = text.encode().translate(None, b"0123456789").split(b"\n")
        distinct = _Shapes(set(shapes))
        of_ranks = distinct.having(_RANK_SIGNS)
        of_ras = distinct.having(_RAS_SIGNS)
        of_benchmark = distinct.having(_BENCHMARK_SIGNS)
        of_errors = {shape for shape in distinct.having(_ERROR_SIGNS) if self._allowance.get(shape) != 0}
        if self._benchmark.stage in ("header", "table") or any(b"# nThread" in shape for shape in of_benchmark):
            # The rows of the benchmark's table have no sign.
            of_benchmark |= distinct.having([b". "])
        if not (of_ranks or of_ras or of_benchmark or of_errors or self._programs.lines_wanted):
            return
        for whole_line, shape in zip(text.split("\n"), shapes):
            line = whole_line[-MAX_LINE:]
            if shape in of_ranks:
                self._ranks.read(line)
            if shape in of_ras:
                self._ras.read(line)
            if shape in of_benchmark:
                self._benchmark.read(line)
            if self._programs.lines_wanted and line and self._programs.read_continuation(line):
                continue
            if shape in of_errors:
                self._read_error(line, shape[-MAX_LINE:])

    def _read_error(self, line: str, shape: bytes) -> None:
        allowance = self._allowance.get(shape, _MESSAGES_OF_A_SHAPE)
        if not allowance:
            return
        if len(self._allowance) > _MAX_SHAPES:
            self._allowance.clear()
        outcome = self._programs.read(line)
        if outcome is Outcome.NOTHING:
            self._allowance[shape] = 0
        elif outcome is Outcome.MESSAGE:
            self._allowance[shape] = allowance - 1


class _Shapes:
    def __init__(self, shapes: set[bytes]) -> None:
        self._shapes = shapes
        self._text = b"\n".join(shapes)
        # Lines that differ only in hashes and addresses have one outline, so most signs are ruled out in a short text.
        outlines = set(self._text.translate(None, _HEX_LETTERS).split(b"\n"))
        self._outlines = b"\n".join(outlines)

    def having(self, signs: Iterable[bytes]) -> set[bytes]:
        found: set[bytes] = set()
        for sign in signs:
            if _outline_of(sign) in self._outlines and sign in self._text:
                found.update(shape for shape in self._shapes if sign in shape)
        return found


@functools.cache
def _outline_of(sign: bytes) -> bytes:
    return sign.translate(None, _HEX_LETTERS)
