"""Slurm. A node has one reason, so it is either ours or someone else's."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import datetime, timezone

from ..hold import Hold, parse_hold, parse_time, time_text
from .scheduler import Command, Node, RunCommands

# With --oneliner nothing would mark the end of a reason, and --json needs Slurm 23.02 and a plugin.
NODE_START = re.compile(r"^NodeName=", re.MULTILINE)
ALIASES = re.compile(r"^   NodeAddr=(\S+) NodeHostName=(\S+)", re.MULTILINE)
STATE = re.compile(r"^   State=(\S+)", re.MULTILINE)
# Slurm adds who set it and when to the first line, and indents the others.
REASON = re.compile(r"^   Reason=(.*?)(?: \[[^\[\]]*@[^\[\]]*\])?$((?:\n {10}.*)*)", re.MULTILINE)
# The time is in seconds, because the module that runs scontrol sets SLURM_TIME_FORMAT.
BOOT_TIME = re.compile(r"^   BootTime=(\d{1,11})\s", re.MULTILINE)
COMMENT = re.compile(r"^   Comment=(.*)", re.MULTILINE)
RETURNED = "gpufabric: returned at "
# AWS ParallelCluster starts nodes with programs of its own, and names them QUEUE-st-RESOURCE-1 or QUEUE-dy-RESOURCE-1.
PARALLELCLUSTER_PROGRAM = re.compile(r"^(Resume|Suspend)\w*Program *=.*parallelcluster", re.MULTILINE)
PARALLELCLUSTER_NODE = re.compile(r"[a-z0-9-]+-(st|dy)-[a-z0-9-]+-\d+")


class Slurm:
    title = "Slurm"

    def list_command(self) -> Command:
        return ["scontrol", "--all", "show", "nodes"]

    def nodes(self, listed: str) -> list[Node]:
        return [_node(record) for record in NODE_START.split(listed)[1:]]

    def hold_commands(self, node: str, hold: Hold) -> list[Command]:
        # DOWN would kill its jobs.
        return [["scontrol", "update", f"NodeName={node}", "State=DRAIN", f"Reason={hold.reason}"]]

    def release_commands(self, node: Node, returned: datetime) -> list[Command]:
        note = [f"Comment={RETURNED}{time_text(returned)}"] if node.takes_our_note else []
        # RESUME would also clear DOWN and a pending reboot.
        return [["scontrol", "update", f"NodeName={node.name}", "State=UNDRAIN", *note]]

    def replacer(self, nodes: Sequence[Node], run: RunCommands) -> str | None:
        is_named_so = any(PARALLELCLUSTER_NODE.fullmatch(node.name) for node in nodes)
        if is_named_so or PARALLELCLUSTER_PROGRAM.search(run([["scontrol", "show", "config"]])):
            return "AWS ParallelCluster"
        return None


def _node(record: str) -> Node:
    name = record.split()[0]
    state = STATE.search(record)
    if not state:
        raise ValueError(f"{name} has no state")
    is_drained = "DRAIN" in state[1]
    aliases = ALIASES.search(record)
    stated = REASON.search(record)
    reason = " ".join("".join(stated.groups()).split()) if stated else ""
    hold = parse_hold(reason)
    comment = found[1].strip() if (found := COMMENT.search(record)) else ""
    returned = parse_time(comment.removeprefix(RETURNED)) if comment.startswith(RETURNED) else None
    # A node that does not answer may have booted again.
    boot = None if "NOT_RESPONDING" in state[1] else BOOT_TIME.search(record)

    foreign_reason = None
    if not hold and (reason or is_drained):
        foreign_reason = reason or state[1]
    return Node(
        name=name,
        aliases=aliases.groups() if aliases else (),
        # A node that we returned while it was down keeps our text.
        hold=hold if is_drained else None,
        foreign_reason=foreign_reason,
        booted=datetime.fromtimestamp(int(boot[1]), timezone.utc) if boot else None,
        returned=returned,
        takes_our_note=bool(returned) or comment in ("", "(null)"),
    )
