"""Write the reports of a verification or a tuning, and say which hosts fail."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from ..plugin_utils._ansible import internals
from ..plugin_utils._ansible.action import Action
from ..plugin_utils._ansible.ending import Ending, failure_messages
from ..plugin_utils._ansible.inventory import inventory_of
from ..plugin_utils._ansible.plan_step import PLAN_RUN, PLAN_STEP
from ..plugin_utils._ansible.progress import BATCHES, earlier_batches
from ..plugin_utils._ansible.verify_step import VERIFICATION, VERIFY_STEP
from ..plugin_utils._core.vocabulary import DISPOSITIONS
from ..plugin_utils._engine.batches import Batch, whole_report
from ..plugin_utils._engine.verification import Verification
from ..plugin_utils._report.files import publish, updating
from ..plugin_utils._report.tuning import tune_files, tune_lines
from ..plugin_utils._report.verify_files import OUTPUT_FOLDER, verification_output
from ..plugin_utils._report.verify_terminal import summary_lines
from ..plugin_utils._tune.options import TuneOptions
from ..plugin_utils._verify.report_model import VerifyReport


class ActionModule(Action):
    def act(self) -> None:
        # When every host has failed, no task was left to end the steps.
        if PLAN_STEP.is_under_way:
            PLAN_STEP.finish(self)
        if not VERIFICATION.names():
            VERIFY_STEP.finish(self)
        verification = VERIFICATION.load()
        VERIFICATION.discard()

        first = next(iter(verification.clusters.values()))
        if first.tune and isinstance(first.report, dict):
            self.end(self._tuning_ending(first.report, first.tune))
        else:
            self.end(self._verification_ending(verification, fails_hosts=first.options.fail))

    def _verification_ending(self, verification: Verification, *, fails_hosts: bool) -> Ending:
        own = Batch(reports=verification.reports, directory=self.report_directory, started=PLAN_RUN.load().started)
        batches = [*earlier_batches(self, own.hosts), own]
        BATCHES.save(batches, internals.play_id(self))
        report = whole_report(batches)

        files = _raw_outputs(verification, batch_number=len(batches))
        with updating(self.report_directory):
            output = verification_output(
                report, self.report_directory, inventory=inventory_of(self), waiting=self._waiting_hosts()
            )
            published = publish(self.report_directory, files | output.files)
        report = output.report

        failing = self._failing(own, verification) if fails_hosts else []
        failures = [finding.as_json() for finding in report.troubles]
        messages = failure_messages(failures, self.batch if published.trouble else failing, trouble=published.trouble)
        result = {"verdict": report.verdict, "report": str(published.directory / "verify.json")}
        summary = summary_lines(report, str(published.directory))
        return Ending([*published.lines, *summary, *output.lines], messages, result | _hosts_by_disposition(report))

    def _failing(self, own: Batch, verification: Verification) -> list[str]:
        """Return the hosts for this task to fail.

        A host whose call failed is left out, because that task has failed it.
        """
        report = whole_report([own])
        failing = {name for name, entry in report.hosts.items() if entry.status != "pass"}
        if report.verdict == "fail" and failing.isdisjoint({*self.batch, *verification.lost_hosts}):
            failing = set(self.batch)
        return [name for name in self.batch if name in failing and name not in verification.lost_hosts]

    def _waiting_hosts(self) -> list[str]:
        """Return the hosts of the batches that are still to come."""
        hosts, others = self.play_hosts, self.other_batches
        return [name for name in hosts[hosts.index(self.host_name) :] if name in others]

    def _tuning_ending(self, report: Mapping[str, Any], options: TuneOptions) -> Ending:
        published = publish(self.report_directory, tune_files(report, options))
        failing = self.batch if report["verdict"] == "fail" or published.trouble else []
        lines = [*published.lines, *tune_lines(report, str(published.directory))]
        return Ending(lines, failure_messages(report["findings"], failing, trouble=published.trouble))


def _raw_outputs(verification: Verification, *, batch_number: int) -> dict[str, Any]:
    batch = f"batch-{batch_number}" if batch_number > 1 else ""
    files = {}
    for cluster, measuring in verification.clusters.items():
        for name, text in measuring.outputs.items():
            files[str(PurePath(OUTPUT_FOLDER, batch, cluster, name))] = text
    return files


def _hosts_by_disposition(report: VerifyReport) -> dict[str, list[str]]:
    hosts: dict[str, list[str]] = {disposition: [] for disposition in DISPOSITIONS}
    for name, entry in report.hosts.items():
        hosts[entry.disposition].append(name)
    return hosts
