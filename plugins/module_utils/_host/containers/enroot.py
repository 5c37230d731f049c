"""Enroot, whose container is its caller's own process in another file system. It passes on no variable."""

from __future__ import annotations

from ..._model.gpu_vendors import NVIDIA
from .runtime import Request, RunAsUser

# These make Enroot's standard hook add the driver's libraries. Other GPUs need only their devices.
HOOK_VARIABLES = {NVIDIA: ("NVIDIA_VISIBLE_DEVICES=all", "NVIDIA_DRIVER_CAPABILITIES=compute,utility")}


class Enroot:
    name = "enroot"
    runs_as_child = True

    def prefix(self, request: Request) -> list[str]:
        words = [self.name, "start"]
        # A site may give containers a minimal /dev.
        shared = [*request.devices, *request.mounts]
        if request.vendor in HOOK_VARIABLES:
            for variable in HOOK_VARIABLES[request.vendor]:
                words += ["--env", variable]
        elif request.vendor:
            shared += request.vendor.device_nodes
        for path in shared:
            words += ["--mount", f"{path}:{path}"]
        return [*words, "--", request.image]

    def lacks_image(self, image: str, run: RunAsUser) -> bool:
        """Return whether the image is missing.

        It is a squashfs file, or the name of a container that the user has created.
        """
        if run(["test", "-f", image]).ok:
            return False
        created = run([self.name, "list"])
        return created.ok and image not in created.stdout.splitlines()

    def fetch_command(self, image: str) -> str | None:
        return None
