"""Follow the waits in PyTorch's flight-recorder dumps, through every process group, to their start."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from ....module_utils._model.ranks import Dump, GroupState
from ..._core.words import counted
from ..fault import ranks_in_words

# idle: it has nothing unfinished, and never joined. stalled: it joined, and its peers finished without it.
# unequal: ranks called different collectives as one. circular: ranks wait for each other in different groups.
# silent: it has no dump. arrived: every rank of a group is in the collective.
Kind = Literal["idle", "stalled", "unequal", "circular", "silent", "arrived"]
_PEER = re.compile(r"\d+(?:->|<-)(\d{1,9})")
# In the other collectives, ranks may pass tensors of different sizes.
_OF_ONE_SIZE = ("all_reduce", "broadcast", "_all_gather_base", "_reduce_scatter_base")


@dataclass(frozen=True)
class Hold:
    """A place at which waiting starts."""

    kind: Kind
    ranks: list[int]
    summary: str


@dataclass(frozen=True)
class _Wait:
    """The oldest unfinished operation of some ranks."""

    group: GroupState
    waiting: list[int]
    awaited: set[int]
    finished_by: set[int]


def job_size(dumps: Sequence[Dump]) -> int:
    return max(max(dump.job_size or 0, dump.rank + 1) for dump in dumps)


def find_holds(dumps: Sequence[Dump]) -> list[Hold]:
    """Return the places where waiting starts, the most telling first. There are none if no rank has unfinished work."""
    by_rank = {dump.rank: dump for dump in dumps}
    waits = list(_waits(by_rank))
    awaited = {rank for wait in waits for rank in wait.awaited}
    holds = [hold for wait in waits if (hold := _unequal_calls(wait, by_rank))]
    if idle := sorted(rank for rank in awaited if rank in by_rank and not by_rank[rank].unfinished):
        what = "never joined the next collective, with no work of its own unfinished. It is busy or stuck outside NCCL."
        holds.append(Hold("idle", idle, f"{_each(idle)} {what} {_who_waits(idle, waits)}"))
    if stalls := [wait for wait in waits if wait.finished_by and not wait.awaited]:
        stalled = sorted(rank for wait in stalls for rank in wait.waiting)
        what = f"never finished a collective that its peers did, such as {_named(stalls[0].group)}."
        why = "Its GPU stopped, or its last data never came."
        holds.append(Hold("stalled", stalled, f"{_each(stalled)} {what} {why} {_who_waits(stalled, waits)}".rstrip()))
    if silent := sorted(awaited - by_rank.keys()):
        what = "left no dump: it had died or hung, or the file was not collected."
        holds.append(Hold("silent", silent, f"{_each(silent)} {what} {_who_waits(silent, waits)}"))
    if holds or not waits:
        return holds
    return [_without_a_start(waits, awaited)]


def _waits(dumps: Mapping[int, Dump]) -> Iterator[_Wait]:
    size = job_size(list(dumps.values()))
    in_collectives = defaultdict(list)
    for rank, dump in sorted(dumps.items()):
        if not dump.unfinished:
            continue
        group = dump.unfinished[0]
        if group.first_unfinished.is_point_to_point:
            yield _Wait(group, [rank], _peers(group, size) - {rank}, set())
        else:
            in_collectives[group.name, group.first_unfinished.sequence].append(rank)
    for waiting in in_collectives.values():
        group = dumps[waiting[0]].unfinished[0]
        others = set(_members(group, size)) - set(waiting)
        finished_by = {rank for rank in others if rank in dumps and _has_finished(dumps[rank], group)}
        yield _Wait(group, waiting, others - finished_by, finished_by)


def _members(group: GroupState, size: int) -> Sequence[int]:
    return group.members or (range(size) if group.description == "default_pg" else ())


def _peers(group: GroupState, size: int) -> set[int]:
    """Return the ranks that an operation waits for.

    A batch of sends and receives names none, so it gets all members.
    """
    members = _members(group, size)
    peer = _PEER.search(group.first_unfinished.name)
    return {members[int(peer[1])]} if peer and int(peer[1]) < len(members) else set(members)


def _has_finished(peer: Dump, group: GroupState) -> bool:
    """Return whether the peer has finished the collective in which this group's owner waits."""
    sequence = group.first_unfinished.sequence
    own = next((each for each in peer.unfinished if each.name == group.name), None)
    if own and own.first_collective is not None:
        return own.first_collective > sequence
    # A dump may hold only unfinished entries. Ranks with the same role number their groups alike, and no peer can have
    # finished a collective that the waiting rank has not enqueued.
    finished = peer.finished.get(peer.own_ids.get(group.name, group.own_id), -1)
    return sequence <= finished <= (group.last_collective or sequence)


