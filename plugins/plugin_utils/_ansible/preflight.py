"""Refuse a run, before any node is called, for how its play is set up or for a host's variables."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator
from typing import Any

from ansible.errors import AnsibleError
from ansible.utils.display import Display

from .._core.inputs import ROLE_SPECS, InputError, checked_state, role_inputs
from .._core.misspellings import near_misses
from .._drain.drain import drain_options
from .._provision.nccl_files import SETTINGS_VARIABLES, nccl_options
from .._provision.node_health import health_options
from .._provision.pcie_plan import pcie_options
from .._provision.peermem_outcome import peermem_options
from .._report.unfinished import ReportKind, replace_last_report
from . import internals
from .action import Action
from .pyroute2 import find_pyroute2
from .role_options import inspection_options, plan_member, verification_options
from .shelf import Shelf
from .variables import Variables

# The variables that belong to no one role.
SHARED_VARIABLES = (
    "gpufabric_cluster",
    "gpufabric_hosts",
    "gpufabric_namespace",
    "gpufabric_nccl_library",
    "gpufabric_pod_template",
    "gpufabric_pods",
    "gpufabric_report_dir",
    "gpufabric_slurm_job",
    "gpufabric_state",
    "gpufabric_switches",
)
# These strategies end each task on every host before the next begins, as a cluster's steps need.
LOCKSTEP_STRATEGIES = ("linear", "debug")
# The refusal that each play's report already gives. Every host may come to the same one.
REFUSALS = Shelf[str]("refusals")


@contextlib.contextmanager
def reporting_refusal(action: Action, report: ReportKind | None) -> Iterator[None]:
    """Write a failing report that says why, if the block refuses the run."""
    try:
        yield
    except (InputError, AnsibleError) as error:
        play, refusal = internals.play_id(action), str(error.message)
        if report and REFUSALS.find(play) != refusal:
            REFUSALS.save(refusal, play)
            baseline = action.variables.get("fabric_verify_baseline")
            replace_last_report(report, action.report_directory, baseline=baseline, refusal=refusal)
        raise


def check_play(action: Action, roles: Collection[str]) -> None:
    strategy = internals.play_strategy(action)
    if not strategy.endswith(LOCKSTEP_STRATEGIES):
        raise InputError(
            f"The hosts must go through the role together, so it needs `strategy: linear`, not {strategy}."
        )
    if "nccl_tune" in roles and action.other_batches:
        raise InputError("Tuning measures all hosts together, so its play cannot have `serial`.")
    if "job_inspect" in roles and action.other_batches:
        raise InputError("A job's hosts are watched together, so the play cannot have `serial`.")


def check_host(host: str, variables: Variables, roles: Collection[str], *, host_count: int) -> None:
    _check_spelling(variables, roles)
    state = checked_state(variables.get("gpufabric_state"))
    for role in ("nccl_tune", "fabric_verify"):
        if role in roles and state == "absent":
            raise InputError(f"gpufabric_state must be present for {role}, which has nothing to undo.")

    if "nccl_config" in roles:
        vaulted = [text for name in SETTINGS_VARIABLES for text in variables.vaulted_texts(name)]
        nccl_options(variables.of_role("nccl_config"), state, vaulted=vaulted)
    if "fabric_plan" in roles and state == "present":
        plan_member(host, variables, host_count=host_count)
        find_pyroute2()
    if "gpu_pcie" in roles:
        pcie_options(variables.of_role("gpu_pcie"), state)
    if "nvidia_peermem" in roles:
        peermem_options(variables.of_role("nvidia_peermem"), state)
    if "node_health" in roles:
        health_options(variables.of_role("node_health"), state)
    if "job_inspect" in roles:
        inspection_options(variables)
    if "node_drain" in roles:
        drain_options(variables.of_role("node_drain"))
    if "fabric_verify" in roles:
        verification_options(variables, tunes="nccl_tune" in roles, host_count=host_count)


def wants_tools(variables: Variables) -> bool:
    wanted = role_inputs("fabric_verify", variables.lookup(["fabric_verify_install_tools"]))["install_tools"]
    return bool(wanted) and checked_state(variables.get("gpufabric_state")) == "present"


def _check_spelling(variables: Variables, roles: Collection[str]) -> None:
    options: dict[str, dict[str, Any]] = {name: {} for name in SHARED_VARIABLES}
    for spec in ROLE_SPECS.values():
        options |= spec
    relevant = (*(f"{role}_" for role in roles), "gpufabric_")
    for name, meant in near_misses(variables.names, known=options).items():
        if not meant.startswith(relevant):
            continue
        if meant == "gpufabric_state" and variables.get(name) not in ("present", "absent"):
            # The variable is the user's own, such as gpufabric_stage.
            continue
        message = f"{name} means nothing to gpufabric.nccl. Did you mean {meant}?"
        if variables.get(meant) in (None, options[meant].get("default")):
            raise InputError(f"{message} If the name is your own, choose one that is less like ours.")
        # The right name is set too, so nothing is lost.
        Display().warning(message)
