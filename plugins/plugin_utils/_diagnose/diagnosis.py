"""Assemble diagnose.json."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ...module_utils._parsers.nccl_log import LogReader, NcclLog
from ...module_utils._parsers.nccl_log_host import HostLog
from ...module_utils._parsers.output import OutputError, printable
from .._core import subjects
from .._core.checks.logs import LogCheck
from .._core.findings import Finding, in_own_layers
from .._core.report import base_report
from .._core.words import NAMES_IN_A_SENTENCE, counted, in_order
from .files import LogFile, read_files
from .findings import explain
from .slowness import is_on_tcp

_GIVE_A_PATH = "Pass -e nccl_log=PATH, the file or folder that holds one job's output."


def diagnose_path(nccl_log: object) -> dict[str, Any]:
    """Return the report on the log at a path. Input that cannot be read gives a failing report too."""
    reader = LogReader()
    try:
        if not isinstance(nccl_log, str) or not nccl_log.strip():
            raise OutputError("nccl_log is not set to a path.")
        files = read_files(Path(os.path.expanduser(nccl_log)).absolute(), reader)
    except (OutputError, OSError) as error:
        return _refusal(_unreadable(printable(str(error)), _GIVE_A_PATH), [])
    log = reader.finished()
    left_out = [file for file in files if file.reason]
    if len(left_out) == len(files) and not (log.hosts or log.events):
        return _refusal(_unreadable(f"No file could be read. {_reasons(left_out)}", _GIVE_A_PATH), files)
    gaps = []
    if lost := [file for file in files if file.is_lost]:
        summary = f"The log is incomplete without {counted(len(lost), 'file')}. {_reasons(lost)}"
        gaps.append(_unreadable(summary, "Restore what is missing, or move it out of the folder."))
    return log_report(log, gaps) | _file_keys(files)


def log_report(log: NcclLog, gaps: Sequence[Finding] = ()) -> dict[str, Any]:
    findings, command = explain(log)
    hosts = {name: _entry(log.hosts[name]) for name in in_order(log.hosts)}
    return base_report(in_own_layers([*findings, *gaps]), hosts) | {"verify_command": command}


def _refusal(finding: Finding, files: Sequence[LogFile]) -> dict[str, Any]:
    return base_report(in_own_layers([finding]), {}) | {"verify_command": None} | _file_keys(files)


def _unreadable(summary: str, remedy: str) -> Finding:
    return Finding(check=LogCheck.LOG_READABLE, status="fail", subject=subjects.Fleet(), summary=summary, remedy=remedy)


def _reasons(files: Sequence[LogFile]) -> str:
    return " ".join(f"{file.path}: {file.reason}." for file in files[:NAMES_IN_A_SENTENCE])


def _file_keys(files: Sequence[LogFile]) -> dict[str, Any]:
    return {
        "files_read": sum(file.reason is None for file in files),
        "files": [{"path": file.path, "read": file.reason is None, "reason": file.reason} for file in files],
    }


def _entry(host: HostLog) -> dict[str, Any]:
    """Return a host's entry, with `transport` and `hcas` as the other reports have them."""
    transport = _transport(host)
    return asdict(host) | {"transport": transport, "hcas": [] if transport == "tcp" else list(host.ports)}


def _transport(host: HostLog) -> str | None:
    network = host.network or ""
    if "Socket" in network or is_on_tcp(host):
        return "tcp"
    if network.startswith("IB"):
        return host.link_layers[0].lower() if len(host.link_layers) == 1 else None
    return "efa" if host.provider == "efa" else None
