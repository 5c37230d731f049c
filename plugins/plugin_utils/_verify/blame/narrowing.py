"""When a collective fails on the whole and not on its pairs, find out what the failure depends on.

A host that passes in any group of three or more is proven. One is blamed only when it fails twice with proven
partners, all the others pass without it, and it does not stand for a whole leaf.
"""

from __future__ import annotations

import bisect
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from ..._core import subjects

# A group of two is a pair, and those are known to pass.
SMALLEST_GROUP = 3
# A failure that needs more rounds than this is not the doing of a few hosts.
MOST_ROUNDS_OF_SUSPECTS = 6
MOST_FAILING_HALVES = 2
MOST_LEAVES_LEFT_OUT = 4
# This runs some groups of hosts at once, and returns which of them failed.
Run = Callable[[list[list[str]]], list[bool]]


def narrow(leaves: Mapping[str, str | None], run: Run) -> list[subjects.Subject]:
    """Return what a failing run's fault lies with. `leaves` has its hosts, each with its leaf switch if known."""
    return _Narrowing(leaves, run).verdicts()


def find_stragglers(leaves: Mapping[str, str | None], run: Run) -> list[subjects.Subject]:
    """Return the hosts that slow a cluster which passes, but is slower than its pairs.

    That is usual, so nothing is looked for beyond the small groups.
    """
    return _Narrowing(leaves, run).stragglers()


