"""What a GPU's memory test, its sensors and an unfinished run say about it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from .....module_utils._model.gpu_health import HARDWARE_SLOWDOWNS
from ...._core import subjects
from ...._core.checks.gpu_compute import ComputeCheck
from ...._core.checks.platform import PlatformCheck
from ...._core.evidence import DEVICE, FIGURE
from ...._core.findings import Finding
from ...._core.vocabulary import Status
from ...._core.words import counted, in_order, percent, size_text
from ...bench.fault import Fault
from .record import GpuRecord, alike, sentences
from .untested import REPORT_IT, untested

# A GPU at its power cap is only busy.
THROTTLES = HARDWARE_SLOWDOWNS | {"sw_thermal_slowdown": "it is near its temperature limit"}
COOLING = "Check the host's cooling and power supplies."
# ECC mends single errors, and a few are normal.
MANY_CORRECTED_ERRORS = 100


def memory_findings(records: Sequence[GpuRecord]) -> Iterator[Finding]:
    controls = [1.0 for record in records if record.memory and not record.memory_misses]
    for record in records:
        if not (test := record.memory):
            continue
        covered = f"{size_text(test.size_bytes)} ({percent(test.size_bytes / test.total_bytes)} of its memory)"
        summary = f"{covered} gave back what was written."
        finding = Finding(check=ComputeCheck.MEMORY_TEST, status="pass", subject=record.subject, summary=summary)
        if test.wrong_words:
            summary = (
                f"In {covered}, {counted(test.wrong_words, 'word')} came back wrong: {test.example}. "
                f"That happened in {counted(record.memory_misses, 'run')}."
            )
            finding = replace(
                finding,
                status="fail",
                summary=sentences(summary, record.serial_sentence),
                remedy="Take it out of service. Check that ECC is on, and have it replaced.",
                evidence=FIGURE.repeated(misses=record.memory_misses, partners=None, controls=controls),
            )
        elif record.remapped_rows or record.corrected_errors >= MANY_CORRECTED_ERRORS:
            summary = (
                f"Under load its memory corrected {counted(record.corrected_errors, 'error')}, "
                f"and remapped {counted(record.remapped_rows, 'row')}."
            )
            remedy = "Watch it. Memory that keeps remapping rows gets slow, and should be replaced."
            finding = replace(finding, status="warn", summary=sentences(summary, record.serial_sentence), remedy=remedy)
        yield finding


def heat_findings(records: Sequence[GpuRecord]) -> Iterator[Finding]:
    loaded = [record for record in records if record.digests]
    yield from (_heat_finding(record) for record in loaded if record.heat.throttles is not None)
    if unread := in_order(record.host for record in loaded if record.heat.throttles is None):
        yield Finding(
            check=PlatformCheck.GPU_SLOWDOWN,
            status="skipped",
            subject=subjects.host_or_group(unread),
            summary="Their GPUs' reasons for throttling cannot be read under load, so only the speed would show it.",
            not_covered="the GPUs' reasons for throttling",
        )


def unfinished_findings(records: Sequence[GpuRecord], command: str) -> Iterator[Finding]:
    """Yield the findings for GPUs whose run did not finish. `command` repeats the test."""
    controls = [1.0 for record in records if record.finished_runs and not record.fault]
    unexplained = []
    for record in records:
        if not (fault := record.fault):
            continue
        if fault.evidence.kind in ("device", "read") or (record.hangs > 1 and controls):
            yield _load_finding(record, fault, "fail", controls)
        elif not record.failed_runs:
            yield _load_finding(record, fault, "warn", controls)
        else:
            unexplained.append(record)
    for group in alike(unexplained, lambda record: record.fault and record.fault.remedy):
        if fault := group[0].fault:
            summary = f"The test did not finish on {counted(len(group), 'GPU')}: {fault.error}."
            yield untested((record.host for record in group), summary, fault.remedy or REPORT_IT, [command])


def _heat_finding(record: GpuRecord) -> Finding:
    seen = {reason: when for reason, when in (record.heat.throttles or {}).items() if reason in THROTTLES}
    if not seen:
        summary = sentences("It did not throttle under load.", record.heat.in_words)
        return Finding(check=PlatformCheck.GPU_SLOWDOWN, status="pass", subject=record.subject, summary=summary)
    summary = f"This GPU throttled {next(iter(seen.values()))}: {' and '.join(THROTTLES[each] for each in seen)}."
    return Finding(
        check=PlatformCheck.GPU_SLOWDOWN,
        status="fail" if seen.keys() & HARDWARE_SLOWDOWNS.keys() else "warn",
        subject=record.subject,
        summary=sentences(summary, record.heat.in_words, record.serial_sentence),
        remedy=COOLING,
        fault_kind="hardware",
        evidence=DEVICE,
    )


def _load_finding(record: GpuRecord, fault: Fault, status: Status, controls: Sequence[float]) -> Finding:
    outcome = "A later run finished." if status == "warn" else ""
    return Finding(
        check=ComputeCheck.LOAD,
        status=status,
        subject=record.subject,
        summary=sentences(f"Under load, {fault.error}.", outcome, record.serial_sentence),
        remedy=fault.remedy,
        fault_kind=fault.fault_kind,
        evidence=fault.evidence.repeated(misses=record.hangs, partners=None, controls=controls),
    )
