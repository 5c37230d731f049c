"""The second half of the layer `fabric`: the proven ports load the links between the switches."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from ...._core.checks.fabric import FabricCheck
from ...._core.topology import Topology
from ...._core.words import counted
from ...blame.parts import FEWEST_HOSTS_WITH_UPLINKS, Pair, Part, Reading, count_hosts, grouped, lanes_of, spans_leaves
from ...blame.rulings import Rulings
from ...blame.uplinks.findings import bottleneck_findings, shortfall_finding, usual_findings
from ...blame.uplinks.inference import infer_bottlenecks
from ...blame.uplinks.load import Bottleneck, Load, ends
from ...blame.uplinks.routes import ask_the_switches, stated_shortfalls
from ...blame.uplinks.tiers import judge_tiers, stray_flows
from ...blame.wording import hosts_of
from ...run import flows
from ...run.session import Session
from .shared_fabric import spared_for_others
from .switch_queries import SwitchQueries

# Switches that hash spread this many queue pairs evenly enough to show what their links can carry.
MANY_QUEUE_PAIRS = 32


@dataclass(frozen=True)
class UplinkOutcome:
    # The parts that its findings speak for.
    reported: set[Part] = field(default_factory=set)
    # Those among them that are slow together with other hosts, so that a retest of one would tell nothing.
    under_weak_switches: set[Part] = field(default_factory=set)
    # The pairs of which one end may be intermittent, and those whose path should be tried without load.
    dipped: list[Pair] = field(default_factory=list)
    untried: list[Pair] = field(default_factory=list)


def judge_uplinks(
    session: Session,
    rulings: Rulings,
    *,
    topology: Topology,
    test: flows.FlowTest,
    as_jobs_send: flows.FlowTest | None,
    path_remedy: str,
) -> UplinkOutcome:
    """Load and judge the uplinks. `as_jobs_send` is the test with few queue pairs, where hashes matter."""

    def run(pairs: Sequence[Pair], description: str) -> list[Reading]:
        session.start_round(description)
        return flows.measure_at_once(session, test, pairs)

    speeds, ledger = rulings.standing.readings, session.ledger
    load = Load(speeds, run, session.options.oversubscription)
    parts = [part for part in speeds.parts if speeds.is_proven(part) and part not in rulings.faulty]
    if session.fleet.shares_its_fabric:
        ledger.add(session.layer, [spared_for_others(FabricCheck.UPLINKS, "the uplinks under full load")])
        _note_shortfalls(session, topology, parts, [])
        return UplinkOutcome(untried=_one_pair_for_a_leaf(parts))
    placed = [part for part in parts if part.place]
    if 2 * len(placed) > len(parts) and any(map(spans_leaves, lanes_of(speeds.parts))):
        # Where latency has placed the ports, the few that it could not place may be on any leaf.
        is_mapped = any(part.leaf and part.leaf != part.switch for part in placed)
        verdict = judge_tiers(load, [part for part in parts if part.leaf] if is_mapped else parts, topology)
    elif count_hosts(parts) >= FEWEST_HOSTS_WITH_UPLINKS and not all(part.leaf for part in parts):
        verdict = infer_bottlenecks(load, parts)
    else:
        return UplinkOutcome()
    ledger.coverage[session.layer]["switches"] = "known" if any(part.switch for part in parts) else "inferred"
    blamed = {part for bottleneck in verdict.bottlenecks for part in bottleneck.parts}
    if failed := [flow for flow in verdict.first if not flow.share and blamed.isdisjoint(flow.pair)]:
        verdict.bottlenecks.append(Bottleneck(place="paths", parts=ends(failed), flows=failed, expected=1))
    if verdict.first and any(switch.identity for switch in topology.switches.values()):
        ask_the_switches(SwitchQueries(session, topology), load, verdict, topology)
    _note_shortfalls(session, topology, parts, verdict.bottlenecks)
    _add_what_the_ports_showed(verdict.bottlenecks, rulings)

    usual, collided = verdict.usual, []
    if as_jobs_send and usual:
        session.start_round(f"{counted(len(usual), 'flow')} with few queue pairs, to see what collisions cost")
        collided = load.as_flows(flows.measure_at_once(session, as_jobs_send, [flow.pair for flow in usual]))
    is_shared = rulings.is_shared or rulings.standing.is_disturbed
    ledger.add(session.layer, bottleneck_findings(verdict.bottlenecks, load, path_remedy, is_shared=is_shared))
    ledger.add(session.layer, usual_findings(load, usual, collided))
    reported = {part for bottleneck in verdict.bottlenecks for part in bottleneck.parts}
    strays, unusual = stray_flows(load, usual)
    switches = [each for each in verdict.bottlenecks if each.place != "paths" and count_hosts(each.parts) > 1]
    return UplinkOutcome(
        reported=reported,
        under_weak_switches={part for bottleneck in switches for part in bottleneck.parts},
        dipped=unusual + [pair for pair in verdict.dipped if reported.isdisjoint(pair)],
        untried=strays,
    )


def _one_pair_for_a_leaf(parts: Sequence[Part]) -> list[Pair]:
    """Return one pair for each leaf. A single flow fills no uplink, but shows a leaf that is cut off."""
    pairs: list[Pair] = []
    for lane in lanes_of(part for part in parts if part.place):
        leaves = [own[0] for own in grouped(lane, lambda part: part.place).values()]
        pairs += zip(leaves[::2], [*leaves[1::2], leaves[0]]) if len(leaves) > 1 else ()
    return pairs


def _note_shortfalls(session: Session, topology: Topology, parts: Sequence[Part], found: Sequence[Bottleneck]) -> None:
    notes = stated_shortfalls(topology)
    for bottleneck in found:
        stated = sorted(notes.keys() & bottleneck.switches)
        if bottleneck.place == "leaves" and len(stated) == 1:
            bottleneck.place, bottleneck.switches = "leaf", stated
            bottleneck.parts = [part for part in bottleneck.parts if part.switch in stated]
        for name in stated:
            bottleneck.notes.insert(0, notes.pop(name))
            # The switch says so itself, so other traffic is no excuse.
            bottleneck.is_stated = True
    under = grouped(parts, lambda part: part.switch) if notes else {}
    findings = [shortfall_finding(name, hosts_of(under.get(name, ())), note) for name, note in notes.items()]
    session.ledger.add(session.layer, findings)


def _add_what_the_ports_showed(bottlenecks: Sequence[Bottleneck], rulings: Rulings) -> None:
    """Add to each inferred bottleneck the ports that the ports' own tests found under the same unknown switch."""
    for bottleneck in (each for each in bottlenecks if each.place == "inferred"):
        for group in rulings.groups:
            if group.kind == "unknown switch" and not set(group.parts).isdisjoint(bottleneck.parts):
                bottleneck.parts = list(dict.fromkeys([*bottleneck.parts, *group.parts]))
