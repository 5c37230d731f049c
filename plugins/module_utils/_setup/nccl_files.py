"""Write our NCCL files, and ask the library what it then picks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from .._host.nccl_overrides import find_overrides
from .._model.changes import WantedFile
from .._probe.libnccl import ask_interface, find_library
from .._system.managed_files import ManagedFiles

OWNER = "nccl_config"


def write_nccl_files(
    module: AnsibleModule, *, files: Sequence[Mapping[str, Any]], nccl_library: str | None
) -> dict[str, Any]:
    """Write the files, and ask the library which interface it picks. With no files, everything is put back."""
    managed = ManagedFiles(module, OWNER)
    overrides = find_overrides(managed.paths) if files else []
    managed.sync([WantedFile(**file) for file in files])
    unwritten = module.check_mode and bool(managed.diffs)
    choice = None
    if files and not unwritten and (library := find_library(nccl_library)):
        choice = asdict(ask_interface(library))
    return {
        "diff": managed.diffs,
        "files": asdict(managed.changes),
        "unwritten": unwritten,
        "choice": choice,
        "overrides": [asdict(override) for override in overrides],
    }
