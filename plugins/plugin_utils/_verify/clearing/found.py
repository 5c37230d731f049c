"""The faults for which a run found a host faulty."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..._core.checks.gpu_peer import GpuPeerCheck
from ..._core.checks.run import RunCheck
from .conditions import Conditions, figure_conditions, reading_conditions
from .fault import Fault, joined
from .readings import SELF_CONTAINED, is_cleared_by_its_value
from .run_view import HostView, Record
from .variables import variables_of


def faults_of(host: HostView) -> list[Fault]:
    faults: list[Fault] = []
    for finding in host.failures if host.entry["disposition"] == "faulty" else ():
        # In a report whose findings have no disposition, every finding that blames the host counts.
        convicts = finding.get("disposition", "faulty") == "faulty"
        if convicts and finding["host"] and finding["fault_kind"]:
            faults += _faults_in(host, finding)
    return joined(faults)


def _faults_in(host: HostView, finding: Record) -> Iterator[Fault]:
    measured, limit = finding.get("measured"), finding.get("limit")
    fault = Fault(
        layer=finding["layer"],
        check=finding["check"],
        device=finding["device"],
        part=finding.get("part"),
        measured=measured,
        limit=limit,
        is_ceiling=measured is not None and limit is not None and measured > limit,
        variables=variables_of(host.options, check=finding["check"], layer=finding["layer"]),
    )
    results = _results_behind(host, finding)
    for result in results:
        of_figure = replace(
            fault,
            layer=result["layer"],
            device=result["device"] or fault.device,
            test=result["test"],
            limit=limit if fault.check == RunCheck.BASELINE else result["limit"],
            is_ceiling=not result["higher_is_better"],
        )
        conditions = figure_conditions(host, of_figure, result)
        if result["status"] == "fail":
            # It failed before any soak began.
            del conditions["soak_seconds"]
        yield replace(of_figure, conditions=_that_count(conditions))
    if not results:
        conditions = reading_conditions(host, fault)
        if fault.check not in SELF_CONTAINED and not is_cleared_by_its_value(fault):
            conditions["sound_hosts"] = min(1, host.company(fault.layer, doubted=()).sound)
        yield replace(fault, conditions=_that_count(conditions))


def _results_behind(host: HostView, finding: Record) -> list[Record]:
    """Return the results that a finding rests on. One about a whole host may stand for those of all its parts."""
    results = host.results
    if finding["device"]:
        results = [each for each in results if each["device"] == finding["device"]]
    if finding["check"] == RunCheck.BASELINE:
        return [each for each in results if each["value"] == finding["measured"] and each["status"] == "fail"]
    is_of_a_pair = finding["check"] == GpuPeerCheck.PEER_COPY and not finding["device"]
    results = [each for each in results if each["test"] == ("slowest_peer_copy" if is_of_a_pair else finding["check"])]
    return [each for each in results if each["status"] == "fail"] or results


def _that_count(conditions: Conditions) -> Conditions:
    return {name: value for name, value in conditions.items() if value}
