"""What aws-ofi-nccl and libfabric report, on EFA and other providers."""

from __future__ import annotations

from ..._core import transports
from ..._core.checks.logs import LogCheck
from .cause import FIND_THE_RANK, LIFT_MEMLOCK, Blame, Cause, Depth

_EFA = transports.named("efa")
NO_PROVIDER = Cause(
    check=LogCheck.PLUGIN,
    depth=Depth.HARMLESS,
    pattern=r"NET/OFI.*(?:No eligible providers|find any (?:optimal )?provider|Only EFA provider"
    r"|nitialization failed|Failed to initialize|Unable to find a protocol)",
    summary="The libfabric plugin (aws-ofi-nccl) found no adapter that it can use.",
    remedy=f"Ignore this if the job is not meant to use libfabric. {_EFA.remedies.fallback}",
)
ADAPTER_UNOPENED = Cause(
    check=LogCheck.PLUGIN,
    depth=Depth.CRASH,
    pattern=r"NET/OFI.*(?:Couldn't (?:create|open|allocate|enable|bind)|Creating new endpoint"
    r"|Error accessing endpoint|FI_OPT_|supports MR key size)",
    summary="The libfabric plugin (aws-ofi-nccl) could not open an adapter.",
    remedy="Use versions of libfabric and aws-ofi-nccl that suit the host's driver. If memory ran out, lift "
    f"`ulimit -l`. Try FI_EFA_USE_HUGE_PAGE=0. {_EFA.remedies.fallback}",
    layer="nccl",
)
CAUSES = (
    Cause(
        check=LogCheck.MEMLOCK,
        depth=Depth.SETUP,
        pattern=r"NET/OFI.*(?:register memory|fi_mr_reg|Could not register).*Cannot allocate memory",
        summary="libfabric could not pin memory: the job's memlock limit is too low, or the adapter has no "
        "registrations left.",
        remedy=LIFT_MEMLOCK,
        layer="platform",
    ),
    Cause(
        check=LogCheck.GPUDIRECT,
        depth=Depth.CRASH,
        pattern=r"NET/OFI.*(?:register memory|fi_mr_reg|Could not register|GDR support reported)",
        summary="libfabric could not register GPU memory with the adapter.",
        remedy="Use a libfabric and a plugin that were built with support for this GPU, and see that the job has the "
        "device of GDRCopy or DMA-BUF. Upgrade the EFA installer and aws-ofi-nccl together, and check that "
        "efa_nv_peermem is loaded. With "
        "an installer before 1.29.1 and NCCL 2.19 or later, set FI_EFA_SET_CUDA_SYNC_MEMOPS=0.",
        layer="gpudirect",
    ),
    Cause(
        check=LogCheck.PEER_LOST,
        depth=Depth.PEER,
        pattern=r"NET/OFI.*(?:previously (?:established|responsive)|reset by remote peer|Bad queue pair"
        r"|resource not ready|Receiver not ready|Flushed during|Operation canceled|PTLTE_NOT_FOUND)",
        summary="A peer that had been answering stopped: its process or its instance failed.",
        remedy=FIND_THE_RANK,
        blame=Blame.SILENT_PEER,
        layer="fabric",
    ),
    # Old versions of libfabric print the device's status in the place of an errno.
    Cause(
        check=LogCheck.OFI_TRANSFER,
        depth=Depth.PATH,
        pattern=r"NET/OFI.*(?:Unresponsive re|Unreachable remote|security group|completed with error.*RC: (?:15|20"
        r"|21|113)\b)",
        summary="An EFA send got no answer from its peer. That usually means a security group that does not allow "
        "all traffic to and from itself.",
        remedy=_EFA.remedies.path,
        is_for_efa=True,
        blame=Blame.COMMON_END,
        layer="fabric",
        fault_kind="configuration",
    ),
    Cause(
        check=LogCheck.OFI_TRANSFER,
        depth=Depth.PATH,
        pattern=r"NET/OFI.*(?:completed with error|Unable to retrieve completion queue|Unresponsive re"
        r"|Unreachable remote)",
        summary="A libfabric transfer failed.",
        remedy="See whether the peer's process was still running. If it was the job's first transfer on EFA, "
        f"check the security group. {_EFA.remedies.path} FI_LOG_LEVEL=warn gives the provider's reason.",
        blame=Blame.COMMON_END,
        layer="fabric",
    ),
    NO_PROVIDER,
    ADAPTER_UNOPENED,
)
# libfabric prints these with FI_LOG_LEVEL=warn. Some versions of the plugin pass no error on, and the job hangs.
LIBFABRIC_CAUSES = (
    Cause(
        check=LogCheck.OFI_TRANSFER,
        depth=Depth.FAR_END,
        pattern=r"<warn> (?!.*(?:Flushed|not ready|canceled)).*err: ",
        summary="libfabric reports that a transfer failed.",
        remedy=f"See whether the peer's process and instance were still running. {_EFA.remedies.path}",
        blame=Blame.NOBODY,
        layer="fabric",
    ),
)
PROVIDER_CAUSES = (
    Cause(
        check=LogCheck.MEMLOCK,
        depth=Depth.SETUP,
        pattern=r"EFA internal error: .*(?:post internal receive buffers|[Oo]ut of memory)",
        summary="libfabric could not pin memory for EFA's receive buffers, which usually means that the job's "
        "locked-memory (memlock) limit is too low. If `ulimit -l` is unlimited in a rank, huge pages have run out.",
        remedy=f"{LIFT_MEMLOCK} FI_EFA_USE_HUGE_PAGE=0 does without huge pages.",
        layer="platform",
    ),
    Cause(
        check=LogCheck.OFI_TRANSFER,
        depth=Depth.VAGUE,
        pattern=r"EFA internal error: ",
        summary="libfabric's EFA provider aborted the rank, for a reason that we do not know.",
        remedy="Look the message up in libfabric's issues, and read this host's dmesg.",
        layer="fabric",
    ),
)
