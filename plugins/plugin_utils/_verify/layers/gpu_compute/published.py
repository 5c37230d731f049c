"""Floors for a GPU's speed, from what others have published of healthy ones. docs/gpu-compute.md has the sources."""

from __future__ import annotations

from typing import NamedTuple

# The published runs had other data and shapes. gpu-fryer's inputs are all positive, and so draw less power than ours.
SPEED_SHARE = 0.70
# The published copies ran in tuned kernels, and ours is the driver's. DCGM passes an H100 at 66 % of this figure.
MEMORY_SHARE = 0.60


class Published(NamedTuple):
    # The power limit with which the GPU ships.
    watts: int
    # The sustained speed in BF16.
    tflop_s: int | None
    # Bytes read plus bytes written.
    memory_gbyte_s: int


# By PCI device id.
PUBLISHED = {
    "0x20b2": Published(watts=400, tflop_s=270, memory_gbyte_s=1737),  # A100 SXM 80 GB
    "0x2330": Published(watts=700, tflop_s=730, memory_gbyte_s=2900),  # H100 SXM
    "0x2331": Published(watts=350, tflop_s=None, memory_gbyte_s=1704),  # H100 PCIe
    "0x2335": Published(watts=700, tflop_s=None, memory_gbyte_s=4010),  # H200
    "0x2901": Published(watts=1000, tflop_s=None, memory_gbyte_s=6000),  # B200
    "0x2941": Published(watts=1200, tflop_s=1550, memory_gbyte_s=6712),  # GB200
    "0x26b9": Published(watts=350, tflop_s=None, memory_gbyte_s=776),  # L40S
    "0x74a1": Published(watts=750, tflop_s=552, memory_gbyte_s=3997),  # MI300X
}


def published_for(device_id: str | None, power_limit_watts: float | None) -> Published | None:
    """Return the published figures for a GPU model, if there are any.

    They do not apply under a lowered power limit, or where the limit is hidden, as in a guest's share of a GPU.
    """
    figures = PUBLISHED.get(device_id or "")
    return figures if figures and (power_limit_watts or 0) >= figures.watts else None
