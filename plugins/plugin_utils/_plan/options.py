"""What the user asks of the planner, for one host."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from .._core.inputs import InputError, as_mapping, as_names
from .._core.nccl_settings import checked_settings, disables_rdma

PORT_NAME = r"\w[\w.-]*(:\d+)?"
MAX_NAME_CHARACTERS = 100
# The key in `switches` for a name that holds for every port.
EVERY_PORT = "*"
# Google's GPUDirect-TCPX and TCPXO take their data interfaces from these.
TCP_PLUGIN_SETTINGS = ("NCCL_GPUDIRECTTCPX_SOCKET_IFNAME", "NCCL_FASTRAK_IFNAME")


@dataclass(frozen=True)
class PlanOptions:
    interface: str | None = None
    address_family: Literal["auto", "ipv4", "ipv6"] = "auto"
    rdma_ports: list[str] = field(default_factory=list)
    exclude_rdma_ports: list[str] = field(default_factory=list)
    keep_earlier: bool = True
    allow_slower: bool = False
    # The switch that each device, port or interface is cabled to.
    switches: dict[str, str] = field(default_factory=dict)
    # The remaining fields follow from the user's own NCCL settings.
    settings: dict[str, str] = field(default_factory=dict)
    rdma_disabled: bool = False
    gid_index: int | None = None
    gid_range: str | None = None
    ipv6_gids: bool = False
    has_tcp_plugin: bool = False


def plan_options(given: Mapping[str, Any]) -> PlanOptions:
    """Check a host's options. `given` holds the role's inputs, and the raw `settings` and `switches`."""
    interface = str(given["interface"] or "").strip()
    if interface and not re.fullmatch(r"[^\s,:/=^][^\s,:/]{0,14}", interface):
        raise InputError(f"fabric_plan_interface must be one interface's plain name, such as bond0, not {interface!r}.")
    settings = checked_settings(given["settings"])
    # A negative index asks NCCL to choose.
    gid_index = settings.get("NCCL_IB_GID_INDEX", "")
    return PlanOptions(
        interface=interface or None,
        address_family=given["address_family"],
        rdma_ports=as_names("fabric_plan_rdma_ports", given["rdma_ports"], PORT_NAME, "mlx5_0:1"),
        exclude_rdma_ports=as_names("fabric_plan_exclude_rdma_ports", given["exclude_rdma_ports"], PORT_NAME, "mlx5_2"),
        keep_earlier=given["keep_earlier"],
        allow_slower=given["allow_slower"],
        switches=as_switches(given.get("switches")),
        settings=settings,
        rdma_disabled=disables_rdma(settings),
        gid_index=int(gid_index) if gid_index.isdecimal() else None,
        gid_range=_as_gid_range(settings.get("NCCL_IB_ADDR_RANGE")),
        ipv6_gids=settings.get("NCCL_IB_ADDR_FAMILY") == "AF_INET6",
        has_tcp_plugin=any(name in settings for name in TCP_PLUGIN_SETTINGS),
    )


def _as_name(variable: str, value: Any) -> str | None:
    if value is None:
        return None
    name = str(value).strip()
    if isinstance(value, bool) or not isinstance(value, (str, int)) or not name.isprintable():
        raise InputError(f"{variable} must be one name on one line, not {value!r}.")
    if len(name) > MAX_NAME_CHARACTERS:
        raise InputError(f"{variable} is longer than {MAX_NAME_CHARACTERS} characters.")
    return name or None


def as_switches(value: Any) -> dict[str, str]:
    # An INI inventory and -e give a mapping as text.
    if isinstance(value, str) and (value.lstrip().startswith("{") or "=" in value):
        try:
            value = as_mapping(value.strip())
        except (TypeError, ValueError):
            raise InputError(f"gpufabric_switches must be a mapping, such as {{mlx5_0: leaf1}}: {value!r}.") from None
    if not isinstance(value, Mapping):
        name = _as_name("gpufabric_switches", value)
        return {EVERY_PORT: name} if name else {}
    switches = {}
    for device, switch in value.items():
        if not re.fullmatch(PORT_NAME, str(device)):
            raise InputError(f"gpufabric_switches has the key {device!r}. Give plain, exact names, such as mlx5_0.")
        if name := _as_name(f"gpufabric_switches.{device}", switch):
            switches[str(device)] = name
    return switches


def _as_gid_range(text: str | None) -> str | None:
    """Return the address range in its normal form, or None if it cannot be read, because NCCL then ignores it."""
    try:
        return str(ipaddress.ip_network(text or "", strict=False))
    except ValueError:
        return None
