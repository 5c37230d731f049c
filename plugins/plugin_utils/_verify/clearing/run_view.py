"""Look at a verify.json host by host."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

from ..._core.checks.links import LinkCheck
from ..._core.vocabulary import Layer
from .machine import Machine, machine_of

Record = Mapping[str, Any]


def stored_time(text: str) -> datetime:
    time = datetime.fromisoformat(text)
    if time.tzinfo is None:
        raise ValueError(f"the time {text} has no zone")
    return time


@dataclass(frozen=True, kw_only=True)
class Period:
    """When a run measured. A host may have been measured at any moment of it."""

    started: datetime
    ended: datetime

    def follows(self, time: datetime | None) -> bool:
        """Return whether the whole run was measured after that time. Times are in whole seconds."""
        return time is None or (self.started >= time and self.ended > time)


@dataclass
class ComparableHosts:
    count: int = 0
    # By layer, the names of those that passed it.
    passed: dict[Layer, set[str]] = field(default_factory=lambda: defaultdict(set))


class RunView:
    """A report with indexes by host. They are built on first use, which a run without faults never comes to."""

    def __init__(self, report: Record) -> None:
        self.report = report
        started = report.get("started", report["time"])
        self.period = Period(started=stored_time(started), ended=stored_time(report["time"]))

    def host(self, name: str) -> HostView:
        return HostView(self, name)

    @cached_property
    def failures(self) -> dict[str, list[Record]]:
        """Return for each host the failing findings that blame it, or that involve it and blame no other."""
        return _by_host(finding for finding in self.report["findings"] if finding["status"] == "fail")

    @cached_property
    def other_findings(self) -> dict[str, list[Record]]:
        findings = [each for each in self.report["findings"] if each["status"] != "fail"]
        # A few dips in a soak single out nobody, and may well be the old fault.
        return _by_host(each for each in findings if each["host"] or each["check"] == LinkCheck.SOAK)

    @cached_property
    def results(self) -> dict[str | None, list[Record]]:
        by_host = defaultdict(list)
        for result in self.report.get("results", ()):
            by_host[result["host"]].append(result)
        return by_host

    @cached_property
    def group_runs(self) -> dict[str, list[Record]]:
        """Return, by host, the single runs of a collective on more than two hosts."""
        by_host = defaultdict(list)
        for measurement in self.report.get("measurements", ()):
            if len(measurement.get("hosts", ())) > 2:
                for name in measurement["hosts"]:
                    by_host[name].append(measurement)
        return by_host

    @cached_property
    def comparable_hosts(self) -> dict[tuple[str, str | None], ComparableHosts]:
        """Return the hosts by their cluster and their model of GPU."""
        found: dict[tuple[str, str | None], ComparableHosts] = defaultdict(ComparableHosts)
        for name, entry in self.report["hosts"].items():
            comparable = found[entry.get("cluster", ""), _gpu_model(entry)]
            comparable.count += 1
            for layer in entry["passed_layers"]:
                comparable.passed[layer].add(name)
        return found


def _by_host(findings: Iterable[Record]) -> dict[str, list[Record]]:
    by_host = defaultdict(list)
    for finding in findings:
        for name in [finding["host"]] if finding["host"] else finding["hosts"]:
            by_host[name].append(finding)
    return by_host


@dataclass(frozen=True)
class Company:
    """The other hosts that a host was compared with."""

    sound: int
    doubted: int


@dataclass(frozen=True)
class HostView:
    run: RunView
    name: str

    @property
    def entry(self) -> Record:
        entry: Record = self.run.report["hosts"][self.name]
        return entry

    @property
    def cluster(self) -> str:
        return str(self.entry.get("cluster", ""))

    @property
    def machine(self) -> Machine:
        return machine_of(self.entry, inventory=self.run.report.get("inventory", ()))

    @cached_property
    def options(self) -> Record:
        return {**self._of_cluster("options"), **self.entry.get("options", {})}

    def coverage(self, layer: Layer) -> Record:
        coverage: Record = self._of_cluster("coverage").get("layers", {}).get(layer, {})
        return coverage

    @property
    def failures(self) -> Sequence[Record]:
        return self.run.failures.get(self.name, ())

    @property
    def other_findings(self) -> Sequence[Record]:
        """Return the host's own findings that do not fail."""
        return self.run.other_findings.get(self.name, ())

    @cached_property
    def results(self) -> list[Record]:
        """Return the host's own results, and those of its whole cluster."""
        of_wholes = self.run.results.get(None, ())
        own_whole = [each for each in of_wholes if each["context"].get("cluster", "") == self.cluster]
        return [*self.run.results.get(self.name, ()), *own_whole]

    def group_runs(self, collective: str | None) -> list[Record]:
        return [each for each in self.run.group_runs.get(self.name, ()) if each["test"] == collective]

    def has_passed(self, layer: Layer) -> bool:
        return layer in self.entry["passed_layers"]

    def company(self, layer: Layer, *, doubted: Collection[str]) -> Company:
        """Count the healthy and the other hosts with the same model of GPU. `doubted` have an uncleared fault."""
        partners = self.run.report.get("partners", ())
        comparable = self.run.comparable_hosts[self.cluster, _gpu_model(self.entry)]
        passed = comparable.passed[layer]
        sound = len(passed) - len(passed.intersection({self.name, *doubted}))
        sound += sum(name not in doubted for name in partners)
        return Company(sound=sound, doubted=len(partners) + comparable.count - 1 - sound)

    def _of_cluster(self, key: str) -> Record:
        report = self.run.report
        own: Record = report.get("clusters", {}).get(self.cluster, {}).get(key) or report.get(key, {})
        return own


def _gpu_model(entry: Record) -> str | None:
    return next((gpu["model"] for gpu in entry.get("gpus", ())), None)
