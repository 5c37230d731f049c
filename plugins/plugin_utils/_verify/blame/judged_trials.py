"""Keep the trials of one test marked with their bars, their settings and whether they are controls."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Hashable, Iterable, Sequence

from .explain import Trial
from .parts import Part, crosses_uplinks

# A trial's marks follow from these fields of its ends.
_marked_by = operator.attrgetter("limit", "leaf", "switch", "lane")


class JudgedTrials:
    """The trials that count so far. A retest of a few pairs must not cost a look at a million earlier trials.

    It holds only while the parts' limits and leaves, and the parts that are left out, stay the same.
    """

    def __init__(self, parts: Sequence[Part], left_out: set[Part], bar: Callable[[Part], float]) -> None:
        self._marks, self.left_out = list(map(_marked_by, parts)), left_out
        self._bars = {part: bar(part) for part in parts}
        self.all: list[Trial[Part]] = []
        self.misses: list[Trial[Part]] = []
        self._rounds = self._marked_trials = 0
        # The parts that have missed even in their best trial.
        self._weak_senders: set[Part] = set()
        self._weak_receivers: set[Part] = set()

    def holds_for(self, parts: Sequence[Part], left_out: set[Part]) -> bool:
        return left_out == self.left_out and all(map(operator.eq, map(_marked_by, parts), self._marks))

    def take_new(self, rounds: Sequence[Sequence[Trial[Part]]]) -> None:
        for trial in itertools.chain.from_iterable(rounds[self._rounds :]):
            source, target = trial.ends
            trial.bar = min(self._bars[source], self._bars[target])
            if self.left_out.isdisjoint(trial.ends):
                self.all.append(trial)
                if trial.missed:
                    self.misses.append(trial)
        self._rounds = len(rounds)

    def mark_controls(
        self, weak_senders: set[Part], weak_receivers: set[Part], trials_of: Callable[[Part], Iterable[Trial[Part]]]
    ) -> None:
        """Mark the new trials, and again those of each part that has become weak or has stopped being so."""
        new = self.all[self._marked_trials :]
        for trial in new:
            trial.settings = _settings(crosses_uplinks(*trial.ends), trial.ends[0].lane)
        changed = (weak_senders ^ self._weak_senders) | (weak_receivers ^ self._weak_receivers)
        for trial in itertools.chain(new, *map(trials_of, changed)):
            if self.left_out.isdisjoint(trial.ends):
                trial.is_control = trial.ends[0] not in weak_senders and trial.ends[1] not in weak_receivers
        self._marked_trials, self._weak_senders, self._weak_receivers = len(self.all), weak_senders, weak_receivers


@functools.lru_cache(maxsize=1024)
def _settings(crosses: bool, lane: Hashable) -> tuple[Hashable, ...]:
    """Return a trial's `settings`. They are cached, because a million trials may share a few of them."""
    return crosses, (crosses, lane)
