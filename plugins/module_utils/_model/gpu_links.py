"""What joins a node's GPUs to each other and to other nodes' GPUs: NVLink or xGMI. A GPU is named by its address."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class GpuPair:
    one: str
    other: str
    # How many links join them, directly or through switches.
    links: int = 0
    # The driver's word for the way between them, such as NV18 or SYS. Pairs with one word are alike.
    path: str = ""
    # The driver's word, when one cannot reach the other's memory.
    no_access: str | None = None


@dataclass(frozen=True)
class Interconnect:
    pairs: list[GpuPair] = field(default_factory=list)
    # What each active link of a GPU carries, in GB/s one way. 0 where we do not know the figure.
    link_rates: dict[str, list[float]] = field(default_factory=dict)
    error: str | None = None


@dataclass(frozen=True)
class LinkCounters:
    # The time of the reading, by the node's monotonic clock.
    read_at_seconds: float = 0
    # The counters by GPU, then by name. Any rise of a critical one is a fault, and of the others only a fast rise.
    critical: dict[str, dict[str, int]] = field(default_factory=dict)
    correctable: dict[str, dict[str, int]] = field(default_factory=dict)
    error: str | None = None


@dataclass(frozen=True)
class Imex:
    """The service through which the nodes of an NVLink clique share GPU memory."""

    runs: bool = False
    has_channel: bool = False
    peers: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class GpuFabric:
    switches: int = 0
    manager_runs: bool = False
    imex: Imex = field(default_factory=Imex)
