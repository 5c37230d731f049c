"""The step that installs the check between jobs, with the standard that it holds the node to."""

from __future__ import annotations

import json
import sys
from dataclasses import asdict
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from .._host.health import command
from .._host.health.node import Node
from .._model.changes import WantedFile
from .._model.health import HEALTH_PROGRAM, SAVED_STANDARD, Standard
from .._model.state import SAVED_PLAN
from .._system.bundle import IMPORTER, sources_of
from .._system.managed_files import ManagedFiles
from .._system.process import run
from .._system.state import NodeError, read_state

SECONDS_TO_START = 30
HEADER = "# Managed by Ansible (gpufabric.nccl). It compares this node with what was provisioned.\n"


def set_node_health(
    module: AnsibleModule, *, state: str, accept_changes: bool, timeout_seconds: float
) -> dict[str, Any]:
    """Install or remove the check. If its first run does not pass, the result's `says` holds what it printed."""
    files, says = ManagedFiles(module, "node_health"), []
    if state == "absent":
        files.sync([])
    else:
        standard = _standard(module.check_mode, accept_changes=accept_changes, timeout_seconds=timeout_seconds)
        files.sync(
            [
                WantedFile(str(SAVED_STANDARD), json.dumps(asdict(standard), indent=2) + "\n"),
                # Python is isolated, because the check runs as root in whatever environment a scheduler gives it.
                WantedFile(HEALTH_PROGRAM, f"#!{sys.executable} -I\n{health_program()}", mode="0755"),
            ]
        )
        if not module.check_mode:
            answer = run([HEALTH_PROGRAM], timeout_seconds + SECONDS_TO_START)
            says = [] if answer.ok else answer.stdout.splitlines() or [answer.message]
    return {"diff": [_readable(diff) for diff in files.diffs], "files": asdict(files.changes), "says": says}


def health_program() -> str:
    entries = "".join(f"    {name!r}: {source!r},\n" for name, source in sources_of(command).items())
    start = "from gpufabric._host.health.command import main\nmain()\n"
    return f"{HEADER}sources = {{\n{entries}}}\n{IMPORTER}{start}"


def _standard(check_mode: bool, *, accept_changes: bool, timeout_seconds: float) -> Standard:
    plan = read_state(SAVED_PLAN)
    # In check mode, this run has not really written the plan.
    if plan is None and not check_mode:
        raise NodeError("The node has not been provisioned, so there is nothing to compare it with.")
    now = Node(plan or {"rails": []}).standard(timeout_seconds)
    earlier = None if accept_changes else read_state(SAVED_STANDARD)
    return Standard(**(earlier or {})).raised_to(now)


def _readable(diff: dict[str, str]) -> dict[str, str]:
    if diff["after_header"] != HEALTH_PROGRAM:
        return diff
    return diff | {side: f"(a program of {len(diff[side])} bytes)\n" for side in ("before", "after") if diff[side]}
