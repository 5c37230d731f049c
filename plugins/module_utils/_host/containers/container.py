"""The command prefix that enters the user's container: their own, or ours for the image and runtime that they name."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..._model.gpu_vendors import GpuVendor, vendor_of
from ..._model.tools import MissingImage, Tool
from ..._system.process import Finished, find_tool, run
from ..._system.rights import as_user
from ..._system.sysfs import read_text
from ..gpu.devices import find_gpus
from .apptainer import Apptainer
from .docker import Docker
from .enroot import Enroot
from .podman import Podman
from .runtime import Request, Runtime

RUNTIMES: dict[str, Runtime] = {runtime.name: runtime for runtime in (Docker(), Podman(), Apptainer(), Enroot())}
NETWORK_DEVICES = ("/dev/infiniband", "/dev/gdrdrv")
FILE_SETTING = re.compile(r"^NCCL_(?:TOPO|GRAPH)_FILE=(/.*)$", re.MULTILINE)
# A container's first start may have to unpack its image.
START_SECONDS = 240
QUESTION_SECONDS = 60


@dataclass(frozen=True)
class Container:
    # The prefix is empty when the tools run on the node itself.
    prefix: list[str] = field(default_factory=list)
    # These three are set only where we built the prefix.
    user: str | None = None
    runtime: Runtime | None = None
    image: str | None = None

    def run(self, command: Sequence[str], seconds: float) -> Finished:
        return run([*as_user(self.user), *self.prefix, *command], seconds)

    def tool(self, path: str) -> Tool:
        runs_as_child = self.runtime is not None and self.runtime.runs_as_child
        return Tool(path, self.prefix, user=self.user, runs_as_child=runs_as_child)

    def missing_runtime(self) -> str | None:
        if self.runtime and not find_tool(self.runtime.name):
            return self.runtime.name
        return None

    def missing_image(self) -> MissingImage | None:
        if not self.runtime or not self.image or self.missing_runtime():
            return None
        if self.runtime.lacks_image(self.image, self._run_on_node):
            return MissingImage(user=str(self.user), fetch_command=self.runtime.fetch_command(self.image))
        return None

    def _run_on_node(self, command: Sequence[str]) -> Finished:
        return run([*as_user(self.user), *command], QUESTION_SECONDS)


def container_of(
    *, prefix: Sequence[str], runtime: str | None, image: str | None, user: str, scratch: str | None
) -> Container:
    """Return the container to run in. `user` is the job's, and `scratch` holds the tools that this run unpacked."""
    if not runtime or not image:
        return Container(list(prefix))
    gpus = find_gpus()
    vendor = vendor_of(gpus)
    mounts = _settings_files(vendor)
    if scratch:
        mounts.append(scratch)
    request = Request(
        image=image,
        user=user,
        vendor=vendor if gpus else None,
        devices=[path for path in NETWORK_DEVICES if _has_content(path)],
        mounts=mounts,
    )
    return _with_highest_memlock(RUNTIMES[runtime], request)


def _with_highest_memlock(runtime: Runtime, request: Request) -> Container:
    """Return the container with unlimited memlock if it starts that way, and otherwise with the inherited limit.

    A rootless or nested runtime cannot lift a hard limit, and refuses to start. The layer `platform` reports the limit.
    """
    unlimited = Container(runtime.prefix(request), request.user, runtime, request.image)
    inherited = replace(unlimited, prefix=runtime.prefix(replace(request, unlimited_memlock=False)))
    if unlimited == inherited or unlimited.run(["true"], START_SECONDS).ok:
        return unlimited
    return inherited


def _settings_files(vendor: GpuVendor) -> list[str]:
    """Return the node's file of NCCL settings, and the files that those settings name."""
    named = FILE_SETTING.findall(read_text(Path(vendor.settings_file)) or "")
    return [path for path in dict.fromkeys([vendor.settings_file, *named]) if os.path.isfile(path)]


def _has_content(path: str) -> bool:
    """Return whether the path exists and is no empty folder, because Docker refuses an empty folder of devices."""
    return bool(os.listdir(path)) if os.path.isdir(path) else os.path.exists(path)
