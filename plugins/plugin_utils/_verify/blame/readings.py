"""Every reading of one test between pairs of parts, and the best that each part has shown."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence

from .explain import Trial
from .judged_trials import JudgedTrials
from .parts import FEWEST_TO_COMPARE, Part, Reading, grouped

LAG_SHARE = 0.05


class Readings:
    def __init__(
        self, parts: Sequence[Part], is_gone: Callable[[Part], bool], *, higher_is_better: bool = True
    ) -> None:
        self._parts, self.is_gone, self.higher_is_better = parts, is_gone, higher_is_better
        # Each round's trials.
        self.rounds: list[list[Trial[Part]]] = []
        self.of: dict[Part, list[Trial[Part]]] = {part: [] for part in parts}
        # The trials whose error plainly arose at this part. They say nothing of its partner.
        self.own_errors: dict[Part, list[Trial[Part]]] = defaultdict(list)
        # A collective has one reading for a pair, which stands for both directions.
        self.has_directions = False
        self._best_sent: dict[Part, Trial[Part]] = {}
        self._best_received: dict[Part, Trial[Part]] = {}
        self._judged: JudgedTrials | None = None
        # Every round asks for these of every part. They are kept until the part has another trial.
        self._best_scores: dict[Part, float] = {}
        self._usual_scores: dict[Part, tuple[float | None, float]] = {}

    @property
    def parts(self) -> list[Part]:
        return [part for part in self._parts if not self.is_gone(part)]

    def record(self, by_pair: Sequence[Sequence[Reading]]) -> None:
        """Record one round's readings."""
        trials = []
        for own in by_pair:
            self.has_directions |= len(own) > 1
            for reading in own:
                trial = Trial(reading.pair, self._score(reading.value), len(self.rounds), reading, company=len(by_pair))
                if reading.culprit:
                    self.own_errors[reading.culprit].append(trial)
                    continue
                trials.append(trial)
                self.of[reading.source].append(trial)
                self.of[reading.target].append(trial)
                self._note(trial, reading.source, reading.target)
                if len(own) == 1 and trial.score:
                    self._note(trial, reading.target, reading.source)
        self.rounds.append(trials)
        for part in {end for trial in trials for end in trial.ends}:
            best = self.best_trial(part)
            self._best_scores[part] = best.score if best else 0
            self._usual_scores.pop(part, None)

    def trials(self) -> list[Trial[Part]]:
        """Return the trials that count, judged by the limits and the leaves as they are now known."""
        return list(self.judged().all)

    def judged(self) -> JudgedTrials:
        left_out = {*filter(self.is_gone, self._parts), *self.own_errors}
        if self._judged is None or not self._judged.holds_for(self._parts, left_out):
            self._judged = JudgedTrials(self._parts, left_out, self.bar)
        self._judged.take_new(self.rounds)
        if misses := self._judged.misses:
            # The best trial of a part that counts may be with a partner that has been left out since.
            ends = self._parts if left_out else {end for miss in misses for end in miss.ends}
            weak_senders = {part for part in ends if part in self._best_sent and self._best_sent[part].missed}
            weak_receivers = {part for part in ends if part in self._best_received and self._best_received[part].missed}
            self._judged.mark_controls(weak_senders, weak_receivers, self.of.__getitem__)
        return self._judged

    def bar(self, part: Part) -> float:
        """Return the score that a part must reach. With no limit, any figure at all will do."""
        return self._score(part.limit)

    def best_trial(self, part: Part) -> Trial[Part] | None:
        """Return the worse of a part's best trials in the two directions, whichever partners they were with."""
        sent, received = self._best_sent.get(part), self._best_received.get(part)
        if sent and received:
            return sent if sent.score <= received.score else received
        return next((trial for trial in (sent, received) if trial and not trial.score), None)

    def best(self, part: Part) -> float:
        return self._best_scores.get(part, 0)

    def is_proven(self, part: Part) -> bool:
        best = self._best_scores.get(part, 0)
        return best > 0 and best >= self._score(part.limit)

    def lagging(self) -> dict[Part, float]:
        """Return the parts that meet their limit but lag behind comparable parts, each with what those reach."""
        found: dict[Part, float] = {}
        proven = filter(self.is_proven, self.parts if self.higher_is_better else ())
        for parts in grouped(proven, lambda part: part.like).values():
            if len(parts) >= FEWEST_TO_COMPARE:
                usual = statistics.median(map(self._usual, parts))
                found |= {part: usual for part in parts if self.best(part) < (1 - LAG_SHARE) * usual}
        return found

    def _usual(self, part: Part) -> float:
        known = self._usual_scores.get(part)
        if known is None or known[0] != part.limit:
            bar = self.bar(part)
            usual = statistics.median_high([trial.score for trial in self.of[part] if trial.score >= bar])
            known = self._usual_scores[part] = part.limit, usual
        return known[1]

    def _note(self, trial: Trial[Part], source: Part, target: Part) -> None:
        for part, best in ((source, self._best_sent), (target, self._best_received)):
            if part not in best or trial.score > best[part].score:
                best[part] = trial

    def _score(self, value: float | None) -> float:
        if not value:
            return 0
        return value if self.higher_is_better else 1 / value


def partner_in(trial: Trial[Part], part: Part) -> Part:
    return trial.ends[1] if trial.ends[0] is part else trial.ends[0]
