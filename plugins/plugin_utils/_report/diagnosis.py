"""A diagnosis as lines for the terminal."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .._core.playbooks import playbook
from .._core.words import NAMES_IN_A_SENTENCE, counted
from .terminal import finding_lines, for_terminal, host_table, wrapped

HEADINGS = ("HOST", "INTERFACE", "ADDRESS", "NETWORK", "RDMA PORTS", "GPUDIRECT", "NCCL")


def diagnosis_lines(report: Mapping[str, Any], path: str) -> list[str]:
    blamed = {finding["host"] for finding in report["findings"]}
    rows = {host: _row(entry) for host, entry in report["hosts"].items()}
    lines = [
        *_file_lines(report["files"]),
        *host_table(HEADINGS, rows, blamed),
        *finding_lines(report["findings"]),
        *wrapped(_verdict(report)),
        f"Next: {_next_step(report)}",
        f"Report: {path}",
    ]
    return for_terminal(lines)


def _file_lines(files: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    if not files:
        return
    left_out = [file for file in files if not file["read"]]
    yield f"Read {counted(len(files) - len(left_out), 'file')}."
    for file in left_out[:NAMES_IN_A_SENTENCE]:
        yield f"Left out {file['path']}: {file['reason']}."
    if len(left_out) > NAMES_IN_A_SENTENCE:
        yield f"... and {len(left_out) - NAMES_IN_A_SENTENCE} more"
    yield ""


def _row(entry: Mapping[str, Any]) -> tuple[Any, ...]:
    gpudirect = {True: "yes", False: "no", None: None}[entry["gpudirect"]]
    return entry["interface"], entry["address"], entry["network"], ",".join(entry["hcas"]), gpudirect, entry["version"]


def _verdict(report: Mapping[str, Any]) -> str:
    if report["verdict"] == "pass":
        # These say how much of the job the log covers.
        passed = [finding["summary"] for finding in report["findings"] if finding["status"] == "pass"]
        return " ".join(["Verdict: PASS.", *passed])
    first = report["findings"][0]
    where = f" on {first['host']}" if first["host"] else ""
    return f"Verdict: FAIL. First cause: {first['check']}{where}."


def _next_step(report: Mapping[str, Any]) -> str:
    if report["verify_command"]:
        return str(report["verify_command"])
    if report["verdict"] == "fail":
        return str(report["findings"][0]["remedy"])
    return f"Nothing in the log needs mending. If the job is slow, run {playbook('verify_gpu_nodes')} on its hosts."
