"""What Docker and Podman share: their flags, and that a container is no child of the command that starts it."""

from __future__ import annotations

from ..._model.job_environment import CARRIER
from ..._model.jobs import GRACE_SECONDS
from .runtime import Request

# A client that is killed leaves its container running. So a watcher in a session of its own waits for the client,
# which takes over the shell's process id, and then removes the container.
WATCHED_RUN = (
    # Rootless Podman fails in a folder that its user cannot enter.
    "cd /; "
    "name=gpufabric-$$-$(date +%s%N); "
    'setsid sh -c "tail --pid=$$ -f /dev/null; {engine} rm --force $name" </dev/null >/dev/null 2>&1 & '
    'exec {engine} run --name $name {late_flags} "$@"'
)
FLAGS = (
    "--rm",
    "--pull=never",
    f"--stop-timeout={GRACE_SECONDS}",
    "--log-driver=none",
    "--no-healthcheck",
    # An image's own entry point may print a banner, or start a server.
    "--entrypoint=",
    "--network=host",
    "--uts=host",
    "--ipc=host",
    "--pid=host",
    "--cap-add=IPC_LOCK",
    # SELinux would keep the devices and the node's files from the container.
    "--security-opt=label=disable",
    # The image may not know the user.
    "--env=HOME=/tmp",
    f"--env={CARRIER}",
)


def engine_prefix(engine: str, request: Request, *, own_flags: list[str], late_flags: str = "") -> list[str]:
    """Return the prefix for Docker or Podman. `late_flags` is shell text, expanded on the node where it starts."""
    memlock = ["--ulimit=memlock=-1"] if request.unlimited_memlock else []
    return [
        *("sh", "-c", WATCHED_RUN.format(engine=engine, late_flags=late_flags), engine),
        *FLAGS,
        f"--env=USER={request.user}",
        *memlock,
        *own_flags,
        *(f"--device={path}" for path in request.devices),
        *(f"--volume={path}:{path}:ro" for path in request.mounts),
        "--",
        request.image,
    ]
