"""What the check between jobs expects of a node, besides the saved plan."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .state import STATE_DIRECTORY, STATE_FORMAT

HEALTH_PROGRAM = "/usr/local/sbin/gpufabric-health"
SAVED_STANDARD = STATE_DIRECTORY / "health.json"


@dataclass(frozen=True)
class Standard:
    """The best that the node has been seen to have."""

    gpus: list[str] = field(default_factory=list)
    # By RDMA port.
    rates_gbit_s: dict[str, float] = field(default_factory=dict)
    # By RDMA port, and by a GPU's address.
    pcie_widths: dict[str, int] = field(default_factory=dict)
    # The speeds are only by RDMA port, because an idle GPU lowers its own.
    pcie_speeds_gt_s: dict[str, float] = field(default_factory=dict)
    # The bridges between GPUs and their peers on which ACS redirects nothing.
    direct_bridges: list[str] = field(default_factory=list)
    has_gpudirect: bool = False
    timeout_seconds: float = 1.5
    format: int = STATE_FORMAT

    def raised_to(self, now: Standard) -> Standard:
        """Return the better of both standards in each respect, so that a run on a faulty node does not lower it."""
        return Standard(
            gpus=now.gpus if len(now.gpus) >= len(self.gpus) else self.gpus,
            rates_gbit_s=_best(self.rates_gbit_s, now.rates_gbit_s),
            pcie_widths=_best(self.pcie_widths, now.pcie_widths),
            pcie_speeds_gt_s=_best(self.pcie_speeds_gt_s, now.pcie_speeds_gt_s),
            direct_bridges=sorted({*self.direct_bridges, *now.direct_bridges}),
            has_gpudirect=self.has_gpudirect or now.has_gpudirect,
            timeout_seconds=now.timeout_seconds,
        )


def _best(earlier: dict[str, Any], now: dict[str, Any]) -> dict[str, Any]:
    return {name: max(earlier.get(name, 0), now.get(name, 0)) for name in sorted({*earlier, *now})}
