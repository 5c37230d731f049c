"""Find the value that most of a fleet has."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import TypeVar

Value = TypeVar("Value", bound=Hashable)


def commonest(values: Iterable[Value]) -> Value:
    """Return the most common value. Ties go to the greater value, so the order of the input changes nothing."""
    return max(Counter(values).items(), key=lambda pair: (pair[1], pair[0]))[0]
