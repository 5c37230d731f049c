"""Checks of traffic between ports."""

from __future__ import annotations

from ..evidence import DEVICE
from .check import About, Check


class FabricCheck(Check):
    """The fabric"""

    WRITE_BANDWIDTH = (
        "write_bandwidth",
        About(
            means="RDMA bandwidth is too low on a port, on a path or in the whole cluster, or the test failed",
            remedy="Check the cable and switch port. Run `ibdiagnet`",
            fault_kind="hardware",
            layer="fabric",
        ),
    )
    WRITE_LATENCY = (
        "write_latency",
        About(
            means="RDMA latency is too high on a port or on a path",
            remedy="Check the cable, and the CPU's power saving",
            fault_kind="hardware",
            layer="fabric",
        ),
    )
    TCP_BANDWIDTH = (
        "tcp_bandwidth",
        About(
            means="TCP bandwidth is too low on an interface, on a path or in the whole cluster, or the test failed",
            remedy="Check the cable and switch port",
            fault_kind="hardware",
            layer="fabric",
        ),
    )
    GPUDIRECT_BANDWIDTH = (
        "gpudirect_bandwidth",
        About(
            means="RDMA is slow with GPU memory, although it is not with host memory",
            remedy="Check nvidia-peermem, the IOMMU and ACS",
            fault_kind="configuration",
            layer="gpudirect",
        ),
    )
    CROSS_RAIL = (
        "cross_rail",
        About(
            means="RDMA traffic from one rail does not reach another",
            remedy="Route between the rails, or set `NCCL_CROSS_NIC` to 0",
            fault_kind="configuration",
            layer="fabric",
        ),
    )
    CONGESTION = (
        "congestion",
        About(
            means="The fabric is slow only while many flows share it",
            remedy="Check oversubscription and flow control",
            fault_kind="configuration",
            layer="fabric",
        ),
    )
    UPLINKS = (
        "uplinks",
        About(
            means="A switch's uplinks carry less than those of comparable switches, or less than their design",
            remedy="Check the switch that the finding names. See [Blame](blame.md)",
            fault_kind="hardware",
            layer="fabric",
        ),
    )
    HASH_COLLISIONS = (
        "hash_collisions",
        About(
            means="Flows with few queue pairs collide on the uplinks",
            remedy="Use adaptive routing, or more queue pairs",
            fault_kind="configuration",
            layer="fabric",
        ),
    )
    LINK_ERRORS = (
        "link_errors",
        About(
            means="A port's physical error counters rose during the test",
            remedy="Clean or replace the cable",
            fault_kind="hardware",
            layer="fabric",
            evidence=DEVICE,
        ),
    )
    PACKET_LOSS = (
        "packet_loss",
        About(
            means="A port's counters of drops or retransmissions rose during the test",
            remedy="Check PFC, ECN and the MTU",
            fault_kind="configuration",
            layer="fabric",
        ),
    )
    COUNTERS = (
        "counters",
        About(
            means="A port's counters could not be read",
            remedy="Install ethtool",
            fault_kind=None,
            layer="fabric",
        ),
    )
