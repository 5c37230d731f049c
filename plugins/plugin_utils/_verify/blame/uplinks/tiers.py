"""With the leaves known, look for the cause one tier up: leaves meet in pairs, and then spine groups do.

A trial is all the flows from one branch to another, and its score is what they carry together, in ports at full speed.
"""

from __future__ import annotations

import functools
import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence

from ...._core.topology import Topology
from ...._core.words import counted
from ..explain import Cause, Explanation, Trial, explain, trials_by_end
from ..parts import FEWEST_TO_COMPARE, Pair, Part
from .branches import (
    FULL_SHARE,
    Branch,
    both_ways,
    families,
    leaves_of,
    ring,
    spine_groups_of,
    spines_over,
    within_leaves,
)
from .load import WORST_OVERSUBSCRIPTION, Bottleneck, Flow, Load, Place, Verdict, level

MOST_ROUNDS = 4
# A switch drains no host, so it takes less proof than a port.
PROOF, FEWEST_MISSES = 4, 3
# A loss of this share shows where comparable branches agree within a quarter of it. It is one uplink of 32.
FINEST_LOSS = 0.025
# In a family of this size every trial of one round may have a weak end.
SMALL_FAMILY = 8
PARTNERS_CONSIDERED = 64


def judge_tiers(load: Load, parts: Sequence[Part], topology: Topology) -> Verdict:
    leaves = leaves_of(parts, topology)
    lower = _Tier(load, leaves, topology, share_below=None).judge()
    blamed = {part for bottleneck in lower.bottlenecks if not bottleneck.is_slight for part in bottleneck.parts}
    spine_groups = spine_groups_of([leaf for leaf in leaves if blamed.isdisjoint(leaf.parts)], topology)
    if not lower.usual:
        return lower
    upper = _Tier(load, spine_groups, topology, share_below=level(lower.usual)).judge()
    return Verdict(bottlenecks=lower.bottlenecks + upper.bottlenecks, first=lower.first)


