"""What an RDMA port knows about its cable, and how a RoCE port treats its traffic."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

Quantity = Literal["receive_power", "transmit_power", "temperature", "bias_current", "voltage"]
Trust = Literal["dscp", "pcp"]


@dataclass(frozen=True)
class Gauge:
    """A transceiver's reading for each lane, or one for all, with the range that the transceiver itself gives."""

    quantity: Quantity
    values: list[float]
    low: float
    high: float


@dataclass(frozen=True)
class Signal:
    # Bit-error rates before and after correction, over the time since the counters were cleared.
    raw_ber: float | None = None
    ber: float | None = None
    minutes: float | None = None
    gauges: list[Gauge] = field(default_factory=list)
    # The part number of the cable or the transceiver.
    part_number: str | None = None
    serial: str | None = None
    # What mlxlink itself finds wrong with the link.
    verdict: str | None = None
    # Each value that we do not know, and the version of the tool that printed it.
    unread: list[str] = field(default_factory=list)
    tool_version: str | None = None


@dataclass(frozen=True)
class Qos:
    """A RoCE port's QoS settings. A field is None where the adapter does not tell."""

    trust: Trust | None = None
    # The priority of each of the 64 DSCP values, where DSCP is trusted.
    priorities: list[int] = field(default_factory=list)
    # The priorities that have PFC, and those on which the adapter both sends and obeys congestion notices.
    pfc: list[int] | None = None
    ecn: list[int] | None = None
    # This overrides the traffic class that a program asks for.
    forced_class: int | None = None
    # Why PFC is unknown.
    error: str | None = None
    # The error only says that no tool for it is installed.
    lacks_tool: bool = False


@dataclass(frozen=True)
class Link:
    # The adapter's own interface, under any bond or VLAN. Only RoCE ports have one, and a `qos`.
    interface: str | None = None
    qos: Qos | None = None
    # How often it has gone down since boot.
    downs: int | None = None
    uptime_seconds: int | None = None
    # This is None, with no error, where no tool can read the signal.
    signal: Signal | None = None
    signal_error: str | None = None
