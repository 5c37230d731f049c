"""Read GPU health from `nvidia-smi --query-gpu`, for when there is no time for the whole of `-q -x`."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from .._model.gpu import GpuStatus
from .._model.pci import sysfs_address
from . import nvidia_smi_values as printed

THROTTLES = ("hw_slowdown", "hw_thermal_slowdown", "hw_power_brake_slowdown")
# Newer drivers call these clocks_event_reasons, and take both names.
THROTTLE_FIELD = "clocks_throttle_reasons.{}"
HEALTH_FIELDS = (
    "pci.bus_id",
    "temperature.gpu",
    "ecc.errors.uncorrected.volatile.total",
    "retired_pages.pending",
    *map(THROTTLE_FIELD.format, THROTTLES),
    "fabric.state",
    "fabric.status",
    "remapped_rows.pending",
    "remapped_rows.failure",
    "gpu_recovery_action",
    "ecc.mode.current",
    "mig.mode.current",
)
RESET_FIELDS = ("reset_status.reset_required", "reset_status.drain_and_reset_recommended")
# Drivers up to 555 give these only to --query-remapped-rows, where the bus id has another name.
REMAP_FIELDS = ("gpu_bus_id", "remapped_rows.pending", "remapped_rows.failure")
# A field that is not listed says Yes or No.
KNOWN_VALUES = {
    "temperature.gpu": r"-?[0-9]{1,3}",
    "ecc.errors.uncorrected.volatile.total": printed.COUNT,
    **dict.fromkeys(map(THROTTLE_FIELD.format, THROTTLES), printed.THROTTLE),
    "fabric.state": printed.FABRIC_STATE,
    "fabric.status": printed.FABRIC_STATUS,
    **dict.fromkeys(REMAP_FIELDS[1:], f"{printed.YES_OR_NO}|1|0"),
    "gpu_recovery_action": printed.RECOVERY_ACTION,
    **dict.fromkeys(("ecc.mode.current", "mig.mode.current"), "Enabled|Disabled"),
}
YES = ("Yes", "1")
# Drivers 535 to 555 repeat the field's name, as in "state  Completed".
FABRIC_LABEL = re.compile(r"^(state|status)\s+")


def parse_health_query(text: str, fields: Sequence[str]) -> tuple[list[GpuStatus], list[str]]:
    """Return the GPUs, and the lines that describe none. `fields` were asked for, and the first is the bus id."""
    gpus, strange_lines = [], []
    for line in filter(str.strip, text.splitlines()):
        row = [value.strip() for value in line.split(",")]
        if len(row) == len(fields) and re.fullmatch(printed.BUS_ID, row[0]):
            gpus.append(_gpu(row[0], dict(zip(fields[1:], row[1:]))))
        else:
            strange_lines.append(line)
    return gpus, strange_lines


def _gpu(bus_id: str, row: Mapping[str, str]) -> GpuStatus:
    values, known = printed.Values(), {}
    for field, value in row.items():
        known[field] = values.known(field, FABRIC_LABEL.sub("", value), KNOWN_VALUES.get(field, printed.YES_OR_NO))
    fabric_state = values.fabric_state(known.get("fabric.state"), known.get("fabric.status"))
    reset_flags = [known.get(field) for field in RESET_FIELDS]
    error_count = known.get("ecc.errors.uncorrected.volatile.total")
    return GpuStatus(
        address=sysfs_address(bus_id),
        mig=known.get("mig.mode.current") == "Enabled",
        fabric_state=fabric_state,
        fabric_status=known.get("fabric.status"),
        throttles=[name for name in THROTTLES if known.get(THROTTLE_FIELD.format(name)) == "Active"],
        fault=values.fault,
        recovery_action=printed.recovery_action(known.get("gpu_recovery_action"), reset_flags),
        uncorrectable_errors=printed.uncorrectable_errors([error_count], ecc_mode=row.get("ecc.mode.current")),
        remap_pending=known.get("remapped_rows.pending") in YES or known.get("retired_pages.pending") in YES,
        remap_failed=known.get("remapped_rows.failure") in YES,
        unread=values.unread,
    )
