"""Read the server around the GPUs, from sysfs and /proc."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from .._model.chassis import Chassis, Disk, MemoryErrors, PcieErrors
from .._model.jobs import cpu_set
from .._model.pci import PciDevice
from .._system.sysfs import SYS, read_integer, read_number, read_text
from .processes import PROC

# Logs, images and temporary files may each have a file system of their own.
SYSTEM_FOLDERS = ("/", "/var", "/tmp")
# What makers leave in a field that they do not fill.
PLACEHOLDER = re.compile(r"not (specified|applicable|available)|to be filled.*|default string|none|0+|0123456789\d*")


def read_chassis(devices: Iterable[PciDevice], sys: Path = SYS, proc: Path = PROC) -> Chassis:
    memory = re.search(r"^MemTotal:\s*(\d{1,20}) kB", read_text(proc / "meminfo") or "", re.MULTILINE)
    return Chassis(
        model=_dmi(sys, "product_name"),
        # This is the serial number on the label, which the maker's support asks for.
        serial=_dmi(sys, "product_serial") or _dmi(sys, "chassis_serial"),
        bios_version=_dmi(sys, "bios_version"),
        memory_bytes=int(memory[1]) * 1024 if memory else None,
        cpus=len(cpu_set(read_text(sys / "devices/system/cpu/online") or "")) or None,
        uptime_seconds=read_number(proc / "uptime"),
        memory_errors=_memory_errors(sys),
        pcie_errors=_pcie_errors(devices, sys),
        disks=read_disks(SYSTEM_FOLDERS),
    )


def read_disks(folders: Sequence[str]) -> list[Disk]:
    """Return the folders' file systems, each once. Read-only ones are left out, because they are full by design."""
    disks: dict[int, Disk] = {}
    for folder in folders:
        with contextlib.suppress(OSError):
            usage = os.statvfs(folder)
            if usage.f_blocks and not usage.f_flag & os.ST_RDONLY:
                disk = Disk(folder, usage.f_bavail * usage.f_frsize, usage.f_blocks * usage.f_frsize)
                disks.setdefault(os.stat(folder).st_dev, disk)
    return list(disks.values())


def _dmi(sys: Path, name: str) -> str | None:
    text = read_text(sys / "class/dmi/id" / name)
    return None if text is None or PLACEHOLDER.fullmatch(text.lower()) else text


def _memory_errors(sys: Path) -> MemoryErrors | None:
    controllers = sorted((sys / "devices/system/edac/mc").glob("mc[0-9]*"))
    if not controllers:
        return None
    modules = []
    for controller in controllers:
        for counter in sorted(controller.glob("*/dimm_[cu]e_count")):
            if read_integer(counter):
                modules.append(read_text(counter.with_name("dimm_label")) or f"{controller.name} {counter.parent.name}")
    return MemoryErrors(
        corrected=sum(read_integer(controller / "ce_count") or 0 for controller in controllers),
        uncorrected=sum(read_integer(controller / "ue_count") or 0 for controller in controllers),
        modules=list(dict.fromkeys(modules)),
    )


def _pcie_errors(devices: Iterable[PciDevice], sys: Path) -> dict[str, PcieErrors]:
    errors = {}
    for address in sorted({step for device in devices for step in device.path}):
        folder = sys / "bus/pci/devices" / address
        texts = [read_text(folder / f"aer_dev_{severity}") for severity in ("correctable", "nonfatal", "fatal")]
        if any(texts):
            errors[address] = PcieErrors(*(_counts(text or "") for text in texts))
    return errors


def _counts(text: str) -> dict[str, int]:
    """Return the AER counts that are not zero.

    The total is kept only if it is alone, as one report may name several.
    """
    counts = {name: int(count) for name, count in re.findall(r"^(.*?\S) +([1-9]\d{0,19})$", text, re.MULTILINE)}
    return {name: count for name, count in counts.items() if not name.startswith("TOTAL_")} or counts
