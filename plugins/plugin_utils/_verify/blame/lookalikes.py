"""Find the explanations of one rail that fail at the same figure, and so might share a switch that we do not see."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator

from .explain import Explanation, are_alike
from .parts import Part

Search = Callable[[Explanation[Part]], Iterator[Explanation[Part]]]


class Lookalikes:
    """An index of the explanations that fail alike. A rail may have thousands, so no method scans more than it must."""

    def __init__(self, unplaced: Iterable[Explanation[Part]]) -> None:
        self._levels = {found: found.level for found in unplaced}
        self._in_lane: dict[Hashable, list[Explanation[Part]]] = defaultdict(list)
        self._switch_like_in_lane: dict[Hashable, list[Explanation[Part]]] = defaultdict(list)
        self._naming: dict[tuple[Hashable, Part], list[Explanation[Part]]] = defaultdict(list)
        for found in self._levels:
            lane = _lane_of(found)
            self._in_lane[lane].append(found)
            if found.cause.kind == "unknown switch" or found.escapes:
                self._switch_like_in_lane[lane].append(found)
            for part in found.cause.ends:
                self._naming[lane, part].append(found)

    def of(self, found: Explanation[Part]) -> Iterator[Explanation[Part]]:
        return self._among(self._in_lane[_lane_of(found)], found)

    def in_a_round(self, is_free: Callable[[Part], bool]) -> Search:
        """Return a search like `of`, which forgets each lookalike once its parts are booked for the round."""
        waiting_in = {lane: list(own) for lane, own in self._in_lane.items()}

        def still_waiting(waiting: list[Explanation[Part]]) -> Iterator[Explanation[Part]]:
            place = 0
            while place < len(waiting):
                if any(map(is_free, waiting[place].cause.ends)):
                    yield waiting[place]
                    place += 1
                else:
                    del waiting[place]

        return lambda found: self._among(still_waiting(waiting_in[_lane_of(found)]), found)

    def point_to_a_switch(self, found: Explanation[Part]) -> bool:
        """Return whether any lookalike is an unknown switch, or passes with some partners as a port under one does."""
        return any(self._among(self._switch_like_in_lane[_lane_of(found)], found))

    def include(self, found: Explanation[Part], part: Part) -> bool:
        """Return whether one of the explanation's lookalikes names this part."""
        return any(self._among(self._naming.get((_lane_of(found), part), ()), found))

    def _among(self, others: Iterable[Explanation[Part]], found: Explanation[Part]) -> Iterator[Explanation[Part]]:
        level = found.level
        return (other for other in others if other is not found and are_alike(self._levels[other], level))


def _lane_of(found: Explanation[Part]) -> Hashable:
    return next(iter(found.cause.ends)).lane
