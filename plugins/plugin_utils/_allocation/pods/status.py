"""What a pod's status says about whether commands can run in it."""

from __future__ import annotations

from typing import NamedTuple

from ..allocation import one_line
from .template import Manifest, main_container

# The kubelet tries these again, but someone must first mend the manifest or the registry.
HOPELESS = ("InvalidImageName", "ErrImageNeverPull", "ImagePullBackOff", "CreateContainerConfigError")


class Obstacle(NamedTuple):
    # The cause completes the sentence "its pod NAME ...".
    cause: str
    may_pass: bool = False


def obstacle_in(pod: Manifest) -> Obstacle | None:
    """Return why commands cannot run in the pod, or None while the job's container runs."""
    status = pod.get("status") or {}
    conditions = {each["type"]: each for each in status.get("conditions") or []}
    if conditions.get("DisruptionTarget", {}).get("status") == "True":
        return Obstacle(f"was evicted ({_explained(conditions['DisruptionTarget'])})")
    if pod["metadata"].get("deletionTimestamp"):
        return Obstacle("is being deleted")
    if status.get("phase") == "Failed" and status.get("reason"):
        return Obstacle(f"has failed ({_explained(status)})")

    main = main_container(pod)["name"]
    first_containers = status.get("initContainerStatuses") or []
    main_containers = [each for each in status.get("containerStatuses") or [] if each["name"] == main]
    if any("running" in container["state"] for container in main_containers):
        return None
    for container in (*first_containers, *main_containers):
        if obstacle := _in_container(container, is_main=container["name"] == main):
            return obstacle
    if conditions.get("PodScheduled", {}).get("status") == "False":
        return Obstacle(f"stays pending ({_explained(conditions['PodScheduled'])})", may_pass=True)
    return Obstacle("stays pending", may_pass=True)


def _in_container(container: Manifest, *, is_main: bool) -> Obstacle | None:
    state, name = container["state"], container["name"]
    if ended := state.get("terminated"):
        if is_main or ended["exitCode"]:
            return Obstacle(f"has lost its container {name}, with the status {ended['exitCode']} ({_explained(ended)})")
        return None
    if waiting := state.get("waiting"):
        return Obstacle(f"stays pending ({_explained(waiting)})", may_pass=waiting.get("reason") not in HOPELESS)
    return None if container.get("started") and container.get("ready") else Obstacle(f"waits for {name}", may_pass=True)


def _explained(state: Manifest) -> str:
    return one_line(": ".join(filter(None, (state.get("reason"), state.get("message")))))
