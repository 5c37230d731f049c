"""The command that would clear some hosts' faults."""

from __future__ import annotations

import json
import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..._core.checks.jobs import JobCheck
from ..._core.inputs import ROLE_SPECS
from ..._core.playbooks import playbook_from_here
from ..._core.words import in_order
from ..bench.runner import LARGEST_BYTES
from ..option_readers import COLLECTIVES
from ..options import PREFIX
from ..partners import WANTED_PARTNERS
from ..profiles import PROFILES, STANDARD_DEFAULTS, Profile
from .fault import Fault, layers_of
from .variables import is_as_strict, variables_of

SPECS = ROLE_SPECS["fabric_verify"]
LAYERS_ACROSS_HOSTS = ("fabric", "gpudirect", "nccl", "workload")
# Ansible reads such a value after `-e name=` as it is.
PLAIN_VALUE = re.compile(r"[\w.,:/@+-]*")


@dataclass(frozen=True, kw_only=True)
class Inventory:
    """The inventory that Ansible was given."""

    # All the inventory's hosts.
    hosts: Collection[str]
    sources: Sequence[str] = ()
    # gpufabric_hosts, where it is set.
    pattern: str | None = None
    # The variables that lead to a tenant's hosts, in place of an inventory. They allow no --limit.
    way_in: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Retest:
    """The run that would clear a host."""

    # The variables of fabric_verify for that run, without their prefix.
    variables: Mapping[str, Any]
    # Whether the run can be limited to the host. Otherwise it takes the whole cluster.
    is_limited: bool


def retest_for(faults: Sequence[Fault], *, options: Mapping[str, Any], pattern: str | None, lenders: int) -> Retest:
    """Return the run that would clear these faults.

    `options` are the last run's, which the inventory may set again. `lenders` counts the hosts without a fault.
    """
    needs_company = any(fault.layer in LAYERS_ACROSS_HOSTS or "sound_hosts" in fault.conditions for fault in faults)
    others = max(_most(faults, "hosts") - 1, int(needs_company))
    needs_all = any(fault.check == JobCheck.WORKLOAD for fault in faults) or others > min(lenders, WANTED_PARTNERS)

    variables: dict[str, Any] = {"layers": ",".join(layers_of(faults))}
    if needs_company and not needs_all:
        variables["partners"] = pattern or "gpu_nodes"
    variables |= _limit_variables(faults, options) | _load_variables(faults, options)
    known = {name: value for name, value in variables.items() if PREFIX + name in SPECS}
    return Retest(variables=known, is_limited=not needs_all)


def clearing_commands(retests: Mapping[str, Retest], *, inventory: Inventory, directory: Path) -> dict[str, list[str]]:
    """Return each command with the hosts that it would clear. Hosts that need the same kind of run share one."""
    alike = defaultdict(list)
    for host, retest in retests.items():
        alike[retest.is_limited, repr(retest.variables)].append(host)
    commands = {}
    for hosts in alike.values():
        commands[_command_line(hosts, retests[hosts[0]], inventory, directory)] = hosts
    return commands


def _limit_variables(faults: Sequence[Fault], options: Mapping[str, Any]) -> dict[str, Any]:
    variables: dict[str, Any] = {}
    for fault in faults:
        # Empty text leaves the default.
        for name in variables_of(options, check=str(fault.check), layer=fault.layer):
            variables.setdefault(name, "")
        for name, value in fault.variables.items():
            if not variables.get(name) or is_as_strict(name, value, earlier=variables[name]):
                variables[name] = value
    return variables


def _load_variables(faults: Sequence[Fault], options: Mapping[str, Any]) -> dict[str, Any]:
    variables = _profile_variables(faults, options)
    if soak_seconds := _most(faults, "soak_seconds"):
        variables["soak_seconds"] = soak_seconds
    if (seconds := _most(faults, "seconds")) and not _is_usual("seconds", seconds, options):
        variables |= {"seconds": seconds, "timeout_seconds": seconds + SPECS[PREFIX + "timeout_seconds"]["default"]}
    size = _most([fault for fault in faults if fault.layer == "nccl"], "size_bytes")
    if size > LARGEST_BYTES or (size and options.get("nccl_last_bytes")):
        variables["nccl_last_bytes"] = size
    collectives = {fault.conditions.get("collective") for fault in faults if fault.layer == "nccl"}
    wanted = [collective for collective in COLLECTIVES if collective in collectives]
    if wanted and not _is_usual("nccl_collectives", wanted, options):
        variables["nccl_collectives"] = ",".join(wanted)
    if _most(faults, "saturated"):
        variables["shared_fabric"] = "false"
    return variables


def _profile_variables(faults: Sequence[Fault], options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the profile that the retest needs, since only the profile sets how hard the GPUs are tested."""

    def is_enough(profile: Profile) -> bool:
        if not profile.is_acceptance and (_most(faults, "memory_percent") or _most(faults, "dcgm_level")):
            return False
        return profile.speed_seconds >= _most(faults, "speed_seconds") and profile.repeats >= _most(faults, "repeats")

    if not is_enough(PROFILES["standard"]):
        # The profile would otherwise soak for an hour.
        return {"profile": "acceptance", "soak_seconds": 1}
    return {} if is_enough(PROFILES[options.get("profile", "standard")]) else {"profile": "standard"}


def _is_usual(name: str, value: Any, options: Mapping[str, Any]) -> bool:
    default = STANDARD_DEFAULTS.get(name) or SPECS[PREFIX + name]["default"]
    return bool(value == default == options.get(name, value))


def _most(faults: Sequence[Fault], condition: str) -> int:
    values = [fault.conditions.get(condition, 0) for fault in faults]
    return int(max((value for value in values if not isinstance(value, str)), default=0))


def _command_line(hosts: Collection[str], retest: Retest, inventory: Inventory, directory: Path) -> str:
    words = ["ansible-playbook"]
    for source in () if inventory.way_in else inventory.sources:
        words += ["-i", source]
    words.append(playbook_from_here("verify_gpu_nodes"))
    if retest.is_limited and not inventory.way_in:
        words += ["--limit", ",".join(in_order(hosts))]
    extra = dict(inventory.way_in) | {PREFIX + name: value for name, value in retest.variables.items()}
    if inventory.way_in:
        # All of a tenant's hosts take part, so there is none to borrow.
        extra.pop(f"{PREFIX}partners", None)
    extra["gpufabric_report_dir"] = str(directory)
    if inventory.pattern:
        extra["gpufabric_hosts"] = inventory.pattern
    for name, value in extra.items():
        words += ["-e", _assignment(name, value)]
    return shlex.join(words)


def _assignment(name: str, value: Any) -> str:
    if name.endswith("_version") and isinstance(value, str) and re.fullmatch(r"~\d+\.\d+", value):
        # The tilde marks what YAML had read as a number.
        return json.dumps({name: float(value[1:])})
    if not isinstance(value, (dict, list)) and PLAIN_VALUE.fullmatch(str(value)):
        return f"{name}={value}"
    return json.dumps({name: value})
