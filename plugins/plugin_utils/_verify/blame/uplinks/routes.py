"""Where InfiniBand's switches answer, look for the cause once more, among the links that the slow flows took."""

from __future__ import annotations

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from .....module_utils._model.cabling import Hop, PortLoad
from ...._core.topology import LEAF_TIER, Topology
from ...._core.words import counted, listing
from ..explain import Cause, Explanation, Trial, explain
from ..parts import Pair, Part
from .load import Bottleneck, Flow, Load, Verdict

# Each route costs the switches about ten queries, so only so many leaves have the routes to them read.
LEAVES_FOR_A_BOTTLENECK, MOST_LEAVES = 4, 24
MOST_LINKS_NAMED = 4
# A link is busy when it carries this share of a port's speed while we send nothing.
BUSY_SHARE = 0.04


class Link(NamedTuple):
    """A cable between two switches, by its lower end."""

    switch: str
    port: int
    lid: int
    far_end: str

    def __str__(self) -> str:
        return f"{self.switch} port {self.port} to {self.far_end}"


class Switches(Protocol):
    def routes(self, pairs: Sequence[Pair]) -> Mapping[Pair, Sequence[Hop]]:
        """Return the switches between each pair, by their names in the topology.

        A pair without an answer is left out.
        """

    def loads(self, links: Mapping[Link, Part]) -> Mapping[Link, PortLoad]:
        """Return each link's load, asking through the part that is given with it."""


def ask_the_switches(switches: Switches, load: Load, verdict: Verdict, topology: Topology) -> None:
    """Add what the switches say to the bottlenecks, and add the bottlenecks that only the routes show."""
    trials = _trials(switches, load, _flows_to_trace(load, verdict))
    under: dict[str, set[Link]] = defaultdict(set)
    for link in {link for trial in trials for link in trial.ends}:
        under[link.far_end].add(link)

    def causes(trial: Trial[Link]) -> Iterator[Cause[Link]]:
        yield from (Cause("uplinks", frozenset([link])) for link in trial.ends)
        yield from (Cause("spine", frozenset(under[link.far_end])) for link in trial.ends)

    found = [each for each in explain(trials, causes) if len(each.misses) > 1 and not each.rivals]
    asked: list[tuple[Bottleneck, list[Link]]] = []
    for each in filter(lambda each: _is_a_spine(each, trials), found):
        asked.append((_blame_the_spine(each, verdict, topology), sorted(each.cause.ends)[:MOST_LINKS_NAMED]))
    for bottleneck in verdict.bottlenecks:
        weak = [link for each in found if each.cause.kind == "uplinks" for link in each.cause.ends]
        weak = sorted(link for link in weak if bottleneck.place == "leaf" and link.switch in bottleneck.switches)
        if weak:
            bottleneck.notes.append(f"The slow flows took {listing(map(str, weak))}.")
        places = {part.switch for part in bottleneck.parts}
        taken = sorted({link for each in trials if each.missed for link in each.ends if link.switch in places})
        asked.append((bottleneck, (weak or taken)[:MOST_LINKS_NAMED]))
    _read_counters(switches, load, asked)


def stated_shortfalls(topology: Topology) -> dict[str, str]:
    """Return for each switch how its working links fall short of those that most comparable switches have."""
    by_spine_group: dict[str | None, dict[str, Counter[str]]] = defaultdict(dict)
    for leaf in topology.switches.values():
        if leaf.tier == LEAF_TIER and leaf.uplinks_gbit_s:
            rates = by_spine_group[topology.spine_group(leaf.name)][leaf.name] = Counter()
            for spine, rate in zip(leaf.uplinks_to, leaf.uplinks_gbit_s):
                rates[spine] += round(rate)
    notes = {}
    for leaves in by_spine_group.values():
        spines = {spine for rates in leaves.values() for spine in rates}
        usual = {spine: statistics.median_high(rates[spine] for rates in leaves.values()) for spine in spines}
        for name, rates in leaves.items():
            short = [f"{rates[each]} of {usual[each]} Gb/s to {each}" for each in spines if rates[each] < usual[each]]
            if short and rates.total() < sum(usual.values()):
                count = counted(len(topology.switches[name].uplinks_to), "uplink")
                notes[name] = f"{name} has {count} up, and less than most leaves: {listing(short)}."
    return notes


