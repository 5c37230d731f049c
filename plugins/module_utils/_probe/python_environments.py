"""Find the Python environments that bring a collective library of their own."""

from __future__ import annotations

import glob
import os
import re
from pathlib import Path

from .._model.gpu_vendors import GpuVendor
from .._model.probe import OtherLibrary, environment_root
from .library_search import in_environment

USUAL_ENVIRONMENTS = (
    "/usr",
    "/opt/*",
    "/opt/*/envs/*",
    "~/.local",
    "~/.venv",
    "~/*env*",
    "~/.virtualenvs/*",
    "~/.conda/envs/*",
    "~/*conda*",
    "~/*conda*/envs/*",
    "~/mini*forge*/envs/*",
)
MAX_ENVIRONMENTS = 20


def environment_folder(text: str) -> Path:
    return Path(os.path.expanduser(environment_root(text)) or "/")


def in_usual_environments(vendor: GpuVendor) -> list[OtherLibrary]:
    found: dict[str, OtherLibrary] = {}
    for pattern in USUAL_ENVIRONMENTS:
        for folder in sorted(glob.glob(os.path.expanduser(pattern))):
            path = in_environment(vendor, Path(folder))
            if path and "-packages/" in path:
                found.setdefault(os.path.realpath(path), OtherLibrary(path, folder, _wheel_version(path)))
    return list(found.values())[:MAX_ENVIRONMENTS]


def _wheel_version(library: str) -> str | None:
    """Return a library's version from its wheel's name, so that a library that nobody asked for is not loaded."""
    packages = library.rpartition("-packages/")[0] + "-packages"
    records = " ".join(glob.glob(f"{glob.escape(packages)}/nvidia_nccl*.dist-info"))
    version = re.search(r"/nvidia_nccl\w*-(\d+\.\d+\.\d+)", records)
    return version[1] if version else None
