"""See whether a host may reboot. The result's `held_back` says why not."""

from __future__ import annotations

from ..plugin_utils._ansible.host_step import HostStep
from ..plugin_utils._core.findings import Finding, Outcome
from ..plugin_utils._provision.pcie_outcome import lost_in_reboot


class ActionModule(HostStep):
    role = "gpu_pcie"
    purpose = "see whether it is busy"

    def take_step(self) -> Outcome:
        if failed := self._earlier_failure():
            self.result["held_back"] = f"the reboots stopped at {failed}"
        else:
            self.result["held_back"] = self.read("_pcie_facts", {"ask_busy": True})["busy"] or ""
        # This finding stays in the report unless the host comes back and is judged again.
        return Outcome(findings=[lost_in_reboot(self.host_name, "Ansible's output has the cause.")])

    def failures(self, outcome: Outcome) -> list[Finding]:
        return []

    def _earlier_failure(self) -> str | None:
        """Return the first host of an earlier batch that did not come back right."""
        for batch in self.arguments["batches"]:
            if self.host_name in batch:
                break
            for name in batch:
                judged = self.host_variable(name, self.arguments["registered"])
                if not judged or judged.get("failed"):
                    return str(name)
        return None
