"""Read from `nvidia-smi -q -x` how hard each GPU is working."""

from __future__ import annotations

from xml.etree import ElementTree

from .._model.gpu_activity import GpuActivity
from .._model.pci import sysfs_address
from .nvidia_smi_values import quantity

# The names of newer drivers come first.
_POWER = (
    "gpu_power_readings/average_power_draw",
    "gpu_power_readings/instant_power_draw",
    "gpu_power_readings/power_draw",
    "power_readings/power_draw",
)
_POWER_LIMIT = ("gpu_power_readings/current_power_limit", "power_readings/enforced_power_limit")
# The power cap is left out, because a healthy GPU under load reaches it.
_SLOWDOWNS = ("sw_therm_slowdown", "hw_therm_slowdown", "hw_power_brake")


def parse_activity(text: str) -> list[GpuActivity]:
    """Return each GPU's activity, or none for an unreadable document, which the reading of the GPUs' health reports."""
    try:
        root = ElementTree.fromstring(text[text.index("<nvidia_smi_log") :])
    except (ValueError, ElementTree.ParseError):
        return []
    return [_gpu(gpu, index) for index, gpu in enumerate(root.findall("gpu"))]


def _gpu(gpu: ElementTree.Element, index: int) -> GpuActivity:
    counters = [f"clocks_event_reasons_counters/clocks_event_reasons_counters_{name}" for name in _SLOWDOWNS]
    slowed_us = [count for path in counters if (count := _number(gpu, path)) is not None]
    pids = []
    for process in gpu.findall("processes/process_info"):
        pid = _number(process, "pid")
        if pid is not None and "C" in (process.findtext("type") or ""):
            pids.append(int(pid))
    return GpuActivity(
        address=sysfs_address(gpu.get("id", "")),
        index=index,
        use_percent=_number(gpu, "utilization/gpu_util"),
        clock_mhz=_number(gpu, "clocks/sm_clock"),
        power_w=_number(gpu, *_POWER),
        power_limit_w=_number(gpu, *_POWER_LIMIT),
        slowed_seconds=max(slowed_us) / 1e6 if slowed_us else None,
        pids=pids,
    )


def _number(element: ElementTree.Element, *paths: str) -> float | None:
    for path in paths:
        if (figure := quantity(element.findtext(path))) is not None:
            return figure
    return None
