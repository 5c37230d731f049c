"""Take off what launchers and log collectors add to a program's lines."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .output import clean_lines

# No tool that we read prints a line this long, and the cut bounds the cost of every pattern.
MAX_LINE = 4096
_MPIRUN_TAG = r"\[[\w.@-]{1,200},\d+\](?:\[[^\]]{1,200}\])?<std(?:out|err|diag)>:"
_PREFIXES = (
    _MPIRUN_TAG,
    r"\[?\w{3} \w{3} [ \d]\d [\d:]{8} \d{4}\]?(?:<std(?:out|err)>:)?",  # mpirun --timestamp-output
    r" *\d+:(?= |$)",  # srun --label
    r"\[\d+\](?= )",  # MPICH
    r"\[[A-Za-z_]+\d+(?:\|\d+)?\]:",  # torchrun
    r"\([^()]{0,200}pid=\d+[^()]{0,200}\)",  # Ray
    r"\[pod/[^\]]+\]",  # kubectl --prefix
    r"\[?\d{4}-\d\d-\d\d[T ][\d:.,]{8,18}(?:Z|[+-]\d\d:?\d\d)?\]?(?: std(?:out|err) [FP])?",  # kubectl --timestamps
)
_PREFIX = re.compile(rf"(?:(?:{'|'.join(_PREFIXES)}) ?){{0,6}}", re.ASCII)
# Open MPI tags each write, so a line that is written in pieces has tags inside it.
_INNER_TAG = re.compile(_MPIRUN_TAG)
_TORCH_RANK = re.compile(r"\[rank(\d{1,9})\]")
_MPI_RANK = re.compile(r"\[[\w.@-]{1,200},(\d{1,9})\](?:\[[^\]]{1,200}\])?<std")
_SRUN_TASK = re.compile(r"(?:\d{4}-\d\d-\d\dT\S{8,30} )?(?: *(\d{1,6}):(?: |$)){1,2}")
RAY_REPEATS = re.compile(r" ?\[repeated \d+x across cluster\].*")


def without_prefix(line: str) -> str:
    return RAY_REPEATS.sub("", _INNER_TAG.sub("", _PREFIX.sub("", line, count=1)))


def rank_in(line: str) -> int | None:
    """Return the rank that PyTorch or mpirun has put in front of a line, or None."""
    rank = _TORCH_RANK.search(line) or _MPI_RANK.match(line)
    return int(rank[1]) if rank else None


def task_in(line: str) -> int | None:
    """Return the task that `srun --label` has put in front of a line, or None."""
    task = _SRUN_TASK.match(line)
    return int(task[1]) if task else None


def program_lines(text: str) -> Iterator[str]:
    return (without_prefix(line[:MAX_LINE]) for line in clean_lines(text))
