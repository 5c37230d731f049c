"""Fill `gpu_nodes` from a Slurm job or from pods, for a user who has no inventory."""

from __future__ import annotations

import os
import re
from typing import Any, Literal

from .._allocation.allocation import PYTHONS, Allocation, Place
from .._allocation.pods.kubectl import Kubectl
from .._allocation.pods.pods import CONNECTION, PodTimes, running_pods, start_pods
from .._allocation.pods.template import read_template
from .._allocation.slurm.steps import enter_job
from .._core.inputs import InputError, role_inputs, user_path
from .._core.words import in_order
from .._verify.baseline import read_verify_report
from .._verify.options import verify_options
from . import internals
from .action import Action
from .shelf import Shelf

Playbook = Literal["provision", "verify", "tune", "inspect", "drain"]

JOB, TEMPLATE, PODS = WAYS_IN = ("gpufabric_slurm_job", "gpufabric_pod_template", "gpufabric_pods")
NAMESPACE = "gpufabric_namespace"
# This variable marks the hosts that we have added.
MARK = "ansible_gpufabric_added"
STEP_START_SECONDS = 120
# An image of many gigabytes may have to be pulled.
POD_START_SECONDS = 600
POD_LIFE_SECONDS = 2 * 3600
# A soak has a phase for the GPUs and one for the ports, and then its retests.
SOAKS_IN_A_LIFE = 3

ALLOCATION = Shelf[Allocation]("allocation")


def reach_hosts(action: Action, playbook: Playbook) -> list[dict[str, Any]] | None:
    """Return the `name` of each host to add, and how to connect to it. None means that the inventory has the hosts."""
    given = _way_in(action)
    if given is None:
        return None
    way, value = given
    if playbook == "provision":
        raise InputError(f"Provisioning takes root on the nodes, so it cannot use {way}. Verify, and use its nccl.env.")
    if playbook == "drain":
        report = read_verify_report(action.report_directory / "verify.json", where="The last verification")
        if not report["hosts"]:
            raise InputError("The last verification did not finish, so there is no node to act on. Verify again.")
        return [{"name": name} for name in report["hosts"]]

    release()
    allocation = _enter(action, way, value, playbook=playbook)
    ALLOCATION.save(allocation)
    return [{"name": name, **allocation.places[name].access} for name in in_order(allocation.places)]


def place_of(host: str) -> Place | None:
    allocation = ALLOCATION.find()
    return allocation.places.get(host) if allocation else None


def release() -> None:
    if allocation := ALLOCATION.find():
        ALLOCATION.discard()
        allocation.release()


def _way_in(action: Action) -> tuple[str, str] | None:
    given = {name: value for name, value in action.variables.lookup(WAYS_IN).items() if value is not None}
    ways = {name: str(value).strip() for name, value in given.items() if str(value).strip()}
    if given and not ways:
        # This happens with -e gpufabric_slurm_job=$SLURM_JOB_ID outside a job. The user did not mean an inventory's
        # hosts.
        raise InputError(f"{next(iter(given))} is empty.")
    if len(ways) > 1:
        raise InputError(f"Set only one of {' and '.join(ways)}.")
    if not ways:
        return None
    way, value = ways.popitem()
    if any(not action.host_variable(name, MARK) for name in action.task_vars["groups"].get("gpu_nodes", [])):
        raise InputError(f"{way} fills the group gpu_nodes, and the inventory has filled it too. Use one of the two.")
    if action.variables.get("gpufabric_hosts"):
        raise InputError(f"{way} chooses the hosts, so gpufabric_hosts cannot.")
    return way, value


def _enter(action: Action, way: str, value: str, *, playbook: Playbook) -> Allocation:
    named = action.variables.get("ansible_python_interpreter")
    # Ansible sets an interpreter for the controller's own host, which is not the user's choice.
    is_chosen = named and named != action.variables.get("ansible_playbook_python") and not named.startswith("auto")
    pythons = [named] if is_chosen else PYTHONS
    given = action.variables.of_role("fabric_verify")
    wait_seconds = role_inputs("fabric_verify", given)["wait_seconds"]
    # Each task runs in a child of ansible-playbook.
    owner_pid = os.getppid()
    if way == JOB:
        return enter_job(value, pythons=pythons, owner_pid=owner_pid, wait_seconds=wait_seconds or STEP_START_SECONDS)

    if not internals.has_connection(CONNECTION):
        raise InputError(f"{way} needs kubernetes.core. Run: ansible-galaxy collection install kubernetes.core")
    namespace = _namespace(action.variables.get(NAMESPACE))
    if way == PODS:
        return running_pods(value, Kubectl(namespace), pythons=pythons, one_per_node=playbook != "inspect")
    if playbook == "inspect":
        raise InputError(f"A pod from {TEMPLATE} runs no job to inspect. Select the job's own pods with {PODS}.")

    template = read_template(user_path(value))
    life_seconds = POD_LIFE_SECONDS + SOAKS_IN_A_LIFE * (verify_options(given).soak_seconds or 0)
    return start_pods(
        template,
        Kubectl(namespace or _namespace(template.namespace)),
        times=PodTimes(start_seconds=wait_seconds or POD_START_SECONDS, life_seconds=life_seconds),
        pythons=pythons,
        owner_pid=owner_pid,
        say=lambda line: action.show([line]),
    )


def _namespace(value: Any) -> str | None:
    if value in (None, ""):
        return None
    if not re.fullmatch(r"[a-z0-9]([a-z0-9-]*[a-z0-9])?", str(value)):
        raise InputError(f"{value!r} is not the name of a namespace. Set {NAMESPACE}.")
    return str(value)
