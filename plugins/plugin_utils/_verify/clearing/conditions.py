"""The load, size, duration and group size under which a host took a test."""

from __future__ import annotations

from ..._core.checks.jobs import JobCheck
from ..._core.checks.network import NetworkCheck
from ..._core.checks.platform import PlatformCheck
from ..._core.checks.settings import SettingsCheck
from .fault import Fault
from .run_view import HostView, Record
from .variables import SATURATING_CHECKS

Conditions = dict[str, float | str]

# These checks need no load. A run without the layer `platform` lists them under its lowest layer.
READ_BEFORE_LOAD = frozenset((*NetworkCheck, *SettingsCheck, PlatformCheck.GPU_COUNT))
# The layers whose tests last fabric_verify_seconds.
TIMED_LAYERS = ("fabric", "gpudirect")
# What a layer's coverage may say of how hard it tested.
COVERED_LOAD = ("speed_seconds", "repeats", "memory_percent", "dcgm_level")
SIZES = ("size_bytes", "ranks", "seconds")
# These keys of a result's context are not conditions. Any tool clears a fault, whichever one found it.
NOT_CONDITIONS = ("tool", "cluster")


def figure_conditions(host: HostView, fault: Fault, result: Record) -> Conditions:
    # A figure fails only on runs of full length, and may pass on brief ones.
    conditions = _load(host, fault, in_full=result["status"] == "fail")
    for name, value in result["context"].items():
        if name in SIZES or (isinstance(value, str) and name not in NOT_CONDITIONS):
            conditions[name] = value
    if result["test"] == JobCheck.NCCL_CLUSTER:
        del conditions["ranks"]
        conditions["hosts"] = _group_size(host, result)
    elif result["device"] is None:
        conditions["gpus"] = len(host.entry.get("gpus", ()))
    return conditions


def reading_conditions(host: HostView, fault: Fault) -> Conditions:
    """Return the conditions of a check without a figure, such as a counter. It may need the layer's whole load."""
    if fault.layer == "platform" or fault.check in READ_BEFORE_LOAD:
        return {}
    conditions = _load(host, fault, in_full=False)
    results = [each for each in host.results if each["layer"] == fault.layer]
    if fault.layer == "nccl":
        conditions["size_bytes"] = max((each["context"].get("size_bytes", 0) for each in results), default=0)
    if fault.device:
        conditions["loaded"] = int(any(each["device"] == fault.device for each in results))
    else:
        conditions["gpus"] = len(host.entry.get("gpus", ()))
    if fault.check in SATURATING_CHECKS:
        is_shared = host.options.get("shared_fabric")
        conditions["saturated"] = int(not (host.run.report.get("partners") if is_shared is None else is_shared))
    return conditions


def _load(host: HostView, fault: Fault, *, in_full: bool) -> Conditions:
    coverage = host.coverage(fault.layer)
    conditions: Conditions = {name: coverage.get(name, 0) for name in COVERED_LOAD}
    # A soak overruns by a little, so what was asked for counts.
    conditions["soak_seconds"] = host.options.get("soak_seconds") or 0 if coverage.get("soak_seconds") else 0
    if fault.layer in TIMED_LAYERS:
        seconds = host.options.get("seconds", 0)
        conditions["seconds"] = seconds if in_full else coverage.get("brief_seconds", seconds)
    return conditions


def _group_size(host: HostView, result: Record) -> int:
    """Return the smallest group in which the host failed, or the largest in which it gave the passing figure."""
    runs = host.group_runs(result["context"].get("collective"))
    if result["status"] != "fail":
        return max((len(each["hosts"]) for each in runs if each.get("value") == result["value"]), default=0)
    failed = [each for each in runs if not each.get("value") or each["value"] < (result["limit"] or 0)]
    return min((len(each["hosts"]) for each in failed), default=len(host.run.report["hosts"]))
