"""The GPUs' own share of a soak: checked products in every precision, and after each stretch most of their memory."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ....module_utils._model.compute import SpeedSample
from ....module_utils._model.jobs import Job, JobResult, Output
from ..._core import subjects
from ..._core.checks.gpu_compute import ComputeCheck
from ..._core.checks.links import LinkCheck
from ..._core.evidence import FIGURE
from ..._core.findings import Finding
from ..._core.vocabulary import Layer, Status
from ..._core.words import counted, percent
from ..bench.probe.orders import TOOL
from ..layers.gpu_compute.layer import enter_judged, value_and_health_findings
from ..layers.gpu_compute.rates import FAIL_DROP, SPEED
from ..layers.gpu_compute.record import GpuRecord, alike, sentences
from ..layers.gpu_compute.runs import FILL_PERCENT, GpuRun, Load, compute_command, read_runs
from ..layers.gpu_compute.untested import LAYER
from ..ledger import Figure
from ..run.session import Session
from .clock import SoakClock
from .same_load import RETESTS, Streak, controls_among, line_among
from .series import Point, Series
from .symptoms import fleet_note, without_repeats

# The test's name in a report's results.
TEST = "gpu_burn"
DIP_SHARE = 1 - FAIL_DROP
# A GPU is not tried again after this many runs in a row that did not finish, because each may cost a deadline.
MOST_FAILED_RUNS = 2


@dataclass(eq=False)
class Burn:
    record: GpuRecord
    # The GPU's speed before the soak.
    usual_tflop_s: float
    speed: Streak = field(default_factory=Streak)
    series: Series = field(default_factory=Series)
    # Whether its dips repeated without a collective beside it.
    is_confirmed: bool = False


@dataclass
class ComputeState:
    burns: dict[str, dict[str, Burn]]
    # The speed of each host's median GPU as a share of its speed before the soak. The key None has the fleet's.
    together: dict[str | None, Streak] = field(default_factory=lambda: defaultdict(Streak))


class ComputeSoak:
    layer: Layer = LAYER

    def __init__(self, session: Session, clock: SoakClock, *, run_seconds: int) -> None:
        self._session, self._clock = session, clock
        self._load = Load(burn_seconds=run_seconds)
        self.state = ComputeState(_passing_gpus(session))
        self.hosts = set(self.state.burns)
        # Whether a collective takes turns on the same GPUs, at times that differ from host to host.
        self.shares_gpus = False
        self._started_at = 0.0

    @property
    def is_going(self) -> bool:
        return bool(self._present())

    def jobs(self) -> list[Job]:
        self._started_at = self._clock.seconds
        return self._jobs(self._present(), self._load)

    def read(self, jobs: Sequence[Job], results: Sequence[JobResult]) -> None:
        speeds = {}
        for burn, run in self._runs(jobs, results):
            if run.computed and (samples := run.computed.samples):
                speeds[burn] = _warm_speed(samples)
                celsius = max(filter(None, (sample.sensors.celsius for sample in samples)), default=None)
                burn.series.add(Point(round(self._clock.seconds), speeds[burn], celsius))
        if speeds:
            self._judge_speeds(speeds)

    def end_stretch(self) -> None:
        if self.shares_gpus:
            self._retest_dips()
        self._test_memory()

    def _retest_dips(self) -> None:
        burns = [burn for own in self.state.burns.values() for burn in own.values()]
        doubted = {burn for burn in burns if burn.speed.persists and not burn.is_confirmed}
        for _ in range(RETESTS):
            if not doubted:
                return
            shares = {}
            for burn, run in self._run_alone(self._present(), self._load):
                if run.computed and run.computed.samples:
                    shares[burn] = _warm_speed(run.computed.samples) / burn.usual_tflop_s
            line = line_among(shares.values(), DIP_SHARE) or DIP_SHARE
            doubted = {burn for burn in doubted if burn in shares and shares[burn] < line}
        for burn in doubted:
            burn.is_confirmed = True

    def _test_memory(self) -> None:
        """Test the GPUs' memory, and once more where a word was wrong.

        It runs alone, as a collective's buffers would not fit.
        """
        gpus = self._present()
        for _ in range(2):
            runs = self._run_alone(gpus, Load(memory_percent=FILL_PERCENT))
            gpus = defaultdict(list)
            for burn, run in runs:
                if run.computed and run.computed.memory and run.computed.memory.wrong_words:
                    gpus[burn.record.host].append(run.address)

    def conclude(self) -> None:
        """Enter the findings in the ledger, including those from before a host was lost or became busy."""
        ledger = self._session.ledger
        burns = [burn for own in self.state.burns.values() for burn in own.values()]
        found = value_and_health_findings(self._session, [burn.record for burn in burns])
        troubles = [each for each in found if each.status in ("fail", "warn")]
        findings = without_repeats(troubles, [finding for _, finding in ledger.troubles])
        controls = controls_among([burn.speed for burn in burns])
        findings += [_dip_finding(burn, controls, was_retested=self.shares_gpus) for burn in burns if burn.speed.dips]
        findings += self._shared_dips()
        ledger.figures += _figures(burns, [*troubles, *findings])
        if not findings and not troubles:
            products = counted(sum(burn.record.products for burn in burns), "checked product")
            summary = f"No wrong value, dip or throttling on {counted(len(burns), 'GPU')}, in {products}."
            findings.append(fleet_note(LinkCheck.SOAK, "pass", summary))
        enter_judged(self._session, findings, [burn.record for burn in burns])

    def _present(self) -> dict[str, list[str]]:
        """Return the GPUs that still take load, by host."""
        present = {}
        for name, burns in self.state.burns.items():
            gpus = [address for address, burn in burns.items() if burn.record.failed_runs < MOST_FAILED_RUNS]
            if gpus and not self._session.is_absent(name):
                present[name] = gpus
        return present

    def _jobs(self, gpus: Mapping[str, Sequence[str]], load: Load) -> list[Job]:
        return [Job(compute_command(self._session.fleet.hosts[name], own, load)) for name, own in gpus.items()]

    def _run_alone(self, gpus: Mapping[str, Sequence[str]], load: Load) -> list[tuple[Burn, GpuRun]]:
        self._started_at, jobs = self._clock.seconds, self._jobs(gpus, load)
        return list(self._runs(jobs, self._session.run_together(jobs, [], is_brief=True)))

    def _runs(self, jobs: Sequence[Job], results: Sequence[JobResult]) -> Iterator[tuple[Burn, GpuRun]]:
        """Add each run to its GPU's record, and yield both."""
        for job, result in zip(jobs, results):
            host = self._session.fleet.hosts[job.client.host]
            if self._session.is_absent(host.name):
                continue
            for run in read_runs(host, job.client, result.client or Output()):
                burn = self.state.burns[host.name][run.address]
                burn.record.add(run, lambda seconds: self._clock.at(self._started_at + seconds))
                yield burn, run

    def _judge_speeds(self, speeds: Mapping[Burn, float]) -> None:
        when = self._clock.between(self._started_at, self._clock.seconds)
        burns = {burn.record: burn for burn in speeds}
        shares = {burn.record: speed / burn.usual_tflop_s for burn, speed in speeds.items()}
        whole = self.state.together[None]
        whole.add(statistics.median(shares.values()), line=DIP_SHARE * whole.best, when=when)
        for like in alike(shares, lambda record: record.kind):
            fleets_line = line_among([shares[record] for record in like], DIP_SHARE)
            for own in alike(like, lambda record: record.host):
                line = fleets_line
                if line and self.shares_gpus and len(own) > 1:
                    middle = statistics.median_high(shares[record] for record in own)
                    self.state.together[own[0].host].add(middle, line=line, when=when)
                    line = min(line, DIP_SHARE * middle)
                for burn in (burns[record] for record in own):
                    own_line = line * burn.usual_tflop_s if line else DIP_SHARE * burn.speed.best
                    burn.speed.add(speeds[burn], line=own_line, when=when)

    def _shared_dips(self) -> Iterator[Finding]:
        for host, streak in self.state.together.items():
            if streak.first and streak.persists:
                who = "Its GPUs" if host else "Most GPUs of the cluster"
                yield Finding(
                    check=LinkCheck.SOAK,
                    status="warn",
                    subject=subjects.Host(host) if host else subjects.Fleet(),
                    summary=f"{who} slowed down together in {streak.dips} of {streak.runs} runs, first "
                    f"{streak.first.when}, to {percent(streak.first.value)} of their speed before the soak.",
                    remedy="Check the cooling and the power that they share.",
                )


