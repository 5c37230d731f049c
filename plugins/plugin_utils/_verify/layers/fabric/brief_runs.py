"""A healthy port shows its speed within a second, so the first rounds are brief. Retests take the full time.

A brief run can clear a port, and can put it in doubt. It takes misses at full length to prove a fault. Tests of the
uplinks are never brief, because their flows must overlap.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ...._core.vocabulary import Layer
from ...blame.parts import Pair, Part, Reading
from ...profiles import STANDARD_DEFAULTS
from ...run import flows
from ...run.pairing import take_turns
from ...run.session import Session

LAYER: Layer = "fabric"
BRIEF_SECONDS = 1
# It takes this many hosts to see whether brief runs work on their hardware.
FEWEST_HOSTS = 8


def may_be_brief(session: Session, host_count: int) -> bool:
    """Return whether the first rounds may be brief: not for long runs, a sign-off, or to clear an earlier fault."""
    fleet, options = session.fleet, session.options
    if options.seconds > STANDARD_DEFAULTS["seconds"] or options.scope.is_acceptance:
        return False
    if fleet.partners or host_count < FEWEST_HOSTS:
        return False
    remembered = (fault for name in fleet.hosts for fault in fleet.faults.get(name, ()))
    return not any(fault.layer == LAYER for fault in remembered)


class BriefFirst:
    """A bandwidth test that measures pairs briefly in the first rounds, and in full in retests."""

    def __init__(
        self,
        session: Session,
        *,
        full: flows.FlowTest,
        brief: flows.FlowTest | None,
        is_marginal: Callable[[Part, float], bool] = lambda *_: False,
    ) -> None:
        """Prepare the test. `is_marginal` says whether a figure meets a part's limit too narrowly for a brief run."""
        self._session, self._full, self._brief, self._is_marginal = session, full, brief, is_marginal

    def measure(self, pairs: Sequence[Pair], retest: bool) -> list[list[Reading]]:
        if retest:
            return flows.measure(self._session, self._full, pairs, retest=True)
        return [own for turn in take_turns(pairs) for own in self._first_meeting(turn)]

    def _first_meeting(self, pairs: Sequence[Pair]) -> list[list[Reading]]:
        if self._brief is None:
            return flows.measure(self._session, self._full, pairs, retest=False)
        by_pair = flows.measure(self._session, self._brief, pairs, retest=False)
        # A hang or a crash has nothing to do with the length, and is not waited for a second time.
        failed = [own for own in by_pair if own[-1].error]
        answered = [own for own in by_pair if not own[-1].error]
        marginal = [own for own in answered if any(map(self._passes_narrowly, own))]
        unclear = [own for own in answered if any(_misses(each) or self._passes_narrowly(each) for each in own)]
        if 2 * len(unclear) > len(answered):
            # This hardware may need more time than we think. The same pairs run again, so that the load is the same.
            self._brief = None
            return failed + self._again_in_full(answered)
        self._session.ledger.coverage[LAYER]["brief_seconds"] = BRIEF_SECONDS
        clear = [own for own in answered if not any(map(self._passes_narrowly, own))]
        return failed + clear + self._again_in_full(marginal)

    def _again_in_full(self, by_pair: Sequence[Sequence[Reading]]) -> list[list[Reading]]:
        return flows.measure(self._session, self._full, [own[0].pair for own in by_pair], retest=True)

    def _passes_narrowly(self, reading: Reading) -> bool:
        return not _misses(reading) and all(self._is_marginal(end, reading.value or 0) for end in reading.pair)


def _misses(reading: Reading) -> bool:
    return all(end.limit and (reading.value or 0) < end.limit for end in reading.pair)
