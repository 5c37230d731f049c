"""The errors of CUDA, HIP and NVML, by their text or name. NCCL and the frameworks print the same ones."""

from __future__ import annotations

from ..._core.checks.logs import LogCheck
from .cause import RESET_THE_GPU, Blame, Cause, Depth

OUT_OF_MEMORY = Cause(
    check=LogCheck.CUDA_FAILURE,
    depth=Depth.CRASH,
    pattern=r"(?:CUDA|HIP|Cuda).*out of memory|hipErrorOutOfMemory|OUT_OF_MEMORY|CUBLAS_STATUS_ALLOC_FAILED",
    summary="A GPU ran out of memory, for the program's tensors or for NCCL's buffers. This is the program's "
    "doing, not the hardware's.",
    remedy="Use a smaller batch or model, and leave a few GB free for NCCL. See that no other process holds the "
    "GPU, and that each rank selects its own.",
)
FABRIC_NOT_READY = Cause(
    check=LogCheck.CUDA_FAILURE,
    depth=Depth.CRASH,
    pattern=r"system not yet initialized|SYSTEM_NOT_READY",
    summary="CUDA cannot start, because Fabric Manager is not running or has not finished with the NVSwitches.",
    remedy="Install nvidia-fabricmanager in the driver's version, and enable and start it. On B200 it needs the "
    "modules ib_umad and mlx5_ib.",
    layer="platform",
    fault_kind="configuration",
)
CAUSES = (
    Cause(
        check=LogCheck.CUDA_FAILURE,
        depth=Depth.DEVICE,
        pattern=r"uncorrectable ECC error|ECC(?:NotCorrectable|Uncorrectable)|ECC_UNCORRECTABLE",
        summary="A GPU had an uncorrectable memory (ECC) error, which ended its process.",
        remedy=RESET_THE_GPU,
        layer="platform",
        fault_kind="hardware",
    ),
    Cause(
        check=LogCheck.CUDA_FAILURE,
        depth=Depth.DEVICE,
        pattern=r"uncorrectable NVLink error|NVLINK_UNCORRECTABLE",
        summary="An NVLink had an uncorrectable error.",
        remedy=f"Read dmesg for Xid and SXid lines. {RESET_THE_GPU}",
        layer="gpu_peer",
        fault_kind="hardware",
    ),
    Cause(
        check=LogCheck.GPU_FAULT,
        depth=Depth.DEVICE,
        pattern=r"nvmlDevice\w+\(.*failed: (?:Unknown Error|GPU is lost|GPU requires reset)",
        summary="NVML cannot open a GPU: it has fallen off the bus, or needs a reset.",
        remedy="Look for Xid 79 in dmesg. Drain the host and power-cycle it, and check the GPU's seating, power and "
        "cooling.",
        layer="platform",
    ),
    Cause(
        check=LogCheck.GPU_DRIVER,
        depth=Depth.CRASH,
        pattern=r"Driver/library version mismatch|NVRM: API mismatch",
        summary="The GPU driver's libraries do not match the loaded kernel module, as after an upgrade without a "
        "reboot.",
        remedy="Reboot the host. A container must take the driver's libraries from the host.",
        layer="platform",
    ),
    Cause(
        check=LogCheck.GPU_DRIVER,
        depth=Depth.CRASH,
        pattern=r"nvmlInit\w*\(\) failed|Failed to (?:open libnvidia-ml|initialize NVML)|nvmlDevice\w+\(.*failed"
        r"|rsmi_\w+.*fail|ROCm SMI init failure",
        summary="The GPU's management library is missing where the job runs, or cannot see the GPU.",
        remedy="Run nvidia-smi or amd-smi there. Start containers through the GPU runtime, and again if they have "
        "lost their devices.",
        layer="platform",
    ),
    OUT_OF_MEMORY,
    FABRIC_NOT_READY,
    Cause(
        check=LogCheck.CUDA_FAILURE,
        depth=Depth.CRASH,
        pattern=r"driver version is insufficient|not supported in the installed CUDA driver"
        r"|unsupported display driver|forward compatibility was attempted|unsupported toolchain"
        r"|driver on your system is too old|hipErrorInsufficientDriver",
        summary="The GPU driver is too old for the job's CUDA or ROCm, or its libraries do not match the kernel "
        "module.",
        remedy="Upgrade the driver and reboot, or use a build of the framework and NCCL for the version that the "
        "driver supports.",
        layer="platform",
        fault_kind="configuration",
    ),
    Cause(
        check=LogCheck.CUDA_FAILURE,
        depth=Depth.CRASH,
        pattern=r"no kernel image is available|named symbol not found|invalid device function"
        r"|kernel image is invalid|PTX JIT compil|hipError(?:NoBinaryForGpu|InvalidDeviceFunction)",
        summary="NCCL or the framework was not built for this GPU's architecture.",
        remedy="Install a build that includes it, or rebuild with it in NVCC_GENCODE, TORCH_CUDA_ARCH_LIST or "
        "GPU_TARGETS.",
        fault_kind="configuration",
    ),
    Cause(
        check=LogCheck.CUDA_FAILURE,
        depth=Depth.CRASH,
        pattern=r"no (?:CUDA|ROCm)-capable device|No (?:CUDA|HIP) GPUs are available|Found no NVIDIA|stub library"
        r"|hipErrorNoDevice|no GPUs found",
        summary="The job sees no GPU, or no driver.",
        remedy="Check nvidia-smi or amd-smi where the job runs, CUDA_VISIBLE_DEVICES, the container's GPU options, "
        "and that no stubs folder is on LD_LIBRARY_PATH.",
        layer="platform",
        fault_kind="configuration",
    ),
    Cause(
        check=LogCheck.CUDA_FAILURE,
        depth=Depth.CRASH,
        pattern=r"busy or unavailable|already in use by a different thread|MPS (?:client|server)",
        summary="A GPU is held by another process in exclusive mode, or its MPS server does not answer.",
        remedy="End that process, or set the compute mode with `nvidia-smi -c DEFAULT`. If nothing holds the GPU, "
        "reset it.",
        layer="platform",
    ),
    Cause(
        check=LogCheck.CUDA_FAILURE,
        depth=Depth.CRASH,
        pattern=r"invalid device ordinal|hipErrorInvalidDevice\b",
        summary="A rank asked for a GPU that its host does not show: there are more ranks than GPUs, or a GPU is "
        "missing.",
        remedy="Compare the ranks per host with CUDA_VISIBLE_DEVICES and with the GPUs that nvidia-smi or amd-smi "
        "lists.",
        layer="platform",
    ),
    Cause(
        check=LogCheck.CUDA_FAILURE,
        depth=Depth.CRASH,
        pattern=r"peer access is not supported|peer mapping resources exhausted"
        r"|hipErrorPeerAccess(?:Unsupported|NotEnabled)",
        summary="Two GPUs cannot reach each other's memory (P2P).",
        remedy="Check `nvidia-smi topo -p2p r`, the IOMMU and ACS. NCCL_P2P_DISABLE=1 gets round this, at a cost in "
        "speed.",
        layer="gpu_peer",
        fault_kind="configuration",
    ),
    Cause(
        check=LogCheck.CUDA_FAILURE,
        depth=Depth.CRASH,
        pattern=r"illegal memory access|device-side assert|misaligned address|invalid configuration argument"
        r"|too many resources requested|when stream is capturing|error during capture|Memory access fault by GPU"
        r"|APERTURE_VIOLATION|hipError(?:IllegalAddress|Assert|LaunchOutOfResources|StreamCapture)",
        summary="A GPU kernel used a bad address, failed an assertion or was launched wrongly. That is nearly always "
        "a bug in the program.",
        remedy="Run with CUDA_LAUNCH_BLOCKING=1 (AMD_SERIALIZE_KERNEL=3 on ROCm) to find the kernel. Suspect the "
        "GPU only if the same one fails under different programs.",
    ),
    Cause(
        check=LogCheck.CUDA_FAILURE,
        depth=Depth.VAGUE,
        pattern=r"Invalid access of peer GPU memory",
        summary="A GPU failed to reach another's memory: an NVLink or that GPU failed, or the peer's process had died.",
        remedy="Read dmesg on this host for Xid lines, and the fabric manager's log.",
        layer="gpu_peer",
    ),
    Cause(
        check=LogCheck.CUDA_FAILURE,
        depth=Depth.VAGUE,
        pattern=r"unspecified launch failure|illegal instruction|hardware stack error|invalid program counter"
        r"|launch timed out|hipErrorLaunch(?:Failure|TimeOut)",
        summary="A GPU kernel died. This line cannot tell a failing GPU from a bug in the program.",
        remedy="Put this host's dmesg beside the log and diagnose again: an Xid line tells which it is.",
        layer="platform",
    ),
    Cause(
        check=LogCheck.CUDA_FAILURE,
        depth=Depth.VAGUE,
        pattern=r"(?:CUDA|HIP|Cuda|cuda|hip).*(?:initialization error|unknown error)",
        summary="The GPU driver failed, or could not start in this process.",
        remedy="Check nvidia-smi or amd-smi, dmesg, and that nvidia_uvm is loaded. A process must not fork after it "
        "has used the GPU.",
        layer="platform",
    ),
    Cause(
        check=LogCheck.CUDA_FAILURE,
        depth=Depth.VAGUE,
        pattern=r"(?:CUDA|Cuda).*operation not supported",
        summary="The GPU or its driver lacks a feature that the job uses, as on a virtual GPU without unified "
        "memory, in MIG or under WSL.",
        remedy="Turn on unified memory for a virtual GPU, or upgrade the driver. Try NCCL_CUMEM_ENABLE=0. Try "
        "NCCL_CUMEM_HOST_ENABLE=0 too.",
        layer="platform",
    ),
    Cause(
        check=LogCheck.GPU_FAULT,
        depth=Depth.VAGUE,
        pattern=r"HW Exception by GPU|HSA_STATUS_ERROR",
        summary="An AMD GPU hung or aborted its queue. This line cannot tell a failing GPU from a bug in the program.",
        remedy="Read this host's dmesg. Suspect the GPU if it happens under different programs.",
        blame=Blame.NOBODY,
        layer="platform",
    ),
    Cause(
        check=LogCheck.NCCL_WARNING,
        depth=Depth.HARMLESS,
        pattern=r"driver shutting down|hipErrorDeinitialized",
        summary="The process ended while NCCL was still open.",
        remedy="Destroy the process group or communicator before the program exits.",
    ),
    Cause(
        check=LogCheck.CUDA_FAILURE,
        depth=Depth.VAGUE,
        pattern=r"(?i)(?<!unhandled )(?:cuda|hip) (?:failure|(?:driver )?error)|Unexpected error from (?:cuda|hip)",
        summary="A CUDA or HIP call failed, for a reason that we do not know.",
        remedy="Check nvidia-smi or amd-smi and dmesg on this host, the ranks per GPU, and on NVSwitch systems "
        "nvidia-fabricmanager.",
        layer="platform",
    ),
)
