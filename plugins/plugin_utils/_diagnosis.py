"""Assemble diagnose.json, and its summary for the terminal."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..module_utils._nccl_log import NcclLog, read_nccl_log
from ..module_utils._nccl_log_host import HostLog, printable
from ..module_utils._output import OutputError
from ._findings import Finding, in_order
from ._log_errors import LAYER
from ._log_files import log_files, log_lines
from ._log_findings import log_findings
from ._report import _report
from ._summary import MAX_HOST_ROWS, _findings

HEADINGS = ("HOST", "INTERFACE", "ADDRESS", "NETWORK", "RDMA PORTS", "GPUDIRECT", "NCCL")


def diagnose_path(nccl_log: object) -> dict[str, Any]:
    """Input that cannot be read gives a failing report too."""
    try:
        if not isinstance(nccl_log, str) or not nccl_log.strip():
            raise OutputError("nccl_log is not set to a path.")
        files = log_files(Path(os.path.expanduser(nccl_log)).absolute())
        return log_report(read_nccl_log(log_lines(files))) | {"files_read": len(files)}
    except OutputError as error:
        remedy = "Pass -e nccl_log=PATH, the file or folder that holds one job's output."
        return _report([Finding("log_readable", "fail", printable(str(error)), remedy, layer=LAYER)], {})


def log_report(log: NcclLog) -> dict[str, Any]:
    return _report(log_findings(log), {host: _entry(log.hosts[host]) for host in in_order(log.hosts)})


def diagnosis_lines(report: Mapping[str, Any], path: str) -> list[str]:
    lines = [*_table(report), *_findings(report["findings"]), f"Verdict: {report['verdict'].upper()}. Details: {path}"]
    return [line if line.isprintable() else printable(line) for line in lines]


def _entry(host: HostLog) -> dict[str, Any]:
    """With `transport` and `hcas` as the other reports have them."""
    network = host.network or ""
    if "Socket" in network:
        transport = "tcp"
    elif network.startswith("IB") and len(host.link_layers) == 1:
        transport = host.link_layers[0].lower()
    else:
        transport = None
    return asdict(host) | {"transport": transport, "hcas": [] if transport == "tcp" else list(host.ports)}


def _table(report: Mapping[str, Any]) -> Iterator[str]:
    hosts = report["hosts"]
    if not hosts:
        return
    blamed = {finding["host"] for finding in report["findings"]}
    shown = sorted(hosts, key=lambda host: host not in blamed)[:MAX_HOST_ROWS]
    rows = [HEADINGS, *(_row(host, hosts[host]) for host in in_order(shown))]
    widths = [max(map(len, column)) for column in zip(*rows)]
    yield from ("  ".join(cell.ljust(width) for cell, width in zip(row, widths)) for row in rows)
    if len(hosts) > len(shown):
        yield f"... and {len(hosts) - len(shown)} more hosts"
    yield ""


def _row(host: str, entry: Mapping[str, Any]) -> tuple[str, ...]:
    gpudirect = {True: "yes", False: "no", None: None}[entry["gpudirect"]]
    cells = (
        entry["interface"],
        entry["address"],
        entry["network"],
        ",".join(entry["hcas"]),
        gpudirect,
        entry["version"],
    )
    return host, *(cell or "-" for cell in cells)
