"""A PCIe bridge's Access Control Services register, through the config space in sysfs."""

from __future__ import annotations

import errno
import os
from pathlib import Path

from .._system.sysfs import SYS

ACS_CAPABILITY = 0x000D
CONTROL_WORD = 6
FIRST_EXTENDED_CAPABILITY = 0x100
# Without CAP_SYS_ADMIN, the config file ends at this offset.
PRIVILEGED_OFFSET = 0x40


def read_control(bridge: str, sys: Path = SYS) -> int | None:
    """Return a bridge's ACS control word, or None if it has no ACS.

    Raise OSError when the register cannot be read, which does not mean that ACS is off.
    """
    with _config(bridge, sys).open("rb", buffering=0) as config:
        offset = _control_offset(config.fileno())
        return None if offset is None else _read(config.fileno(), offset, 2)


def write_control(bridge: str, control: int, sys: Path = SYS) -> None:
    with _config(bridge, sys).open("r+b", buffering=0) as config:
        offset = _control_offset(config.fileno())
        if offset is not None:
            os.pwrite(config.fileno(), control.to_bytes(2, "little"), offset)


def _config(bridge: str, sys: Path) -> Path:
    return sys / "bus/pci/devices" / bridge / "config"


def _read(config: int, offset: int, size: int) -> int:
    return int.from_bytes(os.pread(config, size, offset), "little")


def _control_offset(config: int) -> int | None:
    if not os.pread(config, 1, PRIVILEGED_OFFSET):
        raise OSError(errno.EPERM, "only root can read it")
    offset, seen = FIRST_EXTENDED_CAPABILITY, set()
    while offset >= FIRST_EXTENDED_CAPABILITY and offset not in seen:
        seen.add(offset)
        header = _read(config, offset, 4)
        if header & 0xFFFF == ACS_CAPABILITY:
            return offset + CONTROL_WORD
        offset = header >> 20 & 0xFFC
    return None
