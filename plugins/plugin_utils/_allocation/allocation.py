"""What a Slurm job and a set of pods have in common."""

from __future__ import annotations

import subprocess
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from .._core.inputs import InputError

COMMAND_SECONDS = 90
MAX_CAUSE_CHARACTERS = 600
PYTHONS = (
    "python3",
    *(f"python3.{minor}" for minor in range(14, 8, -1)),
    "python",
    "/usr/bin/python3",
    "/opt/conda/bin/python3",
)
NO_PYTHON = "it has no Python 3.9 or later. Put one on its PATH, or name one in ansible_python_interpreter"
# Shell code that leaves in $python the first of its arguments that is new enough.
FIND_PYTHON = f"""
for name; do
    python=$("$name" -c 'import sys; assert sys.version_info >= (3, 9); print(sys.executable)' 2>/dev/null) && break
done
[ -n "$python" ] || {{ echo "{NO_PYTHON}" >&2; exit 1; }}
"""


@dataclass(frozen=True, kw_only=True)
class Place:
    """The tenant's share of one node."""

    # How Ansible connects. playbooks/_start.yml makes host variables of it.
    access: Mapping[str, str] = field(default_factory=dict)
    # How many whole GPUs the scheduler has granted, where it says so.
    gpu_count: int | None = None
    # Why nothing can run there.
    trouble: str | None = None


class Allocation(Protocol):
    @property
    def places(self) -> Mapping[str, Place]:
        """Return the places by the scheduler's names for their nodes, which become the hosts' names."""

    @property
    def remedy(self) -> str:
        """Return what the user can do about a place that cannot be reached."""

    def why_gone(self, hosts: Collection[str]) -> dict[str, str]:
        """Return the scheduler's cause for each of these hosts that the tenant has lost since the start."""

    def release(self) -> None:
        """End what we have started there."""


def ask(command: Sequence[str], *, purpose: str, text: str = "", seconds: float = COMMAND_SECONDS) -> str:
    """Run a scheduler's client on the controller, with `text` as its input. `purpose` completes "Could not ..."."""
    try:
        done = subprocess.run(
            command, input=text, capture_output=True, encoding="utf-8", errors="replace", timeout=seconds, check=False
        )
    except FileNotFoundError:
        raise ClientError(purpose, f"{command[0]} is not installed on the controller") from None
    except subprocess.TimeoutExpired:
        raise ClientError(purpose, f"{command[0]} did not answer within {seconds:g} seconds") from None
    if done.returncode:
        raise ClientError(purpose, one_line(done.stderr or done.stdout))
    return done.stdout


def one_line(text: str) -> str:
    return " ".join(text.split())[:MAX_CAUSE_CHARACTERS].rstrip(".")


class ClientError(InputError):
    """A scheduler's client has failed."""

    def __init__(self, purpose: str, cause: str) -> None:
        super().__init__(f"Could not {purpose}: {cause}.")
        self.cause = cause
