"""Take values of a known type from a tool's JSON. Python's reader lets through NaN, infinity and any shape."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Mapping
from typing import Any, TypeVar

Record = TypeVar("Record")

# Reading a document raises one of these if it is damaged, too deep, or not of the shape that the code expects.
SHAPE_ERRORS = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)
# No tool counts in more than 64 bits.
_LARGEST = 2**64
_DIGITS = re.compile(r"-?[0-9]{1,20}")


def as_text(value: object) -> str:
    if not isinstance(value, str):
        raise _not_a("text", value)
    return value


def as_number(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, (int, float)) or not abs(value) <= _LARGEST:
        raise _not_a("finite number", value)
    return value


def as_integer(value: object) -> int:
    """Return a whole number, which some tools put in quotes."""
    number = as_number(int(value) if isinstance(value, str) and _DIGITS.fullmatch(value) else value)
    if number != int(number):
        raise _not_a("whole number", value)
    return int(number)


def as_count(value: object) -> int:
    count = as_integer(value)
    if count < 0:
        raise _not_a("count", value)
    return count


def as_record(kind: type[Record], fields: Mapping[str, Any]) -> Record:
    """Make a dataclass of plain values. The records inside it must be made first."""
    # Python 3.9 cannot evaluate an annotation such as `int | None`, so its text is read.
    annotations = kind.__annotations__
    return kind(**{name: _as_annotated(value, annotations[name]) for name, value in fields.items()})


def _as_annotated(value: Any, annotation: str) -> Any:
    if dataclasses.is_dataclass(value) or (value is None and annotation.endswith(" | None")):
        return value
    name, _, inner = annotation.removesuffix(" | None").removesuffix("]").partition("[")
    if name == "list" and isinstance(value, list):
        return [_as_annotated(each, inner) for each in value]
    if name == "dict" and isinstance(value, dict):
        return {key: _as_annotated(each, inner.removeprefix("str, ")) for key, each in value.items()}
    if name == "bool" and isinstance(value, bool):
        return value
    if name in ("list", "dict", "bool"):
        raise _not_a(name, value)
    if name == "int":
        return as_integer(value)
    return as_number(value) if name == "float" else as_text(value)


def _not_a(kind: str, value: object) -> ValueError:
    shown = type(value).__name__ if isinstance(value, (list, dict)) else repr(value)[:40]
    return ValueError(f"{shown} is not a {kind}")
