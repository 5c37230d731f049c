"""Sort the explanations by what can be said of them: a part's own fault, a larger one, a tie, or only a dip."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from .causes import are_scattered
from .explain import Explanation, Kind, Trial, are_alike, median_trial
from .parts import FEWEST_TO_COMPARE, Part, count_hosts, crosses_uplinks
from .standing import Standing

# Other traffic takes a share of a link. It does not leave less than this share of the limit.
LEFT_BY_OTHERS = 0.3


@dataclass(kw_only=True)
class GroupFault:
    """A failure that blames no single part."""

    kind: Kind | Literal["tie", "alike", "other traffic"]
    parts: list[Part]
    misses: list[Trial[Part]]
    # For a tie: the explanations that are left.
    tied: list[Explanation[Part]] = field(default_factory=list)


@dataclass
class Rulings:
    standing: Standing
    # The user says, or the readings suggest, that others use the uplinks too.
    is_shared: bool
    # The faulty parts, each with the trials that it spoilt.
    faulty: dict[Part, list[Trial[Part]]] = field(default_factory=dict)
    # The parts whose fault comes and goes, whether that is proven or only likely.
    intermittent: dict[Part, Explanation[Part]] = field(default_factory=dict)
    groups: list[GroupFault] = field(default_factory=list)
    # The parts that never met their limit, but are not shown to be at fault themselves.
    unproven: list[Part] = field(default_factory=list)
    # The misses between sound parts that have no cause.
    dips: list[Trial[Part]] = field(default_factory=list)

    def typical(self, part: Part) -> Trial[Part] | None:
        """Return the trial that stands for a part. A slow partner or a bad path must not lower its figure."""
        return median_trial(self.faulty[part]) if part in self.faulty else self.standing.readings.best_trial(part)


def rule(
    standing: Standing,
    *,
    is_shared: bool = False,
    may_share_a_switch: Callable[[Sequence[Part]], bool] = lambda _: True,
    may_be_apart: bool = False,
) -> Rulings:
    """Sort the explanations into rulings.

    With `is_shared`, others may use the uplinks. With `may_be_apart`, each host may be on a leaf of its own.
    """
    is_shared = is_shared or are_scattered(standing.parts) or standing.has_busy_uplinks
    readings, rulings = standing.readings, Rulings(standing, is_shared, dips=list(standing.unexplained))
    rulings.faulty = {part: own for part, own in readings.own_errors.items() if not readings.is_gone(part)}
    groups, unplaced = [], []
    for found in standing.explanations:
        kind, parts = found.cause.kind, sorted(found.cause.ends, key=lambda part: part.label)
        is_proven = standing.is_proven(found) and not (standing.load_matters and standing.may_be_load(found))
        is_plain = is_proven and not found.rivals
        if kind == "part" and found.escapes and standing.is_likely(found) and not found.rivals:
            rulings.intermittent[parts[0]] = found
        if is_shared and _others_may_explain(standing, parts, found.misses, is_wide=kind in ("rail", "fleet")):
            rulings.intermittent.pop(parts[0], None)
            groups.append(GroupFault(kind="other traffic", parts=parts, misses=found.misses))
        elif kind == "part" and is_plain and not (may_be_apart or standing.is_open_to_doubt(found)):
            rulings.faulty[parts[0]] = found.misses
            if not standing.is_inside_a_leaf(found) and not found.escapes:
                unplaced.append(GroupFault(kind="alike", parts=parts, misses=found.misses))
        elif kind not in ("part", "load") and is_plain and count_hosts(parts) > 1:
            groups.append(GroupFault(kind=kind, parts=parts, misses=found.misses))
        elif kind != "load" and not found.escapes and (is_proven or not all(map(readings.is_proven, parts))):
            groups.append(_tie(found))
        elif parts[0] not in rulings.intermittent or kind != "part":
            rulings.dips += found.misses

    for group in _merged(unplaced):
        if count_hosts(group.parts) >= FEWEST_TO_COMPARE and may_share_a_switch(group.parts):
            groups.append(group)
            for part in group.parts:
                del rulings.faulty[part]
    rulings.unproven = [part for part in standing.unproven if part not in rulings.faulty]
    named = {part for group in groups for part in group.parts}
    for part in rulings.unproven if is_shared else ():
        misses = [trial for trial in readings.of[part] if trial.missed and trial.score]
        if misses and part not in named and _others_may_explain(standing, [part], misses, is_wide=False):
            groups.append(GroupFault(kind="other traffic", parts=[part], misses=misses))
    rulings.groups = _merged(groups)
    return rulings


class Footprint:
    """The lanes and the hosts of some parts that fail alike."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self.lanes: set[Hashable] = set()
        self._hosts: set[str] = set()
        self.add(parts)

    def add(self, parts: Sequence[Part]) -> None:
        self.lanes.update(part.lane for part in parts)
        self._hosts.update(part.host for part in parts)

    def has_one_switch_with(self, parts: Iterable[Part]) -> bool:
        """Return whether these parts share a lane or a host with ours, and so are taken to be under the same switch."""
        return any(part.lane in self.lanes or part.host in self._hosts for part in parts)


def _others_may_explain(
    standing: Standing, parts: Sequence[Part], misses: Sequence[Trial[Part]], *, is_wide: bool
) -> bool:
    """Return whether other users' traffic could explain these misses.

    Such traffic is only on uplinks, and stops no flow. It is not the same everywhere, and does not hit just one part.
    """
    if not all(crosses_uplinks(*trial.ends) and trial.score for trial in misses):
        return False
    if max(trial.score / (trial.bar or 1) for trial in misses) < LEFT_BY_OTHERS:
        return False
    if not standing.repeats(misses):
        return True
    return not (is_wide or standing.is_quiet_without(parts) or standing.is_slow_alone_on_its_host(parts))


def _tie(found: Explanation[Part]) -> GroupFault:
    tied = [found, *(rival for rival in found.rivals if not rival.escapes)]
    parts = {end for each in tied if each is found or each.cause.kind in ("part", "leaf") for end in each.cause.ends}
    return GroupFault(kind="tie", parts=sorted(parts, key=lambda part: part.label), misses=found.misses, tied=tied)


def _merged(groups: Sequence[GroupFault]) -> list[GroupFault]:
    """Merge the groups, so that one switch gets one finding, and so do all the rails that are slow everywhere."""
    merged: dict[Hashable, list[tuple[GroupFault, Footprint]]] = defaultdict(list)
    for group in sorted(groups, key=lambda group: group.parts[0].host):
        on_one_leaf = group.kind in ("leaf", "uplinks")
        earlier = merged[group.parts[0].place if on_one_leaf else group.kind]
        for same, footprint in earlier:
            if _belong_together(same, footprint, group):
                footprint.add(group.parts)
                same.parts += group.parts
                same.misses += group.misses
                same.tied += group.tied
                break
        else:
            copy = replace(group, parts=list(group.parts), misses=list(group.misses), tied=list(group.tied))
            earlier.append((copy, Footprint(group.parts)))
    return [replace(group, parts=list(dict.fromkeys(group.parts))) for own in merged.values() for group, _ in own]


def _belong_together(one: GroupFault, footprint: Footprint, other: GroupFault) -> bool:
    if one.kind not in ("unknown switch", "alike", "tie"):
        return True
    has_one_lane = len(footprint.lanes) == 1 and all(part.lane in footprint.lanes for part in other.parts)
    if one.kind == "tie" and has_one_lane and not one.parts[0].place:
        return True
    return are_alike(one.misses[0].score, other.misses[0].score) and footprint.has_one_switch_with(other.parts)
