"""What a node can learn of the switches that it is cabled to."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Neighbour:
    """The far end of a cable."""

    # The switch's chassis ID or GUID. Names can repeat, and this does not.
    identity: str
    name: str | None = None
    port: str | None = None


@dataclass(frozen=True)
class CablingFacts:
    # The node's name in Slurm.
    short_name: str | None = None
    has_slurm: bool = False
    # The neighbours that LLDP has heard, by interface.
    lldp: dict[str, list[Neighbour]] = field(default_factory=dict)
    # By InfiniBand port: its switch, and the GUID of its subnet manager.
    infiniband: dict[str, Neighbour] = field(default_factory=dict)
    subnet_managers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class LeafQuery:
    """A query for the uplinks of the InfiniBand switch that this port of the node is cabled to."""

    device: str
    port: int
    # The switch's ports that are known to lead to hosts.
    host_ports: list[int]


@dataclass(frozen=True)
class SwitchQuery:
    """What one node asks on behalf of the whole cluster."""

    leaves: list[LeafQuery] = field(default_factory=list)
    slurm: bool = False


@dataclass(frozen=True)
class Uplink:
    switch: Neighbour
    rate_gbit_s: float | None


@dataclass(frozen=True)
class SlurmSwitch:
    name: str
    # The level is zero for a leaf.
    level: int
    # A leaf's nodes, or the switches under any other.
    children: list[str]


@dataclass(frozen=True)
class SwitchAnswer:
    # Each leaf's uplinks, by its identity. A leaf that did not answer in full is left out.
    uplinks: dict[str, list[Uplink]] = field(default_factory=dict)
    slurm: list[SlurmSwitch] = field(default_factory=list)


@dataclass(frozen=True)
class Hop:
    """An InfiniBand switch on a route."""

    identity: str
    name: str
    lid: int
    entry_port: int
    exit_port: int


@dataclass(frozen=True)
class PortLoad:
    """What the counters of a switch's port show."""

    # The traffic just now, in the port's busier direction.
    gbit_s: float
    # The error counters that are not zero.
    errors: dict[str, int] = field(default_factory=dict)
