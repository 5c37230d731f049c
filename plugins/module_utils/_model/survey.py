"""All that planning learns from one node: its survey, its earlier plan and its probes."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from .cabling import CablingFacts
from .gpu import GpuFacts
from .nccl import NcclFacts
from .network import ArpSettings, NetworkFacts
from .rdma import RdmaFacts
from .tenancy import Tenancy

# How a probe failed. A firewall can cause the first two, and RDMA would pass it. With the last, ARP got no answer,
# or the connection was made and then went wrong.
Silence = Literal["refused", "unanswered", "broken"]


@dataclass(frozen=True)
class SavedRail:
    name: str
    pci_address: str | None


@dataclass(frozen=True)
class SavedPlan:
    """The choice that an earlier run wrote on the node, so that a fault cannot quietly change it."""

    interface: str
    address: str
    family: str
    speed_gbit_s: float | None
    proven: bool
    rails: list[SavedRail]
    rails_named: bool
    # TCP proved no rail, so the ports were left to NCCL. That is not a choice of TCP.
    rails_left_open: bool = False
    format: int = 1


@dataclass(frozen=True)
class Listener:
    token: str
    # The TCP port on each address. A rail's socket is also tied to its netdev, as RoCE traffic is.
    ports: dict[str, int]
    rail_ports: dict[str, int]
    errors: dict[str, str] = field(default_factory=dict)
    # This key signs orders. Every peer learns the token, but not the key.
    key: str = ""


@dataclass(frozen=True)
class Survey:
    network: NetworkFacts
    rdma: RdmaFacts
    gpu: GpuFacts
    nccl: NcclFacts
    listener: Listener
    saved_plan: SavedPlan | None = None
    cabling: CablingFacts = field(default_factory=CablingFacts)
    # The ARP settings of the RoCE ports' interfaces.
    arp: dict[str, ArpSettings] = field(default_factory=dict)
    # The library's file of settings, whole and without our block.
    nccl_conf: str = ""
    site_nccl_conf: str = ""
    # The places for unpacked tools that we cannot write to, or run a program from.
    unfit_scratch_places: list[str] = field(default_factory=list)
    # Whether we are root on the node itself.
    is_operator: bool = True
    tenancy: Tenancy | None = None
    # The RDMA devices that we lack the right to open.
    withheld_devices: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Probe:
    address: str
    port: int
    token: str
    # This is set for a rail probe, which must leave by that RDMA port's own netdev and address.
    source_address: str | None = None
    source_interface: str | None = None


@dataclass(frozen=True)
class ProbeOrder:
    """An order for a node's listener to dial its peers."""

    token: str
    key: str
    probes: list[Probe]
    timeout_seconds: float
    # Where another node finds that listener. Neither field is set in an order for a node's own listener.
    address: str | None = None
    port: int | None = None


@dataclass(frozen=True)
class ProbeResult:
    address: str
    source_address: str | None = None
    error: str | None = None
    leaves_by: str | None = None
    # The remaining fields are only for a rail probe.
    silence: Silence | None = None
    # The MAC address that each of the node's interfaces has learnt for the peer's address.
    neighbours: dict[str, str] = field(default_factory=dict)
