"""Which library the probe would measure, seen as the job's user and inside the job's image. No GPU is opened."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from pathlib import Path

from ..._model.compute import BlasFacts
from ..._model.gpu_vendors import GpuVendor
from ..._model.probe import LibrarySource, ProbeFacts
from ..library_search import blas_in_environment, blas_in_system, in_environment, in_system, unsafe_for_root
from ..python_environments import environment_folder, in_usual_environments
from .driver import Driver
from .native import ProbeError
from .nccl import Nccl


def read_facts(
    vendor: GpuVendor,
    load_driver: Callable[[str | None], Driver],
    *,
    named: str | None,
    environment: str | None,
    in_image: bool,
) -> ProbeFacts:
    library = source = version = library_error = unsafe_path = driver_error = None
    try:
        library, source = _choose(vendor, named=named, environment=environment, in_image=in_image)
        unsafe_path = _unsafe_path(library, in_image=in_image) if library else None
        if library and not unsafe_path:
            version = Nccl(library).version()
    except ProbeError as error:
        library_error = str(error)
    try:
        load_driver(library if version else None)
    except ProbeError as error:
        driver_error = str(error)
    others = [each for each in in_usual_environments(vendor) if not _is_same_file(each.path, library)]
    return ProbeFacts(
        error=None,
        driver_error=driver_error,
        library=library,
        source=source,
        version=version,
        library_error=library_error,
        unsafe_path=unsafe_path,
        others=others,
        blas=_find_blas(
            vendor, beside=library if source != "system" else None, environment=environment, in_image=in_image
        ),
    )


def _find_blas(vendor: GpuVendor, *, beside: str | None, environment: str | None, in_image: bool) -> BlasFacts:
    """Find the BLAS library without loading it, which takes seconds.

    `beside` is the collective library that jobs load.
    """
    folders = [environment_folder(environment)] if environment else []
    if in_image:
        folders.append(Path(sys.executable).parents[1])
    if beside:
        folders += [folder for folder in Path(beside).parents if folder.name.endswith("-packages")]
    in_folders = (blas_in_environment(vendor, folder) for folder in folders if folder.is_absolute())
    # The GPUs are under test and not the library, so the system's will do where the jobs have none.
    library = next(filter(None, in_folders), None) or blas_in_system(vendor)
    if library is None:
        return BlasFacts(error=f"{vendor.blas} was not found")
    if path := _unsafe_path(library, in_image=in_image):
        return BlasFacts(error=f"{library} is not loaded as root, because another user can write to {path}")
    return BlasFacts(library)


def _choose(
    vendor: GpuVendor, *, named: str | None, environment: str | None, in_image: bool
) -> tuple[str | None, LibrarySource]:
    if environment:
        folder = environment_folder(environment)
        if not folder.is_absolute():
            raise ProbeError("no_library", f"{environment} is not a full path, as `conda env list` prints it")
        if not os.path.isdir(folder):
            raise ProbeError("no_library", f"{folder} is not a folder that the job's user can read")
        library = in_environment(vendor, folder)
        if library is None:
            raise ProbeError("no_library", f"{folder} has no {vendor.library_file}")
        return library, "environment"
    if in_image:
        # PyTorch from a wheel loads the library beside it, whatever the system has.
        return in_environment(vendor, Path(sys.executable).parents[1]) or in_system(vendor), "image"
    if named:
        return named, "variable"
    return in_system(vendor), "system"


def _unsafe_path(library: str, *, in_image: bool) -> str | None:
    # In a pod, root is the job's own user, and the job loads the same files.
    if os.geteuid() != 0 or "KUBERNETES_SERVICE_HOST" in os.environ:
        return None
    # No user of the node can change an image's own files, whoever owns them there.
    if in_image and not _is_mounted(Path(library).resolve()):
        return None
    path = unsafe_for_root(library)
    return str(path) if path else None


def _is_mounted(path: Path) -> bool:
    return any(os.path.ismount(each) for each in (path, *path.parents) if each != each.parent)


def _is_same_file(path: str, library: str | None) -> bool:
    return library is not None and os.path.realpath(path) == os.path.realpath(library)
