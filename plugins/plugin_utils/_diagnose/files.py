"""Stream the text of a log file, an archive or a folder of them, and keep account of every file."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import re
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from ...module_utils._model.names import natural_order
from ...module_utils._parsers.flight_recorder import MAX_DUMP_BYTES, is_dump, parse_dump
from ...module_utils._parsers.nccl_log import LogReader
from ...module_utils._parsers.output import OutputError, printable

MAX_BYTES = 16 * 2**30
_BLOCK = 2**18
# This is longer than any line that NCCL prints.
_LONGEST_LINE = 2**14
_MAX_NESTING = 4
_HEAD = 4096
# The format is told by a file's first bytes, because rotation and other systems change its suffix.
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x5d\x00\x00\x80": lzma.open,
}
_OTHER_ARCHIVES = {b"\x28\xb5\x2f\xfd": "zstd", b"7z\xbc\xaf": "7z", b"Rar!\x1a": "RAR", b"\x04\x22\x4d\x18": "lz4"}
_CONTROL_BYTES = re.compile(rb"[\x01-\x07\x0e-\x1a\x1c-\x1f]")
_ROTATED = re.compile(r"(?i)(.*?)(?:\.(\d{1,3})|-(\d{8,10}))?(?:\.(?:gz|bz2|xz|lzma))?", re.DOTALL)
# zipfile raises RuntimeError for a member that is encrypted, or packed in a way that it does not know.
_READ_ERRORS = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile)


@dataclass(frozen=True)
class LogFile:
    # The path is relative to the folder that was given. A member of an archive follows the archive's name.
    path: str
    # Why it was left out. None for a file that was read to its end.
    reason: str | None = None
    # Whether the file could not be read, and may have held a part of the log.
    is_lost: bool = False


def read_files(path: Path, reader: LogReader) -> list[LogFile]:
    walk = _Walk(reader)
    if path.is_dir():
        found = list(walk.folder(path, PurePosixPath()))
    else:
        found = [(path, PurePosixPath(path.name))] if path.is_file() else []
    if not found and not walk.account:
        raise OutputError(f"{path} is neither a file nor a folder with files in it.")
    _check_size(sum(file.stat().st_size for file, _ in found))
    for file, name in found:
        walk.file(name, partial(file.open, "rb"), nesting=0)
    return walk.account


class _Walk:
    def __init__(self, reader: LogReader) -> None:
        self.account: list[LogFile] = []
        self._reader = reader
        self._size = 0
        self._seen: dict[tuple[int, int], PurePosixPath] = {}

    def folder(self, folder: Path, name: PurePosixPath) -> Iterator[tuple[Path, PurePosixPath]]:
        """Yield the regular files under a folder, each only once, wherever links lead."""
        try:
            status = folder.stat()
            self._seen[status.st_dev, status.st_ino] = name
            entries = sorted(folder.iterdir(), key=lambda entry: _oldest_first(entry.name))
        except OSError as error:
            self._leave_out(name, f"it cannot be read: {error.strerror}", is_lost=True)
            return
        for entry in entries:
            yield from self._entry(entry, name / entry.name)

    def file(self, name: PurePosixPath, opener: Callable[[], Any], *, nesting: int) -> None:
        try:
            with opener() as stream:
                self._unpack(name, io.BufferedReader(stream), nesting)
        except _READ_ERRORS as error:
            why = getattr(error, "strerror", None) or error
            self._leave_out(name, f"it cannot be read to its end: {why}", is_lost=True)

    def _entry(self, entry: Path, name: PurePosixPath) -> Iterator[tuple[Path, PurePosixPath]]:
        if entry.name.startswith("."):
            self._leave_out(name, "it is hidden")
            return
        try:
            status = entry.stat()
        except OSError as error:
            why = "it is a dead link" if entry.is_symlink() else "it cannot be read"
            self._leave_out(name, f"{why}: {error.strerror}", is_lost=True)
            return
        first = self._seen.setdefault((status.st_dev, status.st_ino), name)
        if first != name:
            self._leave_out(name, f"it is the same as {first}")
        elif stat.S_ISDIR(status.st_mode):
            yield from self.folder(entry, name)
        elif stat.S_ISREG(status.st_mode):
            yield entry, name
        else:
            self._leave_out(name, "it is a pipe, a socket or a device")

    def _unpack(self, name: PurePosixPath, stream: io.BufferedReader[Any], nesting: int) -> None:
        head = stream.peek(_HEAD)[:_HEAD]
        decompress = next((opener for magic, opener in _DECOMPRESSORS.items() if head.startswith(magic)), None)
        unknown = next((kind for magic, kind in _OTHER_ARCHIVES.items() if head.startswith(magic)), None)
        if nesting > _MAX_NESTING:
            self._leave_out(name, f"it is packed more than {_MAX_NESTING} times", is_lost=True)
        elif decompress:
            self.file(name, lambda: decompress(stream), nesting=nesting + 1)
        elif head.startswith(b"PK\x03\x04"):
            self._read_zip(name, stream, nesting + 1)
        elif head[257:262] == b"ustar":
            self._read_tar(name, stream, nesting + 1)
        elif unknown:
            self._leave_out(name, f"it is packed with {unknown}, so unpack it first", is_lost=True)
        elif is_dump(name.name, head):
            self._read_dump(name, stream)
        elif len(_CONTROL_BYTES.findall(head)) > len(head.replace(b"\0", b"")) / 20:
            self._leave_out(name, "it is not text")
        else:
            self._read_text(name, stream)

    def _read_zip(self, name: PurePosixPath, stream: IO[bytes], nesting: int) -> None:
        with zipfile.ZipFile(stream) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            for member in sorted(members, key=lambda member: _oldest_first(member.filename)):
                self._read_member(name, member.filename, partial(archive.open, member), nesting)

    def _read_tar(self, name: PurePosixPath, stream: IO[bytes], nesting: int) -> None:
        with tarfile.open(fileobj=stream, mode="r:") as archive:
            for member in archive:
                if member.isfile():
                    self._read_member(name, member.name, partial(archive.extractfile, member), nesting)
                elif not member.isdir():
                    self._leave_out(name / member.name.lstrip("/"), "it is a link or a device in an archive")

    def _read_member(self, archive: PurePosixPath, member: str, opener: Callable[[], Any], nesting: int) -> None:
        inner = PurePosixPath(member.lstrip("/"))
        if inner.name.startswith("."):
            self._leave_out(archive / inner, "it is hidden")
        else:
            self.file(archive / inner, opener, nesting=nesting)

    def _read_dump(self, name: PurePosixPath, stream: IO[bytes]) -> None:
        content = stream.read(MAX_DUMP_BYTES + 1)
        self._size += len(content)
        _check_size(self._size)
        try:
            dump = parse_dump(name.name, content)
        except OutputError as error:
            self._leave_out(name, str(error), is_lost=True)
            return
        if self._reader.dumps.setdefault(dump.rank, dump) == dump:
            self.account.append(LogFile(printable(str(name))))
        else:
            self._leave_out(name, f"rank {dump.rank} has another dump, so these are of different jobs", is_lost=True)

    def _read_text(self, name: PurePosixPath, stream: IO[bytes]) -> None:
        path = printable(str(name))
        self._reader.start_file(path)
        rest = ""
        with io.TextIOWrapper(stream, encoding="utf-8", errors="replace") as text:
            while block := text.read(_BLOCK):
                self._size += len(block)
                _check_size(self._size)
                lines, _, rest = (rest + block).rpartition("\n")
                self._reader.read(lines)
                if len(rest) > _BLOCK:
                    # A progress bar can run on for ever, and NCCL's line is then at its end.
                    self._reader.read(rest[:-_LONGEST_LINE])
                    rest = rest[-_LONGEST_LINE:]
        self._reader.read(rest)
        self.account.append(LogFile(path))

    def _leave_out(self, name: PurePosixPath, reason: str, *, is_lost: bool = False) -> None:
        self.account.append(LogFile(printable(str(name)), printable(reason), is_lost))


def _oldest_first(name: str) -> tuple[Any, ...]:
    """Return a sort key that puts the oldest of some rotated logs first.

    logrotate counts backwards in time, or appends a date. The file without either is the newest.
    """
    rotated = _ROTATED.fullmatch(name)
    stem, number, date = rotated.groups() if rotated else (name, None, None)
    return natural_order(stem), -int(number or 0), date is None, date or "", name


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise OutputError(f"The logs are larger than the limit of {MAX_BYTES // 2**30} GiB.")
