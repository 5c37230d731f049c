"""What a tenant takes from a verification: the settings that were proven, and for Slurm the nodes to use."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from .._core.words import counted, listing
from .._provision.kubernetes import settings_configmap
from .._verify.report_model import VerifyReport

ENVIRONMENT_FILE, CONFIGMAP_FILE = "nccl.env", "nccl-configmap.yaml"
NODELIST_FILE, EXCLUDE_FILE = "nodelist.txt", "exclude.txt"
# This folder has a file for each host.
ENVIRONMENT_FOLDER = "nccl-env"
# Shells and Docker read the same file, so it can have no quotes. A node chooses the names of its interfaces.
PLAIN_VALUE = re.compile(r"[\w=,:.@+-]+")
PLAIN_HOST = re.compile(r"\w[\w.-]*")

Settings = dict[str, str]


def tenant_files(report: VerifyReport) -> dict[str, str | None]:
    """Return the files by name. One that does not apply is None, so that an earlier run's copy is removed."""
    files: dict[str, str | None] = dict.fromkeys((ENVIRONMENT_FILE, CONFIGMAP_FILE, NODELIST_FILE, EXCLUDE_FILE))
    if _has_tenancy(report, "slurm"):
        good, bad = _node_lists(report)
        files |= {NODELIST_FILE: ",".join(good) + "\n", EXCLUDE_FILE: ",".join(bad) + "\n"}
    by_host = _proven_settings(report)
    if not by_host:
        return files
    shared, notes = _shared(by_host), _notes(report, by_host)
    files[ENVIRONMENT_FILE] = _environment_file(shared, notes)
    if _has_tenancy(report, "pod"):
        files[CONFIGMAP_FILE] = settings_configmap(shared, notes)
    for host in filter(PLAIN_HOST.fullmatch, by_host):
        files[f"{ENVIRONMENT_FOLDER}/{host}.env"] = _environment_file(by_host[host], [])
    return files


def tenant_lines(report: VerifyReport, directory: Path) -> list[str]:
    lines = []
    if by_host := _proven_settings(report):
        also = f" and {CONFIGMAP_FILE}" if _has_tenancy(report, "pod") else ""
        lines.append(f"The settings that were proven, also in {directory / ENVIRONMENT_FILE}{also}:")
        lines += [f"  {name}={value}" for name, value in _shared(by_host).items()]
        lines += [f"  {note}" for note in _notes(report, by_host)]
    if _has_tenancy(report, "slurm"):
        good, bad = _node_lists(report)
        lines.append(f"The good nodes: --nodelist={','.join(good)}" if good else "No node is known to be good.")
        if bad:
            lines.append(f"The faulty and suspect nodes: --exclude={','.join(bad)}")
        if untested := report.hosts.keys() - {*good, *bad}:
            lines.append(f"On neither list, because they are untested: {listing(untested)}.")
    return lines


def _has_tenancy(report: VerifyReport, kind: str) -> bool:
    return any(entry.tenancy == kind for entry in report.hosts.values())


def _node_lists(report: VerifyReport) -> tuple[list[str], list[str]]:
    good, bad = [], []
    for host, entry in report.hosts.items():
        # A host that owes a test was faulty in an earlier run.
        if entry.disposition in ("faulty", "suspect") or entry.owed:
            bad.append(host)
        elif entry.disposition == "ok":
            good.append(host)
    return good, bad


def _proven_settings(report: VerifyReport) -> dict[str, Settings]:
    by_host = {}
    for host, entry in report.hosts.items():
        if proven := entry.proven_settings:
            by_host[host] = {name: value for name, value in proven.items() if PLAIN_VALUE.fullmatch(value)}
    return by_host


def _shared(by_host: Mapping[str, Settings]) -> Settings:
    first, *others = by_host.values()
    return {name: value for name, value in first.items() if all(other.get(name) == value for other in others)}


def _notes(report: VerifyReport, by_host: Mapping[str, Settings]) -> list[str]:
    entries, notes = report.hosts.values(), []
    named = {name for entry in entries for name in entry.proven_settings or ()}
    if differing := named - _shared(by_host).keys():
        hosts = counted(len(by_host), "host")
        notes.append(f"No one value of {listing(differing)} fits the {hosts}. See each in {ENVIRONMENT_FOLDER}/.")
    wrong = {name for entry in entries for name in entry.removed_settings or ()}
    if wrong:
        notes.append(f"Remove {listing(wrong)} from the job's settings.")
    return notes


def _environment_file(settings: Settings, notes: list[str]) -> str:
    lines = ["# Proven by gpufabric.nccl. In a shell: set -a; . FILE; set +a", *(f"# {note}" for note in notes)]
    lines += [f"{name}={value}" for name, value in settings.items()]
    return "\n".join(lines) + "\n"
