"""Pair the parts that are in doubt with the partners that can tell most about them."""

from __future__ import annotations

import itertools
import random
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence

from .parts import FEWEST_TO_COMPARE, Pair, Part, crosses_uplinks
from .readings import Readings, partner_in

PARTNERS_CONSIDERED = 16
# What it costs that a partner is in doubt itself, lies beyond an uplink, or has been met once more.
IN_DOUBT, BEYOND_AN_UPLINK, MET = 4, 3, 2


class Pairing:
    """The pairs of one round, in which each part meets at most one other."""

    def __init__(self, readings: Readings, parts: Sequence[Part], *, doubted: Collection[Part]) -> None:
        self._readings, self.doubted = readings, doubted
        self.pairs: list[Pair] = []
        self._lane_sizes = Counter(part.lane for part in parts)
        self._free = set(parts)
        # By leaf, the pairs of this round that take its uplinks.
        self._leaving = Counter[str | None]()
        self._pools: dict[Hashable, dict[Part, None]] = defaultdict(dict)
        for part in random.Random(len(readings.rounds)).sample(parts, len(parts)):
            for pool in self._pools_of(part):
                self._pools[pool, part in doubted][part] = None

    def is_free(self, part: Part) -> bool:
        return part in self._free

    def book(self, one: Part, other: Part) -> bool:
        if one not in self._free or other not in self._free or one.host == other.host:
            return False
        self.pairs.append((one, other))
        if crosses_uplinks(one, other):
            self._leaving.update((one.place, other.place))
        for part in (one, other):
            self._free.remove(part)
            for pool in self._pools_of(part):
                del self._pools[pool, part in self.doubted][part]
        return True

    def book_paths(self, pairs: Iterable[Pair]) -> None:
        """Book these pairs, but only one across each leaf's uplinks, so that they do not collide."""
        for one, other in pairs:
            if one.place == other.place or not (self._leaving[one.place] or self._leaving[other.place]):
                self.book(one, other)

    def find_partner(
        self,
        part: Part,
        *,
        wished: Iterable[Part] = (),
        unhelpful: Collection[Part] = (),
        on_its_leaf: bool = False,
        saving: bool = False,
    ) -> None:
        """Book the best partner that is free. The `wished` come first, and the `unhelpful` last.

        With `saving`, two parts in doubt prove each other with half the traffic.
        """
        if part not in self._free or any(self.book(part, other) for other in wished):
            return
        # A rail that is slow on many hosts is one fault, which partners from other rails would make into many.
        pools = self._pools_of(part)[: 1 if on_its_leaf else 2 + (self._lane_sizes[part.lane] < FEWEST_TO_COMPARE)]
        candidates: list[Part] = []
        for pool, is_doubted in itertools.product(pools, (False, True)):
            candidates += itertools.islice(self._pools[pool, is_doubted], PARTNERS_CONSIDERED)
        meetings = {trial.round: partner_in(trial, part) for trial in self._readings.of[part]}
        met, bar = Counter(meetings.values()), self._readings.bar
        times_beyond = sum(crosses_uplinks(part, other) for other in meetings.values())

        def cost(other: Part) -> tuple[bool, bool, int]:
            doubt = IN_DOUBT * ((other in self.doubted) is not saving)
            company = self._leaving[part.place] + self._leaving[other.place]
            distance = BEYOND_AN_UPLINK + times_beyond + MET * company if other.place != part.place else 0
            # A part can show no more than its partner can take.
            return bar(other) < bar(part), other in unhelpful, doubt + distance + MET * met[other]

        costs = {}
        for other in candidates:
            if other.host != part.host:
                costs[other] = cost(other)
                # No later candidate can do better than to cost nothing.
                if not any(costs[other]):
                    break
        if costs:
            self.book(part, min(costs, key=costs.__getitem__))

    @staticmethod
    def _pools_of(part: Part) -> list[Hashable]:
        return [("leaf", part.lane, part.place), ("lane", part.lane), ("fabric", part.fabric)]