def _flows_to_trace(load: Load, verdict: Verdict) -> list[Flow]:
    """Return the flows whose routes to read. Whole trials are traced, so that the flows on a link can be counted."""
    middle = statistics.median(flow.share for flow in verdict.first)
    slow = [flow for flow in verdict.usual if load.is_slow(flow.share, middle)]
    by_place: dict[str | None, list[Flow]] = defaultdict(list)
    for flow in verdict.first:
        by_place[flow.reading.target.place].append(flow)
    targets: dict[str | None, None] = {}
    for flows in (*(bottleneck.flows for bottleneck in verdict.bottlenecks), slow):
        places = dict.fromkeys(flow.reading.target.place for flow in flows)
        targets |= dict.fromkeys(list(places)[:LEAVES_FOR_A_BOTTLENECK])
    # Leaves without a slow flow show whether a spine is slow for all.
    others = [place for place in by_place if place not in targets][:2] if targets else []
    return [flow for place in [*targets][:MOST_LEAVES] + others for flow in by_place[place]]


def _trials(switches: Switches, load: Load, flows: Sequence[Flow]) -> list[Trial[Link]]:
    routes = switches.routes([flow.pair for flow in flows])
    ways = {flow: _links(routes[flow.pair]) for flow in flows if len(routes.get(flow.pair, ())) > 1}
    sharing = Counter(step for way in ways.values() for step in way)
    trials = []
    for flow, way in ways.items():
        # The score is what the link would carry, if the flows that share the fullest one all got the same.
        score = flow.share * max(sharing[step] for step in way)
        trials.append(Trial(tuple(link for link, _ in way), score, 0, flow, bar=load.tolerance))
    has_passed = {link for trial in trials if not trial.missed for link in trial.ends}
    for trial in trials:
        trial.is_control = has_passed.issuperset(trial.ends)
    return trials


def _links(hops: Sequence[Hop]) -> list[tuple[Link, bool]]:
    """Return a route's links, each with whether the flow takes it upwards. A route climbs for its first half."""
    steps = []
    for number, (near, far) in enumerate(zip(hops, hops[1:])):
        if 2 * number < len(hops) - 1:
            steps.append((Link(near.name, near.exit_port, near.lid, far.name), True))
        else:
            steps.append((Link(far.name, far.entry_port, far.lid, near.name), False))
    return steps


def _is_a_spine(found: Explanation[Link], trials: Sequence[Trial[Link]]) -> bool:
    """Return whether a spine is really the cause, because other flows of these leaves have passed.

    Adaptive routing keeps to no route, and all flows are then slow alike.
    """
    leaves = {link.switch for trial in found.misses for link in trial.ends}
    fine = {link.switch for trial in trials if not trial.missed for link in trial.ends}
    return found.cause.kind == "spine" and len(leaves & fine) > 1


def _blame_the_spine(found: Explanation[Link], verdict: Verdict, topology: Topology) -> Bottleneck:
    name = next(iter(found.cause.ends)).far_end
    leaves = {each.name for each in topology.switches.values() if name in each.parents}
    parts = list(dict.fromkeys(part for flow in verdict.first for part in flow.pair if part.switch in leaves))
    flows = [trial.reading for trial in found.misses]
    expected = statistics.median(flow.share for flow in flows) / found.level if found.level else 1
    spine = Bottleneck(place="spine", parts=parts, flows=flows, expected=expected, switches=[name])
    vaguer = [each for each in verdict.bottlenecks if each.place in ("spines", "leaves") and each.parts[0] in parts]
    verdict.bottlenecks[:] = [spine, *(each for each in verdict.bottlenecks if each not in vaguer)]
    return spine


def _read_counters(switches: Switches, load: Load, asked: Sequence[tuple[Bottleneck, list[Link]]]) -> None:
    """Read the links' counters. A weak link counts errors or is idle, and a busy one has traffic while we send none."""
    loads = switches.loads({link: bottleneck.flows[0].reading.source for bottleneck, links in asked for link in links})
    for bottleneck, links in asked:
        read = {link: loads[link] for link in links if link in loads}
        if not read or bottleneck.is_busy is not None:
            continue
        busiest = max(read, key=lambda link: read[link].gbit_s)
        bottleneck.is_busy = read[busiest].gbit_s >= BUSY_SHARE * load.full_speed(bottleneck.flows[0].reading)
        if bottleneck.is_busy:
            bottleneck.notes.append(f"While we sent nothing, {busiest} carried {read[busiest].gbit_s:.3g} Gb/s.")
        else:
            bottleneck.notes.append("The counters show no other traffic there.")
        for link, counters in read.items():
            if errors := listing(f"{name} {count}" for name, count in counters.errors.items()):
                bottleneck.notes.append(f"Since its counters were last cleared, {link} has counted {errors}.")
