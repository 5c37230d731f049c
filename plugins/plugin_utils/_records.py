"""Turn the plain data that Ansible carries back into the model's dataclasses."""

from __future__ import annotations

import dataclasses
import functools
import gc
import typing
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

Record = TypeVar("Record")


def collect_garbage_rarely() -> None:
    """With a large cluster's records in memory, the collector would take a third of the time."""
    gc.set_threshold(1_000_000)


def load(kind: type[Record], data: Mapping[str, Any]) -> Record:
    record: Record = _converter(kind)(data)  # type: ignore[arg-type]
    return record


@functools.cache
def _converter(kind: Any) -> Callable[[Any], Any]:
    inner = [_converter(each) for each in typing.get_args(kind) if each is not type(None)]
    if dataclasses.is_dataclass(kind) and isinstance(kind, type):
        fields = {name: _converter(hint) for name, hint in typing.get_type_hints(kind).items()}
        return lambda data: kind(**{name: fields[name](value) for name, value in data.items() if name in fields})
    if typing.get_origin(kind) is list:
        return lambda data: [inner[0](item) for item in data]
    if typing.get_origin(kind) is dict:
        return lambda data: {inner[0](key): inner[1](value) for key, value in data.items()}
    if inner:
        return lambda data: None if data is None else inner[0](data)
    return lambda value: value
