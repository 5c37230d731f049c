"""Run and announce the rounds of a layer that measures pairs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from ..._core.checks.run import RunCheck
from ..._core.topology import Topology
from ..._core.words import counted, listing
from ..blame.mapping.claims import name_leaves
from ..blame.parts import Pair, Part, Reading
from ..blame.readings import Readings
from ..blame.rulings import Rulings, rule
from ..blame.study import Study
from ..fleet import Host
from ..limits import from_peers, latency_from_peers
from .pairing import first_rounds
from .session import Session

# The key in a host's entry that has, by device, the leaf that latency has shown.
INFERRED_SWITCHES = "inferred_switches"
# A switch that says so itself is believed.
SURE_SOURCES = ("lldp", "infiniband")
# This measures the pairs, and returns each one's readings. The flag marks a retest.
Measure = Callable[[Sequence[Pair], bool], list[list[Reading]]]
# The rounds that a test spends on what has only dipped.
FOLLOW_UPS = 4


def known_topology(session: Session) -> Topology:
    """Return the cluster's topology, the whole of which is in every host's plan."""
    return next(iter(session.fleet.hosts.values())).plan.wiring.topology


def place_on_leaves(session: Session, parts: Sequence[Part]) -> None:
    """Set each part's leaf, from its switch or from what the layer `fabric` inferred. A host goes by its first port."""
    switches, has_inferred = known_topology(session).switches, False
    for part in parts:
        if part.switch in switches and switches[part.switch].source in SURE_SOURCES:
            part.leaf = part.switch
        elif inferred := session.ledger.details[part.host].get(INFERRED_SWITCHES):
            part.leaf = inferred.get(part.device or session.fleet.hosts[part.host].working_rails[0].name)
            has_inferred = True
    if has_inferred:
        name_leaves(parts)


def run_first_rounds(session: Session, readings: Readings, measure: Measure, noun: str, *, twice: bool = False) -> None:
    """Run the rounds in which every part meets its usual partners. With `twice`, it meets two on its own leaf."""
    rounds = first_rounds(readings.parts, all_pairs=session.options.all_pairs, twice=twice)
    for number, pairs in enumerate(rounds, 1):
        session.start_round(f"{counted(len(pairs), 'pair')} of {noun} ({number} of {len(rounds)} before any retest)")
        readings.record(measure(pairs, False))
    pairs_met = len({frozenset(pair) for pairs in rounds for pair in pairs})
    method = "all pairs" if session.options.all_pairs else "sampled pairs"
    session.ledger.coverage[session.layer] |= {"parts": len(readings.parts), "pairs": pairs_met, "method": method}


def hold_to_peers(readings: Readings, noun: str) -> None:
    """Give the parts that have no limit from a formula one from comparable parts, after the first rounds."""
    groups: dict[Hashable, list[Part]] = defaultdict(list)
    for part in readings.parts:
        if part.limit is None:
            groups[part.like].append(part)
    for parts in groups.values():
        values = [trial.reading.value for trial in map(readings.best_trial, parts) if trial and trial.score]
        limit = from_peers(values, noun) if readings.higher_is_better else latency_from_peers(values)
        if limit.value is not None:
            for part in parts:
                part.hold_to(limit)


def study_of(session: Session, readings: Readings, measure: Measure) -> Study:
    def retest(pairs: Sequence[Pair], doubted: Sequence[Part]) -> list[list[Reading]]:
        session.start_round(f"retesting {listing(part.label for part in doubted)}")
        return measure(pairs, True)

    return Study(readings, retest)


def investigate(session: Session, readings: Readings, measure: Measure) -> Rulings:
    """Retest what missed in the first rounds and rule on it, for a layer above `fabric`."""
    study = study_of(session, readings, measure)
    study.settle()
    standing = study.follow_up(FOLLOW_UPS)
    return rule(standing, is_shared=session.fleet.shares_its_fabric, may_share_a_switch=lambda _: False)


def without_faulty(session: Session, hosts: Sequence[Host]) -> list[Host]:
    """Return the hosts without a known fault. In a run of many hosts, a faulty one would fail the others."""
    faults = {each.finding.host: each for each in reversed(session.ledger.faults())}
    for host in hosts:
        if host.name in faults:
            fault = faults[host.name]
            summary = (
                "It is left out of the runs with other hosts, "
                f"because it fails {fault.finding.check} in the layer {fault.layer}."
            )
            session.ledger.skip(session.layer, summary, host.name, RunCheck.LEFT_OUT)
    return [host for host in hosts if host.name not in faults and not session.is_absent(host.name)]
