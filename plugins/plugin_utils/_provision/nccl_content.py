"""The values that go into one node's files."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from .._core import transports
from .._core.nccl_conf import ConfFile
from .._plan.plan import HostPlan
from .secrets import is_secret_name

FAMILY_NAMES = {"ipv4": "AF_INET", "ipv6": "AF_INET6"}

# These serving frameworks guess their own address, and NCCL's settings do not reach them.
ADDRESS_VARIABLES = ("SGLANG_HOST_IP", "VLLM_HOST_IP")


@dataclass(frozen=True)
class Content:
    ours: dict[str, str]
    in_force: dict[str, str]
    container: dict[str, str]
    # The settings that are safe for Enroot and Apptainer, which expand variables and quotes in their files.
    inert: dict[str, str]


def planned_settings(plan: HostPlan) -> dict[str, str]:
    settings = {"NCCL_SOCKET_IFNAME": f"={plan.interface}", "NCCL_SOCKET_FAMILY": FAMILY_NAMES[str(plan.family)]}
    settings |= transports.named(plan.transport or "tcp").nccl_settings(plan.hcas)
    if plan.gid_index is not None:
        settings["NCCL_IB_GID_INDEX"] = str(plan.gid_index)
    if plan.disable_rdma:
        settings["NCCL_IB_DISABLE"] = "1"
    return settings


def host_settings(plan: HostPlan, settings: Mapping[str, str]) -> dict[str, str]:
    """Return what our block of nccl.conf is to hold."""
    return planned_settings(plan) | dict(sorted(settings.items()))


def settings_in_force(ours: Mapping[str, str], vendor: ConfFile) -> dict[str, str]:
    """Return the settings that NCCL ends up with. It keeps the first line for each name, and our block comes first."""
    return {**ours, **{name: value for name, value in vendor.settings.items() if name not in ours}}


def container_settings(plan: HostPlan, in_force: Mapping[str, str], settings: Mapping[str, str]) -> dict[str, str]:
    """Return what a container's environment is to hold. The user's `settings` beat the rest."""
    frameworks = {"GLOO_SOCKET_IFNAME": str(plan.interface)} | dict.fromkeys(ADDRESS_VARIABLES, str(plan.address))
    fit = {}
    for name, value in {**in_force, **frameworks, **settings}.items():
        # The site's own nccl.conf may hold a secret, under a mode that keeps it one.
        if _is_one_line(value) and not is_secret_name(name):
            fit[name] = value
    return fit


def inert_settings(container: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in container.items() if not re.search(r"""[$`"'\\]""", value)}


def _is_one_line(value: str) -> bool:
    return value.replace("\t", " ").isprintable()
