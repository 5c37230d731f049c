"""Read `nvidia-smi -q -x`. Unlike a query by field, it does not fail on a driver that lacks one."""

from __future__ import annotations

import re
from dataclasses import replace
from xml.etree import ElementTree

from .._model.gpu import DriverStatus, GpuStatus
from .._model.pci import sysfs_address
from . import nvidia_smi_values as printed
from .output import OutputError, clean_lines, unexpected

THROTTLES = ("thermal", "power", "hw_slowdown")
NO_CLUSTER = "00000000-0000-0000-0000-000000000000"
# By the name of a row under Health: the values that show health, and those that show a fault.
FABRIC_HEALTH = {
    "summary": ("Healthy", "Unhealthy|Limited Capacity"),
    "bandwidth": ("Full", "Degraded"),
    "route_unhealthy": ("False", "True"),
}
# Drivers from 535 on use the first name.
THROTTLE_SECTIONS = ("clocks_event_reasons", "clocks_throttle_reasons")


def parse_gpu_status(text: str) -> DriverStatus:
    document = "\n".join(clean_lines(text))
    if "<nvidia_smi_log" not in document:
        raise unexpected(text, "XML from nvidia-smi")
    try:
        # Parse from the root element on, so that no declaration before it is acted on.
        root = ElementTree.fromstring(document[document.index("<nvidia_smi_log") :])
    except ElementTree.ParseError as error:
        raise OutputError(f"The XML from nvidia-smi is damaged or cut off: {error}.") from None
    gpus = root.findall("gpu")
    if not gpus or not all(re.fullmatch(printed.BUS_ID, gpu.get("id", "")) for gpu in gpus):
        raise OutputError("The XML from nvidia-smi does not give its GPUs' addresses.")
    return DriverStatus(
        driver_version=_version(root, "kmd_version", "driver_version"),
        cuda_version=_version(root, "cuda_umd_version", "cuda_version"),
        gpus=[_gpu(gpu) for gpu in gpus],
    )


def _gpu(gpu: ElementTree.Element) -> GpuStatus:
    link = "pci/pci_gpu_link_info"
    cluster = _text(gpu, "fabric/clusterUuid")
    in_cluster = cluster not in (None, NO_CLUSTER)
    return replace(
        _HealthReader(gpu).read(),
        name=_text(gpu, "product_name"),
        uuid=_text(gpu, "uuid"),
        serial=_text(gpu, "serial"),
        vbios=_text(gpu, "vbios_version"),
        mig=_text(gpu, "mig_mode/current_mig") == "Enabled",
        memory_mib=_number(gpu, "fb_memory_usage/total"),
        free_memory_mib=_number(gpu, "fb_memory_usage/free"),
        cluster_uuid=cluster if in_cluster else None,
        clique_id=_text(gpu, "fabric/cliqueId") if in_cluster else None,
        pcie_generation=_number(gpu, f"{link}/pcie_gen/current_link_gen"),
        pcie_max_generation=_number(gpu, f"{link}/pcie_gen/max_link_gen"),
        pcie_width=_number(gpu, f"{link}/link_widths/current_link_width"),
        pcie_max_width=_number(gpu, f"{link}/link_widths/max_link_width"),
        pcie_replays=_number(gpu, "pci/replay_counter"),
    )


class _HealthReader:
    def __init__(self, gpu: ElementTree.Element) -> None:
        self._gpu, self._values = gpu, printed.Values()

    def read(self) -> GpuStatus:
        # A GPU that has stopped answering shows it here, whichever of the other fields it has.
        self._known("temperature/gpu_temp", r"-?[0-9]{1,3} C")
        # A section that fails as a whole is printed with a text and no rows.
        for section in (*THROTTLE_SECTIONS, "remapped_rows", "ecc_errors", "fabric"):
            self._known(section, "")
        status = self._known("fabric/status", printed.FABRIC_STATUS)
        state = self._known("fabric/state", printed.FABRIC_STATE)
        flags = self._flags("gpu_reset_status/reset_required", "gpu_reset_status/drain_and_reset_recommended")
        action = self._known("gpu_recovery_action", printed.RECOVERY_ACTION)
        pending = self._flags("remapped_rows/remapped_row_pending", "retired_pages/pending_retirement")
        return GpuStatus(
            address=sysfs_address(self._gpu.get("id", "")),
            fabric_state=self._values.fabric_state(state, status),
            fabric_status=status,
            fabric_faults=self._fabric_faults(),
            throttles=self._throttles(),
            recovery_action=printed.recovery_action(action, flags),
            uncorrectable_errors=self._uncorrectable_errors(),
            remap_pending="Yes" in pending,
            remap_failed="Yes" in self._flags("remapped_rows/remapped_row_failure", "ecc_errors/unrepairable_memory"),
            sram_worn_out="Yes" in self._flags("ecc_errors/aggregate/sram_threshold_exceeded"),
            # These come last, because the lines above add to them.
            fault=self._values.fault,
            unread=self._values.unread,
        )

    def _fabric_faults(self) -> list[str]:
        faults = []
        for row, (good, bad) in FABRIC_HEALTH.items():
            value = self._known(f"fabric/health/{row}", f"{good}|{bad}")
            if value not in (None, good):
                faults.append(f"{row}: {value}")
        return faults

    def _throttles(self) -> list[str]:
        if all(self._gpu.find(section) is None for section in THROTTLE_SECTIONS):
            self._values.unread.append(f"{THROTTLE_SECTIONS[0]} is missing")
        active = []
        for section in THROTTLE_SECTIONS:
            for row in self._gpu.findall(f"{section}/*"):
                reason = row.tag.partition("_reason_")[2]
                if any(word in reason for word in THROTTLES) and self._value(row, printed.THROTTLE) == "Active":
                    active.append(reason)
        return active

    def _uncorrectable_errors(self) -> int | None:
        """Return the sum of the volatile counts. The aggregate ones include errors that a remap has fixed for good."""
        # GPUs before Ampere count double-bit errors, and have a total.
        counters = self._gpu.findall("ecc_errors/volatile/double_bit/total")
        counters += [row for row in self._gpu.findall("ecc_errors/volatile/*") if "_uncorrectable" in row.tag]
        if not counters and self._gpu.findtext("ecc_errors", "").strip() not in printed.NO_VALUE:
            self._values.unread.append("the count of uncorrectable ECC errors is missing")
        counts = [self._value(counter, printed.COUNT) for counter in counters]
        return printed.uncorrectable_errors(counts, ecc_mode=self._gpu.findtext("ecc_mode/current_ecc"))

    def _flags(self, *paths: str) -> list[str | None]:
        return [self._known(path, printed.YES_OR_NO) for path in paths]

    def _known(self, path: str, pattern: str) -> str | None:
        row = self._gpu.find(path)
        return None if row is None else self._value(row, pattern)

    def _value(self, row: ElementTree.Element, pattern: str) -> str | None:
        return self._values.known(row.tag, (row.text or "").strip(), pattern)


def _text(element: ElementTree.Element, path: str) -> str | None:
    text = (element.findtext(path) or "").strip()
    return None if text.strip("[]") in ("", "Insufficient Permissions", *printed.NO_VALUE) else text


def _version(root: ElementTree.Element, name: str, older_name: str) -> str | None:
    """Return a version by its newer name or its older. From driver 610 the older one's value may end in a note."""
    number = re.match(r"[\d.]+", _text(root, name) or _text(root, older_name) or "")
    return number.group() if number else None


def _number(element: ElementTree.Element, path: str) -> int | None:
    figure = printed.quantity(element.findtext(path))
    return None if figure is None else int(figure)
