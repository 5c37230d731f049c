"""Turn the plain data that Ansible carries back into the model's dataclasses."""

from __future__ import annotations

import dataclasses
import functools
import gc
import typing
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

Record = TypeVar("Record")


def collect_garbage_rarely(*, hosts: int = 0) -> None:
    """Make garbage collection rare. With a large cluster's records in memory, it would take a third of the time."""
    # Nearly all that outlives one collection stays to the end of the run, so it is seldom looked at again.
    # A round's own records grow with the hosts. They are freed without a collection, and should not set one off.
    gc.set_threshold(max(1_000_000, 1000 * hosts), 100)


def load(kind: type[Record], data: Mapping[str, Any]) -> Record:
    record: Record = _converter(kind)(data)  # type: ignore[arg-type]
    return record


def _as_it_is(value: Any) -> Any:
    return value


@functools.cache
def _converter(kind: Any) -> Callable[[Any], Any]:
    if dataclasses.is_dataclass(kind) and isinstance(kind, type):
        return _record_converter(kind)
    inner = [_converter(each) for each in typing.get_args(kind) if each is not type(None)]
    if typing.get_origin(kind) is list:
        return list if inner[0] is _as_it_is else lambda data: list(map(inner[0], data))
    if typing.get_origin(kind) is dict:
        return dict if inner[1] is _as_it_is else lambda data: {key: inner[1](value) for key, value in data.items()}
    if inner and inner[0] is not _as_it_is:
        return lambda data: None if data is None else inner[0](data)
    return _as_it_is


def _record_converter(kind: type) -> Callable[[Any], Any]:
    fields = {name: _converter(hint) for name, hint in typing.get_type_hints(kind).items()}
    nested = {name: convert for name, convert in fields.items() if convert is not _as_it_is}
    is_plain = not hasattr(kind, "__post_init__") and not hasattr(kind, "__slots__")

    def convert(data: Mapping[str, Any]) -> Any:
        values = dict(data)
        for name, inner in nested.items():
            if name in values:
                values[name] = inner(values[name])
        if is_plain and values.keys() == fields.keys():
            # Skip __init__, as unpickling does. That of a frozen class takes several times as long.
            record: Any = object.__new__(kind)
            vars(record).update(values.items())
            return record
        return kind(**{name: value for name, value in values.items() if name in fields})

    return convert
