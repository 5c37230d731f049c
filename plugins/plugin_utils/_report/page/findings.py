"""The findings that the page lists, gravest first."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from ..._core.checks.check import Check
from ..._core.checks.fabric import FabricCheck
from ..._core.checks.gpu_peer import GpuPeerCheck
from ..._core.checks.network import NetworkCheck
from ..._core.checks.platform import PlatformCheck
from ..._core.checks.settings import SettingsCheck
from ..._core.reported_finding import ReportedFinding
from ..._core.vocabulary import STATUSES
from .host_range import host_range

# Several findings as the page's script gets them.
Listed = Mapping[str, Any]
FAULT_KINDS = ("hardware", "configuration", None)
# The other checks may not run in their layer, as a soak does not, so only their own pass counts.
USUAL_LAYERS: dict[type[Check], str] = {
    NetworkCheck: "platform",
    SettingsCheck: "platform",
    PlatformCheck: "platform",
    GpuPeerCheck: "gpu_peer",
    FabricCheck: "fabric",
}
SHOWN_KEYS = (
    *("status", "layer", "check", "fault_kind", "switch", "cluster"),
    *("summary", "remedy", "measured", "limit", "unit", "basis", "why"),
)


def listed_findings(findings: Sequence[ReportedFinding]) -> list[dict[str, Any]]:
    """Return the page's entries. In each, `parts` are the blamed hosts and devices, and `hosts` are only involved."""
    groups: dict[Hashable, list[ReportedFinding]] = {}
    for place, finding in enumerate(findings):
        groups.setdefault(_likeness(finding) or place, []).append(finding)
    listed = [_entry(group) for group in groups.values()]
    return sorted((entry | {"id": _link_id(entry)} for entry in listed), key=_severity)


def _likeness(finding: ReportedFinding) -> Hashable | None:
    """Return a key under which equal findings share an entry, or None, as for a broken part, which gets its own."""
    is_broken_part = finding.status == "fail" and finding.fault_kind == "hardware"
    if is_broken_part or not finding.host:
        return None
    return (*_shown(finding).values(), *finding.commands)


def _shown(finding: ReportedFinding) -> dict[str, Any]:
    return {key: getattr(finding, key) for key in SHOWN_KEYS}


def _entry(group: Sequence[ReportedFinding]) -> dict[str, Any]:
    first = group[0]
    return _shown(first) | {
        "commands": first.commands,
        "parts": [(each.host, each.device) for each in group if each.host],
        "hosts": [] if first.host else first.hosts,
    }


def _link_id(entry: Listed) -> str:
    """Return an entry's id from its place and check, so that a link finds the same fault in a later report."""
    if len(entry["parts"]) == 1:
        place = entry["parts"][0]
    else:
        place = [entry["switch"] or host_range([*entry["hosts"], *(host for host, _ in entry["parts"])])]
    return "/".join(filter(None, [*place, entry["check"]]))


def layers_of_checks(findings: Sequence[ReportedFinding]) -> dict[str, str]:
    """Return for each check the layer that must have passed before the page may call a linked fault fixed."""
    layers = {check.value: layer for topic, layer in USUAL_LAYERS.items() for check in topic}
    layers[FabricCheck.GPUDIRECT_BANDWIDTH.value] = "gpudirect"
    return layers | {each.check: each.layer for each in findings if each.status == "pass"}


def _severity(entry: Listed) -> tuple[float, ...]:
    """Return a sort key: hardware faults, then settings, then the untested. More hosts and a wider miss come first."""
    reach = len({host for host, _ in entry["parts"]}) or len(entry["hosts"])
    return STATUSES.index(entry["status"]), FAULT_KINDS.index(entry["fault_kind"]), -reach, -_shortfall(entry)


def _shortfall(entry: Listed) -> float:
    """Return how far the figure misses its limit, from 0 at the limit to 1 for a part that gives no figure."""
    if not entry["measured"] or not entry["limit"]:
        return 1.0
    smaller, larger = sorted([abs(entry["measured"]), abs(entry["limit"])])
    return float(1 - smaller / larger)
