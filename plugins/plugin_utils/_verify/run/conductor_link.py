"""Carry turns to the conductor and back, so that a successor can go on where a lost one stopped.

The judge's choice of jobs depends only on the answers so far. A successor therefore starts afresh, and is given the
journal's answers for as long as it asks for the same turns. A soak's turns would fill the memory, so it replaces them
with a checkpoint from time to time.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import pickle
import time
import zlib
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ....module_utils._model.jobs import (
    IDLE_SECONDS,
    JUDGING_SECONDS,
    Command,
    Endpoint,
    Job,
    JobResult,
    Turn,
    longest_seconds,
)
from ..._core.findings import Finding
from ..._core.records import load
from ..._core.words import counted
from .session import Conduct

# The controller gives up on a conductor this long after its turn should have ended.
SSH_SECONDS = 60
# This stands in the journal in place of a turn's digest.
CHECKPOINT = "checkpoint"
STAY = "stay"

# This calls the conductor with a turn, within so many seconds, or raises ConductorLostError.
Execute = Callable[[str, float], Mapping[str, Any]]


@dataclass(frozen=True)
class JournalEntry:
    turn_digest: str
    # A turn as JSON, or a checkpoint's pickle, compressed.
    packed: bytes
    answered_at: float


class ConductorLostError(Exception):
    def __init__(self, reason: str, finding: Finding | None = None) -> None:
        super().__init__(reason)
        # The finding is None when the next conductor is to see for itself what is wrong with this one.
        self.finding = finding


class ConductorLink:
    def __init__(
        self,
        execute: Execute | None,
        *,
        keep_text: bool,
        term: int,
        has_successor: bool,
        journal: Sequence[JournalEntry] = (),
    ) -> None:
        """Start the link. Without `execute` there is no conductor, and every agent is lost once the journal ends."""
        self._execute, self._keep_text, self._has_successor = execute, keep_text, has_successor
        self._term = term
        self._to_replay = deque(journal)
        self.journal: list[JournalEntry] = []
        self._resumed_at = 0

    @property
    def is_replaying(self) -> bool:
        return bool(self._to_replay)

    def clock(self) -> float:
        """Return when the last answer came, by the monotonic clock, so that a replay sees the same times."""
        return self.journal[-1].answered_at if self.journal else time.monotonic()

    def resume(self) -> Any:
        self._resumed_at = len(self.journal)
        if not self._to_replay or self._to_replay[0].turn_digest != CHECKPOINT:
            return None
        self.journal.append(self._to_replay.popleft())
        return pickle.loads(zlib.decompress(self.journal[-1].packed))

    def checkpoint(self, state: Any) -> None:
        """Put the state in the journal, in place of all turns since `resume`.

        Only the controller writes and reads it.
        """
        self.journal[self._resumed_at :] = [JournalEntry(CHECKPOINT, _pack(pickle.dumps(state)), self.clock())]

    def conduct(self, agents: Mapping[str, Endpoint], jobs: Sequence[Job]) -> Turn:
        request = _encode(agents, jobs, self._keep_text)
        if not jobs:
            self._close(request)
            return Turn()

        # A run that resumes from a checkpoint gives its notices at other times, so they stay out of the journal.
        if jobs[0].client.tool == STAY:
            if self._execute and not self._to_replay:
                self._execute(self._with_term(request), longest_seconds(jobs) + SSH_SECONDS)
            return Turn()

        digest = hashlib.sha256(request.encode()).hexdigest()
        if self._to_replay and self._to_replay[0].turn_digest == digest:
            self.journal.append(self._to_replay.popleft())
            return _decode(zlib.decompress(self.journal[-1].packed))
        self._to_replay.clear()

        if self._execute is None:
            return Turn([JobResult()] * len(jobs), dict.fromkeys(agents, "no node could conduct the run"))
        answer = self._execute(self._with_term(request), longest_seconds(jobs) + SSH_SECONDS)["turn"].encode()
        turn = _decode(answer)
        # A conductor that reaches few of the others has more likely lost its own link.
        if self._has_successor and len(turn.lost) > max(1, (len(agents) - 1) / 2):
            raise ConductorLostError(f"It does not reach {counted(len(turn.lost), 'host')}.")
        self.journal.append(JournalEntry(digest, _pack(answer), answered_at=time.monotonic()))
        return turn

    def _close(self, request: str) -> None:
        """Tell the agents to end, ignoring a failure: all is measured, and an agent that is not told ends by itself."""
        if self._execute:
            with contextlib.suppress(ConductorLostError):
                self._execute(self._with_term(request), longest_seconds([]) + SSH_SECONDS)

    def _with_term(self, request: str) -> str:
        """Add the conductor's term to a request.

        It is kept out of the turn, which is the same under every conductor.
        """
        return f"[{self._term}, {request}]"


def _encode(agents: Mapping[str, Endpoint], jobs: Sequence[Job], keep_text: bool) -> str:
    """Return a turn as JSON. It holds the agents' keys, so it must not be shown."""
    return json.dumps({"agents": agents, "jobs": jobs, "keep_text": keep_text}, default=vars)


def _decode(answer: bytes) -> Turn:
    return load(Turn, json.loads(answer))


def _pack(data: bytes) -> bytes:
    return zlib.compress(data, level=1)


def keeping_alive(conduct: Conduct) -> Conduct:
    """Wrap `conduct`, so that the agents are told to stay before a turn that is longer than they would wait.

    A conductor that freezes before a turn is only found out when that turn is overdue, and its successor needs them.
    """
    waiting_seconds: float = IDLE_SECONDS

    def conduct_with_notice(agents: Mapping[str, Endpoint], jobs: Sequence[Job]) -> Turn:
        nonlocal waiting_seconds
        needed = longest_seconds(jobs) + SSH_SECONDS + JUDGING_SECONDS
        if needed > waiting_seconds:
            # Ask for some time to spare, so that a turn that is a little longer needs no notice of its own.
            waiting_seconds = needed + JUDGING_SECONDS
            conduct(agents, [Job(Command(host, STAY, [f"{waiting_seconds:.0f}"], seconds=1)) for host in agents])
        return conduct(agents, jobs)

    return conduct_with_notice
