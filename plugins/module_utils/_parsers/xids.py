"""Read the errors of NVIDIA's GPUs (Xid) and NVSwitches (SXid) from the kernel's log."""

from __future__ import annotations

import re
from dataclasses import replace

from .._model.gpu import LoggedError, Urgency
from .._model.pci import sysfs_address

# The meanings of the codes, by what NVIDIA's catalogue says must be done.
CODES: dict[Urgency, dict[int, str]] = {
    "reboot": {54: "a power cable is not connected", 79: "fallen off the bus"},
    "reset": {
        46: "it stopped processing",
        48: "double-bit ECC error",
        62: "its microcontroller halted",
        64: "a row remap failed",
        74: "NVLink error",
        95: "uncontained ECC error",
        109: "a context switch timed out",
        110: "security fault",
        119: "its GSP timed out",
        120: "GSP error",
        136: "link training failed",
        140: "unrecovered ECC error",
        143: "it failed to initialise",
        155: "NVLink error",
        156: "a resource was retired",
        158: "fatal time-out",
        167: "fatal PCIe time-out",
    },
    "watch": {92: "a high rate of single-bit ECC errors", 157: "it had no spare for a resource that it must retire"},
}
APPLICATION_CODES = (8, 11, 13, 25, 31, 32, 39, 40, 41, 43, 45, 68, 69, 94)
NOTICE_CODES = (63, 121)
# NVLink 5's codes, whose lines say Fatal or Nonfatal.
NVLINK_CODES = range(144, 151)
CUT_OFF: tuple[Urgency, str] = ("watch", "its line is cut off before it says how grave it is")
# The line with this code names the action that the driver now asks for.
RECOVERY_CODE = 154
RECOVERY = re.compile(r"to 0x[0-9a-fA-F]+ \(([\w ]{1,40})\)")
SLOT = r"[0-9a-fA-F]{4,8}:[0-9a-fA-F]{2}:[0-9a-fA-F]{2}"
# Under MIG the address is followed by the instance, as in "GPU-I:05".
XID = re.compile(rf"NVRM: Xid \((?:PCI:)?({SLOT})[^)]{{0,40}}\): (\d{{1,4}})\b(.*)")
FATAL_SXID = re.compile(rf"SXid \(PCI:({SLOT})\.\d\): (\d{{1,6}}), Fatal, ([\w ()-]{{1,80}})")
# The driver starts every device afresh when it loads, and the kernel announces a device that is back on the bus.
DRIVER_LOADS = re.compile(r"NVRM: loading NVIDIA")
BACK_ON_THE_BUS = re.compile(rf"\bpci ({SLOT})\.0: \[10de:")


def parse_xids(log: str) -> list[LoggedError]:
    """Return the last error of each device and code, without notices and the errors that applications cause."""
    errors: list[LoggedError] = []
    for line in log.splitlines():
        if "NVRM" not in line and "SXid" not in line and "[10de:" not in line:
            continue
        if error := _error_in(line):
            errors = _with_latest(errors, error)
        else:
            errors = [replace(each, was_reset=True) if _shows_reset(line, each.address) else each for each in errors]
    return errors


def _with_latest(errors: list[LoggedError], latest: LoggedError) -> list[LoggedError]:
    others = []
    for error in errors:
        if (error.address, error.name) != (latest.address, latest.name):
            others.append(error)
        elif latest.urgency == "watch" and error.urgency != "watch" and not error.was_reset:
            # A line that is cut off must not take the place of one that calls for a reset.
            return errors
    return [*others, latest]


def _error_in(line: str) -> LoggedError | None:
    if sxid := FATAL_SXID.search(line):
        return LoggedError(
            address=_address(sxid[1]),
            name=f"SXid {sxid[2]}",
            meaning=sxid[3].strip(),
            urgency="reboot",
            line=line[:300],
            part="NVSwitch",
        )
    xid = XID.search(line)
    grade = _grade(int(xid[2]), xid[3]) if xid else None
    if not xid or not grade:
        return None
    urgency, meaning = grade
    return LoggedError(
        address=_address(xid[1]), name=f"Xid {xid[2]}", meaning=meaning, urgency=urgency, line=line[:300]
    )


def _grade(code: int, rest_of_line: str) -> tuple[Urgency, str] | None:
    if code in APPLICATION_CODES or code in NOTICE_CODES:
        # Without its comma, 11 may be the start of 119.
        return None if rest_of_line.startswith(",") else CUT_OFF
    if code in NVLINK_CODES:
        words = rest_of_line.split()
        if "Fatal" in words:
            return "reset", "fatal NVLink error"
        return None if "Nonfatal" in words else CUT_OFF
    if code == RECOVERY_CODE and (action := RECOVERY.search(rest_of_line)):
        return None if action[1] == "None" else ("reset", f"the driver asked for: {action[1]}")
    for urgency, meanings in CODES.items():
        if code in meanings:
            return urgency, meanings[code]
    return "watch", "a code that we do not know"


def _shows_reset(line: str, address: str) -> bool:
    if xid := XID.search(line):
        # A change to any other recovery action is an error, and does not come here.
        return int(xid[2]) == RECOVERY_CODE and _address(xid[1]) == address
    if found := BACK_ON_THE_BUS.search(line):
        return _address(found[1]) == address
    return DRIVER_LOADS.search(line) is not None


def _address(slot: str) -> str:
    return sysfs_address(f"{slot}.0")
