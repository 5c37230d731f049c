"""What the controller asks of the nodes' agents, and what comes back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

# In a command's arguments, this stands for the TCP port that the server got.
PORT = "{port}"
# In a follower's arguments, this stands for NCCL's unique id, which its leader prints as `gpufabric-id HEX`.
UNIQUE_ID = "{id}"
# The user's archive of tools is unpacked in one of these, under the run's id. Hardened images mount the first and the
# last noexec.
SCRATCH_PLACES = ("/var/tmp", "/var/lib", "/opt", "/tmp")
SCRATCH_PREFIX = "gpufabric-tools-"
# How long a tool gets to end once it is told to.
GRACE_SECONDS = 3
# How long an agent waits for another run to let go of its node.
LOCK_WAIT_SECONDS = 40
CONNECT_SECONDS = 15
# The time beyond a tool's own deadline to end it, to read its output and to send the answer.
ANSWER_SECONDS = 2 * GRACE_SECONDS + 20
# Between two calls the controller only judges and plans.
JUDGING_SECONDS = 120
# What the controller needs to give up on a frozen conductor in an ordinary turn, and to reach the next.
TAKEOVER_SECONDS = 360
IDLE_SECONDS = JUDGING_SECONDS + TAKEOVER_SECONDS


class Endpoint(NamedTuple):
    """Where a host's agent listens, and the key that it alone accepts."""

    address: str
    port: int
    key: str


# These two are not frozen: a large run makes them by the hundred thousand, and frozen ones take three times as long.
@dataclass
class Command:
    host: str
    # One of KNOWN_JOBS, which also limits the arguments and the environment, or one of the agent's questions.
    tool: str
    arguments: list[str] = field(default_factory=list)
    seconds: float = 60
    parser: str | None = None
    cpus: str | None = None
    environment: dict[str, str] = field(default_factory=dict)
    # Whether the command is one of very many alike. What it prints is then kept only if it fails.
    is_brief: bool = False


@dataclass
class Job:
    client: Command
    # The server is started first, and listens before any client of the turn starts.
    server: Command | None = None
    # These start when the client has printed NCCL's unique id. If any command of the job fails, the rest are stopped.
    followers: list[Command] = field(default_factory=list)

    @property
    def commands(self) -> list[Command]:
        servers = [self.server] if self.server else []
        return [*servers, self.client, *self.followers]


@dataclass(frozen=True)
class Output:
    # The exit status, or None when the tool did not end by itself.
    code: int | None = None
    # What the parser made of it, or why it could not.
    parsed: Any = None
    unreadable: str | None = None
    # The end of what it printed, or why it did not run.
    message: str = ""
    timed_out: bool = False
    # All that it printed, when the run keeps that.
    text: str | None = None
    # It was ended because another command of its job had failed.
    stopped: bool = False


@dataclass(frozen=True)
class JobResult:
    # The output is None for a command that was never started.
    client: Output | None = None
    server: Output | None = None
    port: int | None = None
    followers: list[Output | None] = field(default_factory=list)


@dataclass(frozen=True)
class Answer:
    """An agent's answer to the conductor. A server or a leader that has just started has no output yet."""

    output: Output = field(default_factory=Output)
    port: int | None = None
    unique_id: str | None = None


def cpu_set(cpus: str) -> set[int]:
    """Return the CPU numbers in a list such as 0-23,48."""
    numbers: set[int] = set()
    for span in cpus.split(","):
        if span.strip():
            first, _, last = span.partition("-")
            numbers.update(range(int(first), int(last or first) + 1))
    return numbers


def filled_in(command: Command, placeholder: str, value: str) -> Command:
    return replace(command, arguments=[value if word == placeholder else word for word in command.arguments])


@dataclass
class Turn:
    results: list[JobResult] = field(default_factory=list)
    # Hosts whose agent does not answer, with the reason, and those that another run is using.
    lost: dict[str, str] = field(default_factory=dict)
    taken: list[str] = field(default_factory=list)


def longest_seconds(jobs: Sequence[Job]) -> float:
    """Return the longest that a turn with these jobs can take."""
    serving = max((job.server.seconds for job in jobs if job.server), default=0)
    # A leader has half its time to start.
    leading = max((job.client.seconds / 2 for job in jobs if job.followers), default=0)
    running = max((job.client.seconds for job in jobs), default=0)
    return 2 * CONNECT_SECONDS + LOCK_WAIT_SECONDS + serving + leading + running + 4 * ANSWER_SECONDS