def _passing_gpus(session: Session) -> dict[str, dict[str, Burn]]:
    failed = {(each.host, each.device) for _, each in session.ledger.faults() if each.host}
    figures = [each for each in session.ledger.figures if each.test == ComputeCheck.SPEED]
    speeds = {(each.host, each.device): each.value for each in figures}
    burns: dict[str, dict[str, Burn]] = {}
    for host in session.hosts if speeds else ():
        for address, record in GpuRecord.of(host).items():
            if (speed := speeds.get((host.name, address))) and (host.name, address) not in failed:
                burns.setdefault(host.name, {})[address] = Burn(record, speed)
    return burns


def _warm_speed(samples: Sequence[SpeedSample]) -> float:
    """Return the best speed in the run's second half, when the GPU is hot and a collective is least in the way."""
    return max(sample.tflop_s for sample in samples[len(samples) // 2 :])


def _dip_finding(burn: Burn, controls: Sequence[float], *, was_retested: bool) -> Finding:
    streak, record = burn.speed, burn.record
    is_lasting = burn.is_confirmed if was_retested else streak.persists
    when, value, line = streak.first or ("", 0, 0)
    summary = f"This GPU dipped in {streak.dips} of {streak.runs} runs, first {when}, to {value:.4g} {SPEED.unit}."
    return Finding(
        check=LinkCheck.SOAK,
        status="fail" if is_lasting else "warn",
        subject=record.subject,
        summary=sentences(summary, record.heat.in_words, record.serial_sentence),
        remedy=SPEED.remedy,
        measured=value,
        limit=round(line, 1),
        unit=SPEED.unit,
        basis="from what comparable GPUs gave under the same load",
        evidence=replace(FIGURE, misses=streak.dips, partners=None, controls=controls, test=TEST),
    )


def _figures(burns: Sequence[Burn], findings: Sequence[Finding]) -> Iterator[Figure]:
    statuses: dict[tuple[str | None, str | None], Status] = {}
    for finding in sorted(findings, key=lambda each: each.status == "fail"):
        statuses[finding.host, finding.device] = finding.status
    for burn in burns:
        record, points = burn.record, burn.series.points
        if points:
            yield Figure(
                test=TEST,
                layer=LAYER,
                host=record.host,
                device=record.address,
                value=round(statistics.median(point.tflop_s for point in points), 2),
                unit=SPEED.unit,
                limit=None,
                status=statuses.get((record.host, record.address), "pass"),
                context={"tool": TOOL},
                details={"series": [list(point) for point in points], "products": record.products},
            )
