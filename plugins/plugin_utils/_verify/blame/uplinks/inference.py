"""With no leaves known: load every port at once with changing partners, and explain the pairs that stay slow."""

from __future__ import annotations

import math
import random
import statistics
from collections import defaultdict
from collections.abc import Collection, Sequence

from ...._core.words import counted
from ..explain import Cause, Explanation, Trial, explain, trials_by_end
from ..parts import Pair, Part, count_hosts, lanes_of
from ..rulings import Footprint
from ..standing import FEWEST_ROUNDS, LIKELY, PROOF
from .load import Bottleneck, Flow, Load, Verdict, ends, level

MOST_ROUNDS = 7
# Among so few hosts many partners share a leaf by chance, so one round without a slow flow shows little.
FEW_HOSTS = 32
FEW_DIPS = 6
# Two ports whose figures differ by more than this share of the usual one are under two switches.
ONE_SWITCH = 0.2


def infer_bottlenecks(load: Load, parts: Sequence[Part]) -> Verdict:
    trials: list[Trial[Part]] = []
    found: list[Explanation[Part]] = []
    first: list[Flow] = []
    by_chance, usual = math.log(len(parts)), 0.0
    for number in range(MOST_ROUNDS):
        pairs = _mixed_pairs(parts, trials) if number else _far_pairs(parts)
        description = f"{counted(len(pairs), 'pair')} both ways at once, to load the uplinks"
        flows = load.measure([*pairs, *((target, source) for source, target in pairs)], description)
        by_pair = defaultdict(list)
        for flow in flows:
            by_pair[frozenset(flow.pair)].append(flow)
        trials += [Trial(own[0].pair, level(own), number, own) for own in by_pair.values()]
        first = first or flows
        if not trials:
            break
        usual = _set_bars(load, trials, {end for each in found if each.rounds > 1 for end in each.cause.ends})
        accused_before = set(_parts(found))
        # A part that passes as often as it misses has only dipped.
        found = [each for each in explain(trials, _causes) if len(each.misses) > len(each.escapes)]
        is_open = any(each.rivals or each.rounds < FEWEST_ROUNDS or each.weight < by_chance + LIKELY for each in found)
        is_too_early = number == 0 and (count_hosts(parts) < FEW_HOSTS or load.is_slow(level(flows)))
        # A port that has had luck so far shows in a later round, and among few hosts rounds are cheap.
        is_spread = count_hosts(parts) < FEW_HOSTS and len({each.round for each in trials if each.missed}) > 1
        is_stable = number >= FEWEST_ROUNDS and _misses_only(accused_before, trials, found)
        if not (is_open or is_too_early or (is_spread and not is_stable)):
            break

    likely = [each for each in found if each.rounds >= FEWEST_ROUNDS and not each.rivals and each.weight > by_chance]
    bottlenecks = []
    for group in _by_switch(likely, gap=ONE_SWITCH * usual):
        is_only_unsteady = len(group) == 1 and group[0].escapes
        if sum(each.weight - by_chance for each in group) >= PROOF and not is_only_unsteady:
            flows = [flow for each in group for trial in each.misses for flow in trial.reading]
            bottlenecks.append(Bottleneck(place="inferred", parts=_parts(group), flows=flows, expected=usual))
    groups = [each for each in bottlenecks if len(each.parts) > 1]
    for bottleneck in groups:
        _add_the_luckier_ports(bottleneck, trials, {part for each in groups for part in each.parts})
    in_groups = {part for each in groups for part in each.parts}
    bottlenecks = groups + [each for each in bottlenecks if in_groups.isdisjoint(each.parts)]
    # Some flows escape every collision. If even those miss the design, the uplinks do.
    if first and load.is_slow(sorted(flow.share for flow in first)[9 * len(first) // 10], load.by_design):
        bottlenecks.append(Bottleneck(place="everywhere", parts=ends(first), flows=first, expected=load.by_design))
    misses = [trial.reading[0].pair for trial in trials if trial.missed]
    return Verdict(bottlenecks=bottlenecks, first=first, dipped=misses if len(misses) <= FEW_DIPS else [])


def _misses_only(accused: set[Part], trials: Sequence[Trial[Part]], found: Sequence[Explanation[Part]]) -> bool:
    """Return whether the last round accused no new port, and the accused ports explain every miss."""
    return accused == set(_parts(found)) and not any(each.missed and accused.isdisjoint(each.ends) for each in trials)


def _add_the_luckier_ports(bottleneck: Bottleneck, trials: Sequence[Trial[Part]], named: set[Part]) -> None:
    """Add the ports that are mostly nearer to the bottleneck's level than to the rest. TCP shares a link unevenly."""
    line = (level(bottleneck.flows) + bottleneck.expected) / 2
    left = [trial for trial in trials if named.isdisjoint(trial.ends)]
    footprint = Footprint(bottleneck.parts)
    for part, own in trials_by_end(left).items():
        is_slow = len(own) >= FEWEST_ROUNDS and 3 * sum(trial.score < line for trial in own) >= 2 * len(own)
        if is_slow and footprint.has_one_switch_with([part]):
            bottleneck.parts.append(part)
            footprint.add([part])


def _causes(trial: Trial[Part]) -> list[Cause[Part]]:
    """Return a trial's possible causes: either end's uplinks, which a port avoids when it meets a neighbour."""
    return [Cause("uplinks", frozenset([end]), may_be_intermittent=True) for end in trial.ends]


def _set_bars(load: Load, trials: Sequence[Trial[Part]], accused: Collection[Part]) -> float:
    """Set each trial's bar, and return what a pair of healthy ports usually gets."""
    scores = sorted(trial.score for trial in trials if not any(end in accused for end in trial.ends))
    usual = scores[3 * len(scores) // 5] if scores else 0
    if load.oversubscription:
        usual = min(usual, load.by_design)
    for trial in trials:
        trial.bar = load.tolerance * usual
    # Ports under one weak switch pass now and then. As each other's controls they would make their misses seem usual.
    by_port = trials_by_end(trials)
    sound = {port for port, own in by_port.items() if 2 * sum(trial.missed for trial in own) <= len(own)}
    for trial in trials:
        trial.is_control = sound.issuperset(trial.ends)
    return usual


def _by_switch(found: Sequence[Explanation[Part]], *, gap: float) -> list[list[Explanation[Part]]]:
    groups: list[tuple[list[Explanation[Part]], Footprint]] = []
    for each in sorted(found, key=lambda each: each.level):
        parts = _parts([each])
        for group, footprint in groups:
            if each.level <= group[len(group) // 2].level + gap and footprint.has_one_switch_with(parts):
                group.append(each)
                footprint.add(parts)
                break
        else:
            groups.append(([each], Footprint(parts)))
    return [group for group, _ in groups]


def _parts(found: Sequence[Explanation[Part]]) -> list[Part]:
    return [end for each in found for end in each.cause.ends]


def _far_pairs(parts: Sequence[Part]) -> list[Pair]:
    """Pair each lane's two halves. Where the inventory is in rack order, these flows all leave their leaves."""
    return [pair for lane in lanes_of(parts) for pair in zip(lane[: len(lane) // 2], lane[len(lane) // 2 :])]


def _mixed_pairs(parts: Sequence[Part], trials: Sequence[Trial[Part]]) -> list[Pair]:
    """Pair the slower half with the faster, so that the ports under one weak switch all have to leave it."""
    chance, by_part = random.Random(len(trials)), trials_by_end(trials)
    means = {part: statistics.fmean(trial.score for trial in own) for part, own in by_part.items()}
    pairs: list[Pair] = []
    for lane in lanes_of(parts):
        ranked = sorted(chance.sample(lane, len(lane)), key=lambda part: means.get(part, 0))
        slower, faster = ranked[: len(lane) // 2], ranked[len(lane) // 2 :]
        pairs += zip(slower, chance.sample(faster, len(faster)))
    return pairs
