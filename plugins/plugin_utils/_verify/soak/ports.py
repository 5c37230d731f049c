"""The network's share of a soak: neighbours load each other in changing pairs, and their counters are watched."""

from __future__ import annotations

import itertools
import statistics
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..._core import subjects
from ..._core.checks.check import Check
from ..._core.checks.fabric import FabricCheck
from ..._core.checks.links import LinkCheck
from ..._core.findings import Finding
from ..._core.vocabulary import Layer, Status
from ..._core.words import counted, listing
from ..bench import point_to_point as benchmarks
from ..blame.parts import Pair, Part
from ..layers.common.counters import of_kind, read_counters, rises
from ..layers.common.link_errors import ErrorTally
from ..layers.common.ports import neighbour_groups, passing_figures
from ..layers.fabric import layer as fabric
from ..layers.fabric.uplinks import MANY_QUEUE_PAIRS
from ..run import flows
from ..run.pairing import every_round
from ..run.session import Rider, Session
from .clock import SoakClock
from .dips import DIP_SHARE, Sample, find_dips
from .symptoms import Symptom, findings_of, fleet_note, hosts_in, without_repeats

# All groups repeat their pairs together, so a pair always has the same company on any link that it shares.
CYCLE_TURNS = 3
LOOK_IN_LOGS = "Look in the kernel's and the switch's logs at that time, and at the adapter's temperature."


# A port is known by its host's name and its own, because names outlast a checkpoint.
Slot = tuple[str, str | None]


@dataclass
class PortState:
    counters: dict[Slot, Any]
    counted_at: float
    tallies: dict[Slot, ErrorTally]
    # When a port's link first went down or, short of that, first had errors.
    first_errors: dict[Slot, str] = field(default_factory=dict)
    best_of_pair: dict[frozenset[Slot], float] = field(default_factory=dict)
    # The number of turns in the stretches that are over.
    turns: int = 0
    dip_findings: list[Finding] = field(default_factory=list)


