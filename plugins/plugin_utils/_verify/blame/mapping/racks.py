"""Sort hosts into racks: two that share a leaf answer each other two switch hops sooner than any others."""

from __future__ import annotations

import bisect
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from ..sets import Sets

HostPair = tuple[str, str]
# This measures the pairs all at once, and returns each one's microseconds on the wire. A pair that did not answer is
# left out.
Probe = Callable[[Sequence[HostPair]], dict[HostPair, float]]

# Two more switches and their cables add half a microsecond or more. The line between two tiers lies halfway.
HALF_A_TIER_US = 0.25
# The tiers are distinct if the delays this near to the line are fewer than this share of those under it.
VALLEY_US, VALLEY_SHARE = 0.06, 0.2
# Sorting takes about hosts x racks / 2 probes, so it is given up where it would take more than this.
MOST_PROBES, MOST_TURNS = 250_000, 48


@dataclass(frozen=True, kw_only=True)
class Racks:
    racks: list[list[str]]
    spine_groups: Sets[str]
    # The latencies under which two ports share a leaf, and a spine group.
    leaf_line: float
    spine_group_line: float


def sort_into_racks(hosts: Sequence[str], probe: Probe, at_once: int) -> Racks | None:
    """Return the racks, or None if the delays show no clear tiers. In a turn, a host has at most `at_once` probes."""
    if len(hosts) < 2:
        return None
    sorting = _Sorting(hosts, probe, at_once)
    return sorting.result() if sorting.run() else None


class _Sorting:
    def __init__(self, hosts: Sequence[str], probe: Probe, at_once: int) -> None:
        self._probe, self._at_once, self._racks = probe, at_once, Sets(hosts)
        self._delays: dict[HostPair, float] = {}
        # The pairs that did not turn out to be near.
        self._apart: list[HostPair] = []
        self._line: float | None = None
        self._probes = self._matches = 0

    def run(self) -> bool:
        has_asked_again = False
        for _ in range(MOST_TURNS):
            pairs = list(self._next_pairs())
            if not pairs and not has_asked_again:
                has_asked_again = True
                self._forget_for_small_racks()
                pairs = list(self._next_pairs())
            if not pairs:
                return True
            if not self._measure(pairs):
                return False
        return False

    def result(self) -> Racks | None:
        racks, leader = self._racks.all(), self._racks.leader
        between = {pair: delay for pair, delay in self._delays.items() if leader(pair[0]) != leader(pair[1])}
        if self._line is None:
            return None
        spine_group_line = _line_above_the_fastest(sorted(between.values())) if between else self._line
        spine_groups = Sets(self._racks.of)
        for pair, delay in self._delays.items():
            if delay < spine_group_line:
                spine_groups.join(*pair)
        return Racks(racks=racks, spine_groups=spine_groups, leaf_line=self._line, spine_group_line=spine_group_line)

    def _measure(self, pairs: Sequence[HostPair]) -> bool:
        """Probe the pairs, join those that are near, and return whether it is worth going on."""
        delays = self._probe(pairs)
        self._delays |= delays
        self._line = self._line or _leaf_line(sorted(delays.values()))
        if self._line is None:
            return False
        for pair in pairs:
            if delays.get(pair, self._line) < self._line:
                self._racks.join(*pair)
                self._matches += 1
            else:
                self._apart.append(pair)
        self._probes += len(pairs)
        still_to_come = len(self._racks.all()) * self._probes / self._matches / 2
        return max(self._probes, still_to_come) < MOST_PROBES

    def _next_pairs(self) -> Iterator[HostPair]:
        """Yield one pair for each two racks that may yet be one.

        Neighbours in the inventory, which often are, come first.
        """
        racks, leader = self._racks.all(), self._racks.leader
        places = {rack[0]: place for place, rack in enumerate(racks)}
        known = defaultdict(set)
        for source, target in self._apart:
            known[places[leader(source)]].add(places[leader(target)])
        seats = [rack * self._at_once for rack in racks]
        open_places = list(range(len(racks)))
        for step in range(1, len(racks) // 2 + 1):
            for place in open_places:
                other = (place + step) % len(racks)
                if seats[place] and seats[other] and other not in known[place] and place not in known[other]:
                    known[place].add(other)
                    yield seats[place].pop(), seats[other].pop()
            open_places = [place for place in open_places if seats[place]]

    def _forget_for_small_racks(self) -> None:
        """Have the racks that are smaller than most tried again, since one disturbed probe can split a rack."""
        usual = statistics.median_high(len(rack) for rack in self._racks.of.values())
        small = {host for host, rack in self._racks.of.items() if len(rack) < usual}
        self._apart = [pair for pair in self._apart if not small.issuperset(pair)]


def _leaf_line(delays: Sequence[float]) -> float | None:
    """Return the delay under which hosts share a leaf, or None unless the fastest of the sorted delays stand apart."""
    if not delays:
        return None
    line = _line_above_the_fastest(delays)
    near = bisect.bisect_left(delays, line)
    unclear = bisect.bisect(delays, line + VALLEY_US) - bisect.bisect(delays, line - VALLEY_US)
    return line if unclear <= VALLEY_SHARE * near else None


def _line_above_the_fastest(delays: Sequence[float]) -> float:
    """Return a line just above the fastest of the sorted delays. A disturbance only adds, so those can be trusted."""
    fastest = delays[: bisect.bisect(delays, delays[0] + HALF_A_TIER_US)]
    fastest = delays[: bisect.bisect(delays, statistics.median(fastest) + HALF_A_TIER_US)]
    return statistics.median(fastest) + HALF_A_TIER_US
