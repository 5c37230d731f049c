"""Read the flight-recorder dumps that a job's ranks have written. None is asked for, since that would disturb them."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ..._model.ranks import Dump
from ..._parsers.flight_recorder import MAX_DUMP_BYTES, parse_dump
from ..._parsers.output import OutputError
from ..._system.sysfs import children, read_text
from .processes import Rank, as_seen_by, read_regular_file

PREFIX_VARIABLES = ("TORCH_FR_DUMP_TEMP_FILE", "TORCH_NCCL_DEBUG_INFO_TEMP_FILE")
# A folder that all hosts share has the dumps of the whole job. Beyond this many, a host reads only its own.
MOST_OF_OTHERS = 16
START_TIME_FIELD = 19


def read_dumps(ranks: Sequence[Rank], numbers: Mapping[int, int]) -> tuple[list[Dump], list[str]]:
    """Return the dumps, and the reason for each that was not used. `numbers` has the rank of each process id."""
    dumps: dict[int, Dump] = {}
    unused = {}
    for rank in ranks:
        for number, path in _files(rank, own=numbers.get(rank.process.pid)):
            if number in dumps or path.name in unused:
                continue
            try:
                if path.stat().st_mtime < _started(rank.folder):
                    raise OutputError("it is older than the job")
                # The rest of the name comes from a variable, which must not leave the node.
                dumps[number] = parse_dump(str(number), read_regular_file(path, MAX_DUMP_BYTES + 1))
            except (OutputError, OSError) as error:
                unused[path.name] = f"rank {number}'s: {getattr(error, 'strerror', error)}"
    return list(dumps.values()), list(unused.values())


def _files(rank: Rank, *, own: int | None) -> Iterator[tuple[int, Path]]:
    for prefix in _prefixes(rank.environment):
        folder, start = os.path.split(prefix)
        found = {}
        for path in children(as_seen_by(rank.folder, folder)):
            number = path.name.removeprefix(start)
            if path.name.startswith(start) and number.isascii() and number.isdigit():
                found[int(number)] = path
        for each, path in found.items():
            if each == own or len(found) <= MOST_OF_OTHERS:
                yield each, path


def _prefixes(environment: Mapping[str, str]) -> list[str]:
    if given := [environment[name] for name in PREFIX_VARIABLES if environment.get(name)]:
        return given[:1]
    cache = environment.get("XDG_CACHE_HOME") or f"{environment.get('HOME', '')}/.cache"
    temporary = environment.get("TMPDIR") or "/tmp"
    return [f"{cache}/torch/comm_lib_trace_rank_", f"{cache}/torch/nccl_trace_rank_", f"{temporary}/nccl_trace_rank_"]


def _started(process: Path) -> float:
    """Return when a process started, by the wall clock, or the present time if it has ended meanwhile."""
    with contextlib.suppress(IndexError):
        ticks = int((read_text(process / "stat") or "").rpartition(")")[2].split()[START_TIME_FIELD])
        return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + ticks / os.sysconf("SC_CLK_TCK")
    return time.time()
