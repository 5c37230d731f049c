"""Read an Ethernet port's trust, DSCP map and PFC from `mlnx_qos -i` and from `dcb -j`."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from .._model.links import Qos
from .json_values import SHAPE_ERRORS, as_count
from .output import OutputError, clean_lines, unexpected

DSCP_VALUES = 64
TRUST = re.compile(r"^[ \t]*Priority trust state: *(\w+)", re.MULTILINE)
DSCP_ROW = re.compile(r"\s*prio:([0-7]) dscp:((?:[0-9]{1,2},)*[0-9]{0,2})\s*")
PFC_ROW = re.compile(r"^[ \t]*enabled((?:[ \t]+[01]){8})[ \t]*$", re.MULTILINE)


def parse_mlnx_qos(text: str) -> Qos:
    clean = "\n".join(clean_lines(text))
    enabled, trust = PFC_ROW.search(clean), TRUST.search(clean)
    if not enabled:
        raise unexpected(text, "PFC configuration")
    pfc = [priority for priority, digit in enumerate(enabled[1].split()) if digit == "1"]
    if trust and trust[1] == "pcp":
        return Qos(trust="pcp", pfc=pfc)
    if not trust or trust[1] == "none":
        return Qos(pfc=pfc)
    if trust[1] != "dscp":
        raise OutputError(f"We do not know the trust state {trust[1][:40]}.")
    mapped: dict[int, int] = {}
    for line in clean.split("\n"):
        if row := DSCP_ROW.fullmatch(line):
            mapped.update((int(dscp), int(row[1])) for dscp in row[2].split(",") if dscp)
        elif "dscp:" in line or line.lstrip().startswith("prio:"):
            # If it were left out, its values would count as priority 0.
            raise OutputError(f"A row of the map from DSCP to priority is damaged: {line.strip()[:200]}")
    if not mapped:
        raise unexpected(text, "map from DSCP to priority")
    return Qos(trust="dscp", priorities=_table(mapped), pfc=pfc)


def parse_dcb(*, pfc_text: str, app_text: str) -> Qos:
    """Read dcb's PFC and DSCP map. An empty map leaves the trust unknown, because its meaning depends on the driver."""
    flags = _field(pfc_text, "prio_pfc")
    if not flags or not all(isinstance(flag, bool) for flag in flags):
        raise unexpected(pfc_text, "prio_pfc")
    pfc = [priority for priority, flag in enumerate(flags) if flag]
    mapped: dict[int, int] = {}
    for entry in _field(app_text, "dscp_prio"):
        try:
            # Some versions put a separator third.
            mapped[as_count(entry[0])] = as_count(entry[1])
        except SHAPE_ERRORS:
            raise unexpected(app_text, "pairs of DSCP and priority") from None
    if not mapped:
        return Qos(pfc=pfc)
    return Qos(trust="dscp", priorities=_table(mapped), pfc=pfc)


def _field(text: str, key: str) -> list[Any]:
    try:
        return list(json.loads(text).get(key, []))
    except SHAPE_ERRORS:
        raise unexpected(text, "JSON") from None


def _table(mapped: Mapping[int, int]) -> list[int]:
    return [mapped.get(dscp, 0) for dscp in range(DSCP_VALUES)]
