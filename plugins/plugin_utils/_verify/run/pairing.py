"""Who meets whom, and when. In a round each part meets at most one other."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterable, Iterator, Sequence

from ..blame.parts import Pair, Part, grouped, lanes_of, spans_leaves

# In a lane of this size a round robin takes no more rounds than a sample.
SMALLEST_LANE_TO_SAMPLE = 5


def first_rounds(parts: Sequence[Part], *, all_pairs: bool, twice: bool) -> list[list[Pair]]:
    plans = []
    for lane in lanes_of(parts):
        if all_pairs or len(lane) < SMALLEST_LANE_TO_SAMPLE:
            plans.append(list(every_round(lane)))
        elif spans_leaves(lane) and 2 * sum(bool(part.place) for part in lane) > len(lane):
            plans.append(_inside_leaves(lane, twice=twice))
        else:
            plans.append(_near_and_far(lane))
    return side_by_side(plans)


def side_by_side(plans: Iterable[Sequence[list[Pair]]]) -> list[list[Pair]]:
    return [list(itertools.chain(*rounds)) for rounds in itertools.zip_longest(*plans, fillvalue=[])]


def every_round(lane: Sequence[Part]) -> Iterator[list[Pair]]:
    """Yield the rounds of a round robin. With an odd number of parts, each sits out once."""
    seats: list[Part | None] = [*lane, None] if len(lane) % 2 else [*lane]
    for _ in range(len(seats) - 1 if len(lane) > 1 else 0):
        facing = zip(seats[: len(seats) // 2], reversed(seats))
        yield [(first, second) for first, second in facing if first and second]
        seats.insert(1, seats.pop())


def _near_and_far(lane: Sequence[Part]) -> list[list[Pair]]:
    """Return rounds of neighbours, which mostly share a switch, and of far pairs, which cross the spine.

    Each part meets at least two others.
    """
    half = len(lane) // 2
    rounds = [list(zip(lane[::2], lane[1::2])), list(zip(lane[-half:], lane[:half]))]
    if len(lane) % 2:
        # The last part sat out the first round, and the middle one the second.
        rounds.append([(lane[-2], lane[-1]), (lane[half], lane[half + 1 if half % 2 else half - 1])])
    return rounds


def _inside_leaves(lane: Sequence[Part], *, twice: bool) -> list[list[Pair]]:
    """Return rounds that use no uplink, except for the parts that are alone on their leaf."""
    leaves = list(grouped(lane, lambda part: part.place).values())
    groups = [parts for parts in leaves if len(parts) > 1]
    groups.append([parts[0] for parts in leaves if len(parts) == 1])
    first: list[Pair] = []
    second: list[Pair] = []
    for parts in groups:
        first += zip(parts[::2], parts[1::2])
        if len(parts) == 1:
            taken = second.pop(0) if twice else (groups[0][1],)
            second.append((parts[0], taken[0]))
        elif twice:
            second += zip(parts[1::2], [*parts[2::2], *parts[:1]])
        elif len(parts) % 2:
            second.append((parts[-1], parts[0]))
    return [first, second] if second else [first]


def take_turns(pairs: Sequence[Pair], *, duplex: bool = False) -> list[list[Pair]]:
    """Split the pairs into turns in which none share a link. With `duplex`, a link may carry one flow each way."""
    turns: list[tuple[set[Hashable], list[Pair]]] = []
    for source, target in pairs:
        links = [(source.host, link, duplex) for link in source.links]
        links += [(target.host, link, False) for link in target.links]
        for turn in turns:
            if turn[0].isdisjoint(links):
                break
        else:
            turn = set(), []
            turns.append(turn)
        turn[0].update(links)
        turn[1].append((source, target))
    return [pairs for _, pairs in turns]


class Timetable:
    """A set number of rounds, over which retests are spread so that as few as possible run at once."""

    def __init__(self, rounds: int) -> None:
        self._pairs: list[list[Pair]] = [[] for _ in range(rounds)]
        self._parts: list[set[Part]] = [set() for _ in range(rounds)]
        self._hosts: list[set[str]] = [set() for _ in range(rounds)]

    @property
    def rounds(self) -> list[list[Pair]]:
        return [pairs for pairs in self._pairs if pairs]

    def book(self, part: Part, partners: Sequence[Part]) -> Part | None:
        """Give the part the first of these partners that is free, if need be on a host that is otherwise in use."""
        free = [index for index, parts in enumerate(self._parts) if part not in parts]
        free.sort(key=lambda index: (part.host in self._hosts[index], len(self._pairs[index])))
        for share_host, index in itertools.product((False, True), free):
            for partner in partners:
                if partner not in self._parts[index] and (share_host or partner.host not in self._hosts[index]):
                    self._pairs[index].append((part, partner))
                    self._parts[index] |= {part, partner}
                    self._hosts[index] |= {part.host, partner.host}
                    return partner
        return None
