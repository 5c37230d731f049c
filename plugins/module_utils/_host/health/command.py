"""The program gpufabric-health. It must run without Ansible, so nothing that it imports may need that."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import socket
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..._model.health import SAVED_STANDARD, Standard
from ..._model.state import SAVED_PLAN
from ..._system import process
from ..gpu.driver import Run
from .checks import CHECKS, Unknown
from .node import Node

# These are the exit statuses as node-problem-detector reads them.
HEALTHY, FAULTY, UNKNOWN = 0, 1, 2
# A check whose tool was ended gets this long to say so.
GRACE_SECONDS = 0.1
# Slurm gives a prolog no PATH.
USUAL_PATH = "/usr/local/bin:/usr/bin:/bin"
# Slurm drains the node when one of these ends with any status but 0.
SLURM_SCRIPTS = ("prolog_slurmd", "epilog_slurmd")
# The priority is daemon.warning.
SYSLOG_SOCKET, SYSLOG_PREFIX = "/dev/log", "<28>gpufabric-health: "


@dataclass
class Verdict:
    faults: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)

    @property
    def lines(self) -> list[str]:
        lines = [*self.faults, *(f"unknown: {line}" for line in self.unknown)]
        return [" ".join(line.split()) for line in lines]

    @property
    def exit_status(self) -> int:
        if self.faults:
            return FAULTY
        return UNKNOWN if self.unknown else HEALTHY


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare this node with what was provisioned.")
    parser.add_argument("--allow-unknown", action="store_true", help="end with status 0 unless a fault was seen")
    allows_unknown = parser.parse_args().allow_unknown or os.environ.get("SLURM_SCRIPT_CONTEXT") in SLURM_SCRIPTS
    os.environ.setdefault("PATH", USUAL_PATH)
    try:
        verdict = examine()
    except Exception as error:
        # On an uncaught error, Python would exit with the status that means a fault.
        verdict = Verdict(unknown=[repr(error)])
    with contextlib.suppress(OSError):
        os.write(1, "".join(f"{line}\n" for line in verdict.lines).encode(errors="replace"))
    status = verdict.exit_status
    if allows_unknown:
        _log(verdict.lines)
        status = HEALTHY if status == UNKNOWN else status
    # A thread that is stuck in a driver must not keep the scheduler waiting.
    os._exit(status)


def _log(lines: Sequence[str]) -> None:
    """Send the lines to syslog, because Slurm drops a prolog's output.

    The module syslog would wait for a stuck logger.
    """
    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as logger:
        logger.setblocking(False)
        for line in lines:
            logger.sendto(f"{SYSLOG_PREFIX}{line}".encode(errors="replace"), SYSLOG_SOCKET)


def examine(root: Path = Path("/"), run: Run = process.run) -> Verdict:
    try:
        plan = json.loads((root / SAVED_PLAN.relative_to("/")).read_bytes())
        standard = Standard(**json.loads((root / SAVED_STANDARD.relative_to("/")).read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        return Verdict(unknown=[f"what was provisioned cannot be read ({error}); provision the node again"])
    deadline = time.monotonic() + standard.timeout_seconds

    def run_in_time(command: Sequence[str], _seconds: float) -> process.Finished:
        return run(command, round(max(deadline - time.monotonic(), 0), 2))

    node = Node(plan, root, run_in_time)
    # The checks run side by side, so that one that hangs costs the others nothing.
    runs = [_CheckRun(name, node, standard) for name in CHECKS]
    for each in runs:
        each.start()
    verdict = Verdict()
    for each in runs:
        each.join(max(deadline + GRACE_SECONDS - time.monotonic(), 0))
        if each.is_alive():
            verdict.unknown.append(f"{each.name}: no answer within {standard.timeout_seconds:g} s")
        verdict.unknown += [f"{each.name}: {text}" for text in each.unknown]
        verdict.faults += each.faults
    return verdict


class _CheckRun(threading.Thread):
    def __init__(self, name: str, node: Node, standard: Standard) -> None:
        super().__init__(name=name, daemon=True)
        self._lines = CHECKS[name](node, standard)
        self.faults: list[str] = []
        self.unknown: list[str] = []

    def run(self) -> None:
        try:
            for line in self._lines:
                if isinstance(line, Unknown):
                    self.unknown.append(line.text)
                else:
                    self.faults.append(line)
        except Exception as error:
            # A thread that died in silence would count as a pass.
            self.unknown.append(repr(error))
