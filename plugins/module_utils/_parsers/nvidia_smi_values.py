"""The values that nvidia-smi prints for a GPU's health, which are the same in its XML and in its queries."""

from __future__ import annotations

import re

NO_VALUE = ("N/A", "Not Supported", "Requested functionality has been deprecated")
# Any field can say this in place of its value.
LOST_GPU = re.compile("GPU requires reset|GPU is lost")
# The values that we know, as patterns.
BUS_ID = r"[0-9A-Fa-f]{4,8}:[0-9A-Fa-f]{2}:[0-9A-Fa-f]{2}\.[0-7]"
COUNT = r"[0-9]{1,15}"
YES_OR_NO = "Yes|No"
THROTTLE = "Active|Not Active"
FABRIC_STATE = "Completed|In Progress|Not Started"
FABRIC_STATUS = "Success|Insufficient Resources|Timeout"
RECOVERY_ACTION = "None|Reset|Reboot|Drain P2P|Drain and Reset"
_QUANTITY = re.compile(r"([0-9]{1,15}(?:\.[0-9]{1,6})?) ?(?:x|%|W|[KMG]i?B|MHz|us)?")
# With any of these no job can use the GPUs.
DRIVER_FAULTS = (
    "couldn't communicate with the NVIDIA driver",
    "Driver/library version mismatch",
    "No devices were found",
    "Unable to determine the device handle for",
)


class Values:
    """A reader of one GPU's values. It keeps those that we do not know, and any sign that the GPU is lost."""

    def __init__(self) -> None:
        self.unread: list[str] = []
        self.fault: str | None = None

    def known(self, field: str, value: str, pattern: str) -> str | None:
        if re.fullmatch(pattern, value):
            return value
        if LOST_GPU.search(value):
            self.fault = value
        elif value.strip("[]") not in NO_VALUE:
            self.unread.append(f"{field} is {value[:80]!r}")
        return None

    def fabric_state(self, state: str | None, status: str | None) -> str | None:
        """Return the fabric's state. "Completed" counts only with a status, which tells whether the GPU joined well."""
        if state != "Completed" or status:
            return state
        self.unread = self.unread or ["fabric.status is not given"]
        return None


def quantity(text: str | None) -> float | None:
    """Return the figure of a value such as "81559 MiB" or "16x", and None for anything else."""
    figure = _QUANTITY.fullmatch((text or "").strip())
    return float(figure[1]) if figure else None


def uncorrectable_errors(counts: list[str | None], *, ecc_mode: str | None) -> int | None:
    """Return the sum of the counts that are given. Without any, only a GPU that has no ECC has had no errors."""
    given = [int(count) for count in counts if count]
    if given:
        return sum(given)
    return 0 if (ecc_mode or "").strip("[]") in ("Disabled", *NO_VALUE) else None


def names_a_driver_fault(message: str) -> bool:
    return any(words in message for words in DRIVER_FAULTS) or LOST_GPU.search(message) is not None


def recovery_action(action: str | None, reset_flags: list[str | None]) -> str | None:
    """Return the action that the driver asks for. Drivers 530 to 560 name none, but have two flags for a due reset."""
    if "Yes" in reset_flags:
        return "Reset"
    return action or ("None" if "No" in reset_flags else None)
