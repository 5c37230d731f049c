"""One row of the table of causes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, IntEnum, auto

from ....module_utils._parsers.nccl_log_host import HostLog
from ..._core.checks.check import Check
from ..._core.checks.logs import LogCheck
from ..._core.vocabulary import FaultKind, Layer


class Depth(IntEnum):
    """How near an error is to the root of a failure. An error explains those that come later in this list."""

    SETUP = auto()  # The host's own configuration. Nothing else can cause it.
    DEVICE = auto()  # A GPU, a link, an adapter or a whole host failed.
    CRASH = auto()  # A rank failed by itself, and the line says why.
    VAGUE = auto()  # A rank failed by itself, but the line does not say why.
    KILLED = auto()  # A rank died of a signal.
    ADDRESSES = auto()
    PATH = auto()
    FAR_END = auto()  # What the other end of a failed path sees, which says less.
    STOPPED = auto()  # The scheduler ended the job.
    LATE = auto()  # All that the rank knows is that another one is late.
    PEER = auto()  # All that the rank knows is that another one is gone.
    ECHO = auto()  # What NCCL and its callers say about any failure.
    CUT_OFF = auto()
    HARMLESS = auto()


class Blame(Enum):
    HOST = auto()  # The host that the line is from, or about.
    COMMON_END = auto()  # The host at which several failed paths meet.
    SILENT_PEER = auto()  # The one peer that reports no error of its own.
    FIRST_RANK = auto()  # The host of rank 0, for which the others waited.
    NAMED_RANKS = auto()  # The hosts of the ranks that the line lists.
    NOBODY = auto()


@dataclass(frozen=True, kw_only=True, eq=False)
class Cause:
    check: Check
    depth: Depth
    pattern: str
    summary: str
    remedy: str
    blame: Blame = Blame.HOST
    # The layer of verification that would confirm it. None where none would, as for a fault in the program.
    layer: Layer | None = None
    # This is set where the line shows another kind of fault than the check's usual one.
    fault_kind: FaultKind | None = None

    # The row applies only where all of these hold. `source` is a pattern for the file of NCCL that printed the line.
    source: str | None = None
    since_version: tuple[int, int] | None = None
    before_version: tuple[int, int] | None = None
    link_layer: str | None = None
    # A setting that the log must show, as a name or as NAME=VALUE.
    setting_given: str | None = None
    setting_absent: str | None = None
    # Any other condition on the line's host. Where the line names no host, one host of the job must meet it.
    host_is: Callable[[HostLog], bool] | None = None
    # A row for EFA does not apply where the log shows another fabric.
    is_for_efa: bool = False

    # This is set for a line that healthy jobs print too. It is a cause only if the job's first failure is one of these.
    explains: frozenset[Check] = frozenset()
    # The pattern of a later line from the same host which shows that the fault has passed.
    recovered_by: str | None = None


# Failures that say nothing about their own cause.
UNEXPLAINED: frozenset[Check] = frozenset(
    {LogCheck.PEER_LOST, LogCheck.CONNECTION_REFUSED, LogCheck.RANK_STOPPED, LogCheck.JOB_ERROR}
)
# Those failures, and the checks of a log that has nothing else to go by.
SILENT_ENDS: frozenset[Check] = UNEXPLAINED | {LogCheck.NCCL_LOGGING, LogCheck.STARTUP}
# What a job shows when a path stops carrying its data.
STALLS: frozenset[Check] = UNEXPLAINED | {LogCheck.WATCHDOG_TIMEOUT, LogCheck.RDMA_RETRIES, LogCheck.RDMA_SETUP}

TURN_LOGGING_ON = (
    "Run the job with NCCL_DEBUG=INFO and NCCL_DEBUG_SUBSYS=INIT,BOOTSTRAP,ENV,NET. Keep the output of every host."
)
FIND_THE_RANK = "Read the output of the rank that stopped first, and its host's dmesg, for a crash or a lack of memory."
SEE_WHAT_IT_DID = (
    "See what that rank was doing, in its output or with py-spy. Work that one rank does alone, such as validating "
    "or saving, needs a longer timeout. If it had hung or died, read its host's dmesg."
)
RESET_THE_GPU = "Drain the host and reset the GPU, or reboot. Replace the GPU if this happens again."
ENLARGE_SHM = (
    "Give the container a larger /dev/shm: --shm-size=1g or more in Docker, an emptyDir with medium Memory in "
    "Kubernetes."
)
LIFT_MEMLOCK = (
    "Make `ulimit -l` unlimited inside a launched rank: limits.conf for logins, LimitMEMLOCK=infinity for slurmd "
    "or containerd, --ulimit memlock=-1 in Docker. Then restart that service."
)
RESTART_FABRIC_MANAGER = (
    "Read the log of nvidia-fabricmanager, which must run and match the driver's version. After it has been "
    "restarted the GPUs need a reset, so reboot. NCCL_NVLS_ENABLE=0 gets round this, at some cost in speed."
)
