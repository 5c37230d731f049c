"""The collective's share of a soak: it runs within each host, while the agent watches for throttling."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from ....module_utils._model.gpu import DriverStatus
from ....module_utils._model.gpu_health import HARDWARE_SLOWDOWNS, Throttling
from ....module_utils._model.jobs import Command, Job, JobResult, Output
from ..._core import subjects
from ..._core.checks.fabric import FabricCheck
from ..._core.checks.jobs import JobCheck
from ..._core.checks.links import LinkCheck
from ..._core.checks.platform import PlatformCheck
from ..._core.evidence import FIGURE
from ..._core.findings import Finding
from ..._core.records import load
from ..._core.vocabulary import Layer
from ..._core.words import counted
from ..bench.collectives import Collectives, Result
from ..bench.runner import Case
from ..fleet import Host
from ..layers.common.gpu_answers import ask_gpus
from ..layers.common.gpu_health import new_fault_findings
from ..layers.common.gpu_links import GpuLinks
from ..layers.gpu_compute.health import COOLING, THROTTLES
from ..layers.nccl.limits import NcclLimits
from ..layers.nccl.results import UNIT
from ..run.session import Session, trouble_with
from .clock import SoakClock
from .dips import DIP_SHARE
from .same_load import RETESTS, Streak, controls_among, line_among
from .symptoms import fleet_note, without_repeats

LOOK_IN_THE_LOG = "Look in the kernel's log at that time, and at the GPUs' clocks and temperatures."


@dataclass
class CollectiveState:
    # These are by host name.
    speeds: dict[str, Streak] = field(default_factory=lambda: defaultdict(Streak))
    # When each host's run failed, and how. The run is not tried again, because it may hang.
    failures: dict[str, tuple[str, Result]] = field(default_factory=dict)
    # The median host's speed, as a share of its figure before the soak.
    together: Streak = field(default_factory=Streak)
    # The hosts whose dips repeated without the GPUs' own load.
    confirmed: set[str] = field(default_factory=set)


class CollectiveSoak:
    layer: Layer = "nccl"

    def __init__(self, session: Session, clock: SoakClock) -> None:
        self._session, self._clock = session, clock
        self._case = Case(session.options.nccl_collectives[0])
        self._usual = _passing_hosts(session, self._case)
        hosts = list(self._usual)
        self.hosts = {host.name for host in hosts}
        self.state = CollectiveState()
        # With no other load, a host can be held to what it gave before.
        self.is_alone = True
        # Whether matrix products take turns on the same GPUs, which makes a collective's speed erratic.
        self.shares_gpus = False
        limits = NcclLimits(session.hardware, GpuLinks(session, hosts))
        self._collectives = Collectives(session, limits, hosts, across_hosts=False) if hosts else None
        self._started_at = 0.0
        # The first question starts the agents' watch.
        session.ask(map(_throttles_question, hosts))

    @property
    def is_going(self) -> bool:
        return bool(self._present())

    def jobs(self) -> list[Job]:
        self._started_at = self._clock.seconds
        return [self._collectives.job([host], self._case) for host in self._present()] if self._collectives else []

    def read(self, jobs: Sequence[Job], results: Sequence[JobResult]) -> None:
        when, values = self._clock.between(self._started_at, self._clock.seconds), self._values(jobs, results)
        shares = [value / self._usual[host] for host, value in values.items()]
        line = DIP_SHARE if self.is_alone else line_among(shares, DIP_SHARE)
        if line and not self.is_alone:
            self.state.together.add(statistics.median(shares), line=DIP_SHARE * self.state.together.best, when=when)
        for host, value in values.items():
            streak = self.state.speeds[host.name]
            streak.add(value, line=line * self._usual[host] if line else DIP_SHARE * streak.best, when=when)

    def end_stretch(self) -> None:
        """Retest the hosts that dipped beside the matrix products.

        One fails only if it is slow in every run without them.
        """
        state, hosts = self.state, self._present()
        doubted = {host for host in hosts if state.speeds[host.name].persists and host.name not in state.confirmed}
        for _ in range(RETESTS):
            if not (self.shares_gpus and doubted):
                return
            jobs = self.jobs()
            values = self._values(jobs, self._session.run_together(jobs, [], is_brief=True))
            doubted = {host for host in doubted if host in values and values[host] < DIP_SHARE * self._usual[host]}
        state.confirmed.update(host.name for host in doubted)

    def conclude(self) -> None:
        ledger, state = self._session.ledger, self.state
        hosts = [host for host in self._usual if not self._session.is_absent(host.name)]
        seen: list[Finding] = []
        for host, answer in zip(hosts, self._session.ask(map(_throttles_question, hosts))):
            seen += self._throttle_findings(host, answer)
        for host, status in ask_gpus(self._session, hosts, DriverStatus).items():
            seen += new_fault_findings(host, status)
        findings = without_repeats(seen, [finding for _, finding in ledger.troubles])
        controls = controls_among([streak for name, streak in state.speeds.items() if name not in state.failures])
        for host in self._usual:
            if host.name in state.failures or state.speeds[host.name].dips:
                findings.append(self._dip_finding(host, controls))
        if state.together.first and state.together.persists:
            summary = f"On most hosts {self._case.collective} slowed down together, first {state.together.first.when}."
            findings.append(fleet_note(LinkCheck.SOAK, "warn", summary, COOLING))
        runs = max(streak.runs for streak in state.speeds.values())
        if not findings and not seen and runs:
            summary = (
                f"No dip and no report of throttling on the GPUs of {counted(len(hosts), 'host')}, "
                f"in {counted(runs, 'run')} of {self._case.collective}."
            )
            findings.append(fleet_note(LinkCheck.SOAK, "pass", summary))
        ledger.add(self.layer, findings)

    def _values(self, jobs: Sequence[Job], results: Sequence[JobResult]) -> dict[Host, float]:
        """Return each host's bandwidth. A run that failed has none, and is recorded in the state."""
        values = {}
        for job, outcome in zip(jobs, results):
            host = self._session.fleet.hosts[job.client.host]
            if self._collectives and not self._session.is_absent(host.name):
                result = self._collectives.read([host], job, outcome)
                if result.value is None:
                    when = self._clock.between(self._started_at, self._clock.seconds)
                    self.state.failures[host.name] = when, replace(result, culprit=None)
                else:
                    values[host] = result.value
        return values

    def _present(self) -> list[Host]:
        if not self._collectives:
            return []
        hosts = [host for host in self._collectives.hosts if host.name not in self.state.failures]
        return [host for host in hosts if not self._collectives.is_gone(host)]

    def _throttle_findings(self, host: Host, answer: Output) -> Iterator[Finding]:
        if trouble := trouble_with(_throttles_question(host), answer):
            summary = f"Its GPUs could not be watched for throttling: {trouble}."
            yield Finding(check=FabricCheck.COUNTERS, status="warn", subject=subjects.Host(host.name), summary=summary)
        by_gpu = defaultdict(list)
        for each in (load(Throttling, plain) for plain in answer.parsed or []):
            if each.reason in THROTTLES:
                by_gpu[each.address].append(each)
        for address, own in by_gpu.items():
            when = self._clock.at(self._clock.seconds - max(each.seconds_ago for each in own))
            yield Finding(
                check=PlatformCheck.GPU_SLOWDOWN,
                status="fail" if any(each.reason in HARDWARE_SLOWDOWNS for each in own) else "warn",
                subject=subjects.Gpu(host.name, address),
                summary=f"This GPU throttled {when}: {' and '.join(THROTTLES[each.reason] for each in own)}.",
                remedy=COOLING,
                fault_kind="hardware",
            )

    def _dip_finding(self, host: Host, controls: Sequence[float]) -> Finding:
        streak = self.state.speeds[host.name]
        failed_when, failure = self.state.failures.get(host.name, (None, None))
        dips = streak.dips + bool(failure)
        first = None if failure else streak.first
        if first:
            outcome = f"{first.when}: {first.value:.4g} {UNIT}, after {self._usual[host]:.4g} before the soak"
        else:
            outcome = f"{failed_when}: {str(failure and failure.error).rstrip('.')}"
        evidence = failure.evidence if failure else FIGURE
        is_lasting = host.name in self.state.confirmed if self.shares_gpus else streak.persists
        return Finding(
            check=LinkCheck.SOAK,
            status="fail" if failure or is_lasting else "warn",
            subject=subjects.Host(host.name),
            summary=f"Within it, {self._case.collective} dipped {counted(dips, 'time')}. One was {outcome}.",
            remedy=(failure and failure.remedy) or LOOK_IN_THE_LOG,
            fault_kind=failure.fault_kind if failure else None,
            measured=first.value if first else None,
            limit=round(first.line, 2) if first else None,
            unit=UNIT,
            commands=self._collectives.commands([host], self._case) if self._collectives else [],
            evidence=evidence.repeated(misses=dips, partners=None, controls=controls),
        )


def _throttles_question(host: Host) -> Command:
    return Command(host.name, "gpu_throttles")


def _passing_hosts(session: Session, case: Case) -> dict[Host, float]:
    """Return the hosts that passed the collective before the soak, with the bandwidth of each."""
    usual = {}
    for figure in session.ledger.figures:
        is_wanted = figure.test == JobCheck.NCCL_NODE and figure.context.get("collective") == case.collective
        if is_wanted and figure.host and figure.value and figure.status != "fail":
            usual[session.fleet.hosts[figure.host]] = figure.value
    return {host: value for host, value in usual.items() if not session.is_absent(host.name)}
