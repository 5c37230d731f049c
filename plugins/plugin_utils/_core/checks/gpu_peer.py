"""Checks of a host's GPU links and copies."""

from __future__ import annotations

from ..evidence import READ
from .check import About, Check


class GpuPeerCheck(Check):
    """Between GPUs"""

    NVLINK = (
        "nvlink",
        About(
            means="NVLinks or xGMI links are down or slow",
            remedy="Reset the GPU. Check the fabric manager",
            fault_kind="hardware",
            layer="gpu_peer",
            evidence=READ,
        ),
    )
    PEER_ACCESS = (
        "peer_access",
        About(
            means="GPUs cannot reach each other's memory",
            remedy="Check the fabric manager and the driver's options",
            fault_kind="configuration",
            layer="gpu_peer",
            evidence=READ,
        ),
    )
    HOST_COPY = (
        "host_copy",
        About(
            means="A GPU copies slowly to or from host memory",
            remedy="Check the GPU's PCIe link, and any throttling that the finding reports",
            fault_kind="hardware",
            layer="gpu_peer",
        ),
    )
    PEER_COPY = (
        "peer_copy",
        About(
            means="Copies between GPUs are slow, for one GPU or for one pair",
            remedy="Check the NVLinks and the cooling",
            fault_kind="hardware",
            layer="gpu_peer",
        ),
    )
