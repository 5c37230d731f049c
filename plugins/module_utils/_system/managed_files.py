"""Files that a role owns on a node: written whole, with the original saved once and put back on undo.

STATE/OWNER.json lists an owner's files. STATE/originals/ mirrors those that existed before, links as links.
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._model.changes import FileChanges, WantedFile
from .._model.state import STATE_DIRECTORY, STATE_FORMAT
from .state import NodeError, read_state

# The calls import this file too, and have none of Ansible's code.
if TYPE_CHECKING:
    from ansible.module_utils.basic import AnsibleModule

BLOCK_BEGIN = b"# BEGIN gpufabric.nccl"
BLOCK_END = b"# END gpufabric.nccl"
MAX_FILE_BYTES = 2**20


def read_file(path: Path) -> bytes | None:
    if not path.exists():
        return None
    if not path.is_file():
        raise NodeError(f"{path} is not a regular file.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise NodeError(f"{path} is larger than 1 MiB, so it is not a settings file.")
    return path.read_bytes()


def split_block(content: bytes, path: Path) -> tuple[bytes, bytes]:
    """Split a file's content into our marked block and everything else."""
    lines = content.splitlines(keepends=True)
    marks = [
        (number, mark)
        for number, line in enumerate(lines)
        for mark in (BLOCK_BEGIN, BLOCK_END)
        # An editor may have added a byte-order mark or a carriage return.
        if line.removeprefix(b"\xef\xbb\xbf").strip() == mark
    ]
    if not marks:
        return b"", content
    if [mark for _, mark in marks] != [BLOCK_BEGIN, BLOCK_END]:
        raise NodeError(f"The BEGIN and END gpufabric.nccl lines in {path} do not pair up. Mend them by hand.")
    first, last = marks[0][0], marks[1][0] + 1
    return b"".join(lines[first:last]), b"".join(lines[:first] + lines[last:])