def stray_flows(load: Load, flows: Sequence[Flow]) -> tuple[list[Pair], list[Pair]]:
    """Return the slowest pair between each two leaves where it stands out, and those of them that are unusual."""
    by_leaves = defaultdict(list)
    for flow in flows:
        by_leaves[flow.reading.source.place, flow.reading.target.place].append(flow)
    shares = {}
    for own in by_leaves.values():
        slowest, *others = sorted(own, key=lambda flow: flow.share)
        shares[slowest.pair] = slowest.share / others[len(others) // 4].share if others else 1
    usual = statistics.median_high(shares.values()) if len(shares) >= FEWEST_TO_COMPARE else 1
    strays = [pair for pair, share in shares.items() if load.is_slow(share)]
    return strays, [pair for pair in strays if load.is_slow(shares[pair], usual**2)]


class _Tier:
    def __init__(
        self, load: Load, branches: Sequence[Branch], topology: Topology, *, share_below: float | None
    ) -> None:
        """Prepare a tier.

        `share_below` is what the leaves' uplinks leave of a flow, or None for the leaves themselves.
        """
        self._load, self._branches, self._topology, self._of_leaves = load, branches, topology, share_below is None
        self._noun = "leaves" if self._of_leaves else "spine groups"
        self._most = share_below or 1
        self._by_design = load.by_design if self._of_leaves else load.by_design / WORST_OVERSUBSCRIPTION
        self._branch_of = {part: branch for branch in branches for part in branch.parts}
        self._families = families(branches)
        self._trials: list[Trial[Branch]] = []
        self._rounds = 0
        # What a sound branch of each family carries, and for the families that fall short, the trial of such
        # a branch and what a flow should have got in it.
        self._capacity: dict[Hashable, float] = {}
        self._slow_families: dict[Hashable, tuple[Trial[Branch], float]] = {}

    def judge(self) -> Verdict:
        first = self._load.measure(ring(self._branches), f"every uplink of {len(self._branches)} {self._noun} at once")
        found = self._record(first)
        while first and self._rounds < MOST_ROUNDS - (not self._of_leaves):
            pairs = [pair for meeting in self._meetings(found) for pair in both_ways(*meeting)]
            if not pairs:
                break
            description = f"retesting the uplinks of {self._noun} with {counted(len(pairs), 'flow')}"
            found = self._record(self._load.measure(pairs, description))
        return Verdict(bottlenecks=[*self._slow_together(), *self._slow_alone(found)], first=first)

    def _record(self, flows: Sequence[Flow]) -> list[Explanation[Branch]]:
        by_ends = defaultdict(list)
        for flow in flows:
            by_ends[self._branch_of[flow.reading.source], self._branch_of[flow.reading.target]].append(flow)
        for (source, target), own in by_ends.items():
            carried = sum(flow.share for flow in own)
            # Two rails may just not be joined.
            if carried or not source.lanes.keys().isdisjoint(target.lanes):
                self._trials.append(Trial((source, target), carried, self._rounds, own))
        self._rounds += 1
        if not self._trials:
            return []
        self._set_bars()
        # Fixed routes are spread evenly over all of a leaf's ports, so flows to a few of them may collide.
        telling = [each for each in self._trials if not each.missed or _is_full(each, len(each.ends[1].parts))]
        in_doubt = self._in_doubt()
        for trial in telling:
            trial.is_control = in_doubt.keys().isdisjoint(trial.ends)
        return explain(telling, lambda trial: [Cause("uplinks", frozenset([end])) for end in trial.ends])

    def _set_bars(self) -> None:
        """Set what each trial should carry.

        A branch should carry what most of its family do. A family should carry what other families do, or its design.
        """
        for trial in self._trials:
            trial.score = sum(flow.share for flow in trial.reading)
        by_branch = trials_by_end(self._trials)
        fullest = max(len(trial.reading) for trial in self._trials)
        models = {}
        for family, members in self._families.items():
            if own := _best_at_full_load([by_branch[each] for each in members if each in by_branch]):
                # A weak branch spoils its partners' trials too, so this is the upper quartile.
                models[family] = own[3 * len(own) // 4], len(own)
        full = [model.score for model, count in models.values() if _is_full(model, fullest) and count > 1]
        usual = statistics.median_high(full or [max(model.score for model, _ in models.values())])
        usual = max(usual, self._load.tolerance * self._by_design * fullest)

        self._capacity, self._slow_families = dict.fromkeys(self._families, usual), {}
        for family, (model, count) in models.items():
            flows = len(model.reading)
            expected = min(flows * self._most, max(usual, self._by_design * flows))
            if self._load.is_slow(model.score, expected) and count >= FEWEST_TO_COMPARE:
                self._capacity[family], self._slow_families[family] = model.score, (model, expected / flows)

        is_even = self._of_leaves and self._is_even(_best_at_full_load(list(by_branch.values())))
        for trial in self._trials:
            is_comparable = is_even and len(trial.reading) == fullest
            trial.bar = self._expected(trial) * (1 - FINEST_LOSS if is_comparable else self._load.tolerance)
            # With fixed routes one weak uplink takes little from the sum, and much from the flows that it carries.
            fair_share = min(self._capacity[end.family] for end in trial.ends) / fullest
            if is_even and self._load.is_slow(_slowest(trial), fair_share):
                trial.score = min(trial.score, (1 - FINEST_LOSS) * trial.bar)

    def _is_even(self, best: Sequence[Trial[Branch]]) -> bool:
        """Return whether the healthy branches carry the same, and share it evenly.

        Hashes and other traffic do neither.
        """
        better = [trial for trial in best[len(best) // 2 :] if trial.score]
        if not better:
            return False
        scatter = statistics.pstdev(trial.score / self._expected(trial) for trial in better)
        shared_out = statistics.median(_slowest(trial) / level(trial.reading) for trial in better)
        return 4 * scatter < FINEST_LOSS and shared_out > 1 - 2 * FINEST_LOSS

    def _expected(self, trial: Trial[Branch]) -> float:
        share = self._most
        for end in trial.ends:
            # With fixed routes, a slow spine takes the same share from a small leaf as from a full one.
            if end.family in self._slow_families:
                model, _ = self._slow_families[end.family]
                share = min(share, model.score / len(model.reading) or share)
        return min(len(trial.reading) * share, *(self._capacity[end.family] for end in trial.ends))

    def _in_doubt(self) -> dict[Branch, None]:
        """Return the ends of the trials that missed, unless they have passed under as much load."""
        borne = Counter[Branch]()
        for trial in (trial for trial in self._trials if not trial.missed):
            for end in trial.ends:
                borne[end] = max(borne[end], len(trial.reading))
        misses = [trial for trial in self._trials if trial.missed]
        return {end: None for trial in misses for end in trial.ends if borne[end] < FULL_SHARE * len(trial.reading)}

    def _is_proven(self, found: Explanation[Branch]) -> bool:
        has_repeated = found.rounds > 1 and len(found.misses) >= FEWEST_MISSES
        return has_repeated and found.weight >= math.log(len(self._branches)) + PROOF

    def _meetings(self, found: Sequence[Explanation[Branch]]) -> list[tuple[Branch, Branch]]:
        suspects = {end: each for each in found for one in (each, *each.rivals) for end in one.cause.ends}
        waiting = [end for end, each in suspects.items() if each.rivals or not self._is_proven(each)]
        waiting += [end for end in self._in_doubt() if end not in suspects]
        for family, members in self._families.items() if self._rounds == 1 else ():
            is_short = self._load.is_slow(self._capacity[family], len(members[0].parts) * self._most)
            may_hide_one = is_short and len(members) <= SMALL_FAMILY and not self._load.oversubscription
            if family in self._slow_families or (may_hide_one and self._of_leaves):
                waiting += members
        # One name may stand for several branches that load the same uplinks.
        places = {branch.place for branch in waiting}
        waiting += [branch for branch in self._branches if branch.place in places]

        met = Counter(frozenset(trial.ends) for trial in self._trials)
        free = {family: dict.fromkeys(members) for family, members in self._families.items()}
        meetings = []
        for branch in dict.fromkeys(waiting):
            if branch in free[branch.family]:
                others = [members for family, members in free.items() if family not in self._slow_families]
                if able := _able_partners(branch, [free[branch.family], *others]):
                    partner = min(able, key=functools.partial(_cost, branch=branch, suspects=suspects, met=met))
                    meetings.append((branch, partner))
                    del free[branch.family][branch], free[partner.family][partner]
        return meetings

    def _slow_together(self) -> Iterator[Bottleneck]:
        if len(self._slow_families) == len(self._families) and self._of_leaves:
            # If the hosts cannot send and receive that much at once even inside a leaf, no uplink is to blame.
            control = self._load.measure(within_leaves(self._branches), "as much load inside the leaves")
            if control and not self._load.is_slow(
                max(self._capacity.values()), level(control) * len(self._branches[0].parts)
            ):
                return
        for family, (model, expected) in self._slow_families.items():
            yield self._bottleneck("spines", self._families[family], [model], expected)

    def _slow_alone(self, found: Sequence[Explanation[Branch]]) -> Iterator[Bottleneck]:
        proven = [each for each in found if self._is_proven(each) or _never_passes(each)]
        accused, in_doubt = {end for each in proven for end in each.cause.ends}, self._in_doubt()
        groups: dict[tuple[Place, Hashable], list[Explanation[Branch]]] = defaultdict(list)
        slow_throughout = set()
        for family, members in self._families.items():
            full = [branch for branch in members if len(branch.parts) >= FULL_SHARE * len(members[0].parts)]
            if len(accused.intersection(full)) > 1 and all(branch in in_doubt for branch in full):
                slow_throughout.add(family)
        for each in proven:
            (branch,) = each.cause.ends
            if branch.family is not None and branch.family in slow_throughout:
                groups["spines", branch.family].append(each)
            else:
                groups["leaves" if each.rivals else "leaf", branch.place].append(each)
        for (place, key), own in groups.items():
            branches = [end for each in own for one in (each, *each.rivals) for end in one.cause.ends]
            branches = self._families[key] if place == "spines" else branches
            misses = [trial for each in own for trial in each.misses]
            expected = sum(map(self._expected, misses)) / sum(len(trial.reading) for trial in misses)
            yield self._bottleneck(place, list(dict.fromkeys(branches)), misses, expected)

    def _bottleneck(
        self, place: Place, branches: Sequence[Branch], trials: Sequence[Trial[Branch]], expected: float
    ) -> Bottleneck:
        switches = sorted({name for branch in branches for name in branch.switches})
        if place == "spines":
            switches = spines_over(branches, self._topology) if self._of_leaves else []
            place = "spines" if switches else "everywhere"
        elif not self._of_leaves:
            place = "above spines"
        slowest = statistics.median_low(map(_slowest, trials))
        return Bottleneck(
            place=place,
            parts=[part for branch in branches for part in branch.parts],
            flows=[flow for trial in trials for flow in trial.reading],
            expected=expected,
            switches=switches,
            is_slight=not self._load.is_slow(slowest, expected),
        )


def _slowest(trial: Trial[Branch]) -> float:
    return float(min(flow.share for flow in trial.reading))


def _is_full(trial: Trial[Branch], flows: int) -> bool:
    return len(trial.reading) >= FULL_SHARE * flows


def _best_at_full_load(by_branch: Sequence[Sequence[Trial[Branch]]]) -> list[Trial[Branch]]:
    """Return each branch's best trial among those with about the most flows, from the worst up."""
    most = max((len(trial.reading) for own in by_branch for trial in own), default=0)
    loaded = ([trial for trial in own if _is_full(trial, most)] for own in by_branch)
    return sorted((max(own, key=lambda each: each.score) for own in loaded if own), key=lambda each: each.score)


def _never_passes(found: Explanation[Branch]) -> bool:
    """Return whether a loss came in every round, which is proof enough where few branches give too few controls."""
    return found.rounds >= MOST_ROUNDS - 1 and len(found.misses) >= FEWEST_MISSES


def _able_partners(branch: Branch, pools: Sequence[Collection[Branch]]) -> list[Branch]:
    able: list[Branch] = []
    for other in (other for pool in pools for other in pool):
        shares_a_lane = not branch.lanes.keys().isdisjoint(other.lanes)
        is_joined = shares_a_lane or other.parts[0].fabric == branch.parts[0].fabric
        if is_joined and other.place != branch.place:
            able.append(other)
        if len(able) == PARTNERS_CONSIDERED:
            break
    return able


def _cost(
    other: Branch, branch: Branch, suspects: Collection[Branch], met: Counter[frozenset[Branch]]
) -> tuple[int, ...]:
    has_met, is_in_doubt = met[frozenset((branch, other))], other in suspects
    is_too_small = len(other.parts) < FULL_SHARE * len(branch.parts)
    is_far, is_in_other_lanes = other.family != branch.family, branch.lanes.keys().isdisjoint(other.lanes)
    is_smaller = len(other.parts) < len(branch.parts)
    return is_too_small, has_met and is_in_doubt, is_in_doubt, is_far, is_in_other_lanes, is_smaller, has_met
