"""What a container runtime is asked, and what it has to answer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from ..._model.gpu_vendors import GpuVendor
from ..._system.process import Finished

# This runs a command on the node as the job's user, whose images may not be root's.
RunAsUser = Callable[[Sequence[str]], Finished]


@dataclass(frozen=True)
class Request:
    image: str
    user: str
    # This is None on a node without GPUs.
    vendor: GpuVendor | None = None
    # Device nodes of the network, or folders of them.
    devices: Sequence[str] = ()
    # Files and folders of the node that the container reads at the same path.
    mounts: Sequence[str] = ()
    # Whether to lift the limit on locked memory, where the runtime sets one of its own.
    unlimited_memlock: bool = True


class Runtime(Protocol):
    # The name of the runtime's program, which is also its name in fabric_verify_container_runtime.
    name: str
    # Whether the command stays in its caller's process group, so that a signal to that group ends all of it.
    runs_as_child: bool

    def prefix(self, request: Request) -> list[str]:
        """Return the words that the job's user puts before a command to run it in the image.

        The command gets the node's GPUs, RDMA devices, network, host name, IPC and processes, because NCCL needs all
        of them to join ranks that run in different containers. The words never fetch an image. A launcher runs one
        node's words on all nodes, so they hold no number that differs between nodes, such as a user's.
        """
        ...

    def lacks_image(self, image: str, run: RunAsUser) -> bool:
        """Return whether the image is known to be missing. It is False when the runtime cannot say."""
        ...

    def fetch_command(self, image: str) -> str | None:
        """Return the command that fetches the image to a node, or None if its name does not tell."""
        ...
