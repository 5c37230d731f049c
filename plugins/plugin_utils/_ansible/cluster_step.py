"""Run one of the engine's cluster steps through Ansible's tasks.

Each host joins the step with its own variables and makes its first request, in `_join`. Then `_advance` runs once and
hands the answers to the engine, and `_call` makes the next round of requests, until the step is decided.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Generic, TypeVar

from .._core.findings import step_failure
from .._core.inputs import role_inputs
from .._engine.steps import Answer, Request, Step, answer_to
from .action import Action
from .node import AnsibleNode
from .shelf import Shelf

Member = TypeVar("Member")
Record = TypeVar("Record", bound=Step)


class ClusterStep(ABC, Generic[Member, Record]):
    """The adapter between a cluster step and Ansible's tasks.

    A subclass turns variables into the engine's input, and hands its result on. It decides nothing.
    """

    def __init__(self, name: str) -> None:
        self._members = Shelf[Member](f"{name}-members")
        self._record = Shelf[Record](f"{name}-step")
        self._requests = Shelf[Request](f"{name}-requests")
        self._answers = Shelf[Answer](f"{name}-answers")

    @abstractmethod
    def enrol(self, action: Action) -> tuple[Member, Request | None]:
        """Return what the step is to know of the action's host, and the host's first request."""

    @abstractmethod
    def start(self, action: Action, members: Mapping[str, Member]) -> Record:
        """Return the step at its first round, whose requests the members have made."""

    @abstractmethod
    def hand_on(self, action: Action, step: Record) -> None:
        """Leave the result of the decided step for the tasks that follow."""

    def join(self, action: Action) -> None:
        member, request = self.enrol(action)
        self._members.save(member, action.host_name)
        if request:
            self._make(action, request, host=action.host_name)

    def call(self, action: Action, *, host: str) -> None:
        """Make the host's request of this round, if it has one."""
        if request := self._requests.find(host):
            self._make(action, request, host=host)

    def tidy_up(self, action: Action) -> None:
        """Make a request that is left after the decision. Its failure changes nothing."""
        if request := self._requests.find(action.host_name):
            answer_to(request, AnsibleNode(action, action.host_name))
            self._requests.discard(action.host_name)

    def advance(self, action: Action) -> tuple[bool, list[str]]:
        """Return whether another round is needed, and the hosts from outside the play that it has requests for."""
        step = self._next(action)
        batch = set(action.play_hosts)
        outsiders = [host for host in step.requests if host not in batch]
        if step.is_decided and not outsiders:
            self._close(action, step)
            return False, []
        self._record.save(step)
        return True, outsiders

    @property
    def is_under_way(self) -> bool:
        return bool(self._members.names() or self._record.names())

    def finish(self, action: Action) -> None:
        """Decide a step whose hosts have all failed, so that there is a report."""
        step = self._next(action)
        while not step.is_decided:
            self._record.save(step)
            step = self._next(action)
        self._close(action, step)

    def _make(self, action: Action, request: Request, *, host: str) -> None:
        answer = answer_to(request, AnsibleNode(action, host))
        self._answers.save(answer, host)
        self._requests.discard(host)
        # A partner's failure is not that of the host which runs the task.
        if answer.failure and host == action.host_name and _may_fail(action):
            action.fail([answer.failure])

    def _next(self, action: Action) -> Record:
        members = self._members.load_all()
        step = None if members else self._record.find()
        if step is None:
            step = self.start(action, {name: members[name] for name in action.play_hosts if name in members})
        answers = {host: self._answers.find(host) or _no_answer(host) for host in step.requests}
        for shelf in (self._members, self._answers, self._requests):
            shelf.clear()
        advanced: Record = step.advance(answers)  # type: ignore[assignment]
        for host, request in advanced.requests.items():
            self._requests.save(request, host)
        return advanced

    def _close(self, action: Action, step: Record) -> None:
        self._record.discard()
        self.hand_on(action, step)


def _may_fail(action: Action) -> bool:
    """Return whether a failed call may fail the host's task.

    With fabric_verify_fail off, a host that cannot be verified stays in the play, and only the report fails it.
    """
    if action.arguments.get("purpose") != "verify":
        return True
    return bool(role_inputs("fabric_verify", action.variables.lookup(["fabric_verify_fail"]))["fail"])


def _no_answer(host: str) -> Answer:
    return Answer(failure=step_failure(host, "finish its task", "Ansible ended it, and its output says why"))
