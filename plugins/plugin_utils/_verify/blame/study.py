"""Measure parts in pairs, round after round, until one explanation is left for whatever missed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence

from .explain import Explanation, Trial
from .lookalikes import Search
from .partners import Pairing
from .parts import Pair, Part, Reading, count_hosts, crosses_uplinks, lanes_of
from .readings import Readings, partner_in
from .standing import FEWEST_ROUNDS, Standing

# This measures the pairs as one round, and returns each pair's readings. The parts are those that it is run for.
Retest = Callable[[Sequence[Pair], Sequence[Part]], list[list[Reading]]]

# A part gets this many rounds to meet its limit, and a tie this many to come apart. The whole study ends after so many.
MOST_TRIES, ROUNDS_FOR_A_TIE, MOST_ROUNDS = 12, 5, 28
# In a lane of this size everyone meets everyone before the whole lane is blamed.
SMALL_LANE = 8
MOST_ROUNDS_ALONE = 4
# With this many trials on each rail, a round's rails are judged apart.
FEWEST_ON_A_RAIL = 8
# Parts that are not in doubt meet each other too, until they have this many trials. In a small cluster they always do.
TRIALS_AS_CONTROLS, SMALL_CLUSTER = 6, 16
# A part that dipped in another test gets this many trials, which finds most intermittent ones.
TRIALS_AFTER_A_DIP = 12


class Study:
    def __init__(self, readings: Readings, retest: Retest) -> None:
        self.readings, self._retest = readings, retest
        self._dipped: Sequence[Pair] = ()
        self._untried: Sequence[Pair] = ()
        self._reported: Collection[Part] = ()
        # Whether doubts that point to an unknown switch may wait for the test of the uplinks, and whether they do.
        self._may_postpone = self._postpones = False
        self._rounds_alone = 0
        # How many pairs a round may have, once load has been seen to slow them.
        self._width: int | None = None
        _hold_to_the_fastest_partner(readings)
        self.standing = Standing(readings)

    def settle(self, *, before_load: bool = False) -> Standing:
        """Run rounds until every part has met its limit or has a cause.

        With `before_load`, the uplinks are loaded next. That finds a weak switch sooner than retests of its ports do.
        """
        self._may_postpone = before_load and count_hosts(self.standing.parts) >= SMALL_CLUSTER
        for _ in range(len(self.readings.rounds), MOST_ROUNDS):
            if not self._run_a_round(only_if_needed=True):
                break
        return self.standing

    def follow_up(
        self, rounds: int, *, dipped: Sequence[Pair] = (), untried: Sequence[Pair] = (), reported: Collection[Part] = ()
    ) -> Standing:
        """Spend these rounds on what has dipped, here or in another test, and on the paths that are `untried`.

        The parts in `reported` are under a switch whose uplinks have been found weak.
        """
        self._reported = reported
        self.standing = Standing(self.readings)
        if self._postpones:
            self._postpones = False
            self.settle()
        self._may_postpone = False
        self._dipped, self._untried = dipped, untried
        for _ in range(rounds):
            if not self._run_a_round(only_if_needed=False):
                break
        return self.standing

    def _run_a_round(self, *, only_if_needed: bool) -> bool:
        """Run one round, and return whether there was anything to run."""
        if control := self._to_run_alone():
            self._rounds_alone += 1
            self._run([control], controls=[])
            return True
        unsettled = [found for found in self.standing.explanations if not self._is_settled(found)]
        if self._may_postpone:
            unsettled = self._without_those_that_can_wait(unsettled)
        needed, wanted = self._in_doubt(unsettled)
        if not needed and (only_if_needed or not (wanted or self._untried)):
            return False
        width = self._next_width()
        pairing = self._pair(unsettled, needed, wanted, saving=bool(width and len(needed) > width))
        pairs = pairing.pairs[:width]
        if pairs:
            self._run(pairs, controls=[] if width else self._controls(pairing))
        return bool(pairs)

    def _without_those_that_can_wait(self, unsettled: list[Explanation[Part]]) -> list[Explanation[Part]]:
        """Return the explanations that need a retest before the uplinks are loaded.

        Several causes among parts that have met their limits, on unknown leaves, point to one weak switch.
        """
        urgent = []
        for found in unsettled:
            ends = {end for trial in found.misses for end in trial.ends}
            if any(end.place or not self.readings.is_proven(end) for end in ends):
                urgent.append(found)
        self._postpones |= len(unsettled) - len(urgent) > 1
        return urgent if self._postpones else unsettled

    def _run(self, pairs: Sequence[Pair], *, controls: Sequence[Pair]) -> None:
        self.readings.record(self._retest([*pairs, *controls], [pair[0] for pair in pairs]))
        self.standing = Standing(self.readings)

    def _pair(
        self, unsettled: Sequence[Explanation[Part]], needed: Sequence[Part], wanted: Sequence[Part], *, saving: bool
    ) -> Pairing:
        standing, readings = self.standing, self.readings
        accused = (end for found in standing.explanations for end in _single_part(found))
        doubted = {*standing.unproven, *standing.lagging, *accused, *readings.own_errors}
        with_errors = [part for part in needed if part in readings.own_errors]
        pairing = Pairing(readings, [*standing.parts, *with_errors], doubted=doubted)
        search = standing.lookalikes.in_a_round(pairing.is_free)
        wishes = {part: self._wished_partners(found, search) for found in unsettled for part in _single_part(found)}
        unhelpful = {part: _under_rival_switches(found) for found in unsettled for part in _single_part(found)}

        paths = [found.misses[0].reading.pair for found in unsettled if _is_a_path(found)]
        pairing.book_paths([pair for pair in paths if all(map(readings.is_proven, pair))])
        for part in sorted(needed, key=self._tries):
            pairing.find_partner(part, wished=wishes.get(part, ()), unhelpful=unhelpful.get(part, ()), saving=saving)
        pairing.book_paths([pair for pair in self._untried if pair[1] not in self._partners(pair[0])])
        for part in wanted:
            pairing.find_partner(part, wished=wishes.get(part, ()), unhelpful=unhelpful.get(part, ()))
        return pairing

    def _controls(self, pairing: Pairing) -> list[Pair]:
        """Pair the healthy parts that are left free, which shows how often such parts miss."""
        booked, is_small = len(pairing.pairs), count_hosts(self.standing.parts) <= SMALL_CLUSTER
        for part in self.standing.parts:
            is_due = is_small or (part.leaf and len(self.readings.of[part]) < TRIALS_AS_CONTROLS)
            if is_due and part not in pairing.doubted:
                pairing.find_partner(part, on_its_leaf=True)
        return pairing.pairs[booked:]

    def _in_doubt(self, unsettled: Sequence[Explanation[Part]]) -> tuple[list[Part], list[Part]]:
        """Return the parts without which there is no verdict, and those that are only worth another look."""
        standing, readings = self.standing, self.readings
        open_parts: dict[Part, None] = {}
        steady: dict[Part, None] = {}
        has_a_cause: set[Part] = set()
        is_open = set(unsettled)
        for found in standing.explanations:
            tied = [each for each in (found, *found.rivals) if each.cause.kind != "load"]
            suspects = [end for each in tied for end in _in_order(each)]
            if found not in is_open:
                has_a_cause.update(suspects)
            elif found.is_unbroken and standing.is_likely(found):
                steady |= dict.fromkeys(suspects)
            else:
                open_parts |= dict.fromkeys(suspects)
        steady |= dict.fromkeys(part for part in standing.unproven if part not in has_a_cause)
        needed = [part for part in steady if self._tries(part) < self._most_tries(part)]
        for part, errors in readings.own_errors.items():
            # A hang or a crash convicts only when it comes again.
            may_convict = errors[0].reading.evidence.kind == "figure" and not readings.is_gone(part)
            if may_convict and self._tries(part) < FEWEST_ROUNDS:
                needed.append(part)
        needed += [part for part in standing.lagging if self._tries(part) < FEWEST_ROUNDS + 1]
        dipped = (part for pair in self._dipped for part in pair if len(readings.of[part]) < TRIALS_AFTER_A_DIP)
        return needed, [*open_parts, *dipped]

    def _is_settled(self, found: Explanation[Part]) -> bool:
        standing, kind = self.standing, found.cause.kind
        if standing.is_due_to_uplinks(found, self._reported) or standing.is_scatter(found):
            return True
        if not standing.is_proven(found):
            return False
        if kind in ("rail", "fleet") and found.level:
            small = [lane for lane in lanes_of(found.cause.ends) if len(lane) <= SMALL_LANE]
            return all(len(self._partners(part)) >= len(lane) - 1 for lane in small for part in lane)
        if found.rounds >= ROUNDS_FOR_A_TIE and standing.repeats(found.misses):
            return True
        if kind != "part":
            return not found.rivals and (kind != "unknown switch" or found.rounds > FEWEST_ROUNDS)
        (part,) = found.cause.ends
        has_partners = len(standing.sound_partners(part, found.misses)) > 1
        if not has_partners or found.rivals or standing.is_open_to_doubt(found):
            return False
        return not any(self._wished_partners(found, standing.lookalikes.of))

    def _wished_partners(self, found: Explanation[Part], search: Search) -> Iterator[Part]:
        """Return the best partners for a part with no known leaf: those that fail like it, or that it passed with."""
        standing, (part,) = self.standing, found.cause.ends
        if standing.is_inside_a_leaf(found) or not standing.is_likely(found):
            return
        met, lookalikes = self._partners(part), standing.lookalikes
        has_met_two = sum(lookalikes.include(found, partner) for partner in met) > 1
        if not has_met_two and any(not other.cause.ends <= met for other in lookalikes.of(found)):
            for other in search(found):
                yield from (end for end in _in_order(other) if end not in met)
        elif found.escapes and not standing.differs_with_one_partner(found):
            yield from (partner_in(trial, part) for trial in found.escapes)

    def _to_run_alone(self) -> Pair | None:
        """Return a pair to run alone, if our own load may be the cause of the misses."""
        standing = self.standing
        if self._rounds_alone >= MOST_ROUNDS_ALONE:
            return None
        in_company = [found for found in standing.explanations if self._may_be_load(found)]
        in_company.sort(key=lambda found: found.level)
        if standing.load_matters:
            return in_company[0].misses[0].reading.pair if in_company else None
        last = self.readings.rounds[-1] if self.readings.rounds else []
        slow = [trial for trial in last if trial.missed and trial.score and not trial.is_control]
        is_crowded = 2 * len(slow) > len(last) and len(standing.unproven) > 3 and last[0].company > 1
        if self._rounds_alone < 2 and in_company:
            return in_company[-1].misses[0].reading.pair
        if self._rounds_alone < 2 and is_crowded and not self._is_the_leaves(slow):
            return slow[-self._rounds_alone].reading.pair
        return None

    def _may_be_load(self, found: Explanation[Part]) -> bool:
        return self.standing.is_proven(found) and self.standing.may_be_load(found)

    def _is_the_leaves(self, slow: Sequence[Trial[Part]]) -> bool:
        on_leaves = (found for found in self.standing.explanations if found.cause.kind in ("leaf", "uplinks"))
        return 2 * len({trial for found in on_leaves for trial in found.misses}.intersection(slow)) > len(slow)

    def _next_width(self) -> int | None:
        """Return how many pairs may run at once. Where load slows them, that falls until most of them pass."""
        if not self.standing.load_matters:
            return None
        rounds = [trials for trials in self.readings.rounds if trials]
        last = next(trials for trials in reversed(rounds) if trials[0].company > 1 or self._width == 1)
        width = self._width or last[0].company
        if _passing_share(last) < 0.4:
            width //= 3 if _passing_share(last) < 0.1 else 2
        elif _passing_share(last) > 0.75 and width > 1:
            width *= 2
        borne = [trials[0].company for trials in rounds if _passing_share(trials) >= 0.5]
        self._width = max(width, max(borne, default=0) // 4, 1)
        return self._width

    def _most_tries(self, part: Part) -> int:
        """Return how often to try a part.

        One that is alone on its leaf gets fewer tries, as it stays tied with that leaf.
        """
        if self.readings.of[part] and all(crosses_uplinks(*trial.ends) for trial in self.readings.of[part]):
            return ROUNDS_FOR_A_TIE + 1
        return MOST_ROUNDS if self.standing.load_matters else MOST_TRIES

    def _partners(self, part: Part) -> set[Part]:
        return {partner_in(trial, part) for trial in self.readings.of[part]}

    def _tries(self, part: Part) -> int:
        return len({trial.round for trial in (*self.readings.of[part], *self.readings.own_errors.get(part, ()))})


def _hold_to_the_fastest_partner(readings: Readings) -> None:
    """Lower the limit of each lane's fastest part to that of the next, which is all that its partners can take."""
    for lane in lanes_of(readings.parts):
        lane.sort(key=readings.bar, reverse=True)
        if len(lane) > 1 and readings.bar(lane[0]) > readings.bar(lane[1]) and not lane[0].limit_is_the_users:
            lane[0].limit, lane[0].basis = lane[1].limit, f"that of its fastest partner: {lane[1].basis}"


