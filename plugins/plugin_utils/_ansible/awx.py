"""AWX runs each job in a copy of the project, and deletes that copy with any reports in it when the job ends."""

from __future__ import annotations

from pathlib import Path

from ansible.utils.display import Display

from .._core.inputs import InputError
from .._core.words import listing
from .._verify.fleet_state import FLEET_FILE
from .action import Action
from .plan_step import meant_hosts

REMEDY = "Set gpufabric_report_dir to the absolute path of a folder that is mounted into every job."


def check_that_reports_last(action: Action) -> None:
    """Refuse a verification of some hosts alone, if AWX has deleted what is known of the others.

    Such a run could convict a good host for a fault that the others share, or pass one that has lost a GPU.
    A run on all hosts sees the cluster for itself, so it only gets a warning.
    """
    folder = Path(str(action.variables.get("gpufabric_report_dir") or ""))
    if action.variables.get("awx_job_id") is None or folder.is_absolute():
        return
    left_out = meant_hosts(action).difference(action.play_hosts)
    # The project may hold the file, or an earlier task of this job may have fetched it.
    if left_out and not (action.report_directory / FLEET_FILE).exists():
        raise InputError(
            f"This run leaves out {listing(left_out)}, so it needs the {FLEET_FILE} of earlier runs. "
            f"AWX deletes {action.report_directory} after each job. {REMEDY}"
        )
    Display().warning(f"AWX will delete {action.report_directory}, with this run's reports and history. {REMEDY}")
