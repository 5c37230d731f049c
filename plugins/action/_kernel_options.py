"""Stage a host's kernel options, and set ACS now. The result's `reboot_due` asks for a reboot."""

from __future__ import annotations

from ..module_utils._model.boot import Staged
from ..module_utils._model.pcie import PcieSurvey
from ..plugin_utils._ansible.host_step import HostStep
from ..plugin_utils._ansible.variables import plain
from ..plugin_utils._core.findings import Finding, Outcome
from ..plugin_utils._core.records import load
from ..plugin_utils._provision.pcie_outcome import as_if_staged, pcie_outcome
from ..plugin_utils._provision.pcie_plan import pcie_options


class ActionModule(HostStep):
    role = "gpu_pcie"
    purpose = "change its kernel options"

    def take_step(self) -> Outcome:
        options, change = pcie_options(self.role_variables, self.state), plain(self.arguments["change"])
        answer = self.change("_kernel_options", {"staged": change["staged"], "acs": change["acs"]})
        survey = load(PcieSurvey, answer["survey"])
        if self.check_mode:
            survey = as_if_staged(survey, load(Staged, change["staged"]))

        rails, obstacle = self.arguments.get("rails"), answer["acs_obstacle"]
        outcome = pcie_outcome(self.host_name, options=options, survey=survey, rails=rails, acs_obstacle=obstacle)
        outcome.removed = [*answer["files"]["removed"], *change["dropped"]]
        self.result |= {
            "reboot_due": outcome.details["reboot_pending"] and options.reboot and not self.check_mode,
            "reboot_batch_size": options.batch_size,
            "acs_obstacle": obstacle,
            "removed": outcome.removed,
        }
        return outcome

    def failures(self, outcome: Outcome) -> list[Finding]:
        """Fail nothing while a reboot is due, because the reboot may mend what is found now."""
        return [] if self.result["reboot_due"] else super().failures(outcome)
