"""What is fixed when an agent starts. It comes over SSH, and no order can change it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

HIDDEN = "..."
# A shorter value, such as 1 or eth0, would be found all over a tool's output.
SHORTEST_HIDDEN_ANYWHERE = 6


@dataclass(frozen=True)
class JobSetup:
    # The user who runs NCCL jobs and the workload. None stands for Ansible's login.
    user: str | None = None
    # The user's variables for NCCL jobs and the workload. Their values may be secrets.
    environment: dict[str, str] = field(default_factory=dict)
    # The passwords and tokens that stand in the user's command lines, longest first.
    secrets: list[str] = field(default_factory=list)
    # By known job, the arguments that an order could not give it: a script, or the user's own options.
    arguments: dict[str, list[str]] = field(default_factory=dict)
    # The values that tuning may try for each setting, whatever they hold.
    trials: dict[str, list[str]] = field(default_factory=dict)
    # In a Slurm job or a pod: the settings that replace the job's own, and the names that are taken out of those.
    proven: dict[str, str] = field(default_factory=dict)
    removed: list[str] = field(default_factory=list)
    # The variables that show a job its GPUs are the scheduler's, so the user's workload keeps them.
    is_tenant: bool = False


def hide_values(text: str, environment: Mapping[str, str], secrets: Sequence[str] = ()) -> str:
    """Return a tool's output without the values of the user's variables, and without the secrets."""
    for secret in secrets:
        if len(secret) >= SHORTEST_HIDDEN_ANYWHERE:
            text = text.replace(secret, HIDDEN)
    for name, value in sorted(environment.items(), key=lambda item: -len(item[1])):
        if len(value) >= SHORTEST_HIDDEN_ANYWHERE:
            text = text.replace(value, HIDDEN)
        elif value:
            # A short value is hidden only beside its name, as `env` and NCCL's log print it.
            beside_name = rf"\b({name}(?:=| set (?:by environment )?to )){re.escape(value)}"
            text = re.sub(beside_name, rf"\1{HIDDEN}", text)
    return text
