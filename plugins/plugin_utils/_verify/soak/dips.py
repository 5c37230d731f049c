"""Decide whose fault it is when pairs of ports slow down for a while. This knows nothing of tools or hardware."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from ..._core import subjects
from ..blame.parts import FEWEST_HOSTS_WITH_UPLINKS, Part, Reading, count_hosts
from ..layers.common.ports import FEWEST_IN_A_GROUP
from .symptoms import Cause, causes_of

DIP_SHARE = 0.85
# The accepted chance that any port of a healthy fleet is blamed for dips that hit all ports equally.
FALSE_ALARM_CHANCE = 0.001
# A small fleet in which nothing else has dipped may only have been lucky.
UNSEEN_DIPS = 0.5
# This many dips in a row are more than a hiccup.
IN_A_ROW = 3

# The most that each pair has given in the whole soak.
BestOfPair = Mapping[frozenset[Part], float]


@dataclass(frozen=True, eq=False, slots=True)
class Sample:
    """A pair's worse direction in one turn."""

    turn: int
    reading: Reading

    @property
    def ends(self) -> tuple[Part, Part]:
        return self.reading.source, self.reading.target

    @property
    def value(self) -> float:
        return self.reading.value or 0

    def partner(self, part: Part) -> Part:
        return self.reading.target if part is self.reading.source else self.reading.source


@dataclass
class Dips:
    # The dips of one port, with partners that do well with others.
    own: dict[Part, list[Sample]] = field(default_factory=dict)
    # The dips of most ports of a switch, a rail or the fleet in one turn, each with whether it is grave.
    shared: list[tuple[Cause, list[Sample], bool]] = field(default_factory=list)
    # These may be either end's or the path's. A grave list is of ports that dipped with each other again and again.
    grave: list[list[Sample]] = field(default_factory=list)
    stray: list[Sample] = field(default_factory=list)
    crowded: list[Sample] = field(default_factory=list)


def persists(turns: Collection[int], of_turns: int) -> bool:
    """Return whether dips in these turns are more than a hiccup."""
    is_in_a_row = any(all(turn + step in turns for step in range(IN_A_ROW)) for turn in turns)
    return is_in_a_row or is_frequent(len(turns), of_turns)


def is_frequent(dips: int, of_turns: int) -> bool:
    return dips >= max(4, of_turns / 10)


def find_dips(
    samples: Sequence[Sample], usual: Mapping[Part, float], faulty: Collection[Part], best_of_pair: BestOfPair
) -> Dips:
    """Sort the dips by what caused them, ignoring the samples of ports that are known to be faulty.

    `usual` is what each port gave before the soak.
    """
    left_out = set(faulty)
    history = _History([sample for sample in samples if left_out.isdisjoint(sample.ends)], usual, best_of_pair)
    dips, low = Dips(crowded=history.crowded), history.low
    for cause, explained in _simultaneous(history.samples, low):
        dips.shared.append((cause, explained, history.is_grave(explained)))
        low.difference_update(explained)
    for part in sorted(history.of, key=lambda part: -len(low.intersection(history.of[part]))):
        own = [sample for sample in history.of[part] if sample in low]
        if own and history.convicts(part, own):
            dips.own[part] = own
            low.difference_update(own)
    for linked in _linked([sample for sample in history.samples if sample in low]):
        ends = {end for sample in linked for end in sample.ends}
        broke_off = any(sample.reading.error for sample in linked)
        if broke_off or (history.is_grave(linked) and history.stands_out(ends, len(linked))):
            dips.grave.append(linked)
        else:
            dips.stray += linked
    dips.stray.sort(key=lambda sample: sample.turn)
    return dips


