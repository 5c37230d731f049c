"""The programs that run on a node."""

from __future__ import annotations

from pathlib import Path

from .._system.sysfs import children, read_text

PROC = Path("/proc")


def running_programs(proc: Path = PROC) -> dict[str, str]:
    """Return the id of one process for each program's name."""
    return {read_text(each / "comm") or "": each.name for each in children(proc) if each.name.isdigit()}
