"""The time that a probe spends on the wire. Adapters differ by more than a switch adds, so their share is taken out."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Sequence

from ..parts import Pair, Part

# This measures the pairs all at once. A pair that did not answer is absent from the result.
Probe = Callable[[Sequence[Pair]], dict[Pair, float]]
# A port sends to itself until its two best figures agree within this share.
AGREEMENT, MOST_LOOPBACKS = 0.05, 6
FEWEST_ANSWERING_SHARE = 0.8
# A probe is repeated until the chance is this small that every run was disturbed.
DISTURBED_RUNS, MOST_RUNS = 0.01, 4
# A wire that seems to take less than this shows that a loopback was disturbed.
IMPOSSIBLE_US = -0.2


class Wire:
    def __init__(self, parts: Sequence[Part], probe: Probe) -> None:
        self._probe = probe
        self._loopbacks: dict[Part, list[float]] = defaultdict(list)
        self._loop_back(parts)
        for _ in range(MOST_LOOPBACKS - 1):
            self._loop_back([part for part, own in self._loopbacks.items() if not _agree(own)])
        self.knows_the_adapters = len(self._loopbacks) >= FEWEST_ANSWERING_SHARE * len(parts)
        is_disturbed = [delay > 1.5 * own[0] for own in self._loopbacks.values() for delay in own]
        share = sum(is_disturbed) / (len(is_disturbed) + 1)
        self._runs = min(math.ceil(math.log(DISTURBED_RUNS, share)), MOST_RUNS) if share else 1

    def delays(self, pairs: Sequence[Pair]) -> dict[Pair, float]:
        if self.knows_the_adapters:
            pairs = [pair for pair in pairs if all(end in self._loopbacks for end in pair)]
        best = self._probe(pairs)
        for _ in range(self._runs - 1):
            best |= {pair: min(delay, best[pair]) for pair, delay in self._probe(list(best)).items()}
        if not self.knows_the_adapters:
            return best
        for _ in range(MOST_LOOPBACKS):
            impossible = [pair for pair, delay in best.items() if delay - self._adapters(pair) < IMPOSSIBLE_US]
            self._loop_back(list(dict.fromkeys(end for pair in impossible for end in pair)))
        return {pair: delay - self._adapters(pair) for pair, delay in best.items()}

    def _adapters(self, pair: Pair) -> float:
        return sum(self._loopbacks[end][0] for end in pair) / 2

    def _loop_back(self, parts: Sequence[Part]) -> None:
        """Measure each port against itself, which passes its adapter twice and no switch."""
        for (part, _), delay in self._probe([(part, part) for part in parts]).items():
            self._loopbacks[part] = sorted([*self._loopbacks[part], delay])


def _agree(delays: Sequence[float]) -> bool:
    return len(delays) > 1 and delays[1] <= (1 + AGREEMENT) * delays[0]
