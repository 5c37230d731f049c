"""Checks of a job's log."""

from __future__ import annotations

from .check import About, Check


class LogCheck(Check):
    """A job's log"""

    NO_INTERFACE = (
        "no_interface",
        About(
            means="No interface matches `NCCL_SOCKET_IFNAME`",
            remedy="Provision the host",
            fault_kind="configuration",
            layer="nccl",
        ),
    )
    COMM_ID = (
        "comm_id",
        About(
            means="`NCCL_COMM_ID` is malformed, or its address is in none of the host's subnets",
            remedy="Unset `NCCL_COMM_ID`",
            fault_kind="configuration",
            layer="nccl",
        ),
    )
    MIXED_VERSIONS = (
        "mixed_versions",
        About(
            means="The ranks use more than one version of NCCL",
            remedy="Use one image everywhere",
            fault_kind="configuration",
            layer="nccl",
        ),
    )
    SHARED_MEMORY = (
        "shared_memory",
        About(
            means="`/dev/shm` is too small, or ranks do not share it",
            remedy="Enlarge `/dev/shm`",
            fault_kind="configuration",
            layer="nccl",
        ),
    )
    MEMLOCK = (
        "memlock",
        About(
            means="RDMA memory cannot be pinned",
            remedy="Lift the job's memlock limit",
            fault_kind="configuration",
            layer="nccl",
        ),
    )
    NETWORK_UNAVAILABLE = (
        "network_unavailable",
        About(
            means="The plugin that `NCCL_NET` names is missing",
            remedy="Install the plugin",
            fault_kind="configuration",
            layer="nccl",
        ),
    )
    MIXED_LINK_LAYERS = (
        "mixed_link_layers",
        About(
            means="One job uses both InfiniBand and RoCE ports",
            remedy="List only one fabric's ports in `NCCL_IB_HCA`",
            fault_kind="configuration",
            layer="nccl",
        ),
    )
    SOCKET_FALLBACK = (
        "socket_fallback",
        About(
            means="A host uses TCP, although its peers use RDMA or RDMA is set up on it",
            remedy="Give the job `/dev/infiniband`",
            fault_kind="configuration",
            layer="nccl",
        ),
    )
    CUDA_FAILURE = (
        "cuda_failure",
        About(
            means="A CUDA or HIP call failed. The summary says whether the GPU, its driver or the program is at fault",
            remedy="Follow the finding's remedy",
            fault_kind=None,
            layer="nccl",
        ),
    )
    NCCL_ERROR = (
        "nccl_error",
        About(
            means="A host's first error is one that the collection does not know",
            remedy="Read the log's lines before that error",
            fault_kind=None,
            layer="nccl",
        ),
    )
    DIFFERENT_NETWORKS = (
        "different_networks",
        About(
            means="The job never started, and its ranks' addresses are loopback, duplicates or on different networks",
            remedy="Provision the hosts",
            fault_kind="configuration",
            layer="nccl",
        ),
    )
    PEER_UNREACHABLE = (
        "peer_unreachable",
        About(
            means="A TCP connection to a peer timed out or had no route",
            remedy="Provision the hosts. Check the firewall",
            fault_kind="configuration",
            layer="nccl",
        ),
    )
    RDMA_RETRIES = (
        "rdma_retries",
        About(
            means="An RDMA transfer ran out of retries",
            remedy="Verify the fabric",
            fault_kind="hardware",
            layer="nccl",
        ),
    )
    RDMA_SETUP = (
        "rdma_setup",
        About(
            means="An RDMA connection could not be set up, or a port's address changed",
            remedy="Check the ports and the GID index",
            fault_kind="configuration",
            layer="nccl",
        ),
    )
    CONNECTION_REFUSED = (
        "connection_refused",
        About(
            means="A peer refused the connection",
            remedy="Read that peer's output",
            fault_kind=None,
            layer="nccl",
        ),
    )
    PEER_LOST = (
        "peer_lost",
        About(
            means="A peer closed its connection",
            remedy="Read that peer's output",
            fault_kind=None,
            layer="nccl",
        ),
    )
    WATCHDOG_TIMEOUT = (
        "watchdog_timeout",
        About(
            means="PyTorch gave up on a collective",
            remedy="Find the rank that reports nothing",
            fault_kind=None,
            layer="nccl",
        ),
    )
    JOB_ERROR = (
        "job_error",
        About(
            means="The job ended badly, and the log does not tell why",
            remedy="Start with the line that the summary quotes",
            fault_kind=None,
            layer="nccl",
        ),
    )
    PROCESS_LIMIT = (
        "process_limit",
        About(
            means="A rank reached its limit of open files or threads",
            remedy="Raise the limit",
            fault_kind="configuration",
            layer="nccl",
        ),
    )
    BAD_SETTING = (
        "bad_setting",
        About(
            means="A setting of NCCL or its runtime is invalid or missing",
            remedy="Correct the setting",
            fault_kind="configuration",
            layer="nccl",
        ),
    )
    UNEQUAL_SETTINGS = (
        "unequal_settings",
        About(
            means="Hosts differ in a setting that all ranks must share, such as `NCCL_PROTO`",
            remedy="Give the setting one value on all hosts",
            fault_kind="configuration",
            layer="nccl",
        ),
    )
    UNEQUAL_PORTS = (
        "unequal_ports",
        About(
            means="Hosts have different numbers of network devices",
            remedy="Find the missing port",
            fault_kind="configuration",
            layer="nccl",
        ),
    )
    TOPOLOGY = (
        "topology",
        About(
            means="NCCL cannot read the host's topology, or finds no fast path in it",
            remedy="Check `/sys` and `NCCL_TOPO_FILE`",
            fault_kind="configuration",
            layer="nccl",
        ),
    )
    PLUGIN = (
        "plugin",
        About(
            means="A network or tuner plugin did not load, or found no adapter",
            remedy="Check the plugin's libraries and devices",
            fault_kind="configuration",
            layer="nccl",
        ),
    )
    GPU_DRIVER = (
        "gpu_driver",
        About(
            means="The GPU's management library is missing or does not match the driver",
            remedy="Reboot, or fix the container's driver libraries",
            fault_kind="configuration",
            layer="nccl",
        ),
    )
    GPU_FAULT = (
        "gpu_fault",
        About(
            means="A GPU fell off the bus, or the kernel logged a fatal error in it",
            remedy="Reset or replace the GPU",
            fault_kind="hardware",
            layer="nccl",
        ),
    )
    NVLINK_FAULT = (
        "nvlink_fault",
        About(
            means="An NVLink or an NVSwitch failed",
            remedy="Reboot, then have the board checked",
            fault_kind="hardware",
            layer="nccl",
        ),
    )
    NVLINK_FABRIC = (
        "nvlink_fabric",
        About(
            means="Fabric Manager or IMEX does not work",
            remedy="Fix the service that the finding names",
            fault_kind="configuration",
            layer="nccl",
        ),
    )
    PEER_ACCESS = (
        "peer_access",
        About(
            means="One GPU cannot map another's memory",
            remedy="Let each rank see all GPUs",
            fault_kind="configuration",
            layer="nccl",
        ),
    )
    PORT_DOWN = (
        "port_down",
        About(
            means="An RDMA port went down during the job",
            remedy="Check its cable",
            fault_kind="hardware",
            layer="nccl",
        ),
    )
    ADAPTER_FAULT = (
        "adapter_fault",
        About(
            means="A network adapter or its firmware failed",
            remedy="Read `dmesg` on that host",
            fault_kind="hardware",
            layer="nccl",
        ),
    )
    RDMA_ACCESS = (
        "rdma_access",
        About(
            means="An adapter was refused access to memory",
            remedy="Check ACS and the IOMMU",
            fault_kind="configuration",
            layer="nccl",
        ),
    )
    OFI_TRANSFER = (
        "ofi_transfer",
        About(
            means="A transfer over EFA or another provider of libfabric failed",
            remedy="Check the security group",
            fault_kind=None,
            layer="nccl",
        ),
    )
    WRONG_VALUES = (
        "wrong_values",
        About(
            means="nccl-tests saw wrong values",
            remedy="Check ACS and the IOMMU",
            fault_kind=None,
            layer="nccl",
        ),
    )
    GLOO_INTERFACE = (
        "gloo_interface",
        About(
            means="Gloo chose an address that the other hosts cannot reach, or found none",
            remedy="Set `GLOO_SOCKET_IFNAME`",
            fault_kind="configuration",
            layer="nccl",
        ),
    )
    MPI_NETWORK = (
        "mpi_network",
        About(
            means="Open MPI or UCX could not connect the hosts",
            remedy="Tell Open MPI and UCX which interface to use, as well as NCCL",
            fault_kind="configuration",
            layer="nccl",
        ),
    )
    NCCL_LIBRARY = (
        "nccl_library",
        About(
            means="NCCL or another library is missing, or older than the program needs",
            remedy="Check `LD_LIBRARY_PATH` and the packages",
            fault_kind="configuration",
            layer="nccl",
        ),
    )
    RENDEZVOUS = (
        "rendezvous",
        About(
            means="The ranks did not meet in PyTorch's store",
            remedy="Check `MASTER_ADDR` and the first rank",
            fault_kind=None,
            layer="nccl",
        ),
    )
    VERBS_PROVIDER = (
        "verbs_provider",
        About(
            means="The job's libibverbs has no provider that suits the adapter's kernel driver",
            remedy="Give the job the host's RDMA libraries",
            fault_kind="configuration",
            layer="nccl",
        ),
    )
    NVSHMEM = (
        "nvshmem",
        About(
            means="NVSHMEM, or DeepEP on top of it, could not start or timed out",
            remedy="Follow the finding's remedy",
            fault_kind=None,
            layer="nccl",
        ),
    )
    KV_TRANSFER = (
        "kv_transfer",
        About(
            means="Mooncake or NIXL could not move a KV cache between servers",
            remedy="Follow the finding's remedy",
            fault_kind=None,
            layer="nccl",
        ),
    )
    NCCL_DIAGNOSTICS = (
        "nccl_diagnostics",
        About(
            means="NCCL's own diagnostics reported a problem, and the job went on",
            remedy="Verify the hosts that they name",
            fault_kind=None,
            layer="nccl",
        ),
    )
    PROGRAM_ERROR = (
        "program_error",
        About(
            means="The program raised an exception or called NCCL wrongly",
            remedy="Fix the program",
            fault_kind=None,
            layer="nccl",
        ),
    )
    UNEQUAL_COLLECTIVES = (
        "unequal_collectives",
        About(
            means="The ranks' collectives differ in kind or size",
            remedy="Fix the program",
            fault_kind=None,
            layer="nccl",
        ),
    )
    HOST_MEMORY = (
        "host_memory",
        About(
            means="The job ran out of host memory",
            remedy="Give the job more memory",
            fault_kind=None,
            layer="nccl",
        ),
    )
    RANK_STOPPED = (
        "rank_stopped",
        About(
            means="A rank was killed, crashed or stopped answering",
            remedy="Read the rank's output and its host's `dmesg`",
            fault_kind=None,
            layer="nccl",
        ),
    )
    RANK_BEHIND = (
        "rank_behind",
        About(
            means="NCCL's RAS or PyTorch's flight recorder shows a rank that the others wait for",
            remedy="Find out what that rank is doing",
            fault_kind=None,
            layer="nccl",
        ),
    )
    JOB_STOPPED = (
        "job_stopped",
        About(
            means="Slurm or a signal ended the job",
            remedy="Follow the finding's remedy",
            fault_kind=None,
            layer="nccl",
        ),
    )
    JOB_LAUNCH = (
        "job_launch",
        About(
            means="Slurm, mpirun or Ray could not start a task or its container",
            remedy="Follow the finding's remedy",
            fault_kind=None,
            layer="nccl",
        ),
    )
    NODE_FAILURE = (
        "node_failure",
        About(
            means="Slurm or Ray lost a node",
            remedy="Read that node's kernel log",
            fault_kind=None,
            layer="nccl",
        ),
    )
    KERNEL_WARNING = (
        "kernel_warning",
        About(
            means="The GPU driver logged an Xid that is not fatal, or that the collection does not know",
            remedy="Look up the Xid in NVIDIA's documentation",
            fault_kind=None,
            layer="nccl",
        ),
    )
    STARTUP = (
        "startup",
        About(
            means="NCCL began to start up, and the log does not show it finishing",
            remedy="Get the rest of the log",
            fault_kind=None,
            layer="nccl",
        ),
    )
    BENCHMARK_UNFINISHED = (
        "benchmark_unfinished",
        About(
            means="nccl-tests began, and the log does not show it finishing",
            remedy="Check ACS and the IOMMU, or get the rest of the log",
            fault_kind=None,
            layer="nccl",
        ),
    )
    GPUDIRECT = (
        "gpudirect",
        About(
            means="The job uses RDMA without GPUDirect, or could not register GPU memory",
            remedy="Load nvidia-peermem",
            fault_kind="configuration",
            layer="nccl",
        ),
    )
    NCCL_WARNING = (
        "nccl_warning",
        About(
            means="NCCL logged a warning that no other check covers",
            remedy="Read the warning if the job is slow",
            fault_kind=None,
            layer="nccl",
        ),
    )
    NCCL_LOGGING = (
        "nccl_logging",
        About(
            means="The log has no NCCL lines",
            remedy="Run the job with `NCCL_DEBUG=INFO`",
            fault_kind=None,
            layer="nccl",
        ),
    )
    LOG_READABLE = (
        "log_readable",
        About(
            means="The log, or one of its files, cannot be read",
            remedy="Give the path of one job's output",
            fault_kind=None,
            layer="nccl",
        ),
    )
    TOO_MANY_ERRORS = (
        "too_many_errors",
        About(
            means="There are too many different errors to judge",
            remedy="Give fewer logs",
            fault_kind=None,
            layer="nccl",
        ),
    )
