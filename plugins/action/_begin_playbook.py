"""Begin one of the collection's playbooks: fail its report for now, find the hosts, and check their variables."""

from __future__ import annotations

from ..plugin_utils._ansible.action import Action
from ..plugin_utils._ansible.journal import ROLES, journal_of
from ..plugin_utils._ansible.plan_step import PLANNED
from ..plugin_utils._ansible.preflight import check_host, reporting_refusal, wants_tools
from ..plugin_utils._ansible.progress import REPLACED
from ..plugin_utils._ansible.reaching import reach_hosts
from ..plugin_utils._core.inputs import InputError, checked_state
from ..plugin_utils._provision.node_health import health_options
from ..plugin_utils._report.unfinished import replace_last_report


class ActionModule(Action):
    def act(self) -> None:
        playbook = self.arguments["playbook"]
        report = None if playbook == "drain" else playbook
        if report:
            replace_last_report(report, self.report_directory, baseline=self.variables.get("fabric_verify_baseline"))
            REPLACED.save(self.report_directory, report)
        with reporting_refusal(self, report):
            added = reach_hosts(self, playbook)
            self.result["added_hosts"] = added or []
            hosts = [] if added else self._hosts()
            if report == "provision":
                self._prepare_provisioning(hosts)

    def _hosts(self) -> list[str]:
        pattern = self.variables.get("gpufabric_hosts") or "gpu_nodes"
        in_play = set(self.play_hosts)
        hosts = [name for name in self.matching_hosts(pattern) if name in in_play]
        if not hosts:
            raise InputError(
                f"There is no host to work on: nothing in the inventory matches '{pattern}' and --limit. "
                "Put the nodes in the group gpu_nodes, or set gpufabric_hosts. "
                "Without an inventory, set gpufabric_slurm_job, gpufabric_pod_template or gpufabric_pods."
            )
        return hosts

    def _prepare_provisioning(self, hosts: list[str]) -> None:
        """Check each host's variables, and list in the result the hosts that ask for the health check or the tools."""
        for role in ROLES:
            journal_of(role).clear()
        PLANNED.clear()
        self.result |= {"node_health": [], "tools": []}
        for host in hosts:
            variables = self.variables_of(host)
            try:
                check_host(host, variables, self.arguments["roles"], host_count=len(hosts))
            except InputError as error:
                raise InputError(f"On {host}: {error.message}") from None
            if health_options(variables.of_role("node_health"), checked_state(variables.get("gpufabric_state"))):
                self.result["node_health"].append(host)
            if wants_tools(variables):
                self.result["tools"].append(host)
