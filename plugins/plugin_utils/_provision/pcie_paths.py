"""Which bridges and IOMMU groups lie on the ways between a node's GPUs and their peers."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ...module_utils._model.pci import DISTANCES, PciDevice, distance
from ...module_utils._model.pcie import REDIRECT_BITS, PcieFacts, PcieSurvey, crossed_bridges

IommuMode = Literal["translating", "unknown", "passthrough", "off"]

TRANSLATING = ("DMA", "DMA-FQ")


@dataclass(frozen=True)
class PeerPaths:
    facts: PcieFacts
    gpus: list[PciDevice]
    rails: list[PciDevice]

    @functools.cached_property
    def crossed(self) -> frozenset[str]:
        return crossed_bridges(self.gpus, self.rails)

    @property
    def acs_bridges(self) -> dict[str, int]:
        crossed = self.crossed
        return {bridge: control for bridge, control in self.facts.acs_controls.items() if bridge in crossed}

    @property
    def redirecting(self) -> list[str]:
        return [bridge for bridge, control in self.acs_bridges.items() if control & REDIRECT_BITS]

    @property
    def unreadable(self) -> list[str]:
        return sorted(self.crossed.intersection(self.facts.unreadable_bridges))

    @property
    def iommu(self) -> IommuMode | None:
        """Return the worst IOMMU mode among the GPUs and rails, or None on a node without a GPU."""
        types = {self.facts.iommu_types.get(device.address) for device in (*self.gpus, *self.rails)} - {None}
        if not self.gpus:
            return None
        if types.intersection(TRANSLATING):
            return "translating"
        if not types:
            return "off"
        return "passthrough" if types == {"identity"} else "unknown"


def peer_paths(survey: PcieSurvey, rails: Sequence[str] | None) -> PeerPaths:
    """Return the paths between the GPUs and the rails. Without a plan, the ports nearest to the GPUs count as rails."""
    names = survey.saved_rails if rails is None else rails
    if names is None:
        names = [name for gpu in survey.gpus for name in _nearest(gpu, survey.ports)]
    return PeerPaths(survey.pcie, survey.gpus, [device for name, device in survey.ports.items() if name in names])


def _nearest(gpu: PciDevice, ports: dict[str, PciDevice]) -> list[str]:
    far = {name: DISTANCES.index(distance(gpu, device)) for name, device in ports.items()}
    return [name for name in far if far[name] == min(far.values())]
