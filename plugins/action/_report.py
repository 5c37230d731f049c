"""Write provision.json and the Kubernetes manifests, from what the roles have found on each host."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..plugin_utils._ansible.action import Action
from ..plugin_utils._ansible.ending import Ending, failure_messages
from ..plugin_utils._ansible.journal import Entry, entries_of, journal_of
from ..plugin_utils._ansible.plan_step import PLAN_STEP
from ..plugin_utils._ansible.role_options import cluster_name
from ..plugin_utils._core.findings import Outcome
from ..plugin_utils._core.inputs import State
from ..plugin_utils._provision.kubernetes import MANIFESTS, manifest_files
from ..plugin_utils._provision.report import provision_report
from ..plugin_utils._report.files import publish
from ..plugin_utils._report.provision_terminal import summary_lines


class ActionModule(Action):
    def act(self) -> None:
        # When every host has failed, no task was left to end the plan.
        if PLAN_STEP.is_under_way:
            PLAN_STEP.finish(self)
        entries = {name: entries_of(name) for name in self.play_hosts}
        outcomes = {name: _outcomes(own) for name, own in entries.items()}
        report = provision_report(outcomes, self.dropped_hosts, self._state_of_run(entries), self.check_mode)

        files = {} if self.check_mode else self._manifests(report)
        published = publish(self.report_directory, {**files, "provision.json": report})
        failing = []
        for name in self.batch:
            has_failed_task = any(entry.has_failed_task for entry in entries[name])
            fails = report["hosts"].get(name, {}).get("status") == "fail"
            if (fails or published.trouble) and not has_failed_task:
                failing.append(name)
        lines = [*published.lines, *summary_lines(report, str(published.directory / "provision.json"))]
        self.end(Ending(lines, failure_messages(report["findings"], failing, trouble=published.trouble)))

    def _state_of_run(self, entries: Mapping[str, list[Entry]]) -> State:
        states = {_state_of_host(own) for own in entries.values() if own} or {self.state}
        return "present" if "present" in states else "absent"

    def _manifests(self, report: Mapping[str, Any]) -> dict[str, str | None]:
        """Return the Kubernetes manifests by file name.

        A run on part of a cluster cannot say what is right on every node, so it leaves the manifests as they are.
        """
        journal = journal_of("nccl_config")
        configured = set(journal.names()).intersection(self.play_hosts)
        if not configured or self.other_batches:
            return {}
        files: dict[str, str | None] = {}
        if all(journal.load(name).state == "absent" for name in configured):
            if configured.issuperset(self.batch) and not self.variables.get("ansible_limit"):
                for cluster in {cluster_name(self.host_variable(name, "gpufabric_cluster")) for name in configured}:
                    files |= {_place(name, cluster): None for name in MANIFESTS}
            return files

        for cluster, keys in (report.get("clusters") or {"": report}).items():
            if "coverage" in keys and not keys["coverage"]["left_out"]:
                entries = [entry for entry in report["hosts"].values() if entry.get("cluster", "") == cluster]
                for name, text in manifest_files(entries, keys["shared_socket_ifname"]).items():
                    files[_place(name, cluster)] = text
        return files


def _state_of_host(entries: list[Entry]) -> State:
    """Return "absent" if any role was undone on the host, so that the report shows what was removed."""
    return "absent" if any(entry.state == "absent" for entry in entries) else "present"


def _outcomes(entries: list[Entry]) -> list[Outcome]:
    if not entries:
        return []
    return [*(entry.outcome for entry in entries), Outcome(details={"state": _state_of_host(entries)})]


def _place(name: str, cluster: str) -> str:
    return f"{cluster}/{name}" if cluster else name
