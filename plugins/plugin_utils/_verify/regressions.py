"""Compare a layer's figures with the baseline. A figure that fell is measured again before it fails."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._core import subjects
from .._core.checks.run import RunCheck
from .._core.evidence import Evidence, share_of_limit
from .._core.findings import Finding
from .._core.words import counted, listing
from .baseline import Baseline, changes, circumstances, has_fallen, loss_percent
from .host_entry import host_entry
from .ledger import Figure
from .run.session import Session

WITHIN_A_HOST = frozenset(("gpu_speed", "memory_bandwidth", "host_copy", "peer_copy", "slowest_peer_copy", "nccl_node"))
# A loss that is this near to the host's loss in an earlier test follows from that one.
SAME_LOSS_PERCENT = 3
REMEDY = (
    "Find what has changed. To accept the new figures, release any host that they made faulty, "
    "and run once without fabric_verify_baseline."
)

# This runs the layer again for the given hosts, and returns its figures.
Rerun = Callable[[Collection[str]], Sequence[Figure]]
# A host and its device.
Slot = tuple[Any, Any]


@dataclass(frozen=True, eq=False)
class _Fall:
    figure: Figure
    # How many of the runs that gave a figure fell too far under the baseline.
    misses: int


class Regressions:
    """The comparison with the baseline. It remembers what fell in lower layers, because higher ones fall with them."""

    def __init__(self, session: Session, baseline: Baseline) -> None:
        self._session, self._baseline = session, baseline
        self._drop_percent = session.options.baseline_drop_percent
        # Each host's greatest loss so far in any test, even within the limit. The key None stands for all hosts.
        self._losses: dict[str | None, float] = defaultdict(float)
        self._has_failed = False

    def judge(self, figures: Sequence[Figure], *, rerun: Rerun, first_measurement: int) -> None:
        """Judge one layer's `figures`, whose readings begin at `first_measurement` in the ledger."""
        by_test: dict[str, list[Figure]] = defaultdict(list)
        for figure in figures:
            figure.reference = self._baseline.reference_of(figure, cluster=self._session.fleet.cluster)
            if figure.reference is not None:
                by_test[figure.test].append(figure)

        fallen = [each for own in by_test.values() for each in own if self._has_fallen(each) and each.status != "fail"]
        falls = self._retest(self._without_known_causes(fallen), rerun)
        for figure in fallen:
            if self._has_fallen(figure):
                figure.status = "fail"

        measurements = self._session.ledger.measurements[first_measurement:] if falls else []
        for test, compared in by_test.items():
            own = [fall for fall in falls if fall.figure.test == test and not self._follows_from_a_loss(fall.figure)]
            if own:
                self._session.ledger.add(self._session.layer, list(self._findings(own, compared, measurements)))
                self._has_failed = True
            for figure in compared:
                for host in (figure.host, None):
                    self._losses[host] = max(self._losses[host], _loss_percent(figure))

    def _has_fallen(self, figure: Figure, value: float | None = None) -> bool:
        return has_fallen(figure, (figure.value or 0) if value is None else value, drop_percent=self._drop_percent)

    def _without_known_causes(self, fallen: Sequence[Figure]) -> list[Figure]:
        """Drop the falls in tests between hosts that a failed part or switch already explains."""
        faults = [finding for _, finding in self._session.ledger.faults()] if fallen else []
        slots = {(finding.host, finding.device) for finding in faults if finding.host}
        at_fault = {finding.host for finding in faults}
        involved = {host for finding in faults if not finding.host for host in finding.hosts}

        def is_explained(figure: Figure) -> bool:
            if figure.test in WITHIN_A_HOST:
                return False
            # A run on all hosts leaves out those with a fault of their own.
            if figure.host is None:
                return bool(involved)
            is_at_fault = (figure.host, figure.device) in slots if figure.device else figure.host in at_fault
            return is_at_fault or figure.host in involved

        return [figure for figure in fallen if not is_explained(figure)]

    def _follows_from_a_loss(self, figure: Figure) -> bool:
        if not self._has_failed or figure.test in WITHIN_A_HOST or not figure.higher_is_better:
            return False
        return _loss_percent(figure) <= self._losses[figure.host] + SAME_LOSS_PERCENT

    def _retest(self, fallen: Sequence[Figure], rerun: Rerun) -> list[_Fall]:
        """Measure the fallen figures again, and return those that stay low.

        A figure that recovers takes its new value, so that the dip does not become the next baseline.
        """
        if not fallen:
            return []
        session = self._session
        doubted = {figure.host for figure in fallen if figure.host}
        if any(figure.host is None for figure in fallen):
            doubted = set(session.fleet.hosts)
        session.say(f"{session.layer}: {counted(len(fallen), 'result')} fell under the baseline, so it runs again.")
        again = {_identity(figure): figure.value for figure in rerun(doubted)}

        falls, recovered = [], []
        for figure in fallen:
            value = again.get(_identity(figure))
            if value is None:
                falls.append(_Fall(figure, misses=1))
            elif self._has_fallen(figure, value):
                falls.append(_Fall(figure, misses=2))
            else:
                figure.value = value
                recovered.append(figure)
        if recovered:
            names = listing(" ".join(filter(None, (each.test, each.host, each.device))) for each in recovered)
            summary = f"These dipped under the baseline once, and met it on a retest: {names}."
            note = Finding(check=RunCheck.BASELINE, status="pass", subject=subjects.Fleet(), summary=summary)
            session.ledger.add(session.layer, [note])
        return falls

    def _findings(
        self, falls: Sequence[_Fall], compared: Sequence[Figure], measurements: Sequence[Mapping[str, Any]]
    ) -> Iterator[Finding]:
        sound = [figure for figure in compared if figure.status != "fail"]
        controls = [self._share_of_line(figure) for figure in sound if figure.host and figure.value]
        partners = self._sound_partners(falls, {(each.host, each.device) for each in sound}, measurements)
        for fall in falls:
            figure = fall.figure
            evidence = Evidence(
                "figure",
                misses=fall.misses,
                partners=None if figure.test in WITHIN_A_HOST else len(partners[figure.host, figure.device]),
                controls=controls,
                test=figure.test,
            )
            yield self._finding(figure, evidence)

    def _sound_partners(
        self, falls: Sequence[_Fall], sound: Collection[Slot], measurements: Sequence[Mapping[str, Any]]
    ) -> dict[Slot, set[str]]:
        """Return for each part that fell the partners with which it was slow, and whose own figure did not fall."""
        figures = {(fall.figure.host, fall.figure.device): fall.figure for fall in falls}
        example = falls[0].figure
        test = example.context.get("collective") if example.device is None else example.test
        partners: dict[Slot, set[str]] = defaultdict(set)
        for measurement in measurements:
            if measurement["test"] != test or "value" not in measurement or len(ends := _ends(measurement)) != 2:
                continue
            for own, other in (ends, ends[::-1]):
                if own in figures and other in sound and self._has_fallen(figures[own], measurement["value"]):
                    partners[own].add(other[0])
        return partners

    def _line(self, figure: Figure) -> float:
        sign = 1 if figure.higher_is_better else -1
        return round((figure.reference or 0) * (1 - sign * self._drop_percent / 100), 6)

    def _share_of_line(self, figure: Figure) -> float:
        return share_of_limit(figure.value or 0, self._line(figure), higher_is_better=figure.higher_is_better)

    def _finding(self, figure: Figure, evidence: Evidence) -> Finding:
        reference = figure.reference or 0
        summary = (
            f"{figure.test} is worse than in the baseline: {figure.value:.4g} {figure.unit}, "
            f"from {reference:.4g} ({_loss_percent(figure):.0f} %)."
        )
        if news := self._news(figure.host):
            summary += f" Changed since: {listing(news)}."
        return Finding(
            check=RunCheck.BASELINE,
            status="fail",
            subject=_subject(figure),
            summary=summary,
            remedy=REMEDY,
            measured=figure.value,
            limit=self._line(figure),
            unit=figure.unit,
            basis=f"{self._drop_percent:g} % from the baseline's {reference:.4g}",
            evidence=evidence,
        )

    def _news(self, name: str | None) -> list[str]:
        if name is None:
            return []
        entry = host_entry(self._session.fleet.hosts[name])
        now = circumstances(entry.as_json() | self._session.ledger.details[name])
        found = changes(name, self._baseline.hosts.get(name, {}), now)
        return [f"{each['what']} from {each['before']} to {each['after']}" for each in found]


def _subject(figure: Figure) -> subjects.Subject:
    if figure.host is None:
        return subjects.Fleet()
    if figure.test in WITHIN_A_HOST:
        return subjects.gpu_or_host(figure.host, figure.device)
    return subjects.port_or_host(figure.host, figure.device)


def _identity(figure: Figure) -> tuple[Any, ...]:
    return figure.test, figure.host, figure.device, figure.context.get("collective")


def _ends(measurement: Mapping[str, Any]) -> list[Slot]:
    if "hosts" in measurement:
        return [(host, None) for host in measurement["hosts"]]
    return [(measurement["from"], measurement["from_device"]), (measurement["to"], measurement["to_device"])]


def _loss_percent(figure: Figure) -> float:
    return loss_percent(figure, figure.value or 0)
