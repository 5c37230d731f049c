"""Read one rank's dump of PyTorch's flight recorder."""

from __future__ import annotations

import json
import re
from typing import Any

from .._model.ranks import Dump, GroupState, Operation
from .json_values import SHAPE_ERRORS, as_integer
from .output import OutputError, printable
from .plain_pickle import load_plain_pickle

MAX_DUMP_BYTES = 64 * 2**20
_MAX_RANKS = 200_000
_MAX_GROUPS = 256
_MAX_TENSORS = _MAX_DIMENSIONS = 8
_PICKLE = re.compile(rb"\x80[\x02-\x05]")
_RANK_IN_NAME = re.compile(r"(?<!\d)(\d{1,6})(?:\.(?:pkl|pickle|json|gz|bz2|xz))*$")
_DUMP_NAME = re.compile(r"(?:trace|dump)\w*\d$")
_KEYS = (b"pg_config", b"pg_status", b"collective_seq_id")


def is_dump(name: str, head: bytes) -> bool:
    """Return whether a file is a flight-recorder dump, going by its name and its first bytes, `head`."""
    has_keys = any(key in head for key in _KEYS)
    if _PICKLE.match(head):
        return has_keys or bool(_DUMP_NAME.search(name))
    return has_keys and head.startswith(b"{")


def parse_dump(name: str, content: bytes) -> Dump:
    """Read a dump, whose rank shows only in the file's name. An OutputError's message completes a sentence about it."""
    rank = _RANK_IN_NAME.search(name)
    if not rank or int(rank[1]) >= _MAX_RANKS:
        raise OutputError("its name does not end in its rank")
    if len(content) > MAX_DUMP_BYTES:
        raise OutputError(f"it is larger than the limit of {MAX_DUMP_BYTES // 2**20} MiB for a dump")
    try:
        return _dump(int(rank[1]), json.loads(content) if content.startswith(b"{") else load_plain_pickle(content))
    except OutputError:
        raise
    except SHAPE_ERRORS as error:
        raise OutputError("it is not a dump of PyTorch's flight recorder in a form that we know") from error


def _dump(rank: int, data: dict[str, Any]) -> Dump:
    configs = data["pg_config"]
    finished = {}
    for own_id, status in data.get("pg_status", {}).items():
        finished[_text(own_id)] = as_integer(status["last_completed_collective"])
    own_ids = {}
    unfinished: dict[str, list[dict[str, Any]]] = {}
    for entry in data.get("entries", []):
        group = _text(entry["process_group"][0])
        own_ids[group] = _text(entry["pg_id"])
        if not _is_finished(entry, finished.get(own_ids[group], -1)):
            unfinished.setdefault(group, []).append(entry)
    if len(unfinished) > _MAX_GROUPS:
        raise OutputError(f"it has unfinished work in more than {_MAX_GROUPS} groups, which is the limit")
    default: dict[str, Any] = next((config for config in configs.values() if config.get("desc") == "default_pg"), {})
    return Dump(
        rank=rank,
        unfinished=[_group(name, entries, configs.get(name, {})) for name, entries in unfinished.items()],
        finished=finished,
        own_ids=own_ids,
        job_size=len(_members(default)) or None,
    )


def _is_finished(entry: dict[str, Any], last_finished: int) -> bool:
    # An entry is also retired when it has timed out, and stays `scheduled` where there is no GPU event to ask.
    return entry["state"] == "completed" or (bool(entry.get("retired")) and _sequence(entry) <= last_finished)


def _sequence(entry: dict[str, Any]) -> int:
    return as_integer(entry["p2p_seq_id" if entry.get("is_p2p") else "collective_seq_id"])


def _group(name: str, entries: list[dict[str, Any]], config: dict[str, Any]) -> GroupState:
    first = entries[0]
    collectives = [_sequence(entry) for entry in entries if not entry.get("is_p2p")]
    return GroupState(
        name=name,
        description=_text(first["process_group"][1]),
        own_id=_text(first["pg_id"]),
        members=_members(config),
        first_unfinished=Operation(
            name=_text(first["profiling_name"]).rpartition(":")[2],
            sequence=_sequence(first),
            is_point_to_point=bool(first.get("is_p2p")),
            tensors=_tensors(first),
        ),
        first_collective=min(collectives, default=None),
        last_collective=max(collectives, default=None),
    )


def _members(config: dict[str, Any]) -> list[int]:
    members = [int(rank) for rank in json.loads(config.get("ranks") or "[]")[:_MAX_RANKS]]
    return [rank for rank in members if 0 <= rank < _MAX_RANKS]


def _tensors(entry: dict[str, Any]) -> str:
    described = []
    for shape, kind in zip(entry.get("input_sizes", [])[:_MAX_TENSORS], entry.get("input_dtypes", [])):
        described.append(f"{_text(kind)}{[int(size) for size in shape[:_MAX_DIMENSIONS]]}")
    return ", ".join(described)


def _text(value: object) -> str:
    if not isinstance(value, (str, int)):
        raise TypeError(type(value))
    return printable(str(value)[:100])
