"""Names, counts and sizes as they stand in a sentence."""

from __future__ import annotations

import math
from collections.abc import Iterable

from ...module_utils._model.names import natural_order

NAMES_IN_A_SENTENCE = 8


def in_order(names: Iterable[str]) -> list[str]:
    return sorted(set(names), key=lambda name: (natural_order(name), name))


def listing(names: Iterable[str]) -> str:
    ordered = in_order(names)
    more = len(ordered) - NAMES_IN_A_SENTENCE
    return ", ".join(ordered[:NAMES_IN_A_SENTENCE]) + (f" and {more} more" if more > 0 else "")


def size_text(size: int) -> str:
    power = min(int(math.log2(size)) // 10, 3)
    return f"{size / 1024**power:.3g} {('B', 'KiB', 'MiB', 'GiB')[power]}"


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """Return a number with its noun, as in "1 rail", "2 rails" and "2 switches"."""
    if number == 1:
        return f"1 {noun}"
    return f"{number} {plural or noun + 's'}"


def percent(share: float) -> str:
    return f"{share * 100:.0f} %"
