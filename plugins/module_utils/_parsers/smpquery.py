"""Read the answers of smpquery, from infiniband-diags."""

from __future__ import annotations

import re
from collections.abc import Mapping

from .output import with_cut_marked

FIELD = re.compile(r"^(\w[\w ]*):\.*(.*)$", re.MULTILINE)
# A managed switch describes itself as in MF0;leaf01:MQM9700/U1.
MANAGED_SWITCH = re.compile(r"MF0;([^:]+):[^/]+/U1")
# From a lane's signalling rate to the rate by which its generation is known.
LANE_GBIT_S = {2.5: 2.5, 5.0: 5, 10.0: 10, 14.0625: 14, 25.78125: 25, 53.125: 50, 106.25: 100, 212.5: 200}
# The newest field comes first, because an older one keeps a value that is no longer in force.
SPEED_FIELDS = ("LinkSpeedExtActive2", "LinkSpeedExtActive", "LinkSpeedActive")
NOT_IN_FORCE = ("", "0", "No Extended Speed", "No Extended Speed 2")


def parse_fields(text: str) -> dict[str, str]:
    return {name: value.strip() for name, value in FIELD.findall(with_cut_marked(text))}


def counts_in(fields: Mapping[str, str]) -> dict[str, int]:
    return {name: int(value) for name, value in fields.items() if re.fullmatch("[0-9]{1,20}", value)}


def switch_name(description: str) -> str:
    managed = MANAGED_SWITCH.fullmatch(description)
    return managed[1] if managed else description


def link_rate_gbit_s(port_info: Mapping[str, str]) -> float | None:
    """Return a port's rate, or None for a width or a speed that this version of the tool cannot name."""
    if not port_info.get("LinkSpeedExtActive"):
        # The oldest field says 10 Gb/s for every faster lane too.
        return None
    speeds = [port_info.get(name, "") for name in SPEED_FIELDS]
    in_force = next((speed for speed in speeds if speed not in NOT_IN_FORCE), "")
    speed = re.match(r"(\d+\.?\d*) Gbps", in_force)
    width = re.fullmatch(r"(\d{1,2})X", port_info.get("LinkWidthActive", ""))
    if not speed or not width or float(speed[1]) not in LANE_GBIT_S:
        return None
    return int(width[1]) * LANE_GBIT_S[float(speed[1])]
