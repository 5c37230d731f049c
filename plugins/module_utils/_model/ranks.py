"""How far a job's ranks have got, as NCCL's RAS and PyTorch's flight recorder tell it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

# An `absent` process answers, but has not created the communicator or has closed it.
RankState = Literal["running", "starting", "closing", "failed", "absent", "unresponsive", "dead"]


@dataclass(frozen=True)
class RasRank:
    # The address of its host.
    node: str
    pid: int
    state: RankState
    # The rank within its communicator. It is None for a process that the report lists by itself.
    rank: int | None = None
    # The GPU's index, as nvidia-smi numbers it.
    gpu: int | None = None
    # How many of each collective it has launched.
    launched: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Communicator:
    name: str
    # The size is None where a report in text does not tell.
    size: int | None
    # A report in text lists only the ranks that differ from most.
    ranks: list[RasRank]
    # The highest count of each collective.
    furthest: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class RasReport:
    communicators: list[Communicator] = field(default_factory=list)
    # Only a report in JSON lists every rank. In text, ranks that agree have no counts.
    lists_every_rank: bool = False


@dataclass(frozen=True)
class Operation:
    """A collective, a send or a receive that a rank has enqueued and not finished."""

    # The name is like all_reduce, or like "send 0->3" with the ranks of its group.
    name: str
    sequence: int
    is_point_to_point: bool
    # The shapes and types of its input.
    tensors: str


@dataclass(frozen=True)
class GroupState:
    """What one rank knows of a process group in which it has unfinished work."""

    name: str
    description: str
    # The rank's own number for the group, under which `Dump.finished` lists it.
    own_id: str
    # Ranks of the whole job, in the group's order. Empty where the dump does not list them.
    members: list[int]
    first_unfinished: Operation
    # The numbers of its first and last unfinished collectives. None if it has only sends and receives.
    first_collective: int | None
    last_collective: int | None


@dataclass(frozen=True)
class Dump:
    """What matters of one rank's flight recorder."""

    rank: int
    # The group whose unfinished work is oldest comes first: that work holds up the rest.
    unfinished: list[GroupState]
    # The number of the last finished operation, by the rank's own number for each group.
    finished: dict[str, int]
    # That own number, for each group that has an entry in the dump.
    own_ids: dict[str, str]
    # This is None where the dump does not list the default group's ranks.
    job_size: int | None
