"""Checks of what a host has and how it is set up, read without load."""

from __future__ import annotations

from ..evidence import DEVICE, GPU_FATAL, READ
from .check import About, Check


class PlatformCheck(Check):
    """The platform"""

    GPU_PRESENT = (
        "gpu_present",
        About(
            means="The host has no GPU",
            remedy="Check that `lspci` lists the GPUs",
            fault_kind="hardware",
            evidence=READ,
        ),
    )
    GPU_COUNT = (
        "gpu_count",
        About(
            means="The host has fewer GPUs than it should",
            remedy="Read the kernel's log, then power-cycle the host",
            fault_kind="hardware",
            evidence=READ,
        ),
    )
    GPU_SUPPORTED = (
        "gpu_supported",
        About(
            means="The host has only accelerators that the collection does not support, so it is `untested`",
            remedy="Verify the layer `fabric` alone",
            fault_kind=None,
        ),
    )
    GPU_HEALTH = (
        "gpu_health",
        About(
            means="A GPU has fallen off the bus, its driver asks for a reset, or its health could not be read",
            remedy="Reset the GPU, or power-cycle the host. See [GPUs](gpus.md#health)",
            fault_kind="hardware",
            evidence=GPU_FATAL,
        ),
    )
    XID = (
        "xid",
        About(
            means=(
                "The kernel's log has an Xid error of a GPU, or a fatal SXid of an NVSwitch. Xids that applications "
                "cause do not count"
            ),
            remedy="Reboot. If the error comes back, replace the GPU",
            fault_kind="hardware",
            evidence=GPU_FATAL,
        ),
    )
    GPU_MEMORY = (
        "gpu_memory",
        About(
            means="A GPU has uncorrectable ECC errors, or a row remap is pending or has failed",
            remedy="Reset the GPU. After a failed remap, replace it",
            fault_kind="hardware",
            evidence=GPU_FATAL,
        ),
    )
    GPU_SLOWDOWN = (
        "gpu_slowdown",
        About(
            means="A GPU is throttled because of heat or power",
            remedy="Check the cooling and the power supplies",
            fault_kind="hardware",
            evidence=DEVICE,
        ),
    )
    NVIDIA_SMI = (
        "nvidia_smi",
        About(
            means="The GPU driver, NVIDIA's or AMD's, does not answer",
            remedy="Repair the driver, or reset the GPU",
            fault_kind="configuration",
        ),
    )
    PCIE_LINK = (
        "pcie_link",
        About(
            means="A PCIe link is narrower or slower than it should be. On an idle GPU this is only a warning",
            remedy="Reseat the card",
            fault_kind="hardware",
            evidence=READ,
        ),
    )
    VERSION = (
        "version",
        About(
            means="A driver, firmware or other version differs from most hosts', or from the one that you declared",
            remedy="Install the same version on all hosts",
            fault_kind="configuration",
            evidence=READ,
        ),
    )
    FABRIC_MANAGER = (
        "fabric_manager",
        About(
            means="The NVLink fabric is not ready, or not healthy",
            remedy="Start NVIDIA's Fabric Manager. On B200 and later, load `mlx5_ib` and `ib_umad` first",
            fault_kind="configuration",
            evidence=READ,
        ),
    )
    NVLINK_CLIQUE = (
        "nvlink_clique",
        About(
            means="A host has left its rack's NVLink clique, or the rack is split",
            remedy="Check the rack's partitions, then reset the GPUs",
            fault_kind="configuration",
            evidence=READ,
        ),
    )
    IMEX = (
        "imex",
        About(
            means="The hosts of an NVLink clique cannot share GPU memory",
            remedy="See [GPUs](gpus.md#multi-node-nvlink)",
            fault_kind="configuration",
            evidence=READ,
        ),
    )
    GPUDIRECT_MECHANISM = (
        "gpudirect_mechanism",
        About(
            means="RDMA adapters cannot reach GPU memory, by either a peer memory module or DMA-BUF",
            remedy="See [GPUDirect](gpudirect.md)",
            fault_kind="configuration",
            evidence=READ,
        ),
    )
    PEERMEM_BOOT = (
        "peermem_boot",
        About(
            means="nvidia-peermem will not load at the next boot",
            remedy="See [GPUDirect](gpudirect.md)",
            fault_kind="configuration",
        ),
    )
    PEERMEM_PACKAGE = (
        "peermem_package",
        About(
            means="Installing a package was refused, because it would change the GPU driver",
            remedy="List packages of the driver's exact version in `nvidia_peermem_packages`",
            fault_kind="configuration",
        ),
    )
    IOMMU = (
        "iommu",
        About(
            means="The IOMMU translates the traffic between GPUs and adapters",
            remedy="Set `gpu_pcie_iommu`",
            fault_kind="configuration",
            evidence=READ,
        ),
    )
    ACS = (
        "acs",
        About(
            means="ACS on a PCIe bridge redirects a GPU's peer-to-peer traffic through the CPU",
            remedy="Set `gpu_pcie_acs`",
            fault_kind="configuration",
            evidence=READ,
        ),
    )
    KERNEL_OPTIONS = (
        "kernel_options",
        About(
            means="A change to the kernel's command line was refused",
            remedy="Follow the finding's remedy",
            fault_kind="configuration",
        ),
    )
    REBOOT = (
        "reboot",
        About(
            means="A change is waiting for a reboot, or was not in effect after one",
            remedy="Follow the finding's remedy",
            fault_kind="configuration",
            evidence=READ,
        ),
    )
    MEMLOCK = (
        "memlock",
        About(
            means=(
                "The limit on locked memory is low. Under 1 GiB this is a failure for slurmd, and for a "
                "`fabric_verify_user` other than root"
            ),
            remedy="Provision the host, then log in again or restart the service",
            fault_kind="configuration",
            evidence=READ,
        ),
    )
    NODE_HEALTH = (
        "node_health",
        About(
            means="The health check for use between jobs was installed, but the node does not pass it",
            remedy="See [the node's own check](node-health.md)",
            fault_kind="configuration",
        ),
    )
    SHARED_MEMORY = (
        "shared_memory",
        About(
            means="`/dev/shm` has under 1 GB free",
            remedy="Enlarge `/dev/shm`",
            fault_kind="configuration",
        ),
    )
    HOST_MEMORY = (
        "host_memory",
        About(
            means="The host's own memory has had an uncorrected error, or many corrected ones",
            remedy="Replace the memory module",
            fault_kind="hardware",
            evidence=DEVICE,
        ),
    )
    PCIE_ERRORS = (
        "pcie_errors",
        About(
            means="The PCIe link of a GPU, an adapter or a bridge above them has counted errors",
            remedy="Reseat the card and its riser, and reboot",
            fault_kind="hardware",
            evidence=DEVICE,
        ),
    )
    DISK = (
        "disk",
        About(
            means="A system disk is nearly full",
            remedy="Delete old logs, images and core files",
            fault_kind="configuration",
            evidence=READ,
        ),
    )
    HOST_SIZE = (
        "host_size",
        About(
            means="The host has less memory or fewer CPUs than most hosts of its model",
            remedy="Read the BMC's log, and compare the BIOS settings",
            fault_kind="hardware",
            evidence=READ,
        ),
    )
