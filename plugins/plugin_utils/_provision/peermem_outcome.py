"""The role nvidia_peermem: its options, and what to report about a node."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...module_utils._model.changes import FileChanges
from ...module_utils._model.peermem import Setup
from .._core import transports
from .._core.findings import Outcome
from .._core.inputs import State, as_names, role_inputs
from .file_changes import files_outcome
from .peermem_findings import setup_findings, setup_outcome

SERVICE_NAME = r"\w[\w.@:-]*"
PACKAGE_NAME = r"\w[\w.+:~=*-]*(?<!-)"


@dataclass(frozen=True)
class PeermemOptions:
    state: State
    services: list[str]
    packages: list[str]
    matching: bool


def peermem_options(given: Mapping[str, Any], state: State) -> PeermemOptions | None:
    """Return the options, or None when the role is turned off. An undo still runs."""
    inputs = role_inputs("nvidia_peermem", given)
    services = as_names("nvidia_peermem_memlock_services", inputs["memlock_services"], SERVICE_NAME, "slurmd")
    options = PeermemOptions(
        state=state,
        services=list(dict.fromkeys(name.removesuffix(".service") for name in services)),
        packages=as_names("nvidia_peermem_packages", inputs["packages"], PACKAGE_NAME, "nvidia-dkms-570"),
        matching=inputs["install_matching_package"],
    )
    return options if inputs["enabled"] or state == "absent" else None


def peermem_outcome(
    host: str, setup: Setup, files: FileChanges, *, state: State, transport: str | None, check_mode: bool
) -> Outcome:
    """Return what to report about a node. `transport` is None where the role runs without a plan."""
    outcome = files_outcome(host, files)
    if state == "absent":
        outcome.findings += setup_findings(host, setup, check_mode)
        return outcome
    over_tcp = transport is not None and not transports.named(transport).uses_rdma
    found = setup_outcome(host, setup, over_tcp=over_tcp, check_mode=check_mode)
    outcome.details |= found.details
    outcome.findings += found.findings
    return outcome
