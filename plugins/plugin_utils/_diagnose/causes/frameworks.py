"""What PyTorch, its store, Gloo and nccl-tests print, with or without NCCL_DEBUG."""

from __future__ import annotations

from ..._core.checks.logs import LogCheck
from .cause import ENLARGE_SHM, FIND_THE_RANK, LIFT_MEMLOCK, UNEXPLAINED, Blame, Cause, Depth
from .init import JOB_ERROR

_NAME_THE_INTERFACE = (
    "Set GLOO_SOCKET_IFNAME to the plain name of the shared interface in the environment of every worker. "
    "Ray's workers take it from `ray start`, not from the driver."
)
_INSTALL_THE_LIBRARY = "Install it on every host, and have the launcher pass LD_LIBRARY_PATH on."
UNEQUAL_COLLECTIVES = Cause(
    check=LogCheck.UNEQUAL_COLLECTIVES,
    depth=Depth.CRASH,
    pattern=r"Detected mismatch between collectives|DDP expects same model|op\.preamble\.length <= op\.nbytes",
    summary="The ranks called different collectives, or passed tensors of different sizes. This is the program's "
    "doing, not the hardware's.",
    remedy="Make every rank call the same collectives in the same order, with equal shapes. Look for branches "
    "on the rank or the data, and for unequal numbers of batches.",
    blame=Blame.NOBODY,
)
WATCHDOG = Cause(
    check=LogCheck.WATCHDOG_TIMEOUT,
    depth=Depth.LATE,
    pattern=r"Watchdog caught collective operation timeout",
    summary="A collective never finished, and PyTorch's watchdog ended it: a rank stalled or fell out of step, "
    "or the network stopped.",
    remedy="Look for a rank that reports nothing or another SeqNum: it hung, crashed or took another branch. "
    "TORCH_NCCL_TRACE_BUFFER_SIZE=2000 with TORCH_NCCL_DUMP_ON_TIMEOUT=1 records this: put the dumps beside the "
    "log. If all ranks agree, verify the fabric.",
    blame=Blame.NOBODY,
    layer="nccl",
)
CAUSES = (
    UNEQUAL_COLLECTIVES,
    Cause(
        check=LogCheck.NCCL_LIBRARY,
        depth=Depth.SETUP,
        pattern=r"undefined symbol: nccl",
        summary="The job loaded an older NCCL than its framework was built for.",
        remedy="Find the library with `ldd`. Remove the other nvidia-nccl package, or take that library off "
        "LD_LIBRARY_PATH and LD_PRELOAD.",
    ),
    Cause(
        check=LogCheck.NCCL_LIBRARY,
        depth=Depth.SETUP,
        pattern=r"Unable to load NCCL|lib[nr]ccl\.so[.\d]*: cannot open",
        summary="The job could not load NCCL.",
        remedy=_INSTALL_THE_LIBRARY,
    ),
    # The program that lacks the library may be a tool that the job's script runs on the side.
    Cause(
        check=LogCheck.NCCL_LIBRARY,
        depth=Depth.SETUP,
        pattern=r"error while loading shared libraries",
        explains=UNEXPLAINED | {LogCheck.NCCL_LOGGING},
        summary="A program could not load a library that it needs.",
        remedy=_INSTALL_THE_LIBRARY,
    ),
    Cause(
        check=LogCheck.PROGRAM_ERROR,
        depth=Depth.CRASH,
        pattern=r"environment variable \w+ expected, but not set",
        summary="The program was started without the variables that a launcher sets. The hardware is not at fault.",
        remedy="Start it with torchrun, or set RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT.",
    ),
    Cause(
        check=LogCheck.PROGRAM_ERROR,
        depth=Depth.CRASH,
        pattern=r"Expected to have finished reduction",
        summary="Some of the model's parameters got no gradient, so DDP's ranks fell out of step. This is the "
        "program's doing, not the hardware's.",
        remedy="Use every parameter in the loss, or pass find_unused_parameters=True.",
    ),
    Cause(
        check=LogCheck.WRONG_VALUES,
        depth=Depth.CRASH,
        pattern=r"Out of bounds values : \d+ FAILED",
        summary="A collective in nccl-tests gave wrong values.",
        remedy="Data is being corrupted between GPUs. Check ACS and the IOMMU, and unset NCCL_PROTO.",
        blame=Blame.NOBODY,
        layer="nccl",
    ),
    Cause(
        check=LogCheck.SHARED_MEMORY,
        depth=Depth.CRASH,
        pattern=r"(?i)insufficient shared memory|out of shared memory"
        r"|unable to (?:write to file </torch|allocate shared mem)",
        summary="PyTorch's data loader ran out of shared memory.",
        remedy=ENLARGE_SHM,
    ),
    Cause(
        check=LogCheck.HOST_MEMORY,
        depth=Depth.CRASH,
        pattern=r"DataLoader worker.*Killed|DefaultCPUAllocator|^MemoryError|low on memory|std::bad_alloc",
        summary="The program ran out of host memory. The hardware is not at fault.",
        remedy="Give the job more memory, or use fewer data loader workers.",
    ),
    Cause(
        check=LogCheck.MEMLOCK,
        depth=Depth.SETUP,
        pattern=r"RLIMIT_MEMLOCK is",
        explains=UNEXPLAINED,
        summary="libibverbs warns that the job's memlock limit is too low for RDMA.",
        remedy=LIFT_MEMLOCK,
        layer="platform",
    ),
    Cause(
        check=LogCheck.BAD_SETTING,
        depth=Depth.CRASH,
        pattern=r"FI_EFA_FORK_SAFE=1",
        explains=UNEXPLAINED,
        summary="libfabric's EFA provider ended a process that called fork().",
        remedy="Set FI_EFA_FORK_SAFE=1, or use Linux 5.13 or later.",
    ),
    # A job on one host prints this too, and works.
    Cause(
        check=LogCheck.GLOO_INTERFACE,
        depth=Depth.SETUP,
        pattern=r"Unable to resolve hostname to a \(local\) address",
        explains=frozenset({LogCheck.GLOO_INTERFACE, LogCheck.CONNECTION_REFUSED}),
        summary="The host's name does not resolve and GLOO_SOCKET_IFNAME is not set there, so Gloo offered its "
        "loopback address, which no other host can reach.",
        remedy=_NAME_THE_INTERFACE,
        layer="workload",
    ),
    Cause(
        check=LogCheck.GLOO_INTERFACE,
        depth=Depth.SETUP,
        pattern=r"Unable to find (?:address|interface) for|ifa != nullptr",
        summary="Gloo found no interface of the name in GLOO_SOCKET_IFNAME. It takes a plain name, without NCCL's = "
        "or ^.",
        remedy=_NAME_THE_INTERFACE,
        layer="workload",
    ),
    Cause(
        check=LogCheck.GLOO_INTERFACE,
        depth=Depth.PATH,
        pattern=r"connectFullMesh failed|gloo/.*[Cc]onnect.*(?:refused|timed? ?out|unreachable|No route)|ss_family",
        summary="Gloo could not connect the ranks. It takes the address of each host's name, which may be loopback "
        "or on a network that the others cannot reach.",
        remedy=_NAME_THE_INTERFACE,
        blame=Blame.NOBODY,
        layer="workload",
    ),
    Cause(
        check=LogCheck.RENDEZVOUS,
        depth=Depth.CRASH,
        pattern=r"server socket has failed to listen|EADDRINUSE|^RuntimeError: Address already in use",
        summary="The rendezvous port is taken, usually by an earlier job or by a second launcher on the same host.",
        remedy="End that process, or choose another MASTER_PORT.",
    ),
    # PyTorch tries IPv6 first, so healthy jobs print this too.
    Cause(
        check=LogCheck.RENDEZVOUS,
        depth=Depth.PATH,
        pattern=r"network addresses of .* cannot be retrieved \(gai error: -[23] ",
        explains=frozenset({LogCheck.RENDEZVOUS}),
        summary="The name of the rendezvous host does not resolve.",
        remedy="Give MASTER_ADDR or --rdzv-endpoint an address, or a name that every host resolves.",
        blame=Blame.NOBODY,
    ),
    Cause(
        check=LogCheck.PEER_LOST,
        depth=Depth.PEER,
        pattern=r"Connection (?:closed|reset) by peer|Connection was likely closed|[Ff]ailed to recv, got 0"
        r"|Broken pipe",
        summary="A peer closed its connection.",
        remedy=FIND_THE_RANK,
        blame=Blame.SILENT_PEER,
        layer="platform",
    ),
    Cause(
        check=LogCheck.RENDEZVOUS,
        depth=Depth.LATE,
        pattern=r"retr(?:ie|ei)ving ncclUniqueId from \[0\].*(?:[Tt]imeout|timed out)",
        summary="Rank 0 never reached the first collective, so the others gave up waiting for it in PyTorch's store. "
        "NCCL had not used the network yet.",
        remedy="See what rank 0 was doing. If it prepares data or loads a model alone, do that before the job or "
        "raise the timeout of init_process_group.",
        blame=Blame.FIRST_RANK,
    ),
    Cause(
        check=LogCheck.RENDEZVOUS,
        depth=Depth.LATE,
        pattern=r"waiting for clients|Timed out initializing process group|RendezvousTimeoutError",
        summary="Some ranks never joined the job's rendezvous. NCCL had not started yet.",
        remedy="Check that every host was launched, with the same number of nodes, MASTER_ADDR and port, and a node "
        "rank of its own.",
        blame=Blame.NOBODY,
    ),
    Cause(
        check=LogCheck.RENDEZVOUS,
        depth=Depth.LATE,
        pattern=r"client socket has (?:timed out|failed to connect to any)|RendezvousConnectionError",
        summary="A rank could not reach the job's store at MASTER_ADDR: the first rank was not running there or had "
        "ended, or the address or port is closed to it.",
        remedy="Check the first rank's output, that MASTER_ADDR is its address on a shared network, and that the "
        "firewall passes MASTER_PORT. Give each job a port of its own.",
        blame=Blame.NOBODY,
        layer="workload",
    ),
    Cause(
        check=LogCheck.RANK_STOPPED,
        depth=Depth.KILLED,
        pattern=r"ActorDiedError|RayActorError|WorkerCrashedError",
        summary="One of Ray's workers died.",
        remedy=FIND_THE_RANK,
        blame=Blame.NOBODY,
    ),
    WATCHDOG,
    Cause(
        check=LogCheck.WATCHDOG_TIMEOUT,
        depth=Depth.LATE,
        pattern=r"watchdog got stuck|Heartbeat monitor timed out",
        summary="PyTorch's watchdog itself hung, in a call to CUDA or NCCL or behind Python's lock.",
        remedy="Take the rank's stack with py-spy, and read its host's dmesg for Xid lines.",
        blame=Blame.NOBODY,
        layer="platform",
    ),
    Cause(
        check=LogCheck.WATCHDOG_TIMEOUT,
        depth=Depth.LATE,
        pattern=r"Timed out waiting \d+ms for (?:send|recv)|failed to pass monitoredBarrier|wait timeout after"
        r"|Socket Timeout",
        summary="A rank gave up waiting for another in Gloo or in PyTorch's store. NCCL and RDMA take no part in that.",
        remedy="Look for the rank that reports nothing: it hung, was slow or took another branch.",
        blame=Blame.NOBODY,
    ),
    Cause(
        check=LogCheck.PROGRAM_ERROR,
        depth=Depth.VAGUE,
        pattern=r"NCCL [Ee]rror.*[:,] invalid (?:usage|argument)",
        summary="NCCL refused a call as invalid usage or for an invalid argument. That is the doing of the program "
        "or its settings, not the hardware's.",
        remedy="Check that each rank selects a GPU of its own, and that the world size fits the launcher's. "
        "NCCL_DEBUG=WARN shows the reason.",
        blame=Blame.NOBODY,
    ),
    Cause(
        check=LogCheck.JOB_ERROR,
        depth=Depth.ECHO,
        pattern=r"NCCL (?:[Ee]rror|communicator|operation)|Test NCCL failure|nccl[A-Z]\w+(?::| failed)|dump signal"
        r"|Dist(?:Store|Network|Backend)Error|Rendezvous\w+Error|ChildFailedError|SignalException|gloo/"
        r"|^ray\.exceptions\.RayTaskError|ProcessRaisedException|EngineDeadError|See (?:root cause|stack trace)",
        summary="The job stopped with an error from NCCL or its framework. The cause is not known: the line does not "
        "say why.",
        remedy=JOB_ERROR.remedy,
        blame=Blame.NOBODY,
        layer="nccl",
    ),
)
