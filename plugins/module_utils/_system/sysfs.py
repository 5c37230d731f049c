"""Read single kernel attributes. Any of them can be absent or refuse a read, which gives None."""

from __future__ import annotations

import re
from pathlib import Path

from .._model.names import natural_order

SYS = Path("/sys")
NUMBER = re.compile(r"[0-9]{1,20}(?:\.[0-9]+)?(?![0-9.]|e[0-9+-])")


def read_text(path: Path) -> str | None:
    try:
        return path.read_text(encoding="utf-8", errors="replace").strip() or None
    except OSError:
        return None


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""


def read_number(path: Path) -> float | None:
    """Return the number that starts the attribute. The kernel's -1 for "unknown" gives None."""
    match = NUMBER.match(read_text(path) or "")
    return float(match.group()) if match else None


def read_integer(path: Path) -> int | None:
    number = read_number(path)
    return None if number is None else int(number)


def children(directory: Path) -> list[Path]:
    try:
        return sorted(directory.iterdir(), key=lambda path: natural_order(path.name))
    except OSError:
        return []
