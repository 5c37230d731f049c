"""What the layers ask of anything that runs a collective, and what all such runners share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ....module_utils._model.jobs import Job, JobResult
from ....module_utils._parsers.nccl_job import NcclJob
from ..._core.evidence import UNKNOWN, Evidence
from ..._core.findings import Finding
from ..._core.vocabulary import FaultKind
from ..fleet import Host
from ..run.session import Session

Group = Sequence[Host]
ITERATIONS, WARM_UPS = 20, 5
SMALLEST_BYTES, LARGEST_BYTES, LARGEST_TCP_BYTES = 2**23, 2**33, 2**30
START_UP_SECONDS = 180


@dataclass(frozen=True)
class Case:
    collective: str
    settings: dict[str, str] = field(default_factory=dict)
    # On two nodes NCCL would pick a tree, whose bus bandwidth says little about the network.
    ring_on_pairs: bool = True


@dataclass(frozen=True)
class Attempt:
    """One run, as its runner reads it. Its table and NCCL's log are checked afterwards, alike for all runners."""

    job: NcclJob | None = None
    error: str | None = None
    remedy: str | None = None
    # This is set where the runner can tell. Otherwise NCCL's log or other runs may find the host.
    culprit: Host | None = None
    fault_kind: FaultKind | None = None
    # What the error shows, unless NCCL's log knows more.
    evidence: Evidence = UNKNOWN
    # The tool could not start or is unfit, so the error shows no fault of the hosts or the network.
    unusable: bool = False


class Runner(Protocol):
    # The value of `tool` in a result's context.
    tool: str
    # The runner's name in a sentence.
    title: str

    def needs(self, host: Host) -> list[str]:
        """Return the names of the tools that the host must have."""

    def prepare(self, session: Session, hosts: Group) -> list[Finding]:
        """Prepare for the first run. Each finding that is returned names hosts on which ranks cannot be started."""

    def ranks(self, group: Group) -> list[int]:
        """Return how many ranks the runner starts on each host."""

    def job(self, group: Group, case: Case, seconds: float) -> Job: ...

    def read(self, group: Group, job: Job, result: JobResult) -> Attempt: ...

    def commands(self, session: Session, group: Group, case: Case, seconds: float) -> list[str]:
        """Return the commands that a user would type to repeat the run."""


def environment(group: Group, case: Case, host: Host) -> dict[str, str]:
    """Return a run's variables. They override the user's, and the agent's settings for NCCL's log override them."""
    vendor = host.gpu.vendor
    variables = host.unless_users({**vendor.order_environment, **vendor.collective_environment}) | case.settings
    if len(group) == 2 and case.ring_on_pairs:
        variables["NCCL_ALGO"] = "Ring"
    return variables


def sizes(hosts: Group) -> tuple[int, int]:
    """Return the first and the last message size, in bytes."""
    options = hosts[0].options
    over_tcp = len(hosts) > 1 and not all(host.traits.uses_rdma for host in hosts)
    last = options.nccl_last_bytes or (LARGEST_TCP_BYTES if over_tcp else LARGEST_BYTES)
    # The test takes three buffers, and can freeze a node whose GPU shares the host's memory.
    free_bytes = min(map(_least_free_bytes, hosts))
    while last > free_bytes / 4 and last > SMALLEST_BYTES:
        last //= 2
    first = last
    while first % 2 == 0 and first // 2 >= (options.nccl_first_bytes or SMALLEST_BYTES):
        first //= 2
    return first, last


def deadline(hosts: Group, gbyte_s: float) -> float:
    """Return the time for a run at a quarter of the expected speed, so that a slow run ends before it is killed."""
    _, last = sizes(hosts)
    moved_gbyte = 8 * (ITERATIONS + WARM_UPS) * last / 1e9
    return hosts[0].options.nccl_timeout_seconds or math.ceil(START_UP_SECONDS + len(hosts) + 4 * moved_gbyte / gbyte_s)


def _least_free_bytes(host: Host) -> float:
    return min((gpu.free_memory_mib * 2**20 for gpu in host.seen.driver.gpus if gpu.free_memory_mib), default=math.inf)
