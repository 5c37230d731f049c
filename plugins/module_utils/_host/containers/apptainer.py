"""Apptainer, whose container is a child process that shares all but the file system with its caller."""

from __future__ import annotations

import os

from ..._model.gpu_vendors import AMD, NVIDIA
from .runtime import Request, RunAsUser

GPU_FLAGS = {NVIDIA: "--nv", AMD: "--rocm"}


class Apptainer:
    name = "apptainer"
    runs_as_child = True

    def prefix(self, request: Request) -> list[str]:
        # The caller's folder may be one that the job's user cannot enter. Apptainer then fails, even with --pwd.
        words = ["env", "--chdir=/", self.name, "--quiet", "exec", "--pwd=/"]
        if request.vendor in GPU_FLAGS:
            words.append(GPU_FLAGS[request.vendor])
        # A site may give containers a minimal /dev.
        words += [f"--bind={path}" for path in request.devices]
        words += [f"--bind={path}:{path}:ro" for path in request.mounts]
        return [*words, _as_path(request.image)]

    def lacks_image(self, image: str, run: RunAsUser) -> bool:
        return not run(["test", "-e", _as_path(image)]).ok

    def fetch_command(self, image: str) -> str | None:
        return None


def _as_path(image: str) -> str:
    """Return the image as an absolute path, because Apptainer would download docker://NAME and the like."""
    return os.path.abspath(image)
