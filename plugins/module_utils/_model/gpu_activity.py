"""What a node's GPUs are doing at one moment."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class GpuActivity:
    """What a GPU is doing. A field is None where the driver does not tell."""

    address: str
    index: int
    use_percent: float | None = None
    clock_mhz: float | None = None
    power_w: float | None = None
    power_limit_w: float | None = None
    # For how long in all it has been slowed down for heat, or by its power supply.
    slowed_seconds: float | None = None
    pids: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class Activity:
    gpus: list[GpuActivity] = field(default_factory=list)
    # The processes that the driver lists as computing.
    pids: list[int] = field(default_factory=list)
