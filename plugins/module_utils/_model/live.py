"""One look at a host on which a job is running."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from .cabling import Neighbour
from .gpu import DriverStatus
from .gpu_activity import Activity
from .ranks import Dump, RasReport
from .rdma import Counters, RdmaPort

# A `blocked` process waits in the kernel, where no signal reaches it.
ProcessState = Literal["running", "stopped", "blocked"]


@dataclass(frozen=True)
class RankProcess:
    pid: int
    # The id that the process itself sees, which differs in a container. NCCL's RAS gives this one.
    own_pid: int
    state: ProcessState
    # The number that its launcher gave it.
    rank: int | None = None
    # NCCL's variables as they take effect: from its environment, or else from the files that it sees.
    # None where the process is another user's.
    settings: dict[str, str] | None = None
    # The addresses of its network namespace.
    addresses: list[str] = field(default_factory=list)
    # A digest of the variables by which its scheduler and its launcher name the job.
    job_mark: str | None = None
    # These two count from the start of the process. They are None where they cannot be read.
    file_bytes: int | None = None
    page_faults: int | None = None


@dataclass(frozen=True)
class PortLook:
    # The name of an RDMA port or of an interface.
    name: str
    counters: Counters
    # The time of the reading, by the node's monotonic clock.
    read_at_seconds: float
    sent_bytes: int | None = None
    received_bytes: int | None = None
    rdma: RdmaPort | None = None


@dataclass(frozen=True)
class Surroundings:
    """What does not change while the job is watched."""

    # NCCL's variables in the host's own file, which provisioning writes.
    planned: dict[str, str] = field(default_factory=dict)
    # The switch that each port is cabled to.
    switches: dict[str, Neighbour] = field(default_factory=dict)
    # The nearest ports of each GPU, by its address.
    nearest_ports: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Look:
    ranks: list[RankProcess]
    addresses: list[str]
    # A socket of NCCL's RAS listens on the host.
    has_ras: bool
    ports: list[PortLook]
    driver: DriverStatus
    activity: Activity
    # When the GPUs were read, by the node's monotonic clock.
    read_at_seconds: float
    # This marks the last line of the kernel's log. It is None where the log cannot be read.
    kernel_mark: str | None = None
    # Only the first look has this field, and only the second has those below it.
    surroundings: Surroundings = field(default_factory=Surroundings)
    new_kernel_lines: list[str] = field(default_factory=list)
    dumps: list[Dump] = field(default_factory=list)
    # Each dump that was not used, with the reason.
    unused_dumps: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class RasAnswer:
    # One from each of the host's sockets that answered.
    reports: list[RasReport] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