class ManagedFiles:
    def __init__(self, module: AnsibleModule, owner: str, state_directory: Path = STATE_DIRECTORY) -> None:
        self._module = module
        self._originals = state_directory / "originals"
        self._index_path = state_directory / f"{owner}.json"
        self._index: dict[str, Any] = read_state(self._index_path) or {"format": STATE_FORMAT, "files": {}}
        self.diffs: list[dict[str, str]] = []
        self.changes = FileChanges()

    @property
    def paths(self) -> list[str]:
        return list(self._index["files"])

    def sync(self, wanted: Sequence[WantedFile], keep: Sequence[str] = ()) -> None:
        """Write the wanted files, and put back every other file that this owner has changed, bar those to keep."""
        # Reading everything first means that a file which cannot be merged stops the run before any write.
        contents = [self._content(file) for file in wanted]
        for file, content in zip(wanted, contents):
            self._write(file, content)
        for path in reversed(self.paths):
            if path not in {*keep, *(file.path for file in wanted)}:
                self._restore(Path(path))

    def _content(self, file: WantedFile) -> bytes:
        path = Path(file.path)
        current = read_file(path) or b""
        if not file.shared:
            return file.content.encode()
        return b"".join([BLOCK_BEGIN, b"\n", file.content.encode(), BLOCK_END, b"\n", split_block(current, path)[1]])

    def _write(self, file: WantedFile, content: bytes) -> None:
        path = Path(file.path)
        before = read_file(path)
        keeps_mode = file.shared and before is not None
        mode = stat.S_IMODE(path.stat().st_mode) if keeps_mode else int(file.mode, 8)
        if before == content and stat.S_IMODE(path.stat().st_mode) == mode and file.path in self._index["files"]:
            return
        self._record_diff(path, before, content)
        if path.is_symlink():
            self.changes.notes.append(
                f"{path} was a link to {os.readlink(path)}, which other nodes may share. "
                "It is now a file of this node's own, and the link comes back on undo."
            )
        if self._module.check_mode:
            return
        if file.path not in self._index["files"]:
            self._adopt(path, file.shared)
        self._replace(path, content, mode)

    def _adopt(self, path: Path, shared: bool) -> None:
        # The original and the index reach the disk before the file changes, so a crash cannot lose the way back.
        existed = os.path.lexists(path)
        if existed:
            _make_directories(self._original(path).parent)
            copy_exactly(path, self._original(path))
        self._index["files"][str(path)] = {
            "existed": existed,
            "shared": shared,
            "new_directories": [str(parent) for parent in path.parents if not parent.exists()],
        }
        self._save_index()

    def _restore(self, path: Path) -> None:
        entry = self._index["files"][str(path)]
        saved = self._original(path)
        before = read_file(path)
        original = self._original_content(path) if entry["existed"] else None
        rest = split_block(before, path)[1] if entry["shared"] and before is not None else None
        edited = rest is not None and rest != split_block(original or b"", path)[1]
        self._record_diff(path, before, rest if edited else original)
        if edited or entry["existed"]:
            self.changes.restored.append(str(path))
        else:
            self.changes.removed.append(str(path))
        if edited:
            kept = f" The original stays in {saved}." if entry["existed"] else ""
            self.changes.notes.append(f"{path} was edited after provisioning, so only our block was removed.{kept}")
        if self._module.check_mode:
            return
        if edited and rest is not None:
            self._replace(path, rest, stat.S_IMODE(path.stat().st_mode))
        # Where our write never succeeded, as on a read-only file system, there is nothing to put back.
        elif entry["existed"] and not _is_untouched(path, saved):
            copy_exactly(saved, path)
            self._module.set_default_selinux_context(str(path), False)
        elif not entry["existed"] and os.path.lexists(path):
            path.unlink()
        del self._index["files"][str(path)]
        self._save_index()
        if not edited:
            saved.unlink(missing_ok=True)
        self._prune([*saved.parents, *path.parents], entry["new_directories"])

    def _original(self, path: Path) -> Path:
        return self._originals / path.relative_to("/")

    def _original_content(self, path: Path) -> bytes | None:
        saved = self._original(path)
        if not os.path.lexists(saved):
            raise NodeError(f"The saved original of {path} is gone from {saved}. Put it back, or undo by hand.")
        return read_file(path.parent / os.readlink(saved) if saved.is_symlink() else saved)

    def _save_index(self) -> None:
        if self._index["files"]:
            self._replace(self._index_path, json.dumps(self._index, indent=2).encode() + b"\n", 0o644)
        else:
            self._index_path.unlink(missing_ok=True)

    def _prune(self, directories: list[Path], created: list[str]) -> None:
        for directory in directories:
            # Roles share the directories that bear our name, so the last one out removes them.
            if str(directory) in created or "gpufabric" in directory.parts:
                with contextlib.suppress(OSError):
                    directory.rmdir()

    def _replace(self, path: Path, content: bytes, mode: int) -> None:
        _make_directories(path.parent)
        replace_file(path, content, mode)
        self._module.set_default_selinux_context(str(path), False)

    def _record_diff(self, path: Path, before: bytes | None, after: bytes | None) -> None:
        self.diffs.append(
            {
                "before_header": str(path),
                "after_header": str(path),
                "before": (before or b"").decode(errors="replace"),
                "after": (after or b"").decode(errors="replace"),
            }
        )


def replace_file(path: Path, content: bytes, mode: int) -> None:
    """Replace a file atomically, so that after a crash or a full disk it is either the old one or the new one."""
    with _staged(path) as staged:
        with staged.open("wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        if path.exists():
            os.chown(staged, path.stat().st_uid, path.stat().st_gid)
        staged.chmod(mode)


def copy_exactly(source: Path, target: Path) -> None:
    with _staged(target) as staged:
        staged.unlink()
        shutil.copy2(source, staged, follow_symlinks=False)
        os.chown(staged, source.lstat().st_uid, source.lstat().st_gid, follow_symlinks=False)
        if not staged.is_symlink():
            with staged.open("rb") as stream:
                os.fsync(stream.fileno())


def _is_untouched(path: Path, saved: Path) -> bool:
    """Return whether a file still equals its saved copy, including the time that any write would have changed."""
    if not os.path.lexists(path) or path.lstat().st_mtime_ns != saved.lstat().st_mtime_ns:
        return False
    return path.is_symlink() or path.read_bytes() == saved.read_bytes()


@contextlib.contextmanager
def _staged(path: Path) -> Iterator[Path]:
    staged = None
    try:
        descriptor, name = tempfile.mkstemp(prefix=f".{path.name}.", dir=path.parent)
        os.close(descriptor)
        staged = Path(name)
        yield staged
        staged.replace(path)
    except OSError as error:
        raise NodeError(f"Could not write {path}: {error.strerror}.") from error
    finally:
        if staged:
            staged.unlink(missing_ok=True)


def _make_directories(directory: Path) -> None:
    for missing in reversed([each for each in (directory, *directory.parents) if not each.exists()]):
        missing.mkdir()
        # Jobs run as other users, whatever root's umask is.
        missing.chmod(0o755)
