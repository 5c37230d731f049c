"""The reports that stand in the directory while a run is under way, or after it was refused."""

from __future__ import annotations

import contextlib
import shutil
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from .._core.inputs import InputError, user_path
from .._core.report import unfinished_report
from .._core.vocabulary import Layer, Status
from .._tune.tuning import VARIABLES_FILE
from .._verify.baseline import Baseline, read_baseline, read_verify_report
from .._verify.report import stopped_report
from .._verify.report_model import VerifyReport
from .files import LongText, locked, write_reports
from .inspection import inspection_files
from .tenant_files import ENVIRONMENT_FOLDER
from .verify_files import OUTPUT_FOLDER, json_lines, report_files

ReportKind = Literal["provision", "verify", "tune", "inspect"]
# This folder keeps the files of the last verification that finished.
PREVIOUS_FOLDER = "previous"


def replace_last_report(
    kind: ReportKind, directory: Path, *, baseline: str | None = None, refusal: str | None = None
) -> None:
    """Write a report that fails. `refusal` says why the run will not take place."""
    unfinished = unfinished_report(refusal)
    if kind == "verify":
        _replace_verification(directory, refusal, user_path(baseline) if baseline else None)
    elif kind == "tune":
        write_reports(directory, {VARIABLES_FILE: None, "tune.json": unfinished})
    elif kind == "inspect":
        write_reports(directory, inspection_files(unfinished))
    else:
        write_reports(directory, {f"{kind}.json": unfinished})


def write_progress(directory: Path, parts: Sequence[VerifyReport]) -> None:
    """Add what has been measured so far to the unfinished verify.json."""
    earlier, _ = _read(directory / "verify.json")
    stopped = stopped_report(earlier)
    layers: dict[Layer, Status] = {}
    findings, results = list(stopped.findings), list(stopped.results)
    for part in parts:
        layers |= {layer: status for layer, status in part.layers.items() if layers.get(layer) != "fail"}
        findings += part.findings
        results += part.results
    report = replace(stopped, layers=layers, findings=findings, results=results)
    write_reports(directory, {"verify.json": LongText(lambda: json_lines(report.as_json()))})


def _replace_verification(directory: Path, refusal: str | None, baseline: Path | None) -> None:
    """Replace the last verification's report, and carry its figures over. An unreadable baseline stops the run."""
    last = directory / "verify.json"
    earlier, error = _read(last)
    files = report_files(stopped_report(earlier, refusal=refusal))
    if baseline and baseline.resolve() != last.resolve():
        _, error = _read(baseline)
    elif baseline and error:
        # The damaged report is the user's baseline too, and they may yet repair it.
        del files["verify.json"]
    # The failing report matters more than the last one, and writing it says what is wrong with the folder.
    with contextlib.suppress(OSError), locked(directory):
        if _has_finished(last):
            _move_aside(directory, files.keys(), keep=baseline)
    write_reports(directory, files)
    for folder in (OUTPUT_FOLDER, ENVIRONMENT_FOLDER):
        shutil.rmtree(directory / folder, ignore_errors=True)
    if baseline and error:
        raise error


def _has_finished(report: Path) -> bool:
    try:
        return bool(read_verify_report(report, where="It").get("finished", True))
    except InputError:
        return False


def _move_aside(directory: Path, names: Collection[str], *, keep: Path | None) -> None:
    """Move the last run's files to previous/. `keep` is a baseline, which must stay as it is even in that folder."""
    previous = directory / PREVIOUS_FOLDER
    previous.mkdir(exist_ok=True)
    shutil.rmtree(previous / OUTPUT_FOLDER, ignore_errors=True)
    for name in (OUTPUT_FOLDER, *names):
        source, target = directory / name, previous / name
        if keep and keep.resolve() == target.resolve():
            continue
        if name != OUTPUT_FOLDER:
            target.unlink(missing_ok=True)
        if name == "verify.json":
            # verify.json holds the figures that a later run may compare with, so it is copied and is never missing.
            shutil.copy2(source, target)
        elif source.exists():
            source.replace(target)


def _read(path: Path) -> tuple[Baseline, InputError | None]:
    try:
        return read_baseline(path), None
    except InputError as error:
        return Baseline(), error