class _Narrowing:
    def __init__(self, leaves: Mapping[str, str | None], run: Run) -> None:
        self._leaves, self._run = leaves, run
        self._hosts = [host for own in self._by_leaf(list(leaves)).values() for host in own]
        self._places = {host: place for place, host in enumerate(self._hosts)}
        self._proven: set[str] = set()

    def verdicts(self) -> list[subjects.Subject]:
        self._run_small_groups(in_turn_below=3 * SMALLEST_GROUP)
        if not self._proven:
            return [subjects.Group(self._hosts)]
        return self._question_suspects() or self._judge_network()

    def stragglers(self) -> list[subjects.Subject]:
        self._run_small_groups(in_turn_below=2 * SMALLEST_GROUP)
        return self._question_suspects() if self._proven else []

    def _question_suspects(self) -> list[subjects.Subject]:
        # Each suspect runs once with the hosts before it and once with those after, since a leaf may end at either
        # side.
        if not (self._run_with_partners(direction=-1) and self._run_with_partners(direction=1)):
            return [subjects.Group(self._suspects())]
        suspects = self._suspects()
        if len(suspects) >= SMALLEST_GROUP:
            self._fails(suspects)
        return self._judge_suspects() if self._suspects() else []

    def _run_small_groups(self, *, in_turn_below: int) -> None:
        """Run the hosts in small groups side by side.

        If none passes and the hosts are few, try each three neighbours.
        """
        hosts = self._hosts
        if len(hosts) >= 2 * SMALLEST_GROUP:
            count = len(hosts) // SMALLEST_GROUP
            self._failing([hosts[n * len(hosts) // count : (n + 1) * len(hosts) // count] for n in range(count)])
        if not self._proven and SMALLEST_GROUP < len(hosts) < in_turn_below:
            for start in range(len(hosts)):
                if not self._fails((hosts + hosts)[start : start + SMALLEST_GROUP]):
                    return

    def _run_with_partners(self, *, direction: int) -> bool:
        """Run each suspect with two proven hosts. Return False when there are too many suspects for that."""
        waiting = self._suspects()
        for _ in range(MOST_ROUNDS_OF_SUSPECTS):
            proven, groups = [host for host in self._hosts if host in self._proven], []
            free = [self._places[host] for host in proven]
            free_on = {leaf: [self._places[host] for host in own] for leaf, own in self._by_leaf(proven).items()}
            while waiting and len(free) >= 2:
                suspect = waiting.pop(0)
                groups.append([suspect, *(self._take_nearest(suspect, free, free_on, direction) for _ in range(2))])
            if groups:
                self._failing(groups)
        return not waiting

    def _take_nearest(self, suspect: str, free: list[int], free_on: dict[str | None, list[int]], direction: int) -> str:
        """Take the next free host in that direction, on the suspect's leaf if one is left.

        The places must be sorted.
        """
        places = free_on.get(self._leaves[suspect]) or free
        following = bisect.bisect_left(places, self._places[suspect])
        place = places[(following if direction > 0 else following - 1) % len(places)]
        host = self._hosts[place]
        for taken_from in (free, free_on[self._leaves[host]]):
            del taken_from[bisect.bisect_left(taken_from, place)]
        return host

    def _judge_suspects(self) -> list[subjects.Subject]:
        """Blame the suspects or their leaves. They fail with proven partners, as would hosts under faulty uplinks."""
        suspects = self._suspects()
        others = [host for host in self._hosts if host in self._proven]
        if self._fails(others):
            return [subjects.Group(suspects)]
        sound_leaves = set(self._by_leaf(others)) - {None}
        verdicts: list[subjects.Subject] = []
        for leaf, hosts in self._by_leaf(suspects).items():
            if leaf in sound_leaves or (leaf is None and len(hosts) == 1):
                verdicts += map(subjects.Host, hosts)
            elif leaf and len(hosts) > 1 and len(sound_leaves) > 1:
                verdicts.append(subjects.Switch(leaf, hosts))
            else:
                verdicts.append(subjects.Group(hosts))
        return verdicts

    def _judge_network(self) -> list[subjects.Subject]:
        """Blame the network. Every host is proven, so the failure needs a larger group or a longer path."""
        failing, smallest = [self._hosts], []
        passed: list[str] = []
        while failing:
            group = failing.pop()
            halves = self._halves(group)
            failed = self._failing(halves) if halves else []
            if not failed:
                smallest.append(group)
            passed += [host for half in halves if half not in failed for host in half]
            failing += failed
            if len(failing) + len(smallest) > MOST_FAILING_HALVES:
                return [subjects.Path(self._hosts)]
        if not passed:
            return [subjects.Path(self._hosts)]
        return [self._weak_leaf(group, passed) or subjects.Path(group) for group in smallest]

    def _halves(self, group: list[str]) -> list[list[str]]:
        leaves = list(self._by_leaf(group).values())
        middle = sum(map(len, leaves[: len(leaves) // 2])) or len(group) // 2
        halves = [group[:middle], group[middle:]]
        return halves if min(map(len, halves)) >= SMALLEST_GROUP else []

    def _weak_leaf(self, group: list[str], passed: list[str]) -> subjects.Switch | None:
        """Return the one leaf without which the group passes, or None.

        With only two leaves, a third has to tell which.
        """
        leaves = self._by_leaf(group)
        for leaf, hosts in self._by_leaf(passed).items():
            if len(leaves) == 2:
                leaves.setdefault(leaf, hosts)
        if None in leaves or not 2 < len(leaves) <= MOST_LEAVES_LEFT_OUT:
            return None
        everyone = [host for hosts in leaves.values() for host in hosts]
        without = {leaf: self._not_under(leaf, everyone) for leaf in leaves}
        cures = [leaf for leaf, rest in without.items() if len(rest) < SMALLEST_GROUP or not self._fails(rest)]
        if len(cures) != 1:
            return None
        # Leaving out the largest leaf also cures a failure that depends on the size.
        passing = without.pop(cures[0])
        if len(passing) < min(map(len, without.values())):
            return None
        return subjects.Switch(str(cures[0]), leaves[cures[0]])

    def _not_under(self, leaf: str | None, hosts: Sequence[str]) -> list[str]:
        return [host for host in hosts if self._leaves[host] != leaf]

    def _suspects(self) -> list[str]:
        return [host for host in self._hosts if host not in self._proven]

    def _by_leaf(self, hosts: Sequence[str]) -> dict[str | None, list[str]]:
        grouped = defaultdict(list)
        for host in hosts:
            grouped[self._leaves[host]].append(host)
        return dict(grouped)

    def _fails(self, group: list[str]) -> bool:
        return bool(self._failing([group]))

    def _failing(self, groups: list[list[str]]) -> list[list[str]]:
        failing = []
        for group, failed in zip(groups, self._run(groups)):
            if failed:
                failing.append(group)
            else:
                self._proven.update(group)
        return failing
