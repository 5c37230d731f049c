"""Checks of jobs that run on the GPUs."""

from __future__ import annotations

from .check import About, Check


class JobCheck(Check):
    """Collectives and workloads"""

    SSH = (
        "ssh",
        About(
            means="Open MPI cannot start ranks on a host over SSH",
            remedy="Give the job's user an SSH key that works between the nodes, or use Slurm",
            fault_kind=None,
            layer="nccl",
        ),
    )
    LAUNCH = (
        "launch",
        About(
            means="A launcher or a benchmark could not start, or another was used in its place",
            remedy="Fix the error that the finding quotes, or set `fabric_verify_runner` to `builtin`",
            fault_kind=None,
            layer="nccl",
        ),
    )
    NCCL_TRANSPORT = (
        "nccl_transport",
        About(
            means="NCCL used a different transport from the planned one, such as TCP instead of RDMA",
            remedy="Give the job `/dev/infiniband`, and remove any setting that overrides the plan",
            fault_kind="configuration",
            layer="nccl",
        ),
    )
    NCCL_PORTS = (
        "nccl_ports",
        About(
            means="NCCL used different RDMA ports from the planned ones",
            remedy="Remove the setting that overrides the plan",
            fault_kind="configuration",
            layer="nccl",
        ),
    )
    NCCL_GPUDIRECT = (
        "nccl_gpudirect",
        About(
            means="NCCL did not use GPUDirect RDMA",
            remedy="Check nvidia-peermem and `NCCL_NET_GDR_LEVEL`",
            fault_kind="configuration",
            layer="nccl",
        ),
    )
    NCCL_LIBRARY = (
        "nccl_library",
        About(
            means="The finding says which libnccl was measured. It is a warning when jobs may load a different one",
            remedy="Name the jobs' environment in `fabric_verify_python_environment`",
            fault_kind=None,
            layer="nccl",
        ),
    )
    NCCL_NODE = (
        "nccl_node",
        About(
            means="A collective within one host was slow, failed or gave an invalid result",
            remedy="Fix the lower layers first, then run the command that the finding gives",
            fault_kind="hardware",
            layer="nccl",
        ),
    )
    NCCL_PAIRS = (
        "nccl_pairs",
        About(
            means="A collective on a pair of hosts was slow, failed or gave an invalid result",
            remedy="Fix the lower layers first, then run the command that the finding gives",
            fault_kind="hardware",
            layer="nccl",
        ),
    )
    NCCL_CLUSTER = (
        "nccl_cluster",
        About(
            means="A collective on the whole cluster was slow, failed or gave an invalid result",
            remedy="Fix the lower layers first, then run the command that the finding gives",
            fault_kind="hardware",
            layer="nccl",
        ),
    )
    PLACEMENT = (
        "placement",
        About(
            means="A rank is far from its NIC",
            remedy="Check the rank's CPU binding and NCCL's topology file",
            fault_kind="configuration",
            layer="nccl",
        ),
    )
    WORKLOAD = (
        "workload",
        About(
            means="Your `fabric_verify_workload_command` failed or missed its limit",
            remedy="If the lower layers pass, look for the cause in the job itself",
            fault_kind="configuration",
            layer="workload",
        ),
    )
