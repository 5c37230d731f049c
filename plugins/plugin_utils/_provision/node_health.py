"""The role node_health: its options, and what to report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...module_utils._model.changes import FileChanges
from .._core import subjects
from .._core.checks.platform import PlatformCheck
from .._core.findings import Finding, Outcome
from .._core.inputs import State, role_inputs
from .file_changes import files_outcome


@dataclass(frozen=True)
class HealthOptions:
    state: State
    accept_changes: bool
    timeout_seconds: float


def health_options(given: Mapping[str, Any], state: State) -> HealthOptions | None:
    """Return the options, or None unless the check or an undo is asked for.

    Only the role has a default for node_health_enabled, so the playbook installs nothing unasked.
    """
    inputs = role_inputs("node_health", given)
    is_wanted = given.get("node_health_enabled") not in (None, "") and inputs["enabled"]
    if not is_wanted and state != "absent":
        return None
    return HealthOptions(state, accept_changes=inputs["accept_changes"], timeout_seconds=inputs["timeout_seconds"])


def health_outcome(host: str, files: FileChanges, says: Sequence[str]) -> Outcome:
    outcome = files_outcome(host, files)
    if says:
        finding = Finding(
            check=PlatformCheck.NODE_HEALTH,
            status="warn",
            subject=subjects.Host(host),
            summary=f"gpufabric-health does not pass: {'; '.join(says)}.",
            remedy="Mend that before a scheduler calls it. If a change is meant, set node_health_accept_changes.",
        )
        outcome.findings.append(finding)
    return outcome
