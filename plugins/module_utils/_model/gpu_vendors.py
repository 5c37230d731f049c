"""The names that differ between GPU vendors. How a node reads its GPUs is in _host/gpu, a file for each vendor."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from .pci import PciDevice


@dataclass(frozen=True)
class PerftestFlags:
    """How perftest is told to use a GPU's memory. `--help` lists only those that it was built with."""

    by_index: str
    by_address: str | None
    dmabuf: str

    def arguments(self, *, index: int, address: str, dmabuf: bool, offered: Collection[str]) -> list[str] | None:
        """Return the flags that make perftest use this GPU, or None if a build with the `offered` flags cannot."""
        if self.by_address in offered:
            gpu = f"{self.by_address}={address}"
        elif self.by_index in offered:
            gpu = f"{self.by_index}={index}"
        else:
            return None
        if not dmabuf:
            return [gpu]
        return [gpu, self.dmabuf] if self.dmabuf in offered else None


@dataclass(frozen=True, eq=False)
class GpuVendor:
    name: str
    pci_vendor_id: str
    # A PCI function of this vendor is a GPU that jobs compute on if it has one of these classes or device ids.
    pci_classes: tuple[str, ...]
    pci_device_ids: tuple[str, ...]
    # The names of the vendor's compute stack and of the links between its GPUs.
    runtime: str
    link_name: str
    # The share of those links' nominal rate that a healthy copy or all-reduce beats.
    link_share: float
    # What an operator runs to see the GPUs.
    smi_tool: str
    # The collective library: its name, its file, and where packages put that outside the linker's path.
    library: str
    library_file: str
    library_folders: tuple[str, ...]
    # The library that multiplies matrices, and its files, the newest first. It lies in the same folders.
    blas: str
    blas_files: tuple[str, ...]
    # What the collective library reads: the node's file, and the one in a user's home. Keys begin with NCCL_ in both.
    settings_file: str
    user_settings_file: str
    # The collective benchmarks. Their binaries are named COLLECTIVE_perf for every vendor.
    tests: str
    tests_folders: tuple[str, ...]
    # The standard tool for measuring copies, where we can read its output.
    copy_tool: str | None
    perftest: PerftestFlags
    # The kernel module that must be loaded beside the driver for GPUDirect RDMA, where there is one.
    peer_memory_module: str | None
    # These hide GPUs from a process, so a benchmark runs without them.
    visibility_variables: tuple[str, ...]
    # With these set, a process numbers the GPUs as `Gpu.index` does.
    order_environment: Mapping[str, str]
    # The collective library refuses to start without these on some firmware.
    collective_environment: Mapping[str, str]
    # What a container needs: the kind in a Container Device Interface name, and the device nodes, as patterns.
    cdi_kind: str
    device_nodes: tuple[str, ...]
    kubernetes_resource: str


NVIDIA = GpuVendor(
    name="NVIDIA",
    pci_vendor_id="0x10de",
    pci_classes=("0x0300", "0x0302"),
    pci_device_ids=(),
    runtime="CUDA",
    link_name="NVLink",
    link_share=0.70,
    smi_tool="nvidia-smi",
    library="NCCL",
    library_file="libnccl.so.2",
    library_folders=("/usr/local/cuda/lib64",),
    blas="cuBLAS",
    blas_files=("libcublas.so.13", "libcublas.so.12", "libcublas.so.11"),
    settings_file="/etc/nccl.conf",
    user_settings_file=".nccl.conf",
    tests="nccl-tests",
    tests_folders=("/opt/nccl-tests/build", "/opt/nccl-tests/bin", "/opt/nccl_tests/build", "/opt/nccl_tests"),
    copy_tool="nvbandwidth",
    perftest=PerftestFlags(by_index="--use_cuda", by_address="--use_cuda_bus_id", dmabuf="--use_cuda_dmabuf"),
    peer_memory_module="nvidia-peermem",
    visibility_variables=("CUDA_VISIBLE_DEVICES",),
    # CUDA would number the GPUs fastest first.
    order_environment={"CUDA_DEVICE_ORDER": "PCI_BUS_ID"},
    collective_environment={},
    cdi_kind="nvidia.com/gpu",
    device_nodes=("/dev/nvidia*",),
    kubernetes_resource="nvidia.com/gpu",
)
AMD = GpuVendor(
    name="AMD",
    pci_vendor_id="0x1002",
    pci_classes=("0x1200",),
    # MI100, MI210 and MI250 call themselves display controllers, as a server's console adapter does.
    pci_device_ids=("0x738c", "0x738e", "0x7408", "0x740c", "0x740f", "0x7410"),
    runtime="ROCm",
    link_name="xGMI link",
    # A pair of MI300X copies at 45 to 48 of 64 GB/s, and AMD passes an all-reduce at 304 of 448.
    link_share=0.60,
    smi_tool="amd-smi",
    library="RCCL",
    library_file="librccl.so.1",
    library_folders=("/opt/rocm/lib", "/opt/rocm-*/lib"),
    blas="rocBLAS",
    blas_files=("librocblas.so.5", "librocblas.so.4", "librocblas.so.3", "librocblas.so"),
    settings_file="/etc/rccl.conf",
    user_settings_file=".rccl.conf",
    tests="rccl-tests",
    tests_folders=("/opt/rccl-tests/build", "/opt/rccl-tests/bin", "/opt/rccl-tests", "/opt/rocm/bin"),
    copy_tool=None,
    perftest=PerftestFlags(by_index="--use_rocm", by_address=None, dmabuf="--use_rocm_dmabuf"),
    peer_memory_module=None,
    # HIP obeys CUDA's variable too.
    visibility_variables=("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"),
    order_environment={},
    collective_environment={"HSA_NO_SCRATCH_RECLAIM": "1"},
    cdi_kind="amd.com/gpu",
    device_nodes=("/dev/kfd", "/dev/dri"),
    kubernetes_resource="amd.com/gpu",
)
VENDORS = (NVIDIA, AMD)


def vendor_of(gpus: Iterable[PciDevice]) -> GpuVendor:
    """Return the GPUs' vendor. A host without GPUs counts as NVIDIA's, so that it still gets /etc/nccl.conf."""
    return _first_of(frozenset([gpu.vendor_id for gpu in gpus]))


@functools.cache
def _first_of(vendor_ids: frozenset[str | None]) -> GpuVendor:
    return next((vendor for vendor in VENDORS if vendor.pci_vendor_id in vendor_ids), NVIDIA)
