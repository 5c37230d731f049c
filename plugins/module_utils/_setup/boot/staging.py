"""Stage kernel options in the boot loader. The new entries are checked, or the old ones come back."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Union

from ..._model.boot import MAX_COMMAND_LINE, BootFacts, Staged
from ..._model.changes import WantedFile
from ..._model.state import STATE_DIRECTORY, STATE_FORMAT
from ..._system.managed_files import ManagedFiles, copy_exactly, replace_file
from ..._system.process import find_tool
from ..._system.state import NodeError, read_state
from ..._system.sysfs import SYS, read_bytes
from . import grub as _grub
from .grubby import Grubby
from .kernel_arguments import BootEntry, options_of, running_options, without

STAGED = STATE_DIRECTORY / "boot.json"
# An undo leaves nothing on the disk. What the running kernel still has of ours is noted here, until the reboot.
WITHDRAWN = Path("/run/gpufabric-withdrawn.json")
LOADER_NAME = SYS / "firmware/efi/efivars/LoaderInfo-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"
BootLoader = Union[_grub.Grub, Grubby]


def read_boot(ask_loader: bool) -> BootFacts:
    facts = BootFacts(_read_staged(), running_options(), _read_withdrawn())
    if not ask_loader:
        return facts
    try:
        loader = _find_loader()
        site = _site_options(loader, _entries(loader), facts.staged)
    except (NodeError, OSError) as error:
        return replace(facts, loader_error=str(error))
    return replace(facts, site_options=sorted({option for options in site.values() for option in options}))


def stage(files: ManagedFiles, wanted: Staged, check_mode: bool) -> list[dict[str, str]]:
    """Make the boot entries hold the wanted options and no others of ours, and return the diffs."""
    earlier = _read_staged()
    if wanted == Staged() and not files.paths:
        return []
    loader = _find_loader()
    before = _entries(loader)
    site = _site_options(loader, before, earlier)
    lacking = {option for own in site.values() for option in without(wanted.options, own)}
    added = [option for option in wanted.options if option in lacking]
    site_had = {}
    for kernel, own in site.items():
        if had := [option for option in added if option in own]:
            site_had[kernel] = had
    wanted = replace(wanted, added=added, site_had=site_had)
    dropped = without(earlier.added, wanted.options)
    outdated = _fault(before, before, wanted, dropped, site) is not None
    try:
        files.sync(_own_files(loader, wanted))
        if outdated and not check_mode:
            with _preserved(loader.generated_files()):
                loader.update(before, {kernel: own + added for kernel, own in site.items()})
                if fault := _fault(before, loader.entries(), wanted, dropped, site):
                    raise NodeError(f"{loader.name} made a wrong boot entry: {fault}.")
    except (NodeError, OSError) as error:
        files.sync(_own_files(loader, earlier))
        raise NodeError(f"{error} The earlier boot configuration is in place.") from error
    if not check_mode:
        _note_withdrawn(dropped, wanted.options)
    return files.diffs + ([_entry_diff(before[0], wanted, dropped)] if outdated else [])


def _read_staged() -> Staged:
    return Staged(**(read_state(STAGED) or {}))


def _read_withdrawn() -> list[str]:
    return list((read_state(WITHDRAWN) or {}).get("options", []))


def _note_withdrawn(dropped: Sequence[str], wanted: Sequence[str]) -> None:
    options = sorted({*_read_withdrawn(), *dropped}.intersection(running_options()).difference(wanted))
    if options:
        replace_file(WITHDRAWN, json.dumps({"format": STATE_FORMAT, "options": options}).encode(), 0o644)
    else:
        WITHDRAWN.unlink(missing_ok=True)


def _find_loader() -> BootLoader:
    # GRUB's tools can be left over on a machine that starts without it.
    if "systemd-boot".encode("utf-16-le") not in read_bytes(LOADER_NAME):
        if find_tool("grubby"):
            return Grubby()
        if find_tool("update-grub") and _grub.CONFIG.exists():
            return _grub.Grub()
    raise NodeError(f"The boot loader is unknown: it needs grubby, or update-grub and {_grub.CONFIG}.")


def _entries(loader: BootLoader) -> list[BootEntry]:
    entries = loader.entries()
    if not entries:
        raise NodeError(f"The boot configuration of {loader.name} has no Linux entry.")
    return entries


def _site_options(loader: BootLoader, entries: Sequence[BootEntry], staged: Staged) -> dict[str, list[str]]:
    ours = {entry.kernel: without(staged.added, staged.site_had.get(entry.kernel, [])) for entry in entries}
    return loader.site_options(entries, ours)


def _own_files(loader: BootLoader, staged: Staged) -> list[WantedFile]:
    # The record comes first, so that no crash leaves options of ours that an undo would not know.
    record = WantedFile(str(STAGED), json.dumps(asdict(staged), indent=2, sort_keys=True) + "\n")
    return [] if staged == Staged() else [record, *loader.own_files(staged.added)]


def _fault(
    before: Sequence[BootEntry],
    after: Sequence[BootEntry],
    wanted: Staged,
    dropped: Sequence[str],
    site: Mapping[str, list[str]],
) -> str | None:
    if not after:
        return "there is no Linux entry"
    for entry in after:
        # A recovery entry lacks the site's defaults, which may hold some of the options.
        if missing := [o for o in (wanted.options if entry is after[0] else wanted.added) if o not in entry.options]:
            return f"{entry.kernel} lacks {' '.join(missing)}"
        if left := [o for o in dropped if o in entry.options and o not in site.get(entry.kernel, [])]:
            return f"{entry.kernel} still has {' '.join(left)}"
        if len(" ".join([f"BOOT_IMAGE={entry.kernel}", *entry.arguments])) > MAX_COMMAND_LINE:
            return f"the command line of {entry.kernel} is longer than the kernel's {MAX_COMMAND_LINE} characters"
    for old in before:
        successors = after[:1] if old is before[0] else [each for each in after if each.kernel == old.kernel]
        kept = {word for each in successors for word in _every_word(each)}.union(dropped)
        if successors and (lost := [word for word in _every_word(old) if word not in kept]):
            return f"it loses {' '.join(lost)}. If that is meant, regenerate the boot configuration yourself first"
    return None


def _every_word(entry: BootEntry) -> list[str]:
    return options_of(word for word in entry.arguments if word != "--")


def _entry_diff(entry: BootEntry, wanted: Staged, dropped: Sequence[str]) -> dict[str, str]:
    after = dict.fromkeys([*(option for option in entry.options if option not in dropped), *wanted.options])
    header = f"kernel arguments of {entry.kernel}"
    texts = {"before": " ".join(entry.options) + "\n", "after": " ".join(after) + "\n"}
    return {"before_header": header, "after_header": header, **texts}


@contextlib.contextmanager
def _preserved(paths: Sequence[Path]) -> Iterator[None]:
    """Keep a copy beside each file, from where it comes back by a rename, which works on a full disk too."""
    targets = [path.resolve() for path in paths]
    copies = {path: path.with_name(f".{path.name}.gpufabric") for path in targets if path.exists()}
    try:
        for path, copy in copies.items():
            copy_exactly(path, copy)
        try:
            yield
            _flush(targets)
        except BaseException:
            for path in targets:
                if path in copies:
                    copies[path].replace(path)
                else:
                    path.unlink(missing_ok=True)
            raise
    finally:
        for copy in copies.values():
            copy.unlink(missing_ok=True)


def _flush(paths: Sequence[Path]) -> None:
    """Sync the files to disk, because the tools leave their writes in memory, where a reset would lose them."""
    for path in filter(Path.exists, paths):
        with path.open("rb") as stream:
            os.fsync(stream.fileno())