def _is_a_path(found: Explanation[Part]) -> bool:
    return found.cause.kind == "path" and not any(
        each.is_unbroken for each in found.rivals if each.cause.kind == "part"
    )


def _under_rival_switches(found: Explanation[Part]) -> set[Part]:
    """Return the parts under the switches that explain a part's misses as well. Meeting them tells nothing."""
    return {end for rival in found.rivals if rival.cause.kind == "unknown switch" for end in rival.cause.ends}


def _single_part(found: Explanation[Part]) -> Iterable[Part]:
    return found.cause.ends if found.cause.kind == "part" else ()


def _in_order(found: Explanation[Part]) -> list[Part]:
    """Return a cause's ends sorted, because a set's own order would make two runs on the same readings differ."""
    return sorted(found.cause.ends, key=lambda part: part.label)


def _passing_share(trials: Sequence[Trial[Part]]) -> float:
    """Return the share of the trials that passed: on the worst rail, if the rails have enough trials each."""
    tried, passed = Counter[Hashable](), Counter[Hashable]()
    for trial in trials:
        tried[trial.ends[0].lane] += 1
        passed[trial.ends[0].lane] += not trial.missed
    if len(trials) < FEWEST_ON_A_RAIL * len(tried):
        return passed.total() / tried.total()
    return min(passed[lane] / count for lane, count in tried.items())
