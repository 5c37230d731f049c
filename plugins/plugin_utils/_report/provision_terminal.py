"""A provisioning as lines for the terminal."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from .._core.majority import commonest
from .._core.playbooks import playbook
from .._core.words import counted, listing
from .terminal import finding_lines, for_terminal, host_table, wrapped

HEADINGS = ("HOST", "INTERFACE", "ADDRESS", "TRANSPORT", "RDMA PORTS", "NCCL", "RESULT")
MAX_UNDO_GROUPS = 8

Report = Mapping[str, Any]


def summary_lines(report: Report, path: str) -> list[str]:
    failing = [host for host, entry in report["hosts"].items() if entry["status"] == "fail"]
    undone = {host for host, entry in report["hosts"].items() if entry.get("state") == "absent"}
    lines: list[str] = []
    if report["state"] == "present":
        rows = {host: _row(entry) for host, entry in report["hosts"].items() if host not in undone}
        lines += host_table(HEADINGS, rows, set(failing))
    lines += finding_lines(report["findings"])

    mode = " (check mode: nothing was written on the nodes)" if report["check_mode"] else ""
    closing = [f"Verdict: {report['verdict'].upper()}{mode}."]
    if report["state"] == "present":
        closing += _chosen(report)
    if report["state"] == "absent" or undone:
        closing += _undone(report)
    if failing:
        closing.append(f"Failed: {listing(failing)}.")
    closing.append(f"Next: {_next_step(report)}")
    for line in closing:
        lines += wrapped(line)
    return for_terminal([*lines, f"Report: {path}"])


def _row(entry: Report) -> tuple[Any, ...]:
    network = (entry["interface"], entry["address"], entry["transport"], ",".join(entry["hcas"]))
    return *network, entry.get("nccl_check"), entry["status"]


def _chosen(report: Report) -> Iterator[str]:
    for cluster, keys in (report.get("clusters") or {"": report}).items():
        coverage = keys.get("coverage")
        entries = [entry for entry in report["hosts"].values() if entry.get("cluster", "") == cluster]
        planned = [entry for entry in entries if entry["interface"]]
        if not (coverage and planned):
            continue
        rails = commonest(len(entry["hcas"]) for entry in planned)
        data = "no RDMA"
        if rails:
            data = f"{counted(rails, 'rail')} ({commonest(entry['transport'] for entry in planned)})"
        proof = "unproven"
        if coverage["pairs_proven"]:
            proof = f"proven on {coverage['pairs_proven']} of {counted(coverage['pairs_possible'], 'host pair')}"
        yield f"Chosen{f' for {cluster}' if cluster else ''}: {coverage['network']}, {proof}, and {data}."


def _undone(report: Report) -> Iterator[str]:
    """Yield what an undo removed and put back. Hosts with the same changes share a line."""
    verbs = {"removed": "Removed", "restored": "Put back"}
    if report["check_mode"]:
        verbs = {"removed": "Would remove", "restored": "Would put back"}
    groups = defaultdict(list)
    for host, entry in report["hosts"].items():
        for key, verb in verbs.items():
            if entry[key]:
                groups[verb, ", ".join(entry[key])].append(host)
    for (verb, things), hosts in list(groups.items())[:MAX_UNDO_GROUPS]:
        yield f"{verb} on {listing(hosts)}: {things}."
    if len(groups) > MAX_UNDO_GROUPS:
        yield "The report lists the rest."
    if not groups:
        yield "Nothing of ours was found to remove."


def _next_step(report: Report) -> str:
    if report["verdict"] == "fail":
        return "mend what failed, and run again."
    if report["check_mode"]:
        return "run again without --check."
    if due := [host for host, entry in report["hosts"].items() if entry.get("reboot_pending")]:
        return f"reboot {listing(due)}, or run again with gpu_pcie_reboot: true."
    if report["state"] == "absent":
        return "nothing. Loaded modules and installed packages stay."
    return f"measure the cluster with {playbook('verify_gpu_nodes')}."
