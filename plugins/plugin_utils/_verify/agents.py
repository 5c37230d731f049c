"""Build the arguments of the call _inspect, and turn its answer into a `Host`."""

from __future__ import annotations

import json
import secrets
from collections.abc import Mapping
from typing import Any

from ...module_utils._model.inspection import Inspection
from ...module_utils._model.launchers import Launchers
from ...module_utils._model.probe import ProbeFacts
from ...module_utils._model.survey import Survey
from ...module_utils._model.tools import Toolbox
from .._core.records import load
from .._plan.plan import HostPlan
from .fleet import Host
from .job_setup import setup_of
from .options import Options
from .schedule import tools_for
from .tenant.hosts import tenants_host
from .tenant.settings import judge_settings

KEY_BYTES = 32
# The layers in which the built-in probe can measure.
GPU_LAYERS = frozenset(("gpu_compute", "gpu_peer", "gpudirect", "nccl"))


def inspect_arguments(
    *,
    name: str,
    options: Options,
    plan: HostPlan,
    survey: Survey,
    nccl_library: str | None,
    scratch: str | None,
    trials: Mapping[str, list[str]] | None = None,
) -> dict[str, Any]:
    """Return _inspect's arguments for one host, with a new key that only its agent and the conductor get.

    They must not be shown. `trials` has the values that tuning will try for each setting.
    """
    socket = plan.wiring.socket
    settings = judge_settings(survey.tenancy, plan, survey) if survey.tenancy else None
    arguments = {
        "host": name,
        "address": socket.address if socket and options.puts_load else None,
        "nic": socket.pci_address if socket else None,
        "secret": secrets.token_hex(KEY_BYTES),
        "wait_seconds": options.wait_seconds,
        "rails": [rail.name for rail in plan.wiring.rails if not rail.trouble],
        "tools": tools_for(options),
        "places": options.tool_paths,
        "prefix": options.command_prefix,
        "job": json.dumps(vars(setup_of(options, trials or {}, settings))),
        "container_runtime": options.container_runtime,
        "container_image": options.container_image,
        "scratch": scratch,
        "nccl_library": nccl_library,
        "probe": bool(GPU_LAYERS.intersection(options.layers)),
        "python_environment": options.python_environment,
    }
    return {key: value for key, value in arguments.items() if value is not None}


def host_of(
    *,
    name: str,
    options: Options,
    plan: HostPlan,
    survey: Survey,
    arguments: Mapping[str, Any],
    result: Mapping[str, Any],
) -> Host:
    """Build a `Host` from the `arguments` that went to _inspect and its `result`, which must not be a failure."""
    host = Host(
        name=name,
        options=options,
        plan=plan,
        rdma=survey.rdma,
        gpu=survey.gpu,
        seen=load(Inspection, result["seen"]),
        toolbox=load(Toolbox, result["toolbox"]),
        port=result["port"],
        key=arguments["secret"],
        launchers=load(Launchers, result["launchers"]),
        probe=load(ProbeFacts, result["probe"]),
        addressed_interfaces=[each.name for each in survey.network.interfaces if each.addresses],
        addresses=_addresses(survey),
        is_operators=survey.is_operator,
        has_withheld_ports=bool(survey.withheld_devices),
        provisioned=survey.saved_plan is not None,
        nic_model=_socket_nic_model(plan, survey),
    )
    return tenants_host(host, survey)


def _addresses(survey: Survey) -> list[str]:
    addresses = []
    for interface in survey.network.interfaces:
        addresses += [each.address for each in interface.addresses if not each.address.startswith("fe80:")]
    return addresses


def _socket_nic_model(plan: HostPlan, survey: Survey) -> str | None:
    if plan.wiring.socket is None:
        return None
    for interface in survey.network.interfaces:
        if interface.pci and interface.pci.address == plan.wiring.socket.pci_address:
            return interface.pci.device_id
    return None
