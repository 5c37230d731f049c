"""What the readings between parts show so far: the explanations, and how far each can be trusted."""

from __future__ import annotations

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Sequence
from functools import cached_property

from .causes import Causes
from .explain import Explanation, Trial, are_alike, explain
from .lookalikes import Lookalikes
from .parts import FEWEST_HOSTS_WITH_UPLINKS, Part, count_hosts, crosses_uplinks, grouped, share_a_leaf
from .readings import Readings, partner_in

# The weights that prove a cause and that make it likely, beyond what chance gives the unluckiest of the parts.
PROOF, LIKELY = 9, 3
FEWEST_ROUNDS, FEWEST_MISSES, FEWEST_FULL_MISSES = 3, 4, 2
# A fabric is noisy when more than this share of the trials between sound parts miss.
NOISY_SHARE = 0.05
FEWEST_CONTROLS = 40
# A figure repeats when this many misses, and this share of them all, are near to the best.
FEWEST_REPEATS, REPEATING_SHARE = 3, 0.4
# Misses have one figure when this share of them are near to their median.
ONE_FIGURE_SHARE = 0.8
# Two figures are near within this share, or within this many median deviations of the trials that pass.
NEAR_SHARE, NEAR_DEVIATIONS = 0.03, 8


class Standing:
    def __init__(self, readings: Readings) -> None:
        judged = readings.judged()
        self.readings, self.trials, misses = readings, list(judged.all), judged.misses
        self.parts = [part for part in readings.of if part not in judged.left_out]
        self.unproven = [part for part in self.parts if not readings.is_proven(part)]
        self.explanations: list[Explanation[Part]] = []
        if misses:
            causes = Causes(self.parts, self.trials, misses, has_directions=readings.has_directions)
            by_end = None if judged.left_out else readings.of
            self.explanations = explain(self.trials, causes.of, misses=misses, by_end=by_end)
        explained = {trial for each in self.explanations for trial in each.misses}
        self.unexplained = [trial for trial in misses if trial not in explained]
        self._by_chance = math.log(len(self.parts) + 1)

    def is_proven(self, found: Explanation[Part]) -> bool:
        has_repeated = found.rounds >= FEWEST_ROUNDS and len(found.misses) >= FEWEST_MISSES
        full_misses = sum(not trial.reading.is_brief for trial in found.misses)
        return has_repeated and full_misses >= FEWEST_FULL_MISSES and found.weight >= self._by_chance + PROOF

    def is_likely(self, found: Explanation[Part]) -> bool:
        return len(found.misses) > 1 and found.weight >= self._by_chance + LIKELY

    def repeats(self, misses: Sequence[Trial[Part]]) -> bool:
        """Return whether the misses give the same figure each time, as a weak part does and other traffic does not."""
        line = (1 - self._near) * max(trial.score for trial in misses)
        count = sum(trial.score >= line for trial in misses)
        return count >= max(FEWEST_REPEATS, REPEATING_SHARE * len(misses))

    def is_inside_a_leaf(self, found: Explanation[Part]) -> bool:
        """Return whether the cause has two misses where no uplink can have been in the way."""
        return sum(share_a_leaf(*trial.ends) for trial in found.misses) > 1

    def is_open_to_doubt(self, found: Explanation[Part]) -> bool:
        """Return whether other traffic, or a switch that we do not see, would explain one part's misses as well."""
        if self.is_inside_a_leaf(found):
            return not self.repeats(found.misses) and (self.is_noisy or self._controls[False] < FEWEST_CONTROLS)
        if not self.repeats(found.misses) or any(
            crosses_uplinks(*each.ends) and each.ends[0].leaf for each in found.misses
        ):
            return True
        if self.lookalikes.point_to_a_switch(found):
            return True
        has_lookalikes = any(self.lookalikes.of(found))
        if found.escapes:
            return has_lookalikes or self.is_noisy or not self.differs_with_one_partner(found)
        # With fixed routes, all that is sent to a port takes the same link down to its leaf.
        return bool(found.level) and self.is_noisy and (has_lookalikes or found.cause.reach != "any")

    def is_scatter(self, found: Explanation[Part]) -> bool:
        """Whether it is a single narrow miss between parts that meet their limits. Large clusters always have a few."""
        if len(found.misses) > 1:
            return False
        (miss,) = found.misses
        is_narrow = miss.score > (1 - NEAR_SHARE) * miss.bar
        return is_narrow and all(map(self.readings.is_proven, miss.ends))

    def is_due_to_uplinks(self, found: Explanation[Part], reported: Collection[Part]) -> bool:
        """Return whether every miss was between healthy parts, of which just one is under weak uplinks."""
        for source, target in (trial.ends for trial in found.misses):
            if (source in reported) == (target in reported):
                return False
            if not (self.readings.is_proven(source) and self.readings.is_proven(target)):
                return False
        return True

    def may_be_load(self, found: Explanation[Part]) -> bool:
        """Return whether the misses all came while other pairs ran, whose flows could have been in the way."""
        kind = found.cause.kind
        if kind == "load" or not found.level or any(trial.company == 1 for trial in found.misses):
            return False
        if kind in ("rail", "fleet") or any(rival.cause.kind == "load" for rival in found.rivals):
            return True
        if all(end.leaf for end in found.cause.ends) or found.escapes:
            return False
        return kind != "part" or self.is_noisy

    def differs_with_one_partner(self, found: Explanation[Part]) -> bool:
        """Return whether one pair has both missed and passed. Its route stays the same, so the part is intermittent."""
        return not {trial.ends for trial in found.misses}.isdisjoint(trial.ends for trial in found.escapes)

    @cached_property
    def lookalikes(self) -> Lookalikes:
        likely = [found for found in filter(self.is_likely, self.explanations) if not self.is_inside_a_leaf(found)]
        return Lookalikes(found for found in likely if found.cause.kind in ("part", "unknown switch"))

    def sound_partners(self, part: Part, misses: Sequence[Trial[Part]]) -> set[str]:
        """Return the hosts with which the part missed, and which do clearly better with others."""
        hosts = set()
        for miss in misses:
            partner = partner_in(miss, part)
            best = self.readings.best(partner)
            if self.readings.is_proven(partner) or (best > miss.score and not are_alike(best, miss.score)):
                hosts.add(partner.host)
        return hosts

    @cached_property
    def lagging(self) -> dict[Part, float]:
        return self.readings.lagging()

    @cached_property
    def is_noisy(self) -> bool:
        return self.miss_share(crossing=False) > NOISY_SHARE or self.load_matters

    @property
    def is_disturbed(self) -> bool:
        """Return whether healthy parts often miss where our own flows are not in each other's way."""
        inside = any(trial.is_control and trial.ends[0].place and not trial.settings[0] for trial in self.trials)
        is_small = count_hosts(self.parts) < 2 * FEWEST_HOSTS_WITH_UPLINKS
        return (inside or is_small) and self.miss_share(crossing=False) > NOISY_SHARE

    def is_quiet_without(self, parts: Sequence[Part]) -> bool:
        """Return whether many trials between the other hosts have crossed uplinks, and nearly all have passed."""
        hosts = {part.host for part in parts}
        missed = [trial.missed for trial in self._crossing if hosts.isdisjoint(end.host for end in trial.ends)]
        return len(missed) >= FEWEST_CONTROLS and sum(missed) < NOISY_SHARE / 2 * len(missed)

    def is_slow_alone_on_its_host(self, parts: Sequence[Part]) -> bool:
        """Return whether this is one port that always misses at one figure, while its host's other ports pass.

        Other jobs use every rail, and do not take the same share in both directions and with every partner.
        """
        if len(parts) > 1:
            return False
        own = self.readings.of[parts[0]]
        if not own or not all(trial.missed for trial in own):
            return False
        # Other traffic may lower some of its figures further.
        best = max(trial.score for trial in own)
        at_best = [trial for trial in own if are_alike(trial.score, best)]
        sent_to = {trial.ends[1] for trial in at_best if trial.ends[0] is parts[0]}
        received_from = {trial.ends[0] for trial in at_best if trial.ends[1] is parts[0]}
        if min(len(sent_to), len(received_from)) < 2:
            return False
        others = [other for other in self._by_host[parts[0].host] if other is not parts[0]]
        return bool(others) and all(map(self.readings.is_proven, others))

    def miss_share(self, *, crossing: bool) -> float:
        """Return the share of the trials between healthy parts that missed for no proven cause."""
        misses = self._stray_misses(crossing=crossing)
        return len(misses) / (self._controls[crossing] or 1) if len(misses) > 1 else 0

    @property
    def has_busy_uplinks(self) -> bool:
        """Return whether healthy parts often miss across uplinks, at varying figures. A slow spine gives one figure."""
        if self.miss_share(crossing=True) <= 2 * NOISY_SHARE:
            return False
        scores = [trial.score for trial in self._stray_misses(crossing=True)]
        usual = statistics.median(scores)
        alike = sum(math.isclose(score, usual, rel_tol=NEAR_SHARE) for score in scores)
        return alike < max(FEWEST_MISSES, ONE_FIGURE_SHARE * len(scores))

    def _stray_misses(self, *, crossing: bool) -> list[Trial[Part]]:
        weak = (trial for each in self.explanations if not self.is_likely(each) for trial in each.misses)
        return [trial for trial in (*self.unexplained, *weak) if trial.is_control and trial.settings[0] is crossing]

    @cached_property
    def load_matters(self) -> bool:
        """Return whether a flow that missed beside many of its rail has also passed when it ran alone."""
        crowded = set()
        by_rail = defaultdict(list)
        for trial in self.trials if any(trials and trials[0].company == 1 for trials in self.readings.rounds) else ():
            by_rail[trial.round, trial.ends[0].lane].append(trial)
        for trials in by_rail.values():
            misses = [trial.ends for trial in trials if trial.missed and trial.company > 1]
            if 4 * len(misses) >= len(trials):
                crowded.update(misses)
        if not crowded:
            return False
        return any(trial.company == 1 and not trial.missed and trial.ends in crowded for trial in self.trials)

    @cached_property
    def _by_host(self) -> dict[str, list[Part]]:
        return grouped(self.parts, lambda part: part.host)

    @cached_property
    def _crossing(self) -> list[Trial[Part]]:
        return [trial for trial in self.trials if crosses_uplinks(*trial.ends)][:2000]

    @cached_property
    def _controls(self) -> Counter[Hashable]:
        return Counter(trial.settings[0] for trial in self.trials if trial.is_control)

    @cached_property
    def _near(self) -> float:
        shares = [trial.score / trial.bar for trial in self.trials[:2000] if trial.bar and not trial.missed] or [1]
        middle = statistics.median(shares)
        deviation = statistics.median(abs(share - middle) for share in shares) / middle
        return min(max(NEAR_SHARE, NEAR_DEVIATIONS * deviation), 0.15)
