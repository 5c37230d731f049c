"""Read `dcgmi diag -j`, in the layouts of DCGM 3 and 4."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from .json_values import SHAPE_ERRORS, as_count
from .output import OutputError, clean_lines, printable, unexpected

ROOTS = ("DCGM Diagnostic", "DCGM GPU Diagnostic")


@dataclass(frozen=True)
class DcgmError:
    text: str
    # These are DCGM's own numbers for the error. Old versions give none.
    number: int | None = None
    category: int | None = None
    severity: int | None = None


@dataclass(frozen=True)
class DcgmResult:
    test: str
    # DCGM's number of the GPU. None for a result of the whole host, or of another kind of part.
    gpu: int | None
    # The status in lower case: pass, fail, warn, skip, or a word that we do not know.
    status: str
    errors: list[DcgmError] = field(default_factory=list)


@dataclass(frozen=True)
class DcgmReport:
    results: list[DcgmResult] = field(default_factory=list)
    version: str | None = None
    # The GPUs' serial numbers, by DCGM's number of the GPU as text.
    serials: dict[str, str] = field(default_factory=dict)
    # Why it did not run, or did not finish.
    runtime_error: str | None = None


def parse_dcgm(text: str) -> DcgmReport:
    cleaned = "\n".join(clean_lines(text))
    if not any(f'"{root}"' in cleaned for root in ROOTS):
        raise unexpected(text, "diagnostic from DCGM")
    try:
        # Warnings may be printed before and after the JSON.
        document, _ = json.JSONDecoder(strict=False).raw_decode(cleaned, cleaned.index("{"))
        root = next(document[name] for name in ROOTS if name in document)
        version = document.get("metadata", {}).get("version") or document.get("version") or root.get("version")
        return DcgmReport(
            results=list(_results(root)),
            version=version and printable(str(version)),
            serials=_serials(document),
            runtime_error=printable(root.get("runtime_error", "")) or None,
        )
    except (*SHAPE_ERRORS, StopIteration) as error:
        raise OutputError(f"DCGM's JSON is cut off, damaged or of an unknown layout: {error!r}") from None


def _results(root: dict[str, Any]) -> Iterator[DcgmResult]:
    for category in _listed(root, "test_categories"):
        for test in _listed(category, "tests"):
            name = printable(test["name"])
            own = [_result(name, entry) for entry in _listed(test, "results")]
            yield from own
            # Version 4 keeps a failure that is no one GPU's in the summary alone.
            if summary := test.get("test_summary"):
                whole = _result(name, summary)
                if not own or (whole.status == "fail" and all(each.status != "fail" for each in own)):
                    yield whole


def _listed(parent: dict[str, Any], key: str) -> list[Any]:
    """Return the entries of a list, without the nulls that version 3 leaves in it."""
    return [entry for entry in parent.get(key) or [] if entry is not None]


def _result(test: str, entry: dict[str, Any]) -> DcgmResult:
    gpu = entry.get("entity_id") if entry.get("entity_group") == "GPU" else entry.get("gpu_id")
    warnings = entry.get("warnings") or []
    errors = [_error(each) for each in (warnings if isinstance(warnings, list) else [warnings]) if each]
    return DcgmResult(test, _number(gpu), printable(entry["status"]).lower(), errors)


def _error(warning: dict[str, Any] | str) -> DcgmError:
    if isinstance(warning, str):
        return DcgmError(printable(warning))
    # Version 3's tests of the deployment spell the key in the plural.
    text = warning.get("warning") or warning.get("warnings") or ""
    return DcgmError(
        text=printable(text),
        number=_number(warning.get("error_id")),
        category=_number(warning.get("error_category")),
        severity=_number(warning.get("error_severity")),
    )


def _number(value: object) -> int | None:
    return None if value is None else as_count(value)


def _serials(document: dict[str, Any]) -> dict[str, str]:
    serials = dict(document.get("GPU Device Serials") or {})
    for group in document.get("entity_groups") or []:
        if group["entity_group"] == "GPU":
            serials.update({str(each["entity_id"]): each.get("serial_num") for each in group["entities"]})
    # DCGM writes <<<NOT_SUPPORTED>>> for a GPU without a serial number.
    return {gpu: serial for gpu, serial in serials.items() if serial and serial.isalnum()}
