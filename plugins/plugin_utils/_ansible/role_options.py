"""Turn a host's variables into the engine's input."""

from __future__ import annotations

from typing import Any

from .._core.inputs import InputError, as_names, role_inputs
from .._engine.members import Member
from .._plan.options import as_switches, plan_options
from .._tune.options import TuneOptions, tune_options
from .._tune.tuning import tuning_options
from .._verify.options import Options, verify_options
from .variables import Variables

CLUSTER_NAME = r"\w[\w.-]{0,62}"
LONGEST_WATCH_SECONDS = 3600


def plan_member(name: str, variables: Variables, *, host_count: int) -> Member:
    given = role_inputs("fabric_plan", variables.of_role("fabric_plan"))
    shared = {"settings": variables.get("nccl_config_settings"), "switches": variables.get("gpufabric_switches")}
    return Member(
        name=name,
        cluster=cluster_name(variables.get("gpufabric_cluster")),
        options=plan_options(given | shared),
        nccl_library=nccl_library(variables),
        probe_timeout_seconds=given["probe_timeout_seconds"],
        listen_seconds=given["listen_seconds"] or 180 + 10 * host_count,
    )


def verification_options(variables: Variables, *, tunes: bool, host_count: int) -> tuple[Options, TuneOptions | None]:
    options = verify_options(variables.of_role("fabric_verify"), host_count=host_count)
    if not tunes:
        return options, None
    tune = tune_options(variables.of_role("nccl_tune"), configured=variables.get("nccl_config_settings"))
    return tuning_options(options), tune


def inspection_options(variables: Variables) -> tuple[int, dict[str, str]]:
    """Return for how long a job is watched, and the switches that the inventory names for the host's ports."""
    seconds = role_inputs("job_inspect", variables.of_role("job_inspect"))["seconds"]
    if seconds > LONGEST_WATCH_SECONDS:
        raise InputError(f"job_inspect_seconds is {seconds}, and the limit is {LONGEST_WATCH_SECONDS}.")
    return seconds, as_switches(variables.get("gpufabric_switches"))


def nccl_library(variables: Variables) -> str | None:
    return variables.get("gpufabric_nccl_library") or None


def cluster_name(value: Any) -> str:
    """Validate gpufabric_cluster and return it. The name is empty for a host that gives none."""
    names = as_names("gpufabric_cluster", "" if value is None else str(value), CLUSTER_NAME, "h100-east")
    if len(names) > 1:
        raise InputError(f"gpufabric_cluster must be one name, not {value!r}.")
    return "".join(names)
