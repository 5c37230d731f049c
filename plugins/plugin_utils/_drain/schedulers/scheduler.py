"""What draining needs of a scheduler. A scheduler makes command lines and reads their output."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from ..hold import Hold

Command = list[str]
# This runs the commands in order, and returns the last one's output. It raises SchedulerError at the first that fails.
RunCommands = Callable[[Sequence[Command]], str]


@dataclass(frozen=True, kw_only=True)
class Node:
    name: str
    # The host names and addresses that the scheduler has for it.
    aliases: Sequence[str] = ()
    hold: Hold | None = None
    # Someone else's reason, where a hold of ours would replace it.
    foreign_reason: str | None = None
    # What the scheduler knows of the machine itself.
    system_uuid: str | None = None
    booted: datetime | None = None
    # When we last let the node back, and whether we may write the field that holds that note.
    returned: datetime | None = None
    takes_our_note: bool = True


class Scheduler(Protocol):
    title: str

    def list_command(self) -> Command: ...

    def nodes(self, listed: str) -> list[Node]:
        """Return the nodes in the output of `list_command`. Raise ValueError for output that cannot be read."""
        ...

    def hold_commands(self, node: str, hold: Hold) -> list[Command]:
        """Return commands that keep new work off the node, end no running work, and replace an earlier hold of ours."""
        ...

    def release_commands(self, node: Node, returned: datetime) -> list[Command]:
        """Return commands that undo the hold, and note the time."""
        ...

    def replacer(self, nodes: Sequence[Node], run: RunCommands, /) -> str | None:
        """Return the name of whatever would destroy one of these machines once it is drained, or None."""
        ...
