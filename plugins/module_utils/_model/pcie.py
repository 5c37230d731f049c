"""The IOMMU and ACS between a node's GPUs and their peers."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

from .boot import BootFacts
from .pci import PciDevice

# Request redirect, completion redirect and egress control: the bits that the kernel clears for peer traffic.
REDIRECT_BITS = 0x2C
# An idle GPU lowers its link to this speed or less, and some then lower its width too.
IDLE_GPU_GT_S = 5.0


@dataclass(frozen=True)
class Machine:
    # "intel", "amd", "arm", or None when unknown.
    cpu_maker: str | None = None
    cpu_count: int = 1
    guest: bool = False
    # The PCI addresses that it holds for virtual machines.
    passed_through: list[str] = field(default_factory=list)
    # The most that a lane to the CPU can do, for the models that are known to be slower than their GPUs.
    cpu_pcie_gt_s: float | None = None


@dataclass(frozen=True)
class PcieFacts:
    machine: Machine = field(default_factory=Machine)
    # By device: its IOMMU group's type. A device with no IOMMU is absent.
    iommu_types: dict[str, str] = field(default_factory=dict)
    # By bridge: its ACS control word. A bridge without ACS is absent.
    acs_controls: dict[str, int] = field(default_factory=dict)
    unreadable_bridges: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class PcieSurvey:
    gpus: list[PciDevice]
    # The PCI function of each RDMA port, by the port's name.
    ports: dict[str, PciDevice]
    pcie: PcieFacts
    boot: BootFacts = field(default_factory=BootFacts)
    # This is None on a node that was never provisioned.
    saved_rails: list[str] | None = None


def crossed_bridges(gpus: Sequence[PciDevice], rails: Sequence[PciDevice]) -> frozenset[str]:
    """Return the bridges that traffic between these GPUs and rails crosses.

    Traffic turns at the lowest switch that two devices share, so the bridges above it do not matter.
    """
    return _crossed(tuple(tuple(gpu.path) for gpu in gpus), tuple(tuple(rail.path) for rail in rails))


@functools.lru_cache
def _crossed(gpus: tuple[tuple[str, ...], ...], rails: tuple[tuple[str, ...], ...]) -> frozenset[str]:
    crossed: set[str] = set()
    for one, other in [*itertools.combinations(gpus, 2), *itertools.product(gpus, rails)]:
        crossed |= set(one[:-1]) ^ set(other[:-1])
    return frozenset(crossed)