class _History:
    def __init__(self, samples: Sequence[Sample], usual: Mapping[Part, float], best_of_pair: BestOfPair) -> None:
        self.samples = samples
        self.of: dict[Part, list[Sample]] = defaultdict(list)
        self._of_host: dict[str, list[Sample]] = defaultdict(list)
        for sample in samples:
            for end in sample.ends:
                self.of[end].append(sample)
                self._of_host[end.host].append(sample)
        was_fast = {part for part, own in self.of.items() if _best(own) >= DIP_SHARE * usual[part]}
        is_small = count_hosts(usual) < FEWEST_HOSTS_WITH_UPLINKS
        # The low samples that are not yet explained.
        self.low: set[Sample] = set()
        # The samples of a port that was slow throughout, on paths whose uplinks may have been full.
        self.crowded: list[Sample] = []
        for sample in samples:
            source, target = sample.ends
            before = min(usual[source], usual[target])
            if sample.reading.error or sample.value < DIP_SHARE * min(before, best_of_pair[frozenset(sample.ends)]):
                self.low.add(sample)
            elif sample.value < DIP_SHARE * before and not was_fast.issuperset(sample.ends):
                is_on_one_leaf = source.switch == target.switch and (is_small or source.switch is not None)
                if is_on_one_leaf:
                    self.low.add(sample)
                else:
                    self.crowded.append(sample)
        self._all_low = frozenset([*self.low, *self.crowded])

    def is_grave(self, dips: Sequence[Sample]) -> bool:
        turns = {sample.turn for sample in dips}
        return any(sample.reading.error for sample in dips) or persists(turns, self.samples[-1].turn + 1)

    def stands_out(self, parts: Collection[Part], dip_count: int) -> bool:
        """Return whether these ports dipped more often than the other hosts make likely.

        The other ports of their own hosts are no comparison, because they may share the fault.
        """
        own = {sample for part in parts for sample in self.of[part]}
        on_their_hosts = {sample for part in parts for sample in self._of_host[part.host]}
        others = len(self.samples) - len(on_their_hosts)
        if not others:
            return True
        usual_share = (len(self._all_low) - len(self._all_low & on_their_hosts) + UNSEEN_DIPS) / others
        return _chance_of(dip_count, usual_share * len(own)) * len(self.of) < FALSE_ALARM_CHANCE

    def convicts(self, part: Part, dips: Sequence[Sample]) -> bool:
        if any(sample.reading.culprit is part for sample in dips):
            return True
        turns = range(dips[0].turn - 1, dips[-1].turn + 2)
        # A port that stays fast with some partner has only met bad paths.
        if any(len(outcomes) > 1 and all(outcomes) for outcomes in self._outcomes(part, turns).values()):
            return False
        witnesses = 0
        for partner in {sample.partner(part) for sample in dips}:
            others = [outcomes for other, outcomes in self._outcomes(partner, turns).items() if other is not part]
            witnesses += any(2 * sum(outcomes) > len(outcomes) for outcomes in others)
        return witnesses > 1 and self.stands_out([part], len(dips))

    def _outcomes(self, part: Part, turns: range) -> dict[Part, list[bool]]:
        """Return for each partner whether each of these turns with it went well."""
        outcomes = defaultdict(list)
        for sample in self.of[part]:
            if sample.turn in turns:
                outcomes[sample.partner(part)].append(sample not in self._all_low)
        return outcomes


def _best(samples: Sequence[Sample]) -> float:
    return max(sample.value for sample in samples)


def _linked(samples: Sequence[Sample]) -> list[list[Sample]]:
    """Group the samples so that any two that share a port are in one group."""
    circles: dict[Part, frozenset[Part]] = {}
    for sample in samples:
        circle = frozenset(sample.ends).union(*(circles.get(end, ()) for end in sample.ends))
        circles |= dict.fromkeys(circle, circle)
    linked = defaultdict(list)
    for sample in samples:
        linked[circles[sample.reading.source]].append(sample)
    return list(linked.values())


def _simultaneous(samples: Sequence[Sample], low: Collection[Sample]) -> list[tuple[Cause, list[Sample]]]:
    turns = defaultdict(list)
    for sample in samples:
        turns[sample.turn].append(sample)
    found: dict[object, tuple[Cause, list[Sample]]] = {}
    for turn in turns.values():
        affected = {end: sample for sample in turn if sample in low for end in sample.ends}
        for cause in causes_of(affected, [end for sample in turn for end in sample.ends]) if affected else ():
            # One bad host takes one partner down with it in each turn.
            explained = list(dict.fromkeys(affected[part] for part in cause.parts))
            if count_hosts(cause.parts) >= FEWEST_IN_A_GROUP and not _have_one_host(explained):
                found.setdefault(_place(cause), (cause, []))[1].extend(explained)
    return list(found.values())


def _have_one_host(samples: Sequence[Sample]) -> bool:
    hosts = [{sample.reading.source.host, sample.reading.target.host} for sample in samples]
    return bool(set.intersection(*hosts))


def _place(cause: Cause) -> object:
    if isinstance(cause.subject, subjects.Fleet):
        return subjects.Fleet
    return cause.parts[0].switch or cause.parts[0].lane


def _chance_of(count: int, mean: float) -> float:
    """Return the probability of `count` or more events, by the Poisson distribution with this mean."""
    fewer = (math.exp(number * math.log(mean) - mean - math.lgamma(number + 1)) for number in range(count))
    return 1 - math.fsum(fewer)
