"""Find the fewest causes that explain the trials which missed. This file knows nothing of tools or hardware.

A trial gets what the weakest part on its path allows. So one good trial refutes every steady fault on its path, and a
miss speaks for a cause by as much as such a miss is rare elsewhere. The weights are natural logarithms of odds.
"""

from __future__ import annotations

import heapq
import itertools
import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

End = TypeVar("End", bound=Hashable)
Kind = Literal["part", "path", "leaf", "uplinks", "unknown switch", "spine", "rail", "fleet", "load"]
# Which trials a cause slows. `any`: those that use any of its ends. `sending` and `receiving`: those that begin or
# finish at one. `crossing`: those with some ends in it, but not all. `inside`: those with all.
Reach = Literal["any", "sending", "receiving", "crossing", "inside", "one way"]

# An explanation with more weight than this is worth another round.
WORTH_A_ROUND = 1
# Two explanations whose weights are this close are tied.
TIED = 3
# The chances that an intermittent part spoils a trial: now and then, or mostly.
INTERMITTENT_CHANCES = (1 / 3, 0.8)
# Figures are alike when they fall in the same step of this size, or in the next.
STEP = 0.04
# A figure under this share of another has a further cause.
CLEARLY_SLOWER = 0.88
# A trial that passes refutes a fault only if it beats the fault's best figure by this factor.
CLEARLY_PASSES = 1.02
# A fault of these kinds lowers the limit for all below it, and what is slower still needs a cause of its own.
WIDE_KINDS = ("leaf", "unknown switch", "rail", "fleet", "load")


@dataclass(eq=False, slots=True)
class Trial(Generic[End]):
    # What the trial's traffic passed through. The sender comes first and the receiver last.
    ends: tuple[End, ...]
    # A higher score is better, and an error scores zero. The trial has missed if it scores under `bar`.
    score: float
    round: int
    # What the caller needs to report it.
    reading: Any = None
    bar: float = 0
    # How many pairs or groups ran in its round.
    company: int = 1
    # The sets of trials that meet the same other traffic as this one, the widest first.
    settings: tuple[Hashable, ...] = (None,)
    # Whether its ends have passed at some time, so that it shows how often healthy parts miss.
    is_control: bool = False

    @property
    def missed(self) -> bool:
        return self.score < self.bar or not self.score


@dataclass(frozen=True, slots=True)
class Cause(Generic[End]):
    kind: Kind
    ends: frozenset[End]
    reach: Reach = "any"
    may_be_intermittent: bool = False
    # This is set for a cause that slows only one direction of a path.
    sender: End | None = None
    # The cause slows only trials whose round had at least this many pairs or groups.
    from_company: int = 0

    def slows(self, trial: Trial[End]) -> bool:
        if trial.company < self.from_company:
            return False
        if self.reach == "sending":
            return trial.ends[0] in self.ends
        if self.reach == "receiving":
            return trial.ends[-1] in self.ends
        if self.reach == "any":
            return not self.ends.isdisjoint(trial.ends)
        if self.reach == "crossing":
            return not self.ends.isdisjoint(trial.ends) and not self.ends.issuperset(trial.ends)
        return self.ends.issuperset(trial.ends) and self.sender in (None, trial.ends[0])

    def blames_the_same(self, other: Cause[End]) -> bool:
        """Return whether two causes blame the same thing, as a port's two directions do, or a leaf and its rail."""
        kinds = {self.kind, other.kind}
        return self.ends == other.ends and (len(kinds) == 1 or kinds.isdisjoint(("part", "path", "load")))


