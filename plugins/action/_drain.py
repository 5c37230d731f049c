"""Act on verify.json in the scheduler. The task's host, a delegate, is where the scheduler's commands run."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime, timezone

from ..plugin_utils._ansible.action import Action
from ..plugin_utils._ansible.inventory import inventory_of
from ..plugin_utils._ansible.node import AnsibleNode
from ..plugin_utils._drain.cluster import SchedulerError
from ..plugin_utils._drain.drain import Request, drain, drain_options
from ..plugin_utils._drain.schedulers.scheduler import Command
from ..plugin_utils._engine.steps import Call, CallError
from ..plugin_utils._report.drain_terminal import drain_errors, drain_lines
from ..plugin_utils._report.files import updating, write_reports
from ..plugin_utils._report.verify_files import fleet_file

COMMAND_SECONDS = 90
CONNECT_SECONDS = 60


class ActionModule(Action):
    def act(self) -> None:
        inventory = inventory_of(self)
        request = Request(
            **drain_options(self.variables.of_role("node_drain")),
            directory=self.report_directory,
            inventory=inventory,
            fleet={*self.play_hosts, *self.matching_hosts(inventory.pattern or "gpu_nodes")},
            play_hosts=self._hosts_of_role(),
            check_mode=self.check_mode,
        )
        with updating(request.directory):
            self._drain(request)

    def _drain(self, request: Request) -> None:
        try:
            outcome = drain(request, self._run, now=datetime.now(timezone.utc))
        except SchedulerError as error:
            self.result |= {"failed": True, "msg": f"{error} Nothing was changed."}
            return
        self.result["changed"] = outcome.has_changed
        self.show(drain_lines(request, outcome))
        if outcome.fleet_state and not request.check_mode:
            write_reports(request.directory, fleet_file(outcome.fleet_state))
        if errors := drain_errors(request, outcome):
            self.result |= {"failed": True, "msg": f"Not all was done. {' '.join(errors)}"}

    def _hosts_of_role(self) -> list[str]:
        """Return the play's hosts, including failed ones, except those that a `when` keeps out of the role."""
        kept_out = set()
        for name in self.batch:
            checked = self.host_variable(name, self.arguments["registered"])
            if not checked or checked.get("skipped"):
                kept_out.add(name)
        return [name for name in self.play_hosts if name not in kept_out]

    def _run(self, commands: Sequence[Command]) -> str:
        program, place = commands[0][0], self._task.delegate_to
        arguments = {"commands": list(commands), "seconds": COMMAND_SECONDS}
        seconds = CONNECT_SECONDS + COMMAND_SECONDS * len(commands)
        try:
            answer = AnsibleNode(self, str(place)).call(Call("_drain", arguments, f"run {program}", seconds))
        except CallError as error:
            raise SchedulerError(f"On {place}: {error}") from None
        if not answer["installed"]:
            raise SchedulerError(f"{place} has no {program}. Install it, or name a host in node_drain_delegate.")
        if answer["error"]:
            raise SchedulerError(f"{program} failed on {place}: {answer['error'].rstrip('.')}.")
        return str(answer["output"])
