"""Replace the last run's report with one that fails, so that an early stop leaves no stale pass."""

from __future__ import annotations

from ..plugin_utils._ansible.action import Action
from ..plugin_utils._ansible.awx import check_that_reports_last
from ..plugin_utils._ansible.progress import PROGRESS, REPLACED, earlier_batches
from ..plugin_utils._report.unfinished import replace_last_report
from ..plugin_utils._verify.fleet_state import read_fleet_state


class ActionModule(Action):
    def act(self) -> None:
        report = self.arguments["report"]
        PROGRESS.clear()
        if report == "verify" and earlier_batches(self, self.batch):
            # The report of the earlier batches fails already, for the hosts that it lacks.
            return
        if REPLACED.find(report) != self.report_directory:
            replace_last_report(report, self.report_directory, baseline=self.variables.get("fabric_verify_baseline"))
        REPLACED.discard(report)
        if report == "verify":
            # Read fleet.json now, so that a damaged file stops the run before it can cost a result.
            read_fleet_state(self.report_directory)
            check_that_reports_last(self)