@dataclass(eq=False)
class Explanation(Generic[End]):
    cause: Cause[End]
    misses: list[Trial[End]]
    # The trials that the cause should have slowed and did not. If there are any, it is intermittent.
    escapes: list[Trial[End]]
    weight: float
    # The other explanations that fit the same misses as well.
    rivals: list[Explanation[End]] = field(default_factory=list)

    @property
    def rounds(self) -> int:
        return len({trial.round for trial in self.misses})

    @property
    def is_unbroken(self) -> bool:
        """Return whether every trial has missed since the first miss. A part may go bad in the middle of a run."""
        first = min(trial.round for trial in self.misses)
        return all(trial.round <= first for trial in self.escapes)

    @property
    def level(self) -> float:
        return statistics.median_high(trial.score for trial in self.misses)


def explain(
    trials: Sequence[Trial[End]],
    causes_of: Callable[[Trial[End]], Iterable[Cause[End]]],
    *,
    misses: Sequence[Trial[End]] = (),
    by_end: Mapping[End, Sequence[Trial[End]]] | None = None,
) -> list[Explanation[End]]:
    """Return the explanations, the weightiest first.

    `causes_of` gives a trial's possible causes, the likeliest first. A caller that has the trials' `misses`, or the
    trials `by_end`, saves a pass over them all.
    """
    misses = misses or [trial for trial in trials if trial.missed]
    if not misses:
        return []
    search = _Search(trials, misses, by_end or trials_by_end(trials))
    queue = []
    for order, cause in enumerate(dict.fromkeys(cause for miss in misses for cause in causes_of(miss))):
        if found := search.weigh(cause):
            queue.append((-found.weight, order, cause))
    heapq.heapify(queue)

    explanations = []
    while queue:
        earlier, order, cause = heapq.heappop(queue)
        found = search.weigh(cause)
        if found and found.weight < -earlier:
            # Some of its misses have been explained since it was weighed.
            heapq.heappush(queue, (-found.weight, order, cause))
        elif found:
            found = search.steadier(found, causes_of(median_trial(found.misses)))
            search.find_rivals(found, causes_of(found.misses[0]))
            search.accept(found)
            explanations.append(found)
    return explanations


