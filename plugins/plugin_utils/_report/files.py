"""Write files in the report directory on the controller, as the user who runs Ansible."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._core.inputs import InputError
from .terminal import wrapped

# The directories whose lock this process holds.
_held: set[Path] = set()


@dataclass(frozen=True)
class Published:
    """Where a run's reports went."""

    directory: Path
    # Why they are not in the directory that was asked for.
    trouble: str | None = None

    @property
    def lines(self) -> list[str]:
        return [*wrapped(self.trouble), ""] if self.trouble else []


@dataclass(frozen=True)
class LongText:
    """Text that is made piece by piece while it is written, so that it is never in memory as a whole."""

    pieces: Callable[[], Iterable[str]]

    def __iter__(self) -> Iterator[str]:
        return iter(self.pieces())


def publish(directory: Path, files: Mapping[str, Any]) -> Published:
    """Write the reports. If the directory cannot take them, use a temporary one, or at least say so on the terminal."""
    try:
        write_reports(directory, files)
    except InputError as error:
        trouble = f"{error.message} The run fails for that."
    else:
        return Published(directory)
    try:
        spare = Path(tempfile.mkdtemp(prefix="gpufabric-reports-"))
        write_reports(spare, files)
    except (OSError, InputError):
        return Published(directory, f"{trouble} No other place would take the reports.")
    return Published(spare, f"{trouble} The reports are in {spare} instead.")


def write_reports(directory: Path, files: Mapping[str, Any]) -> None:
    """Write files in the directory. `files` maps a relative path to text, to data for JSON, or to None for no file."""
    try:
        with locked(directory):
            for name, content in files.items():
                _write(directory / name, content)
    except OSError as error:
        raise InputError(
            f"gpufabric_report_dir, {directory}, is not usable: {error.strerror}. "
            "Any report that it holds is stale, and does not describe this run."
        ) from None


@contextlib.contextmanager
def locked(directory: Path) -> Iterator[None]:
    """Lock the directory, so that two runs which end at once do not leave one's lists beside the other's verdict."""
    if directory in _held:
        yield
        return
    directory.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        # NFS refuses to lock a directory.
        with contextlib.suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        _held.add(directory)
        yield
    finally:
        _held.discard(directory)
        os.close(descriptor)


@contextlib.contextmanager
def updating(directory: Path) -> Iterator[None]:
    """Hold the lock from the reading of fleet.json to its writing, so that no other run's faults are overwritten.

    A directory that is missing or unusable is not locked. Reading or writing it then says what is wrong.
    """
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            if directory.is_dir():
                stack.enter_context(locked(directory))
        yield


def _write(path: Path, content: Any) -> None:
    if content is None:
        path.unlink(missing_ok=True)
    elif isinstance(content, str):
        _write_whole(path, [content])
    elif isinstance(content, LongText):
        _write_whole(path, content)
    else:
        _write_whole(path, [json.dumps(content, indent=2), "\n"])


def _write_whole(path: Path, pieces: Iterable[str]) -> None:
    """Write a file atomically, so that after a crash or a full disk it is either the old one or the new one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with partial.open("w", encoding="utf-8", errors="replace") as stream:
            stream.writelines(pieces)
            stream.flush()
            os.fsync(stream.fileno())
        partial.chmod(0o644)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
