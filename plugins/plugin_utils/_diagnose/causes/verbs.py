"""What NCCL reports from InfiniBand and RoCE: failed calls, completion statuses and asynchronous events."""

from __future__ import annotations

from ..._core.checks.logs import LogCheck
from .cause import FIND_THE_RANK, LIFT_MEMLOCK, SILENT_ENDS, STALLS, Blame, Cause, Depth

_CHECK_GPUDIRECT = (
    "Turn ACS off on the PCIe switches and boot with iommu=pt, as the gpu_pcie role can; in a virtual machine, turn "
    "ATS on. If NCCL_NET_GDR_LEVEL=LOC makes the job work, this is the cause."
)
_CHOOSE_A_GID = (
    "Use NCCL 2.21 or later, which finds the GID. An older one needs the port's RoCE v2 entry in `show_gids`, often 3, "
    "as NCCL_IB_GID_INDEX."
)
_EMPTY_GID = r"ibv_modify_qp failed(?!.*retrying).*local GID ::(?:,|$)"
_BRING_THE_PROVIDER = (
    "Install the provider that came with the host's driver in the job's image, or mount the host's. `ibv_devinfo` must "
    "list the adapters where the job runs."
)
_CHECK_ROCE = "Check the cables, the MTU, PFC and NCCL_IB_TC, and that rails reach each other or NCCL_CROSS_NIC is 0."


def _status(*statuses: int) -> str:
    """Return a pattern for a completion with one of these ibv_wc_status values, in each form that NCCL has printed."""
    numbers = "|".join(map(str, statuses))
    return rf"Got completion.*(?:with error |status=(?:[\w ]*[()])?)(?:{numbers})\b"


