"""What gpu-history.yml does: import, look over the runs, and assemble history.json."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from .._core import subjects
from .._core.checks.history import HistoryCheck
from .._core.findings import Finding, in_own_layers
from .._core.inputs import InputError, as_names
from .._core.playbooks import playbook
from .._core.report import base_report
from .._core.version import collection_version
from .._core.vocabulary import Status
from .._core.words import counted, in_order
from .._verify.clearing.command import Inventory
from .comparison import compare, named_run
from .database import HISTORY_FILE, opened
from .drift import drift_findings
from .errors import error_findings, link_series
from .inventories import inventory_to_show
from .keeping import DAMAGE, Imported, import_reports
from .offenders import Failure, offender_findings, read_failures
from .past import Past
from .plots import plot_data
from .steps import Step, find_steps

KIND = "history"
EMPTY_KEYS: dict[str, Any] = {"runs": [], "steps": [], "comparison": None}


@dataclass(frozen=True)
class Review:
    # The content of history.json, and what the page plots.
    report: dict[str, Any]
    plots: dict[str, Any] = field(default_factory=dict)


def review(directory: Path, *, imports: Any, compared: Any, inventory: Inventory, now: datetime) -> Review:
    """Import and review the runs.

    `imports` and `compared` are the user's variables, and a refusal is a failing finding.
    """
    findings: list[Finding] = []
    try:
        patterns = as_names("gpu_history_import", imports, ".*", "old-reports")
        names = _run_names(compared)
        if patterns:
            findings += _import_findings(import_reports(patterns, directory, inventory=inventory, now=now))
        with opened(directory, writes=False) as database:
            number = inventory_to_show(database, inventory)
            if number is not None:
                return _review(Past(database, number), names, findings)
    except InputError as error:
        findings.append(_note("fail", error.message))
    except DAMAGE as error:
        findings.append(_note("fail", f"The history {directory / HISTORY_FILE} is damaged: {error!r}."))
    else:
        summary = f"The history is empty: {directory / HISTORY_FILE} holds no run."
        remedy = f"Run {playbook('verify_gpu_nodes')}, or name earlier reports in gpu_history_import."
        findings.append(_note("fail" if names else "warn", summary, remedy))
    return Review(_report(findings, {}) | EMPTY_KEYS)


def _run_names(given: Any) -> list[str]:
    """Return the two runs to compare as text, because YAML turns their names into numbers and dates."""
    items = given.split(",") if isinstance(given, str) else given or []
    names = [str(item).strip() for item in items if str(item).strip()] if isinstance(items, Sequence) else [str(items)]
    if len(names) > 2:
        raise InputError(f"gpu_history_compare takes two runs, or one to compare with the last, not {len(names)}.")
    return [*names, "last"][:2] if names else []


def _review(past: Past, names: Sequence[str], findings: list[Finding]) -> Review:
    pair = [named_run(past, name) for name in names] or [run for run in past.runs.values() if not run.is_partial][-2:]
    failures, links, steps = read_failures(past), link_series(past), find_steps(past)
    findings = [
        *findings,
        *offender_findings(past, failures),
        *drift_findings(past),
        *error_findings(past, links),
        *(step.finding() for step in steps),
    ]
    runs = [
        vars(run) | {"time": run.time.isoformat(), "is_thinned": bool(run.is_thinned)} for run in past.runs.values()
    ]
    report = _report(findings, _hosts(past, failures)) | {
        "runs": runs,
        "steps": list(map(_step_keys, steps)),
        "comparison": compare(past, *pair) if len(pair) == 2 else None,
    }
    return Review(report, plot_data(past, links, failures))


def _report(findings: Sequence[Finding], hosts: Mapping[str, Any]) -> dict[str, Any]:
    return base_report(in_own_layers(findings), hosts) | {"kind": KIND, "version": collection_version()}


def _hosts(past: Past, failures: Sequence[Failure]) -> dict[str, Any]:
    failed = defaultdict(set)
    for failure in failures:
        failed[failure.slot.host].add(failure.run.id)
    # SQLite takes the other columns from the row that has the maximum.
    rows = past.database.execute(
        "SELECT host, disposition, max(time) FROM runs JOIN hosts ON run = id WHERE inventory = ? GROUP BY host",
        [past.inventory],
    )
    hosts = {
        host: {"disposition": disposition, "time": time, "failed_runs": sorted(failed[host])}
        for host, disposition, time in rows
    }
    return {host: hosts[host] for host in in_order(hosts)}


def _step_keys(step: Step) -> dict[str, Any]:
    figures = []
    for shift in step.shifts:
        levels = {"before": round(shift.before, 3), "after": round(shift.after, 3), "percent": round(shift.percent, 2)}
        figures.append({"test": shift.group.label, **levels, "unit": shift.group.test.unit})
    changes = [change._asdict() for change in step.changes]
    return {"runs": [step.last_before.id, step.first_after.id], "figures": figures, "changes": changes}


def _import_findings(imported: Imported) -> list[Finding]:
    summary = f"Imported {counted(imported.added, 'report')}."
    if imported.known:
        summary += f" The history had {imported.known} already."
    return [*(_note("fail", refusal) for refusal in imported.refusals), _note("pass", summary)]


def _note(status: Status, summary: str, remedy: str | None = None) -> Finding:
    return Finding(check=HistoryCheck.HISTORY, status=status, subject=subjects.Fleet(), summary=summary, remedy=remedy)
