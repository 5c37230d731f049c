"""Read a scheduler's nodes and change them, through a function that runs its commands."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timezone

from ...module_utils._parsers.json_values import SHAPE_ERRORS
from .decision import Change
from .schedulers.scheduler import Command, Node, RunCommands, Scheduler


class SchedulerError(Exception):
    """A command could not be run, or failed."""


@dataclass(frozen=True, kw_only=True)
class Applied:
    # The scheduler's nodes afterwards.
    nodes: Sequence[Node]
    done: list[Change] = field(default_factory=list)
    not_done: list[Change] = field(default_factory=list)
    # The changes that were requested, but not confirmed because the scheduler could not be read afterwards.
    unconfirmed: list[Change] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def read_nodes(scheduler: Scheduler, run: RunCommands) -> list[Node]:
    command = scheduler.list_command()
    try:
        return scheduler.nodes(run([command]))
    except SHAPE_ERRORS as error:
        raise SchedulerError(f"The output of {command[0]} cannot be read: {error}.") from None


def apply_changes(scheduler: Scheduler, run: RunCommands, nodes: Sequence[Node], changes: Sequence[Change]) -> Applied:
    """Make the changes, and read back from the scheduler what was done, without trusting exit codes."""
    if not changes:
        return Applied(nodes=nodes)
    errors = []
    try:
        run([command for change in changes for command in _commands(scheduler, change)])
    except SchedulerError as error:
        errors.append(str(error))
    try:
        after = read_nodes(scheduler, run)
    except SchedulerError as error:
        return Applied(nodes=nodes, unconfirmed=list(changes), errors=[*errors, str(error)])

    holds = {node.name: node.hold for node in after}
    done, not_done = [], []
    for change in changes:
        if holds.get(change.node.name) == change.hold:
            done.append(change)
        else:
            not_done.append(change)
    if not_done and not errors:
        errors.append(f"{scheduler.title} took the requests, and does not show all of them.")
    return Applied(nodes=after, done=done, not_done=not_done, errors=errors)


def _commands(scheduler: Scheduler, change: Change) -> list[Command]:
    if change.hold:
        return scheduler.hold_commands(change.node.name, change.hold)
    return scheduler.release_commands(change.node, change.returned or datetime.now(timezone.utc))
