"""The benchmark tools that a node has."""

from __future__ import annotations

from dataclasses import dataclass, field

from .jobs import GRACE_SECONDS

# This is under two seconds, after which runuser would kill `timeout` itself and leave the tool behind.
KILL_AFTER_SECONDS = "1.5"
# This is shorter, because the `timeout` in a container may die with the runtime. Open MPI kills a rank after one
# second.
KILL_INSIDE_AFTER_SECONDS = "0.5"


@dataclass(frozen=True)
class Tool:
    path: str
    # The words that lead into the container, when it is found there.
    prefix: list[str] = field(default_factory=list)
    version: str | None = None
    options: list[str] = field(default_factory=list)
    # Who must run it, where it is in an image that only the job's user may be able to start.
    user: str | None = None
    # The container is known to stay in its caller's process group.
    runs_as_child: bool = False


@dataclass(frozen=True)
class MissingImage:
    # The user whose images were searched.
    user: str
    fetch_command: str | None = None


@dataclass(frozen=True)
class Toolbox:
    tools: dict[str, Tool] = field(default_factory=dict)
    # Why no command starts in the container. The next two are set where one of them is the cause.
    prefix_error: str | None = None
    missing_runtime: str | None = None
    missing_image: MissingImage | None = None
    # The program that installs packages on the node.
    package_manager: str | None = None


def bounded(tool: Tool, seconds: float) -> list[str]:
    """Return the tool's command under a deadline, which holds if the agent is killed and inside a container too."""
    limit = f"{seconds + GRACE_SECONDS:g}"
    words = ["timeout", "-k", KILL_AFTER_SECONDS, limit, *tool.prefix]
    if tool.prefix and not tool.runs_as_child:
        words += ["timeout", "-k", KILL_INSIDE_AFTER_SECONDS, limit]
    return [*words, tool.path]
