"""Where a node or an image keeps its collective library and its BLAS library. Nothing here loads one."""

from __future__ import annotations

import functools
import glob
import os
import re
import stat
from collections.abc import Sequence
from pathlib import Path

from .._model.gpu_vendors import GpuVendor
from .._system.process import run

SYSTEM_FOLDERS = (
    "/usr/local/lib",
    "/usr/lib64",
    "/usr/lib/*-linux-gnu",
    "/usr/lib",
    "/opt/nccl/build/lib",
    # Amazon's Deep Learning images, whose logins reach it through LD_LIBRARY_PATH.
    "/usr/local/cuda/lib",
    "/usr/local/lib*/python3*/*-packages/nvidia/nccl/lib",
    "/usr/lib*/python3*/*-packages/nvidia/nccl/lib",
)
# NVIDIA's wheel, and PyTorch's for ROCm.
WHEEL_FOLDERS = ("nvidia/nccl/lib", "torch/lib")
# NVIDIA's wheels for CUDA 12 and 13, and PyTorch's for ROCm.
BLAS_WHEEL_FOLDERS = ("nvidia/cublas/lib", "nvidia/cu13/lib", "torch/lib")
PACKAGE_FOLDERS = ("lib*/python3*/*-packages", "local/lib*/python3*/*-packages", ".")


def in_system(vendor: GpuVendor) -> str | None:
    return find_file((vendor.library_file,), (*vendor.library_folders, *SYSTEM_FOLDERS))


def find_file(names: Sequence[str], folders: Sequence[str]) -> str | None:
    """Return the first of the files that is in the linker's cache, or else in the folders, which may be patterns."""
    cache = _linker_cache()
    found = [cache[name] for name in names if name in cache]
    for folder in folders:
        for name in names:
            found += sorted(glob.glob(f"{folder}/{name}"))
    return next(iter(found), None)


def in_environment(vendor: GpuVendor, folder: Path) -> str | None:
    """Return the collective library of a Python environment, from a wheel or else from conda."""
    # PyTorch's wheel for ROCm has the file without its version.
    return _in_wheels(folder, (vendor.library_file, vendor.library_file.rpartition(".")[0]), WHEEL_FOLDERS)


def blas_in_environment(vendor: GpuVendor, folder: Path) -> str | None:
    return _in_wheels(folder, vendor.blas_files, BLAS_WHEEL_FOLDERS)


def blas_in_system(vendor: GpuVendor) -> str | None:
    found = find_file(vendor.blas_files, (*vendor.library_folders, *SYSTEM_FOLDERS))
    return found or blas_in_environment(vendor, Path("/usr"))


def _in_wheels(folder: Path, names: Sequence[str], wheels: Sequence[str]) -> str | None:
    root = glob.escape(str(folder))
    places = [f"{root}/{packages}/{wheel}" for packages in PACKAGE_FOLDERS for wheel in wheels]
    for place in (*places, f"{root}/lib"):
        for name in names:
            if found := sorted(glob.glob(f"{place}/{name}")):
                return os.path.normpath(found[0])
    return None


def root_identity() -> str:
    """Return an id of the root folder, which differs between a node and a container on it."""
    status = os.stat("/")
    return f"{status.st_dev}:{status.st_ino}"


def unsafe_for_root(library: str) -> Path | None:
    """Return the file or folder through which another user could replace the library, or None."""
    named = Path(library).absolute()
    target = named.resolve()
    # Where there is no file yet, whoever can write to its folder could put one.
    for path in filter(os.path.exists, (target, *target.parents, *named.parents)):
        status = path.stat()
        # In a sticky folder such as /tmp, only its owner can replace an entry. The library's own folder must be closed
        # even so, because the library looks there for what it needs.
        is_sticky = status.st_mode & stat.S_ISVTX and path not in (target, target.parent, named.parent)
        group_writes = status.st_mode & stat.S_IWGRP and status.st_gid != 0
        others_write = status.st_mode & stat.S_IWOTH
        if status.st_uid != 0 or ((group_writes or others_write) and not is_sticky):
            return path
    return None


@functools.cache
def _linker_cache() -> dict[str, str]:
    listed = run(["ldconfig", "-p"], 10).stdout
    entries = re.findall(r"^[ \t]*(lib(?:[nr]ccl|cublas|rocblas)\S*) .* => (.+)$", listed, re.MULTILINE)
    return dict(reversed(entries))
