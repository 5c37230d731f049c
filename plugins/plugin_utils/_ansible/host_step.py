"""An ordinary task of a changing role: it works on its own host, fails with its own findings, and is reported."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from .._core.findings import Finding, Outcome, step_failure
from .._core.inputs import State, checked_state
from .._engine.steps import Call, CallError
from .action import Action
from .journal import Entry, journal_of
from .node import AnsibleNode
from .variables import plain

READ_SECONDS = 300
# update-grub and a DKMS build take minutes.
CHANGE_SECONDS = 3600


class HostStep(Action):
    """The base of a host's step. A subclass implements `take_step`.

    The task's arguments are the role's variables without their prefix.
    """

    role: ClassVar[str]
    # The purpose completes the sentence "Could not ...".
    purpose: ClassVar[str]

    def take_step(self) -> Outcome | None:
        """Return what to report, or None when there was nothing to do."""
        raise NotImplementedError

    def failures(self, outcome: Outcome) -> list[Finding]:
        """Return the findings for which the task fails. Any other failure fails the host when the role ends."""
        return [finding for finding in outcome.findings if finding.status == "fail"]

    def act(self) -> None:
        journal = journal_of(self.role)
        # This finding stays in the report if the task's `timeout` or an error ends the step.
        unfinished = step_failure(self.host_name, self.purpose, "Ansible ended the task, and its output says why")
        journal.save(Entry(Outcome(findings=[unfinished]), self.state, has_failed_task=True), self.host_name)
        try:
            outcome = self.take_step()
            failures = self.failures(outcome) if outcome else []
        except CallError as error:
            outcome, failures = Outcome(findings=[error.finding]), [error.finding]

        if outcome is None:
            journal.discard(self.host_name)
            return
        journal.save(Entry(outcome, self.state, has_failed_task=bool(failures)), self.host_name)
        if failures:
            self.fail(failures)

    @property
    def state(self) -> State:
        return checked_state(self.arguments.get("state"))

    @property
    def role_variables(self) -> dict[str, Any]:
        return {f"{self.role}_{name}": value for name, value in plain(dict(self.arguments)).items()}

    def read(self, module: str, arguments: Mapping[str, Any]) -> Mapping[str, Any]:
        return AnsibleNode(self, self.host_name).call(Call(module, arguments, self.purpose, READ_SECONDS))

    def change(self, module: str, arguments: Mapping[str, Any], *, purpose: str | None = None) -> Mapping[str, Any]:
        call = Call(module, arguments, purpose or self.purpose, CHANGE_SECONDS)
        return AnsibleNode(self, self.host_name).change(call)

    def install(self, packages: Sequence[str], *, purpose: str | None = None) -> None:
        try:
            self.change("ansible.builtin.package", {"name": packages}, purpose=purpose)
        except CallError:
            facts = self.read("ansible.builtin.setup", {"gather_subset": ["!all", "!min", "pkg_mgr"]})
            if not str(facts["ansible_facts"].get("ansible_pkg_mgr")).startswith("dnf"):
                raise
            self._install_with_dnf(packages, purpose)

    def _install_with_dnf(self, packages: Sequence[str], purpose: str | None) -> None:
        """Install packages with the dnf command, and not Ansible's module.

        On RHEL 8 only Python 3.6 has dnf's library, and no module of ansible-core 2.17 or later runs on that.
        """
        if self.check_mode:
            self.result["changed"] = True
            return
        # dnf would upgrade those that are installed.
        query = ["sh", "-c", 'for name; do rpm --query --quiet "$name" || echo "$name"; done', "sh", *packages]
        if missing := self.read("ansible.builtin.command", {"argv": query})["stdout"].split():
            command = ["dnf", "--assumeyes", "install", *missing]
            self.change("ansible.builtin.command", {"argv": command}, purpose=purpose)
