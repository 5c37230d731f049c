"""Watch a running job: look at every host, ask NCCL's RAS, wait, and do both again.

No process stays on a node in between. Every host's first look comes before the wait and its second after it, so
all hosts are watched at once with any number of forks.
"""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from ...module_utils._model.live import Look, RasAnswer
from .._core.findings import Finding
from .._core.gate.cluster import Cluster
from .._core.records import load
from .._diagnose.waiting.ras import Process, process_of
from .._live.job import Job, rank_numbers
from .._live.placing import Places
from .._live.report import inspect_report
from .._live.watched import WatchedHost
from .steps import Answer, Call, Node, Request

Stage = Literal["first_look", "earlier_ras", "second_look", "later_ras", "done"]
# A GPU in trouble makes its tool slow.
LOOK_SECONDS = 240
# How many hosts are asked for a RAS report in each round. One host answers for its whole job, and each question reaches
# every rank. So one is asked first, and more only if ranks are still missing: that host's ranks may be stopped, or the
# hosts may run several jobs.
ASKERS_BY_ROUND = (1, 4, 256)
FIRST_LOOK = Call("_look", {"take": "first"}, purpose="look at it", seconds=LOOK_SECONDS)


@dataclass(frozen=True)
class LaterCall:
    call: Call
    # The earliest time for the call, by the controller's monotonic clock.
    not_before: float

    def make(self, node: Node) -> Mapping[str, Any]:
        time.sleep(max(0, self.not_before - time.monotonic()))
        return node.call(self.call)


@dataclass(frozen=True, kw_only=True)
class Watching:
    # Each host, with the switches that the inventory names for its ports.
    switches: Mapping[str, Mapping[str, str]]
    seconds: float
    known: Cluster = field(default_factory=dict)

    stage: Stage = "first_look"
    requests: Mapping[str, Request] = field(default_factory=dict)
    first: Mapping[str, Look] = field(default_factory=dict)
    second: Mapping[str, Look] = field(default_factory=dict)
    # The RAS answers, by the host that was asked.
    earlier: Mapping[str, RasAnswer] = field(default_factory=dict)
    later: Mapping[str, RasAnswer] = field(default_factory=dict)
    ras_rounds: int = 0
    lost: Mapping[str, Finding] = field(default_factory=dict)

    @property
    def is_decided(self) -> bool:
        return self.stage == "done"

    def advance(self, answers: Mapping[str, Answer]) -> Watching:
        seen = {host: answer.result["seen"] for host, answer in answers.items() if not answer.failure}
        lost = {**self.lost, **{host: answer.failure for host, answer in answers.items() if answer.failure}}
        step = replace(self, lost=lost, requests={})
        if self.stage == "first_look":
            looks = {host: load(Look, each) for host, each in seen.items()}
            return replace(step, stage="earlier_ras", first=looks)._next_of_ras()
        if self.stage == "second_look":
            looks = {host: load(Look, each) for host, each in seen.items()}
            return replace(step, stage="later_ras", second=looks, ras_rounds=0)._next_of_ras()
        told = {host: load(RasAnswer, each) for host, each in seen.items()}
        if self.stage == "earlier_ras":
            return replace(step, earlier={**self.earlier, **told})._next_of_ras()
        return replace(step, later={**self.later, **told})._next_of_ras()

    def report(self) -> dict[str, Any]:
        hosts = {}
        for name, switches in self.switches.items():
            if name in self.second and name not in self.lost:
                first, second = self.first[name], self.second[name]
                hosts[name] = WatchedHost(name=name, first=first, second=second, declared_switches=switches)
        places = self._places()
        job = Job(hosts=hosts, earlier=places.joined(self.earlier), later=places.joined(self.later))
        errors = []
        for host, told in (*self.earlier.items(), *self.later.items()):
            errors += [f"{host}, {error}" for error in told.errors]
        return inspect_report(job, seconds=self.seconds, lost=self.lost, ras_errors=errors, known=self.known)

    def _next_of_ras(self) -> Watching:
        askers = self._askers()[: ASKERS_BY_ROUND[self.ras_rounds]] if self.ras_rounds < len(ASKERS_BY_ROUND) else []
        if askers:
            call = Call("_look", {"take": "ras"}, purpose="ask NCCL's RAS", seconds=LOOK_SECONDS)
            return replace(self, requests=dict.fromkeys(askers, call), ras_rounds=self.ras_rounds + 1)
        if self.stage == "later_ras" or self.first.keys() <= self.lost.keys():
            return replace(self, stage="done")
        return replace(self, stage="second_look", requests=self._second_looks())

    def _askers(self) -> list[str]:
        """Return the hosts whose ranks are in no RAS report yet. Hosts whose ranks are all running come first."""
        looks, answers = (self.first, self.earlier) if self.stage == "earlier_ras" else (self.second, self.later)
        report = self._places().joined(answers)
        if report and not report.lists_every_rank:
            return []
        told = {process_of(rank) for each in report.communicators for rank in each.ranks} if report else set()
        told_hosts = {process.node for process in told}
        askers = []
        for host, look in looks.items():
            is_covered = host in told_hosts and all(Process(host, rank.pid) in told for rank in look.ranks)
            if look.has_ras and not is_covered and host not in answers and host not in self.lost:
                askers.append(host)
        return sorted(askers, key=lambda host: any(rank.state != "running" for rank in looks[host].ranks))

    def _second_looks(self) -> dict[str, Request]:
        processes = {Process(host, rank.pid): rank for host, look in self.first.items() for rank in look.ranks}
        numbers = rank_numbers(self._places().joined(self.earlier), processes)
        not_before = time.monotonic() + self.seconds
        requests: dict[str, Request] = {}
        for host, look in self.first.items():
            own = {str(rank.pid): numbers[key] for rank in look.ranks if (key := Process(host, rank.pid)) in numbers}
            arguments = {"take": "second", "kernel_mark": look.kernel_mark, "rank_numbers": own}
            if host not in self.lost:
                requests[host] = LaterCall(Call("_look", arguments, "look at it again", LOOK_SECONDS), not_before)
        return requests

    def _places(self) -> Places:
        return Places({host: [look, self.second.get(host, look)] for host, look in self.first.items()})


def start_watching(switches: Mapping[str, Mapping[str, str]], *, seconds: float, known: Cluster) -> Watching:
    """Return the step at its first look. `switches` has an entry for every host."""
    return Watching(switches=switches, seconds=seconds, known=known, requests=dict.fromkeys(switches, FIRST_LOOK))
