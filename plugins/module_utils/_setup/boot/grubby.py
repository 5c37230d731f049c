"""grubby on the RHEL family. It replaces an argument by its key, so each of ours is merged with the site's."""

from __future__ import annotations

import re
import stat
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..._model.changes import WantedFile
from ..._system.managed_files import read_file, replace_file
from ..._system.process import run
from ..._system.state import NodeError
from .kernel_arguments import LIST_KEYS, BootEntry, grub_words, key_of, without

GRUBBY_SECONDS = 120
BLS_ENTRIES = Path("/boot/loader/entries")
DEFAULTS = Path("/etc/default/grub")
OTHER_FILES = ("/boot/grub2/grubenv", "/boot/grub2/grub.cfg", "/etc/kernel/cmdline")
# Such as GRUB_CMDLINE_LINUX_DEFAULT and GRUB_CMDLINE_LINUX_RECOVERY.
LONGER_NAME = re.compile(rb"GRUB_CMDLINE_LINUX\w")


class Grubby:
    name = "grubby"

    def entries(self) -> list[BootEntry]:
        entries = []
        for block in re.split(r"^(?=index=)", _grubby("--info=ALL"), flags=re.MULTILINE):
            fields = {key: value for key, _, value in re.findall(r'^(\w+)=("?)(.*)\2$', block, re.MULTILINE)}
            if "kernel" in fields:
                root = [f"root={fields['root']}"] if "root" in fields else []
                entries.append(BootEntry(fields["kernel"], root + grub_words(fields.get("args", ""))))
        return entries

    def site_options(self, entries: Sequence[BootEntry], ours: Mapping[str, list[str]]) -> dict[str, list[str]]:
        return {each.kernel: without(each.options, ours[each.kernel]) for each in entries}

    def own_files(self, _added: Sequence[str]) -> list[WantedFile]:
        return []

    def generated_files(self) -> list[Path]:
        return [*sorted(BLS_ENTRIES.glob("*.conf")), DEFAULTS, *map(Path, OTHER_FILES)]

    def update(self, entries: Sequence[BootEntry], wanted: Mapping[str, list[str]]) -> None:
        edits = {entry.kernel: _edit(entry.options, wanted[entry.kernel]) for entry in entries}
        if len(set(edits.values())) == 1:
            # Only ALL reaches the kernels that are installed later.
            edits = {"ALL": edits[entries[0].kernel]}
        defaults = read_file(DEFAULTS)
        for kernel, edit in edits.items():
            if edit:
                _grubby(f"--update-kernel={kernel}", *edit)
        if defaults is not None and read_file(DEFAULTS) != defaults:
            _mend_defaults(defaults)


def _mend_defaults(before: bytes) -> None:
    """Undo grubby's damage to the other lines of /etc/default/grub.

    grubby sets GRUB_CMDLINE_LINUX line by line with sed. On EL 8.8, 8.9 and 9.2 that hits longer names too.
    """
    after = DEFAULTS.read_bytes()
    lines = after.split(b"\n")
    for number, old in enumerate(before.split(b"\n")):
        if LONGER_NAME.match(old) and old not in lines:
            lines[number] = old
    mended = b"\n".join(lines)
    if mended != after:
        replace_file(DEFAULTS.resolve(), mended, stat.S_IMODE(DEFAULTS.stat().st_mode))
    # Of a value that spans lines, sed leaves the rest behind. The next kernel update would fail on it.
    if not run(["sh", "-n", str(DEFAULTS)], GRUBBY_SECONDS).ok:
        raise NodeError(f"grubby would leave {DEFAULTS} broken. Write GRUB_CMDLINE_LINUX there on one line.")


def _edit(present: Sequence[str], wanted: Sequence[str]) -> tuple[str, ...]:
    changed = {
        key: _values(wanted, key) for key in LIST_KEYS if set(_values(wanted, key)) != set(_values(present, key))
    }
    flags = {
        "--remove-args": [key for key, values in changed.items() if not values],
        "--args": [f"{key}={','.join(map(_quoted, values))}" for key, values in changed.items() if values],
    }
    return tuple(f"{flag}={' '.join(words)}" for flag, words in flags.items() if words)


def _values(options: Sequence[str], key: str) -> list[str]:
    return list(dict.fromkeys(option.partition("=")[2] for option in options if key_of(option) == key))


def _quoted(value: str) -> str:
    """Put a value that has a semicolon in single quotes.

    grubby passes text through sed and into a shell file. Single quotes survive both, and GRUB removes them.
    """
    name, equals, rest = value.partition("=")
    return f"{name}{equals}'{rest}'" if ";" in rest else value


def _grubby(*arguments: str) -> str:
    answer = run(["grubby", *arguments], GRUBBY_SECONDS)
    if not answer.ok:
        raise NodeError(f"grubby failed: {answer.message}")
    return answer.stdout
