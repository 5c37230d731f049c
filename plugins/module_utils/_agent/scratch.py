"""The folder that a run unpacks the user's tools into, which must not outlive it."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from .._model.jobs import SCRATCH_PREFIX

# After this long, the run that unpacked a folder has started its agent, or never will.
UNCLAIMED_SECONDS = 3600


@contextlib.contextmanager
def holding(folder: str) -> Iterator[None]:
    """Lock the folder during the block, then remove it. Folders that a reboot or Ctrl-C left behind are removed too."""
    try:
        with _locked(Path(folder)):
            for other in Path(folder).parent.glob(f"{SCRATCH_PREFIX}*"):
                _remove_if_abandoned(other)
            yield
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _remove_if_abandoned(folder: Path) -> None:
    with contextlib.suppress(OSError):
        status = folder.lstat()
        if status.st_uid == os.geteuid() and time.time() - status.st_ctime > UNCLAIMED_SECONDS:
            with _locked(folder):
                shutil.rmtree(folder)


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Lock the folder during the block. Raise OSError if an agent holds it."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
