"""What the collection's actions share: the play, its variables and the terminal."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from .._core.findings import Finding
from .._core.inputs import InputError, State, checked_state, user_path
from .._core.records import collect_garbage_rarely
from .._core.reported_finding import ReportedFinding
from .._report.terminal import for_terminal
from . import internals
from .ending import ENDING, Ending, failure_message
from .variables import Variables


class Action(ActionBase):
    """The base of our actions. A subclass implements `act`, and may add to `result`."""

    _requires_connection = False

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        self.task_vars = task_vars or {}
        self.variables = Variables(self._templar, self.task_vars)
        self.result: dict[str, Any] = {"changed": False, **super().run(tmp, task_vars)}
        collect_garbage_rarely()
        try:
            self.act()
        except InputError as error:
            raise AnsibleError(error.message) from None
        return self.result

    def act(self) -> None:
        raise NotImplementedError

    @property
    def arguments(self) -> Mapping[str, Any]:
        arguments: Mapping[str, Any] = self._task.args
        return arguments

    @property
    def check_mode(self) -> bool:
        return bool(self._task.check_mode)

    @property
    def host_name(self) -> str:
        return str(self.task_vars["inventory_hostname"])

    @property
    def state(self) -> State:
        return checked_state(self.variables.get("gpufabric_state"))

    @property
    def batch(self) -> list[str]:
        """Return the hosts that Ansible is taking through the play now."""
        return [str(name) for name in self.task_vars["ansible_play_batch"]]

    @property
    def play_hosts(self) -> list[str]:
        """Return all the play's hosts, including those of other batches and those that have failed."""
        return [str(name) for name in self.task_vars["ansible_play_hosts_all"]]

    @property
    def dropped_hosts(self) -> set[str]:
        """Return the hosts that an earlier task has taken out of the play."""
        return set(self.play_hosts).difference(self.task_vars["ansible_play_hosts"])

    @property
    def other_batches(self) -> set[str]:
        """Return the hosts that `serial` has put before or after this batch, and that have not failed."""
        return set(map(str, self.task_vars["ansible_play_hosts"])).difference(self.batch)

    @property
    def report_directory(self) -> Path:
        return user_path(self.variables.get("gpufabric_report_dir") or "reports")

    def variables_of(self, host: str) -> Variables:
        """Return the variables that this task would have on another host."""
        variables = internals.variables_of(self, host)
        return Variables(self._templar.copy_with_new_env(available_variables=variables), variables)

    def host_variable(self, host: str, name: str) -> Any:
        """Return what the inventory sets for a host, or what a task has registered on it."""
        return self.task_vars["hostvars"][host].get(name)

    def matching_hosts(self, pattern: Any) -> list[str]:
        return internals.matching_hosts(self, pattern)

    def fail(self, findings: Sequence[Finding]) -> None:
        keys = [ReportedFinding.of(finding.check.about.layer, finding).as_json() for finding in findings]
        self.result |= {"failed": True, "msg": failure_message(keys)}

    def end(self, ending: Ending) -> None:
        """Hand over to the tasks that fail hosts and show the summary."""
        ENDING.save(ending)
        self.result["fails_hosts"] = bool(ending.failing)

    def show(self, lines: Iterable[str]) -> None:
        Display().display("\n".join(for_terminal(lines)))
