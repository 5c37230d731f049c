"""Enter a verification in the history, and tell its findings what the history knows."""

from __future__ import annotations

import importlib.util
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from .._core import subjects
from .._core.checks.history import HistoryCheck
from .._core.findings import Finding
from .._core.reported_finding import ReportedFinding
from .._core.vocabulary import Layer
from .._verify.clearing.command import Inventory
from .._verify.report_model import VerifyReport


def findings_with_history(
    report: VerifyReport, keys: Mapping[str, Any], directory: Path, *, inventory: Inventory
) -> list[ReportedFinding]:
    """Add the run to the history, and return its findings with their past. Trouble with the history is a warning.

    `keys` are the report's JSON.
    """
    findings = list(report.findings)
    # A Python that was built by hand may lack SQLite, and must still verify.
    if importlib.util.find_spec("_sqlite3") is None:
        return _with_warning(report, findings, "The history cannot be used: this Python has no sqlite3.")
    from .keeping import remember

    remembered = remember(keys, directory, inventory=inventory, now=datetime.now(timezone.utc))
    for place, earlier in remembered.earlier.items():
        summary = f"{findings[place].summary} {earlier.in_words}"
        findings[place] = replace(findings[place], summary=summary, failed_before=earlier.times)
    return _with_warning(report, findings, remembered.trouble) if remembered.trouble else findings


def _with_warning(report: VerifyReport, findings: list[ReportedFinding], trouble: str) -> list[ReportedFinding]:
    warning = Finding(
        check=HistoryCheck.HISTORY,
        status="warn",
        subject=subjects.Fleet(),
        summary=f"{trouble} It is left as it is, and lacks this run.",
        remedy="Mend that, or move the file away. Then name this verify.json in gpu_history_import.",
    )
    place = sum(finding.status == "fail" for finding in findings)
    lowest: Layer = next(iter(report.layers), "platform")
    return [*findings[:place], ReportedFinding.of(lowest, warning), *findings[place:]]