UNOPENED = Cause(
    check=LogCheck.NCCL_WARNING,
    depth=Depth.HARMLESS,
    pattern=r"Unable to (?:open|query) (?:device|port)|ibv_open_device failed",
    summary="An RDMA device is listed, but the job cannot open it.",
    remedy="Give the job's container /dev/infiniband, or leave the device out of NCCL_IB_HCA.",
)
CAUSES = (
    Cause(
        check=LogCheck.MEMLOCK,
        depth=Depth.SETUP,
        pattern=r"ibv_(?:reg_mr\w*|create_cq|create_qp) failed(?:$|.*Cannot allocate memory)"
        r"|mlx5dv_create_qp.*Cannot allocate",
        summary="NCCL could not pin memory for RDMA, which usually means that the job's memlock limit is too low.",
        remedy=LIFT_MEMLOCK,
        layer="platform",
    ),
    Cause(
        check=LogCheck.MIXED_LINK_LAYERS,
        depth=Depth.SETUP,
        pattern=r"only one link type",
        summary="NCCL was given both InfiniBand and RoCE ports.",
        remedy="List the ports of one fabric in NCCL_IB_HCA.",
        layer="nccl",
    ),
    UNOPENED,
    Cause(
        check=LogCheck.NCCL_WARNING,
        depth=Depth.HARMLESS,
        pattern=r"remote FLID configured as zero",
        summary="Two ports are in different InfiniBand subnets, and the peer has no address for routing between them.",
        remedy="List one fabric in NCCL_IB_HCA, or set up FLID routing in the subnet manager.",
    ),
    Cause(
        check=LogCheck.ADAPTER_FAULT,
        depth=Depth.VAGUE,
        pattern=r"ibv_query_(?:device|port|port_speed|qp) failed|ibv_poll_cq\(\) returned",
        summary="An RDMA adapter did not answer a query.",
        remedy="Read dmesg on this host, and give the job's container the host's RDMA libraries.",
        layer="platform",
    ),
    Cause(
        check=LogCheck.NCCL_WARNING,
        depth=Depth.HARMLESS,
        pattern=r"Failed to open libibverbs|ibv_(?:query|set)_ece failed|ibv_get_async_event failed",
        summary="NCCL went on without a part of libibverbs.",
        remedy="Ignore this unless the hosts have RDMA and the job did not use it.",
    ),
    Cause(
        check=LogCheck.GPUDIRECT,
        depth=Depth.CRASH,
        pattern=r"(?:ibv|mlx5dv)_reg_(?:dmabuf_)?mr\w* failed",
        summary="The adapter could not register a buffer, which is usually GPU memory that GPUDirect RDMA cannot "
        "reach.",
        remedy="Load nvidia-peermem, rebuilt for the present RDMA drivers, or use the open driver's DMA-BUF. Check "
        "the size of the GPU's BAR1 too. If NCCL_NET_GDR_LEVEL=LOC makes the job work, this is the cause.",
        layer="gpudirect",
    ),
    Cause(
        check=LogCheck.RDMA_SETUP,
        depth=Depth.CRASH,
        pattern=r"ibv_(?:create_cq|create_qp|alloc_pd) failed|mlx5dv_create_qp failed",
        summary="The adapter refused to create a queue: it has run out of them, or its driver does not match the "
        "job's libibverbs.",
        remedy="Lower NCCL_IB_QPS_PER_CONNECTION, check `ulimit -l`, and give the container the host's RDMA "
        "libraries. Leave adapters that are not meant for NCCL out of NCCL_IB_HCA.",
        layer="fabric",
    ),
    Cause(
        check=LogCheck.RDMA_SETUP,
        depth=Depth.SETUP,
        pattern=r"read failed in ncclIbRoceGetVersionNum: Invalid argument",
        summary="The port's GID table has entries that the job cannot read, as in a pod with macvlan, where they "
        "belong to other network namespaces. NCCL before 2.26.2 gives up on the first such entry.",
        remedy="Use NCCL 2.26.2 or later, which skips them. Otherwise give NCCL_IB_GID_INDEX the pod's own RoCE v2 "
        "entry in `show_gids`.",
        blame=Blame.NOBODY,
    ),
    Cause(
        check=LogCheck.RDMA_SETUP,
        depth=Depth.SETUP,
        pattern=_EMPTY_GID,
        setting_given="NCCL_IB_GID_INDEX",
        summary="The pinned NCCL_IB_GID_INDEX is an empty entry in this port's GID table. The same address can have "
        "another index on each adapter, and moves when a link flaps.",
        remedy="Unset NCCL_IB_GID_INDEX: from 2.21 on, NCCL finds each port's own. See with `show_gids` that the port "
        "has an address.",
        layer="fabric",
    ),
    Cause(
        check=LogCheck.RDMA_SETUP,
        depth=Depth.SETUP,
        pattern=_EMPTY_GID,
        summary="NCCL took an empty entry of this port's GID table. Either the port has no IP address where the job "
        "runs, or NCCL_IB_GID_INDEX pins an index that this port does not use.",
        remedy="Run `show_gids` there. If the port has no RoCE v2 entry, give it an address or leave it out of "
        "NCCL_IB_HCA. If it has one, unset NCCL_IB_GID_INDEX.",
        layer="fabric",
    ),
    Cause(
        check=LogCheck.RDMA_SETUP,
        depth=Depth.CRASH,
        pattern=r"not found in PKey table|ncclIbRoceGetVersionNum|ibv_query_(?:gid|pkey) failed",
        summary="The port lacks the GID or the partition key that NCCL asked for.",
        remedy="Unset NCCL_IB_GID_INDEX and NCCL_IB_PKEY. In a container, the port's network interface must be "
        "inside it.",
        layer="fabric",
    ),
    Cause(
        check=LogCheck.RDMA_SETUP,
        depth=Depth.PATH,
        pattern=r"ibv_modify_qp failed(?!.*retrying).*(?:Network is unreachable|timed out|No route to host)",
        summary="A RoCE connection could not be set up, because the port has no route to the peer's port or got no "
        "answer.",
        remedy="Check that the two ports' addresses reach each other. Where rails are separate networks, add routes "
        "between them where you can. NCCL_CROSS_NIC=0 keeps each rail to itself. Check that NCCL_IB_HCA lists one "
        "fabric, and unset "
        "NCCL_IB_GID_INDEX.",
        blame=Blame.COMMON_END,
        layer="fabric",
    ),
    Cause(
        check=LogCheck.RDMA_SETUP,
        depth=Depth.PATH,
        pattern=r"ibv_modify_qp failed(?!.*retrying)",
        summary="An RDMA connection could not be set up: the GID is wrong or has gone, or the two ports are of "
        "different kinds.",
        remedy="Check that NCCL_IB_HCA lists one fabric. On RoCE, unset NCCL_IB_GID_INDEX (NCCL 2.21 or later) and "
        "check the ports' addresses and routes.",
        blame=Blame.COMMON_END,
        layer="fabric",
    ),
    Cause(
        check=LogCheck.PORT_DOWN,
        depth=Depth.DEVICE,
        pattern=r"async.*: port error",
        recovered_by=r"async.*: port active",
        summary="An RDMA port went down while the job ran.",
        remedy="Check its cable, transceiver and switch port, and its link_downed counter.",
        layer="fabric",
    ),
    # With NCCL_IB_RESILIENCY_PORT_FAILOVER the job goes on without the device, at either end of the path.
    Cause(
        check=LogCheck.RDMA_RETRIES,
        depth=Depth.FAR_END,
        pattern=r"NET/IB: Device \d+ marked as failed",
        explains=STALLS,
        summary="NCCL gave up on an RDMA device, and moved its traffic to another.",
        remedy="Check that port's cable and switch port, at both ends.",
        blame=Blame.NOBODY,
        layer="fabric",
    ),
    Cause(
        check=LogCheck.RDMA_RETRIES,
        depth=Depth.FAR_END,
        pattern=r"Detected \d+ failed devices|Maximum number of probing attempts|NET/IB: The error is fatal",
        summary="An RDMA device failed, and NCCL could not move its traffic to another.",
        remedy="Check the cables and switch ports of this host and its peer.",
        blame=Blame.NOBODY,
        layer="fabric",
    ),
    Cause(
        check=LogCheck.ADAPTER_FAULT,
        depth=Depth.DEVICE,
        pattern=r"async.*: local catastrophic error",
        summary="An RDMA adapter had a fatal error.",
        remedy="Read dmesg for its firmware's report, check its temperature and PCIe link, and reboot the host.",
        layer="fabric",
    ),
    Cause(
        check=LogCheck.RDMA_SETUP,
        depth=Depth.CRASH,
        pattern=r"async.*: (?:GID table change|LID change|P_Key change)|GID table changed|GID.change",
        explains=STALLS,
        summary="The address of an RDMA port changed while the job ran, which breaks its connections.",
        remedy="Find what changed it: a link flap, DHCP, NetworkManager, a container's interface or the subnet "
        "manager. Do not pin NCCL_IB_GID_INDEX on NCCL 2.21 or later.",
        layer="fabric",
    ),
    Cause(
        check=LogCheck.RDMA_ACCESS,
        depth=Depth.FAR_END,
        pattern=r"async.*: .*(?:work queue (?:catastrophic )?error|CQ error|SRQ catastrophic|WQ fatal)"
        r"|async fatal event",
        summary="An RDMA queue failed: a request touched memory that the adapter may not use, or the two ports "
        "have different MTUs.",
        remedy=f"Give both ports the same MTU. {_CHECK_GPUDIRECT}",
        blame=Blame.NOBODY,
        layer="gpudirect",
    ),
    Cause(
        check=LogCheck.NCCL_WARNING,
        depth=Depth.HARMLESS,
        pattern=r"Got (?:non-fatal )?async (?:error )?event",
        summary="An RDMA port reported a change in the fabric, such as a link that came up or a new subnet manager.",
        remedy="If that was not planned, read the log of the subnet manager or the switch.",
    ),
    # IBV_WC_LOC_PROT_ERR, with mlx5's vendor errors 81 to 83.
    Cause(
        check=LogCheck.RDMA_ACCESS,
        depth=Depth.CRASH,
        pattern=_status(4),
        summary="An adapter was refused access to the job's own memory (local protection error). With GPUDirect "
        "RDMA, PCIe ACS or the IOMMU is usually redirecting the traffic between GPU and adapter.",
        remedy=_CHECK_GPUDIRECT,
        layer="gpudirect",
    ),
    # LOC_ACCESS_ERR, REM_ACCESS_ERR and REM_OP_ERR, with vendor errors such as 136 and 137.
    Cause(
        check=LogCheck.RDMA_ACCESS,
        depth=Depth.PATH,
        pattern=_status(8, 10, 11),
        summary="The peer's adapter could not write to its memory (remote access or operation error): PCIe ACS or "
        "the IOMMU is in the way there, or the peer had freed the buffer.",
        remedy=_CHECK_GPUDIRECT,
        blame=Blame.COMMON_END,
        layer="gpudirect",
    ),
    # LOC_LEN_ERR and REM_INV_REQ_ERR, with vendor errors such as 138.
    Cause(
        check=LogCheck.RDMA_SETUP,
        depth=Depth.PATH,
        pattern=_status(1, 9),
        summary="An RDMA request did not fit what the other end expected (length error or invalid request). That "
        "usually means different MTUs.",
        remedy="Give both ports the same MTU, and every rank the same NCCL version, network plugin and NCCL_IB_* "
        "settings.",
        blame=Blame.COMMON_END,
        layer="fabric",
    ),
    # RETRY_EXC_ERR, with vendor error 129.
    Cause(
        check=LogCheck.RDMA_RETRIES,
        depth=Depth.PATH,
        pattern=_status(12) + r".*localGid (?:fe80|::(?: |$))",
        summary="An RDMA transfer ran out of retries from a link-local RoCE GID, which cannot be routed between hosts.",
        remedy=f"Give the port an IP address. {_CHOOSE_A_GID}",
        blame=Blame.COMMON_END,
        layer="fabric",
        fault_kind="configuration",
    ),
    Cause(
        check=LogCheck.RDMA_RETRIES,
        depth=Depth.PATH,
        pattern=_status(12),
        before_version=(2, 21),
        link_layer="RoCE",
        setting_absent="NCCL_IB_GID_INDEX",
        summary="An RDMA transfer over RoCE ran out of retries. Before 2.21 NCCL takes GID 0 unless told otherwise, "
        "and that GID cannot be routed between hosts.",
        remedy=f"{_CHOOSE_A_GID} If earlier transfers had worked, check the links instead.",
        blame=Blame.COMMON_END,
        layer="fabric",
        fault_kind="configuration",
    ),
    Cause(
        check=LogCheck.RDMA_RETRIES,
        depth=Depth.PATH,
        pattern=_status(12),
        since_version=(2, 21),
        link_layer="RoCE",
        setting_given="NCCL_IB_GID_INDEX",
        summary="An RDMA transfer over RoCE ran out of retries, with NCCL_IB_GID_INDEX pinned. The index may be "
        "wrong on one host.",
        remedy=f"Unset NCCL_IB_GID_INDEX, since this NCCL finds it. {_CHECK_ROCE}",
        blame=Blame.COMMON_END,
        layer="fabric",
    ),
    Cause(
        check=LogCheck.RDMA_RETRIES,
        depth=Depth.PATH,
        pattern=_status(12),
        link_layer="RoCE",
        summary="An RDMA transfer over RoCE ran out of retries: the two ports did not reach each other.",
        remedy=f"{_CHECK_ROCE} If the peer's process had died, its own output has the cause.",
        blame=Blame.COMMON_END,
        layer="fabric",
    ),
    Cause(
        check=LogCheck.RDMA_RETRIES,
        depth=Depth.PATH,
        pattern=_status(12),
        summary="An RDMA transfer ran out of retries: the two ports did not reach each other.",
        remedy="Check the cables and that both ports are in one fabric; on RoCE, the GID, MTU and routes between "
        "rails. A large or congested fabric may need a higher NCCL_IB_TIMEOUT. If the peer's process had "
        "died, its own output has the cause.",
        blame=Blame.COMMON_END,
        layer="fabric",
    ),
    # RNR_RETRY_EXC_ERR and REM_ABORT_ERR.
    Cause(
        check=LogCheck.PEER_LOST,
        depth=Depth.PEER,
        pattern=_status(13, 16),
        summary="The peer stopped taking RDMA messages: its process hung or was ending.",
        remedy=FIND_THE_RANK,
        blame=Blame.SILENT_PEER,
        layer="platform",
    ),
    Cause(
        check=LogCheck.ADAPTER_FAULT,
        depth=Depth.VAGUE,
        pattern=_status(2, 3, 6, 7, 14, 15, 17, 18, 19, 20, 21),
        summary="An RDMA adapter failed a request for a reason of its own, or got a bad response.",
        remedy="Read dmesg on both hosts, and give them the same driver and firmware. The adapter's maker can "
        "decode the vendor error.",
        layer="fabric",
    ),
    # WR_FLUSH_ERR, with vendor errors 244, 245 and 249.
    Cause(
        check=LogCheck.JOB_ERROR,
        depth=Depth.ECHO,
        pattern=_status(5),
        summary="An RDMA request was flushed, because its connection had failed already.",
        remedy="Look for the first error on this host and its peer. If there is none, check PCIe ACS and the firmware.",
        blame=Blame.NOBODY,
        layer="gpudirect",
    ),
)
# libibverbs prints these for any adapter of the host, whether or not the job needs it.
_WITHOUT_DEVICES = SILENT_ENDS | {
    LogCheck.VERBS_PROVIDER,
    LogCheck.NETWORK_UNAVAILABLE,
    LogCheck.KV_TRANSFER,
    LogCheck.NVSHMEM,
}
WRONG_PROVIDER = Cause(
    check=LogCheck.VERBS_PROVIDER,
    depth=Depth.SETUP,
    pattern=r"does not support the kernel ABI|kernel ABI version \d+ doesn't match",
    explains=_WITHOUT_DEVICES,
    summary="The verbs provider in the job's container is older or newer than the host's kernel driver for the "
    "adapter, so the job does not see that RDMA device.",
    remedy=_BRING_THE_PROVIDER,
    layer="platform",
)
NO_PROVIDER = Cause(
    check=LogCheck.VERBS_PROVIDER,
    depth=Depth.SETUP,
    pattern=r"no userspace device-specific driver found|couldn't open config directory",
    explains=_WITHOUT_DEVICES,
    summary="libibverbs has no provider for an adapter where the job runs, so the job does not see that RDMA device.",
    remedy=_BRING_THE_PROVIDER,
    layer="platform",
)
PROVIDER_CAUSES = (
    WRONG_PROVIDER,
    NO_PROVIDER,
    # Most images list providers for adapters that the host does not have.
    Cause(
        check=LogCheck.VERBS_PROVIDER,
        depth=Depth.CRASH,
        pattern=r"couldn't load driver",
        explains=frozenset({LogCheck.NETWORK_UNAVAILABLE}),
        summary="libibverbs could not load a provider. That matters only if it is the one for the host's adapters.",
        remedy=_BRING_THE_PROVIDER,
        layer="platform",
    ),
    Cause(
        check=LogCheck.VERBS_PROVIDER,
        depth=Depth.CRASH,
        pattern=r"No (?:IB|RDMA) devices found|No available RNIC",
        explains=_WITHOUT_DEVICES,
        summary="The job sees no RDMA device. Its container lacks /dev/infiniband or a verbs provider for the adapter, "
        "or it was given the name of a device that the host does not have.",
        remedy="Run `ibv_devinfo` where the job runs. If it lists the adapters, correct the names that the job is "
        "given. If it does not and /dev/infiniband is there, install the provider that came with the host's driver.",
        layer="platform",
    ),
)
