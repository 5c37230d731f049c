"""Checks of marginal links, of RoCE's flow control, and of the soak."""

from __future__ import annotations

from ..evidence import DEVICE, READ
from .check import About, Check


class LinkCheck(Check):
    """Links and flow control"""

    BIT_ERRORS = (
        "bit_errors",
        About(
            means="A link's bit-error rate is high",
            remedy="Clean or replace the cable, then clear the counters with `mlxlink --pc`",
            fault_kind="hardware",
            evidence=DEVICE,
        ),
    )
    OPTICS = (
        "optics",
        About(
            means="A transceiver's light level, temperature or supply is outside the range that it states",
            remedy="Clean the connectors, or replace the transceiver",
            fault_kind="hardware",
            evidence=DEVICE,
        ),
    )
    LINK_FLAPS = (
        "link_flaps",
        About(
            means="A link has gone down often since boot, or at least once during a soak test",
            remedy="Reseat or replace the cable",
            fault_kind="hardware",
            evidence=DEVICE,
        ),
    )
    ROCE_QOS = (
        "roce_qos",
        About(
            means="RoCE ports differ in their trust mode, DSCP, PFC or ECN settings",
            remedy="Give all ports the same settings, and make them last across reboots",
            fault_kind="configuration",
            evidence=READ,
        ),
    )
    TRAFFIC_CLASS = (
        "traffic_class",
        About(
            means="NCCL's traffic does not use the priority on which PFC or ECN is enabled",
            remedy="Set `NCCL_IB_TC`",
            fault_kind="configuration",
        ),
    )
    INCAST = (
        "incast",
        About(
            means="Packets are lost when several ports send to one",
            remedy="Check PFC, ECN and the buffers on the switch",
            fault_kind="configuration",
            layer="fabric",
        ),
    )
    SOAK = (
        "soak",
        About(
            means="A port or a host slowed down or failed during the soak test",
            remedy="Read the host's and the switch's logs for that time",
            fault_kind="hardware",
            layer="fabric",
        ),
    )
