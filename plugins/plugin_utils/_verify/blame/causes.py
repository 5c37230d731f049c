"""What could have slowed a trial between two parts."""

from __future__ import annotations

import statistics
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence

from .explain import Cause, Kind, Reach, Trial
from .parts import FEWEST_TO_COMPARE, Part, crosses_uplinks, grouped, lanes_of, share_a_leaf
from .sets import Sets

EVENLY_FILLED = 0.9


class Causes:
    def __init__(
        self,
        parts: Sequence[Part],
        trials: Sequence[Trial[Part]],
        misses: Sequence[Trial[Part]],
        *,
        has_directions: bool,
    ) -> None:
        self._has_directions = has_directions
        self._fleet = self._with_load("fleet", parts, misses)
        # A collective's lanes are NVLink cliques, of which there are as many as racks.
        misses_in = defaultdict(list)
        for miss in misses:
            misses_in[miss.ends[0].lane].append(miss)
        lanes = grouped(parts, lambda part: part.lane)
        self._rails = {lane: self._with_load("rail", own, misses_in[lane]) for lane, own in lanes.items()}
        self._leaves = {key: frozenset(own) for key, own in grouped(parts, leaf_key).items() if key}
        self._islands = _islands([part for part in parts if not part.leaf], trials)

    def of(self, trial: Trial[Part]) -> Iterator[Cause[Part]]:
        source, target = trial.ends
        directions: list[tuple[Part, Reach]] = [(source, "sending"), (target, "receiving")]
        for part, direction in directions:
            yield Cause("part", frozenset([part]), may_be_intermittent=True)
            if self._has_directions:
                yield Cause("part", frozenset([part]), direction)
        yield Cause("path", frozenset(trial.ends), "inside")
        if self._has_directions:
            yield Cause("path", frozenset(trial.ends), "one way", sender=source)
        yield from self._fleet
        for part in trial.ends:
            if leaf := self._leaves.get(leaf_key(part)):
                yield Cause("leaf", leaf)
                if crosses_uplinks(source, target):
                    yield Cause("uplinks", leaf, "crossing")
            if part in self._islands:
                yield Cause("unknown switch", self._islands[part], "crossing")
            yield from self._rails[part.lane]

    @staticmethod
    def _with_load(kind: Kind, parts: Sequence[Part], misses: Sequence[Trial[Part]]) -> list[Cause[Part]]:
        """Return two rival causes for these parts: they are all slow, or slow only when other pairs run too."""
        if len(parts) < FEWEST_TO_COMPARE:
            return []
        ends = frozenset(parts)
        company = [miss.company for miss in misses if miss.company > 1 and miss.ends[0] in ends]
        return [Cause(kind, ends), Cause("load", ends, from_company=min(company, default=2))]


def leaf_key(part: Part) -> Hashable:
    """Return a key for a part's leaf.

    A name from the user or Slurm may cover all of a rack's rails, so it gets the lane.
    """
    return part.leaf or (part.switch and (part.switch, part.lane))


def are_scattered(parts: Sequence[Part]) -> bool:
    """Return whether the hosts fill their leaves unevenly, so that other users' hosts are likely to be there too.

    A whole cluster fills all its leaves evenly, but for the last.
    """
    placed = [part for part in parts if part.place]
    for lane in lanes_of(placed)[:1]:
        sizes = sorted(map(len, grouped(lane, leaf_key).values()))[1:]
        return bool(sizes) and statistics.median_low(sizes) < EVENLY_FILLED * sizes[-1]
    return False


def _islands(parts: Sequence[Part], trials: Sequence[Trial[Part]]) -> dict[Part, frozenset[Part]]:
    """Find the sets of parts that pass only with each other, and so may share a switch of which we were not told."""
    if not parts:
        return {}
    sets, spoilt = Sets(parts), {frozenset(trial.ends) for trial in trials if trial.missed}
    mainland: set[Part] = set()
    for trial in trials:
        if frozenset(trial.ends) in spoilt or share_a_leaf(*trial.ends):
            continue
        if all(end in sets.of for end in trial.ends):
            sets.join(*trial.ends)
        else:
            mainland.update(trial.ends)
    # The largest set of each lane is the rest of the fabric.
    islands: dict[Part, frozenset[Part]] = {}
    seen_lanes = Counter(part.lane for part in mainland)
    for members in sorted(sets.all(), key=len, reverse=True):
        if mainland.isdisjoint(members) and len(members) > 1 and seen_lanes[members[0].lane]:
            islands |= dict.fromkeys(members, frozenset(members))
        seen_lanes[members[0].lane] += 1
    return islands
