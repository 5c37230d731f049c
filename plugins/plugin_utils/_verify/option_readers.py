"""Read those variables of fabric_verify that take more forms than an argument spec can say.

A reader gets the variable's name and its value, which is None when it is not set.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .._core.inputs import InputError, as_names, as_positive
from .._core.vocabulary import LAYERS, TRANSPORTS
from .profiles import PROFILES

Reader = Callable[[str, Any], Any]

COLLECTIVES = ("all_reduce", "all_gather", "reduce_scatter", "alltoall")
SIZE_UNITS = {None: 1, "K": 2**10, "M": 2**20, "G": 2**30}


def _one_of(*choices: str) -> Reader:
    """Return a reader that accepts one of the choices.

    With `choices` in the argument spec, Ansible would refuse null and empty text, which should leave the default.
    """

    def read(name: str, value: str | None) -> str | None:
        if value is not None and value not in choices:
            raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
        return value

    return read


def _some_of(name: str, value: Any, choices: Sequence[str]) -> list[str]:
    """Return the chosen items in the order of `choices`. A hyphen may stand for an underscore."""
    chosen = []
    for item in as_names(name, value, ".*", choices[0]):
        choice = item.replace("-", "_").replace("all_to_all", "alltoall")
        if choice not in choices:
            raise InputError(f"{name} must be some of {', '.join(choices)}, not {item!r}.")
        chosen.append(choice)
    if not chosen:
        raise InputError(f"{name} is empty. Give some of: {', '.join(choices)}.")
    return [choice for choice in choices if choice in chosen]


def _layers(name: str, value: Any) -> list[str]:
    return _some_of(name, value, LAYERS)


def _collectives(name: str, value: Any) -> list[str]:
    return _some_of(name, value, COLLECTIVES)


def _text(name: str, value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, (str, int, float)):
        raise InputError(f"{name} takes text and numbers, not a {type(value).__name__}.")
    return str(value).strip()


def _version(name: str, value: Any) -> str | None:
    if value is None:
        return None
    # YAML reads 2.20 as 2.2, so a number has to match by its value.
    return f"~{value}" if isinstance(value, float) else _text(name, value)


def _words(name: str, value: Any) -> list[str]:
    """Read a list of words, or split one text as a shell would."""
    try:
        if isinstance(value, str):
            return shlex.split(value)
        return [_text(name, word) for word in value or []]
    except (ValueError, TypeError) as error:
        raise InputError(f"{name} must be a command line or a list of words: {error}.") from None


def _size(name: str, value: Any) -> int | None:
    if value is None:
        return None
    size = re.fullmatch(r"(\d{1,15}) ?(?:([KMG])(?:I?B)?)?", str(value).strip().upper())
    if not size or not int(size[1]):
        raise InputError(f"{name} must be a size in bytes, such as 1048576 or 8G, not {value!r}.")
    return int(size[1]) * SIZE_UNITS[size[2]]


def _limit_by_collective(name: str, value: Any) -> dict[str, float]:
    """Read a limit for each collective, from one number for all of them or from a mapping."""
    if value is None:
        return {}
    limits = value if isinstance(value, Mapping) else dict.fromkeys(COLLECTIVES, value)
    return {_collectives(name, key)[0]: as_positive(name, limit) for key, limit in limits.items()}


def _environment(name: str, value: Mapping[Any, Any]) -> dict[str, str]:
    environment = {}
    for key, given in value.items():
        if not re.fullmatch(r"[A-Za-z_]\w*", str(key)):
            raise InputError(f"{name} must map names of variables to values.")
        environment[str(key)] = _text(name, int(given) if isinstance(given, bool) else given)
    return environment


def _pattern(name: str, value: str | None) -> str | None:
    if value is None:
        return None
    try:
        groups = re.compile(value).groups
    except re.error as error:
        raise InputError(f"{name} is not a regular expression: {error}.") from None
    if groups != 1:
        raise InputError(f"{name} must have exactly one group in brackets, around the figure.")
    return value


def _paths(name: str, value: Any) -> list[str]:
    return as_names(name, value, "/.*", "/opt/nccl-tests/build")


def host_pattern(name: str, value: Any) -> str | None:
    """Read a host pattern, or a list of patterns, as one pattern."""
    patterns = value if isinstance(value, list) else [value]
    return ",".join(_text(name, pattern) for pattern in patterns if pattern) or None


def _stripped(_name: str, value: str | None) -> str | None:
    """Strip the value, because a YAML block leaves a line break at its end."""
    return value.strip() if value else None


READERS: dict[str, Reader] = {
    "profile": _one_of(*PROFILES),
    "layers": _layers,
    "partners": host_pattern,
    "user": _stripped,
    "tool_paths": _paths,
    "command_prefix": _words,
    "python_environment": _stripped,
    "runner": _one_of("auto", "tools", "builtin"),
    "container_image": _stripped,
    "container_runtime": _one_of("docker", "podman", "apptainer", "enroot"),
    "transport": _one_of(*TRANSPORTS),
    "driver_version": _version,
    "firmware_version": _version,
    "kernel_version": _version,
    "cuda_version": _version,
    "nccl_version": _version,
    "nccl_node_min_gbyte_s": _limit_by_collective,
    "nccl_min_gbyte_s": _limit_by_collective,
    "nccl_collectives": _collectives,
    "nccl_first_bytes": _size,
    "nccl_last_bytes": _size,
    "launcher": _one_of("auto", "mpirun", "srun"),
    "launcher_arguments": _words,
    "ssh_arguments": _words,
    "job_environment": _environment,
    "workload_command": _stripped,
    "workload_pattern": _pattern,
    "workload_on": _one_of("every_host", "first_host"),
}