class PortSoak:
    layer: Layer = "fabric"

    def __init__(self, session: Session, clock: SoakClock, *, run_seconds: int) -> None:
        self._session, self._clock = session, clock
        figures = passing_figures(session.ledger, FabricCheck.WRITE_BANDWIDTH, FabricCheck.TCP_BANDWIDTH)
        proven = [part for part in _data_ports(session) if _slot(part) in figures]
        groups = [group for group in neighbour_groups(proven) if len(group) > 1]
        self._before = {part: figures[part.host, part.device] for group in groups for part in group}
        # What each port should give under the soak's whole load.
        self._usual = self._before
        self._parts = {_slot(part): part for part in self._before}
        self.hosts = {part.host for part in self._before}
        self.is_alone = True
        self._plans = [list(every_round(group))[:CYCLE_TURNS] for group in groups]
        self._test = _long_runs(session, run_seconds)
        self.state = PortState(self._counters(), clock.seconds, {slot: ErrorTally() for slot in self._parts})
        # The samples of this stretch, and when each of its turns began and ended.
        self._samples: list[Sample] = []
        self._turns: list[tuple[float, float]] = []

    @property
    def is_going(self) -> bool:
        return any(self._is_present(pair) for pairs in itertools.chain.from_iterable(self._plans) for pair in pairs)

    def take_turn(self, riders: Sequence[Rider], *, is_brief: bool) -> None:
        turn, start = len(self._turns), self._clock.seconds
        pairs = [pair for plan in self._plans for pair in plan[turn % len(plan)] if self._is_present(pair)]
        with self._session.carrying(riders, is_brief=is_brief):
            measured = flows.measure(self._session, self._test, pairs, retest=False)
        self._samples += [Sample(turn, min(readings, key=lambda each: each.value or 0)) for readings in measured]
        self._turns.append((start, self._clock.seconds))
        self._read_counters()

    def end_stretch(self) -> None:
        """Turn the stretch's samples into findings, and drop them."""
        state = self.state
        for sample in self._samples:
            pair = frozenset(map(_slot, sample.ends))
            state.best_of_pair[pair] = max(state.best_of_pair.get(pair, 0), sample.value)
        if self._samples:
            self._usual = self._under_this_load()
            state.dip_findings += without_repeats(list(self._dip_findings()), state.dip_findings)
            state.turns += len(self._turns)
        self._samples, self._turns = [], []

    def conclude(self) -> None:
        fleet, parts, findings = self._session.fleet, list(self._before), []
        link_faults = {self._parts[slot]: self._link_fault(self._parts[slot]) for slot in self.state.first_errors}
        for check in (LinkCheck.LINK_FLAPS, FabricCheck.LINK_ERRORS):
            symptoms = {part: symptom for part, (own, symptom) in link_faults.items() if own is check}
            findings += findings_of(fleet, check, symptoms, parts)
        findings += self.state.dip_findings
        if not findings and self.state.turns:
            summary = (
                f"No dip or flap on {counted(len(parts), 'port')}, "
                f"in {counted(self.state.turns, 'turn')} over {self._clock.seconds:.0f} s."
            )
            findings.append(fleet_note(LinkCheck.SOAK, "pass", summary))
        self._session.ledger.add(self.layer, findings)

    def _is_present(self, pair: Pair) -> bool:
        return not any(self._session.is_absent(part.host) for part in pair)

    def _under_this_load(self) -> dict[Part, float]:
        """Return what each port should give under the soak's whole load.

        The GPUs' load may cost every port something, as where it takes the CPUs that TCP needs.
        """
        shares = []
        for pair, best in self.state.best_of_pair.items():
            shares.append(best / min(self._before[self._parts[slot]] for slot in pair))
        share = 1 if self.is_alone else min(1, statistics.median_high(shares)) or 1
        return {part: share * value for part, value in self._before.items()}

    def _counters(self) -> dict[Slot, Any]:
        return {_slot(part): each for part, each in read_counters(self._session, list(self._before)).items()}

    def _read_counters(self) -> None:
        state, now = self.state, self._counters()
        when = self._clock.between(state.counted_at, self._clock.seconds)
        for slot, counters in now.items():
            tally, errors = state.tallies[slot], of_kind("physical", rises(state.counters[slot], counters))
            had_gone_down = tally.went_down
            tally.add(errors, seconds=self._clock.seconds - state.counted_at)
            if (errors and slot not in state.first_errors) or tally.went_down != had_gone_down:
                state.first_errors[slot] = when
        # One reading that fails must not hide what happened meanwhile.
        state.counters |= {slot: counters for slot, counters in now.items() if counters["values"]}
        state.counted_at = self._clock.seconds

    def _link_fault(self, part: Part) -> tuple[Check, Symptom]:
        tally, when = self.state.tallies[_slot(part)], self.state.first_errors[_slot(part)]
        remedy = self._session.fleet.hosts[part.host].traits.remedies.link_errors
        if tally.went_down:
            summary = f"Its link went down {when} ({tally.in_words})."
            return LinkCheck.LINK_FLAPS, Symptom(status="fail", summary=summary, remedy=remedy)
        summary = f"Physical errors rose, first {when} ({tally.in_words})."
        return FabricCheck.LINK_ERRORS, Symptom(status=tally.status, summary=summary, remedy=tally.remedy(remedy))

    def _dip_findings(self) -> Iterator[Finding]:
        parts, state = self._parts, self.state
        failed = [parts[slot] for slot, tally in state.tallies.items() if tally.status == "fail"]
        # A port that an earlier stretch has named would otherwise drag its partners into findings.
        named = [(each.host, each.device) for each in state.dip_findings if each.status == "fail"]
        failed += [part for slot, part in parts.items() if slot in named or (part.host, None) in named]
        best_of_pair = {frozenset(parts[slot] for slot in pair): best for pair, best in state.best_of_pair.items()}
        dips = find_dips(self._samples, self._usual, failed, best_of_pair)
        controls = self._controls(dips.own) if dips.own else []
        symptoms = {}
        for part, own in dips.own.items():
            partners = listing(sample.partner(part).host for sample in own)
            symptom = self._symptom("fail", f"It dipped {counted(len(own), 'time')}, with {partners}.", own)
            steady_hosts = {sample.partner(part).host for sample in own if sample.partner(part) not in dips.own}
            evidence = own[0].reading.evidence.repeated(misses=len(own), partners=len(steady_hosts), controls=controls)
            symptoms[part] = replace(symptom, evidence=evidence)
        yield from findings_of(self._session.fleet, LinkCheck.SOAK, symptoms, list(self._usual))
        for cause, samples, is_grave in dips.shared:
            turns = counted(len({sample.turn for sample in samples}), "turn")
            lead = f"{counted(len(cause.parts), 'port')} dipped at once, in {turns}."
            yield self._finding(cause.subject, self._symptom("fail" if is_grave else "warn", lead, samples))
        for samples in dips.grave:
            yield self._unlocated_finding("fail", samples)
        if dips.stray:
            yield self._unlocated_finding("warn", dips.stray)
        if dips.crowded:
            ends = {end for sample in dips.crowded for end in sample.ends}
            lead = "Some ports never reached their earlier speed. Their switches are unknown, and uplinks may be full."
            symptom = replace(self._symptom("warn", lead, dips.crowded), remedy="Declare gpufabric_switches.")
            yield self._finding(subjects.Group(hosts_in(ends)), symptom)

    def _controls(self, dipped: Collection[Part]) -> list[float]:
        """Return the last passing result of each port that did not dip, as a share of its threshold for a dip."""
        shares = {}
        for sample in self._samples:
            for end in sample.ends:
                line = DIP_SHARE * self._usual[end]
                if end not in dipped and sample.value >= line:
                    shares[end] = sample.value / line
        return list(shares.values())

    def _unlocated_finding(self, status: Status, samples: Sequence[Sample]) -> Finding:
        ends = {end for sample in samples for end in sample.ends}
        lead = f"{counted(len(samples), 'dip')} among {listing(end.label for end in ends)}."
        if len(common := ends.intersection(*(sample.ends for sample in samples))) == 1:
            lead += f" {common.pop().label} was in each."
        return self._finding(subjects.Group(hosts_in(ends)), self._symptom(status, lead, samples))

    def _symptom(self, status: Status, lead: str, samples: Sequence[Sample]) -> Symptom:
        first = samples[0]
        usual, unit = min(self._usual[end] for end in first.ends), self._test.unit
        outcome = first.reading.error or f"{first.value:.4g} {unit}, after a usual {usual:.4g}"
        job = self._test.jobs(*first.ends)[0]
        return Symptom(
            status=status,
            summary=(
                f"{lead} First {self._clock.between(*self._turns[first.turn])}, "
                f"from {first.ends[0].label} to {first.ends[1].label}: {outcome.rstrip('.')}."
            ),
            remedy=first.reading.remedy or LOOK_IN_LOGS,
            measured=first.reading.value,
            limit=round(DIP_SHARE * usual, 2),
            unit=unit,
            commands=[self._session.command_text(command) for command in job.commands],
            evidence=first.reading.evidence,
        )

    def _finding(self, subject: subjects.Subject, symptom: Symptom) -> Finding:
        return Finding(check=LinkCheck.SOAK, subject=subject, **vars(symptom))


def _data_ports(session: Session) -> list[Part]:
    if session.fleet.uses_rdma:
        return fabric.rail_parts(session.hosts)
    return [Part(host=host.name, device=host.socket.interface, switch=host.socket.switch) for host in session.hosts]


def _slot(part: Part) -> Slot:
    return part.host, part.device


def _long_runs(session: Session, seconds: int) -> flows.FlowTest:
    options = session.options
    longer = replace(options, seconds=seconds, timeout_seconds=options.timeout_seconds + seconds - options.seconds)
    fleet = replace(session.fleet, options=longer)
    if fleet.uses_rdma:
        # With few queue pairs, a hash collision would look like a dip.
        return benchmarks.write_bandwidth(fleet, session.hardware, LinkCheck.SOAK.value, queue_pairs=MANY_QUEUE_PAIRS)
    return replace(benchmarks.tcp_bandwidth(fleet, session.hardware), name=LinkCheck.SOAK.value)