def _unequal_calls(wait: _Wait, dumps: Mapping[int, Dump]) -> Hold | None:
    calls = {}
    for rank in wait.waiting:
        operation = dumps[rank].unfinished[0].first_unfinished
        has_size = operation.name in _OF_ONE_SIZE and operation.tensors
        calls[rank] = f"{operation.name} of {operation.tensors}" if has_size else operation.name
    (usual, count), *rest = Counter(calls.values()).most_common()
    if not rest:
        return None
    odd = [rank for rank, call in calls.items() if call != usual]
    summary = (
        f"The ranks called different collectives as number {wait.group.first_unfinished.sequence} of "
        f"{_group_name(wait.group)}: rank {odd[0]} {calls[odd[0]]}, but {counted(count, 'other')} {usual}."
    )
    return Hold("unequal", odd if count > len(odd) else wait.waiting, summary)


def _without_a_start(waits: Sequence[_Wait], awaited: set[int]) -> Hold:
    """Return the hold for a job in which every rank that is waited for is itself waiting."""
    partners = {wait.waiting[0]: wait.awaited for wait in waits if wait.group.first_unfinished.is_point_to_point}
    for wait in waits:
        rank = wait.waiting[0]
        is_exchange = rank in partners and all(_is_matched(wait, peer, waits) for peer in wait.awaited)
        if not wait.awaited or is_exchange:
            summary = f"All of its ranks are in {_named(wait.group)}, which points to the network or a GPU."
            return Hold("arrived", sorted({*wait.waiting, *wait.awaited}), summary)
    ranks = sorted(awaited)
    places = sorted({_named(wait.group) for wait in waits if awaited.intersection(wait.waiting)})[:3]
    return Hold("circular", ranks, f"The {ranks_in_words(ranks)} wait for each other, in {' and '.join(places)}.")


def _is_matched(wait: _Wait, peer: int, waits: Sequence[_Wait]) -> bool:
    """Return whether a send meets its receive, or a batch meets another batch."""
    theirs = next((each for each in waits if peer in each.waiting), None)
    if not theirs or theirs.group.name != wait.group.name or wait.waiting[0] not in theirs.awaited:
        return False
    directions = {each.group.first_unfinished.name.partition(" ")[0] for each in (wait, theirs)}
    return directions not in ({"send"}, {"recv"})


def _who_waits(starts: Sequence[int], waits: Sequence[_Wait]) -> str:
    direct = [wait for wait in waits if not wait.awaited.isdisjoint(starts)]
    if not direct:
        return ""
    example = max(direct, key=lambda wait: len(wait.waiting))
    further = sum(len(wait.waiting) for wait in waits if wait.awaited and wait is not example)
    behind = f", and {further} more elsewhere" if further else ""
    return f"That holds up {ranks_in_words(example.waiting)} in {_named(example.group)}{behind}."


def _each(ranks: Sequence[int]) -> str:
    return f"Rank {ranks[0]}" if len(ranks) == 1 else f"Each of the {ranks_in_words(ranks)}"


def _named(group: GroupState) -> str:
    return f"{group.first_unfinished.name} number {group.first_unfinished.sequence} of {_group_name(group)}"


def _group_name(group: GroupState) -> str:
    return f"group {group.name} ({group.description})"
