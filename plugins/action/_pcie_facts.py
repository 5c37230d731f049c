"""Read a host's IOMMU and ACS, and work out the kernel options that its variables ask for."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from ..module_utils._model.pcie import PcieSurvey
from ..plugin_utils._ansible.host_step import HostStep
from ..plugin_utils._ansible.plan_step import PLANNED
from ..plugin_utils._core.findings import Finding, Outcome
from ..plugin_utils._core.records import load
from ..plugin_utils._provision.pcie_outcome import dropped_arguments, pcie_outcome
from ..plugin_utils._provision.pcie_paths import peer_paths
from ..plugin_utils._provision.pcie_plan import PcieOptions, pcie_options, plan_pcie


class ActionModule(HostStep):
    role = "gpu_pcie"
    purpose = "read its IOMMU and ACS"

    def take_step(self) -> Outcome:
        options, rails = pcie_options(self.role_variables, self.state), self.arguments.get("rails")
        survey = load(PcieSurvey, self._survey(options))
        plan = plan_pcie(self.host_name, options, peer_paths(survey, rails), survey.boot)
        self.result["refused"] = bool(plan.refusals)
        if plan.refusals:
            return Outcome(findings=plan.refusals)
        if plan.staged:
            dropped = dropped_arguments(survey.boot.staged, plan.staged)
            self.result["change"] = {"staged": asdict(plan.staged), "acs": plan.acs, "dropped": dropped}
        return pcie_outcome(self.host_name, options=options, survey=survey, rails=rails)

    def _survey(self, options: PcieOptions) -> Mapping[str, Any]:
        """Return the host's IOMMU and ACS. If they are only reported, reuse what the plan read and save a call."""
        is_only_reported = options.state == "present" and not options.manages
        planned = PLANNED.find(self.host_name) if is_only_reported and self.arguments["read_by_plan"] else None
        if planned and planned.pcie:
            return planned.pcie
        survey: Mapping[str, Any] = self.read("_pcie_facts", {"ask_loader": options.manages})["survey"]
        return survey

    def failures(self, outcome: Outcome) -> list[Finding]:
        """Fail nothing here: the role's later tasks may mend what is found, and a refusal has to stop every host."""
        return []