def median_trial(trials: Sequence[Trial[End]]) -> Trial[End]:
    """Return the trial with the median score. Of two in the middle, that is the better."""
    return sorted(trials, key=lambda trial: trial.score)[len(trials) // 2]


def are_alike(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=1.5 * STEP)


def trials_by_end(trials: Iterable[Trial[End]]) -> Mapping[End, list[Trial[End]]]:
    found = defaultdict(list)
    for trial in trials:
        for end in trial.ends:
            found[end].append(trial)
    return found


class _Search(Generic[End]):
    def __init__(
        self, trials: Sequence[Trial[End]], misses: Sequence[Trial[End]], by_end: Mapping[End, Sequence[Trial[End]]]
    ) -> None:
        self._trials_of = by_end
        self._open_misses = dict.fromkeys(misses)
        self._explained: set[Trial[End]] = set()
        self._refuted: set[Cause[End]] = set()
        self._controls = _tally(trials, misses)

    def weigh(self, cause: Cause[End]) -> Explanation[End] | None:
        """Return the explanation that a cause gives, or None if it is refuted or not worth another round."""
        if cause in self._refuted:
            return None
        if len(cause.ends) > len(self._open_misses) and self._explains_nothing(cause):
            return None
        at_its_ends = dict.fromkeys(itertools.chain.from_iterable(map(self._trials_of.__getitem__, cause.ends)))
        if self._open_misses.keys().isdisjoint(at_its_ends.keys()):
            return None
        slowed = list(filter(cause.slows, at_its_ends))
        open_trials = [trial for trial in slowed if trial not in self._explained]
        misses = [trial for trial in open_trials if trial.missed]
        if not misses:
            return None
        misses.sort(key=lambda trial: (-trial.score, trial.round))
        best = misses[0].score
        escapes = [trial for trial in slowed if _escapes(trial, best)]
        if escapes and not cause.may_be_intermittent:
            self._refuted.add(cause)
            return None

        own, weight = _tally(open_trials, misses), 0.0
        for number, miss in enumerate(misses):
            # A fault gives the same figure again, which chance seldom does.
            weight -= math.log(self._chance(miss, own, of_this_figure=number > 0 and are_alike(miss.score, best)))
        if escapes:
            weight += max(len(misses) * math.log(p) + len(escapes) * math.log(1 - p) for p in INTERMITTENT_CHANCES)
        return Explanation(cause, misses, escapes, weight) if weight > WORTH_A_ROUND else None

    def steadier(self, found: Explanation[End], causes: Iterable[Cause[End]]) -> Explanation[End]:
        """Prefer a steady explanation that blames the same thing and covers most of the misses.

        A port that is always slow one way, and has dipped the other way, is not intermittent.
        """
        for cause in causes if found.escapes else ():
            other = self.weigh(cause) if cause.blames_the_same(found.cause) else None
            if other and not other.escapes and 2 * len(other.misses) > len(found.misses):
                return other
        return found

    def find_rivals(self, found: Explanation[End], causes: Iterable[Cause[End]]) -> None:
        for cause in causes:
            if cause.blames_the_same(found.cause) or not all(map(cause.slows, found.misses)):
                continue
            rival = self.weigh(cause)
            if rival and (rival.weight > found.weight - TIED or rival.is_unbroken):
                found.rivals.append(rival)

    def accept(self, found: Explanation[End]) -> None:
        if found.cause.kind in WIDE_KINDS:
            floor = CLEARLY_SLOWER * found.misses[len(found.misses) // 4].score
            found.misses = [trial for trial in found.misses if trial.score >= floor]
        self._explained.update(found.misses)
        for miss in found.misses:
            del self._open_misses[miss]
        self._controls.subtract(_tally(found.misses, found.misses))

    def _explains_nothing(self, cause: Cause[End]) -> bool:
        """Return whether a cause can be ruled out early.

        For a cause as wide as a rail, the few misses and one escape settle it without a look at every trial.
        """
        scores = [miss.score for miss in self._open_misses if cause.slows(miss)]
        if not scores:
            return True
        best = max(scores)
        slowed = (trial for end in cause.ends for trial in self._trials_of[end] if cause.slows(trial))
        if not cause.may_be_intermittent and any(_escapes(trial, best) for trial in slowed):
            self._refuted.add(cause)
        return cause in self._refuted

    def _chance(self, miss: Trial[End], own: Counter[Hashable], *, of_this_figure: bool) -> float:
        """Return how often the controls miss like this, apart from the cause's own trials. In doubt it errs high."""

        def elsewhere(*key: Hashable) -> int:
            return self._controls.get(key, 0) - own.get(key, 0)

        chances, step = [], _step(miss)
        for number, setting in enumerate(miss.settings):
            missed = elsewhere(setting, "missed")
            chance = (missed + math.sqrt(missed) + (0 if number else 0.3)) / (elsewhere(setting) + 2)
            if of_this_figure:
                alike = elsewhere(setting, step - 1) + elsewhere(setting, step) + elsewhere(setting, step + 1)
                chance *= (alike + 0.5) / (missed + 2)
            chances.append(chance)
        return min(max(chances), 1)


def _escapes(trial: Trial[End], best_miss: float) -> bool:
    return trial.score > best_miss * (1 / CLEARLY_SLOWER if trial.missed else CLEARLY_PASSES)


def _tally(trials: Iterable[Trial[End]], misses: Iterable[Trial[End]]) -> Counter[Hashable]:
    """Count for each setting the controls, those that missed, and those that missed at each figure."""
    keys: list[Hashable] = []
    for miss in misses:
        for setting in miss.settings if miss.is_control else ():
            keys += [(setting, "missed"), (setting, _step(miss))]
    tally = Counter(keys)
    for settings, count in Counter([trial.settings for trial in trials if trial.is_control]).items():
        for setting in settings:
            tally[(setting,)] += count
    return tally


def _step(miss: Trial[End]) -> int:
    return round(math.log(max(miss.score / (miss.bar or 1), 1e-3)) / STEP)
