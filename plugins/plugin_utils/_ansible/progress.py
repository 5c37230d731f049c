"""Save the finished parts of a play's verification to disk before the whole is done."""

from __future__ import annotations

import contextlib
from collections.abc import Collection
from pathlib import Path

from .._core.inputs import InputError
from .._engine.batches import Batch
from .._report.unfinished import write_progress
from .._verify.report_model import VerifyReport
from . import internals
from .action import Action
from .shelf import Shelf

# By play, the batches that have been verified.
BATCHES = Shelf[list[Batch]]("verified-batches")
# By cluster, the results of the layers that have ended.
PROGRESS = Shelf[VerifyReport]("progress")
# For each kind of report, the folder in which the first play of our playbook has just replaced it.
REPLACED = Shelf[Path]("replaced")


def earlier_batches(action: Action, hosts: Collection[str]) -> list[Batch]:
    """Return what the play has verified on other hosts than these, for the same report."""
    kept = []
    for batch in BATCHES.find(internals.play_id(action)) or []:
        if batch.directory == action.report_directory and batch.hosts.isdisjoint(hosts):
            kept.append(batch)
    return kept


def save_progress(action: Action, cluster: str, results: VerifyReport) -> None:
    PROGRESS.save(results, cluster)
    parts = [report for batch in earlier_batches(action, action.batch) for report in batch.reports.values()]
    # A folder that cannot be written must not end the run, whose final report can go elsewhere.
    with contextlib.suppress(InputError):
        write_progress(action.report_directory, [*parts, *PROGRESS.load_all().values()])
