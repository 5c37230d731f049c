"""A node's RDMA ports."""

from __future__ import annotations

from dataclasses import dataclass, field

from .pci import PciDevice

AMAZON, MELLANOX = "0x1d0f", "0x15b3"


@dataclass(frozen=True)
class Gid:
    index: int
    gid: str
    type: str | None = None
    netdev: str | None = None


@dataclass(frozen=True)
class RdmaPort:
    name: str
    device: str
    port: int
    state: str | None
    link_layer: str | None
    physical_state: str | None = None
    rate_gbit_s: float | None = None
    subnet_prefix: str | None = None
    gids: list[Gid] = field(default_factory=list)
    netdev: str | None = None
    firmware: str | None = None
    pci: PciDevice | None = None
    nvswitch_management: bool = False
    open_error: str | None = None
    # A sub-device for managing the subnet, such as ConnectX-8's smi0. Programs cannot open it.
    management_only: bool = False
    subnet_manager_lid: int | None = None
    # This is equal for the ports of one adapter, even where it shows itself in several PCI slots.
    adapter_guid: str | None = None
    # On InfiniBand, its table up to the last key in use. Zero is an empty entry.
    partition_keys: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class RdmaFacts:
    ports: list[RdmaPort] = field(default_factory=list)
    adapters_without_driver: list[PciDevice] = field(default_factory=list)
    verbs_loaded: bool = True


def is_efa(pci: PciDevice | None) -> bool:
    return pci is not None and is_efa_id(pci.vendor_id or "", pci.device_id or "")


def is_efa_id(vendor: str, device: str) -> bool:
    return vendor == AMAZON and device.startswith("0xefa")


@dataclass(frozen=True)
class Counters:
    values: dict[str, int] = field(default_factory=dict)
    unreadable: list[str] = field(default_factory=list)
    # What the node does not offer, because ethtool is not installed or the interface keeps no statistics.
    unavailable: list[str] = field(default_factory=list)
