"""What each role has found on each host, which is kept for provision.json. No role decides anything on it."""

from __future__ import annotations

from dataclasses import dataclass

from .._core.findings import Outcome
from .._core.inputs import State
from .shelf import Shelf

# The roles are in the report's order. In provisioning, fabric_verify stands for installing the benchmark tools.
ROLES = ("fabric_plan", "nccl_config", "gpu_pcie", "nvidia_peermem", "node_health", "fabric_verify")


@dataclass(frozen=True)
class Entry:
    outcome: Outcome
    state: State = "present"
    # Whether the host's own task has failed for it already.
    has_failed_task: bool = False


def journal_of(role: str) -> Shelf[Entry]:
    """Return the role's entries, by host."""
    return Shelf[Entry](f"journal-{role}")


def entries_of(host: str) -> list[Entry]:
    found = (journal_of(role).find(host) for role in ROLES)
    return [entry for entry in found if entry]
