"""Let the engine call a node through the connection of the running task."""

from __future__ import annotations

import contextlib
import signal
import threading
from collections.abc import Iterator, Mapping
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError

from .._core import subjects
from .._core.checks.run import RunCheck
from .._core.findings import Finding, step_failure
from .._engine.steps import Call, CallError
from .._verify.report_model import VerifyReport
from . import internals
from .action import Action
from .bundles import bundled_arguments, is_bundled
from .progress import save_progress
from .reaching import ALLOCATION, place_of

MAX_CAUSE_CHARACTERS = 1000
OLDEST_PYTHON = (3, 9)
ASK_PYTHON_SECONDS = 60


class _DeadlineError(BaseException):
    """A call ran past its deadline. It is not an Exception, which Ansible's SSH plugin would catch and retry."""


class AnsibleNode:
    def __init__(self, action: Action, name: str) -> None:
        self._action, self._name = action, name

    def call(self, call: Call) -> Mapping[str, Any]:
        place = place_of(self._name)
        if place and place.trouble:
            raise CallError(self._unreachable(call, place.trouble))
        answer = self._execute(call)
        # Ansible keeps the interpreter that it has discovered among the facts.
        if answer.get("ansible_facts") and self._name == self._action.host_name:
            self._action.result.setdefault("ansible_facts", {}).update(answer["ansible_facts"])
        if answer.get("unreachable"):
            raise CallError(self._unreachable(call, str(answer.get("msg"))))
        if answer.get("failed"):
            has_crashed = "module_stderr" in answer or "exception" in answer
            cause = f"{self._python_trouble() if has_crashed else ''} {_cause(answer)}"
            raise CallError(step_failure(self._name, call.purpose, _one_line(cause)))
        return answer

    def change(self, call: Call) -> Mapping[str, Any]:
        """Make a call, and report its `changed` and its diff as the task's own."""
        answer, result = self.call(call), self._action.result
        result["changed"] |= bool(answer.get("changed"))
        if self._action._task.diff and answer.get("diff"):
            diffs = answer["diff"] if isinstance(answer["diff"], list) else [answer["diff"]]
            result.setdefault("diff", []).extend(diffs)
        return answer

    def say(self, line: str) -> None:
        self._action.show([line])

    def save_progress(self, cluster: str, results: VerifyReport) -> None:
        save_progress(self._action, cluster, results)

    def _execute(self, call: Call) -> dict[str, Any]:
        action, module, arguments = self._action, call.module, dict(call.arguments)
        if is_bundled(call):
            module, arguments = "_bundled", bundled_arguments(call)
        try:
            with internals.tidy_connection(action), _deadline(call.seconds):
                if "." in module:
                    return dict(internals.run_builtin(action, module, arguments, action.task_vars))
                name = f"gpufabric.nccl.{module}"
                return dict(action._execute_module(name, arguments, task_vars=action.task_vars))
        except _DeadlineError:
            raise CallError(self._unreachable(call, f"it did not answer within {call.seconds:.0f} seconds")) from None
        except AnsibleConnectionFailure as error:
            raise CallError(self._unreachable(call, str(error))) from None
        except AnsibleError as error:
            raise CallError(step_failure(self._name, call.purpose, _one_line(str(error)))) from None

    def _python_trouble(self) -> str:
        """Return a message if the node's Python is too old, or else "". A module crashes there without saying why."""
        arguments = {"gather_subset": ["!all", "!min", "python"]}
        try:
            answer = self._execute(Call("ansible.builtin.setup", arguments, "ask its Python", ASK_PYTHON_SECONDS))
        except CallError:
            return ""
        python = answer.get("ansible_facts", {}).get("ansible_python")
        if not python or tuple(python["version_info"][:2]) >= OLDEST_PYTHON:
            return ""
        major, minor = python["version_info"][:2]
        return (
            f"{python['executable']} is Python {major}.{minor}, and nodes need 3.9 or later. "
            "Name a newer one in ansible_python_interpreter."
        )

    def _unreachable(self, call: Call, cause: str) -> Finding:
        allocation = ALLOCATION.find()
        return Finding(
            check=RunCheck.HOST_REACHABLE,
            status="fail",
            subject=subjects.Host(self._name),
            summary=f"Ansible could not reach it to {call.purpose}: {_one_line(cause).rstrip('.')}.",
            remedy=allocation.remedy if allocation else "Restore SSH access to it and run again.",
        )


def _cause(answer: Mapping[str, Any]) -> str:
    # Over a terminal the module's errors arrive on its output.
    printed = f"{answer.get('module_stdout', '')}\n{answer.get('module_stderr', '')}"
    if "Traceback (most recent call last)" in printed:
        # The frames are indented, and the error follows the last of them.
        printed = printed.rpartition("\n  ")[2].partition("\n")[2]
    # `unarchive` keeps tar's own words apart.
    unpacking = answer.get("extract_results", {}).get("err", "")
    return f"{answer.get('msg', '')} {printed} {unpacking}"


def _one_line(text: str) -> str:
    return " ".join(text.split())[:MAX_CAUSE_CHARACTERS]


@contextlib.contextmanager
def _deadline(seconds: float) -> Iterator[None]:
    """Interrupt the block after this long, because SSH waits for hours on a host that has lost power.

    It uses SIGUSR2, and leaves the alarm signal to the task's own `timeout`.
    """

    def expire(*_: object) -> None:
        raise _DeadlineError

    previous = signal.signal(signal.SIGUSR2, expire)
    timer = threading.Timer(seconds, signal.pthread_kill, (threading.get_ident(), signal.SIGUSR2))
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
        signal.signal(signal.SIGUSR2, previous)
