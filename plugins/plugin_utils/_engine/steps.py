"""What every cluster step has in common, whatever carries its requests to the nodes.

A step is a frozen record. Its runner makes each of its `requests` on that request's node, in any order, and hands the
answers to `advance`, which returns the next record. The step is over when it has no request left.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from .._core.findings import Finding
from .._verify.report_model import VerifyReport


class CallError(Exception):
    """A call to a node did not run to its end."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding.summary)
        self.finding = finding


class Node(Protocol):
    """The interface through which a step calls one node and talks to the user."""

    def call(self, call: Call) -> Mapping[str, Any]:
        """Return the module's result, or raise CallError."""

    def say(self, line: str) -> None:
        """Tell the user how the work goes."""

    def save_progress(self, cluster: str, results: VerifyReport) -> None:
        """Put the results so far where they outlive the runner."""


class Request(Protocol):
    """The work that one node is to do in one round. It may take several calls."""

    def make(self, node: Node) -> Any:
        """Return what the step is to know, or raise CallError."""


@dataclass(frozen=True)
class Call:
    """One run of a module. It is also the simplest request."""

    # This names a file of module_utils/_calls/ as in _survey, a module of ours, or one of Ansible's by its full name.
    module: str
    # The arguments may hold keys, so they must not be shown.
    arguments: Mapping[str, Any]
    # The purpose completes the sentence "Could not ...".
    purpose: str
    seconds: float
    with_pyroute2: bool = False

    def make(self, node: Node) -> Mapping[str, Any]:
        return node.call(self)


@dataclass(frozen=True)
class Answer:
    """What came of a request: its result, or the reason why there is none."""

    result: Any = None
    failure: Finding | None = None


class Step(Protocol):
    @property
    def requests(self) -> Mapping[str, Request]:
        """Return the next round's requests, by host."""

    @property
    def is_decided(self) -> bool:
        """Return whether the result is final. Any requests that are left then only tidy up."""

    def advance(self, answers: Mapping[str, Answer]) -> Step:
        """Return the step as it stands after one answer to each request."""


def answer_to(request: Request, node: Node) -> Answer:
    try:
        return Answer(result=request.make(node))
    except CallError as error:
        return Answer(failure=error.finding)
