"""The order of names that hold numbers."""

from __future__ import annotations

import functools
import re


@functools.lru_cache(maxsize=2**15)
def natural_order(name: str) -> str:
    """Return a sort key that puts mlx5_2 before mlx5_10."""
    return re.sub(r"\d+", lambda digits: digits.group().zfill(10), name)
