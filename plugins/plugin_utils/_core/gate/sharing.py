"""Find the failures of one check that most hosts of a switch, a rack, a rail or the cluster share."""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from .. import subjects
from ..findings import Finding
from ..words import in_order
from .cluster import Cluster, KnownHost

FEWEST_SHARING_HOSTS = 3
# Where switches are unknown, hosts whose names lie this close are taken to stand together.
NEIGHBOUR_STEPS = 2
# A run of failing neighbours is put down to chance if it is shorter than SURE_RUN, and chance alone would give a
# cluster more than CHANCE_RUNS such runs.
SURE_RUN, CHANCE_RUNS = 8, 0.002
UNKNOWN_HOST = KnownHost()

DomainKind = Literal["switch", "inferred switch", "rack", "neighbours", "rail", "cluster"]


class Domain(NamedTuple):
    """Something that can fail for many hosts at once."""

    kind: DomainKind
    name: str = ""


@dataclass(frozen=True, eq=False)
class Case:
    """One part that fails the check."""

    host: str
    port: str | None
    # This is None for a part that this run does not judge, and that only counts towards sharing.
    finding: Finding | None = None

    @classmethod
    def of(cls, finding: Finding, *, is_judged: bool) -> Case:
        port = finding.device if isinstance(finding.subject, subjects.Port) else None
        return cls(str(finding.host), port, finding if is_judged else None)


class Sharing:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def groups(self, cases: Sequence[Case]) -> Iterator[tuple[Domain, list[Case]]]:
        """Yield each shared cause with the cases that it explains. No case is in two groups.

        The largest cause goes first, so that no straggler is left to take the blame.
        """
        rails = self._shared(cases, self._rail_of)
        if len(rails) == 1:
            ((rail, on_it),) = rails.items()
            yield self._narrowest(rail, on_it), on_it
            cases = _without(cases, on_it)
        elif rails:
            on_them = [case for own in rails.values() for case in own]
            yield self._narrowest(Domain("cluster"), on_them), on_them
            cases = _without(cases, on_them)

        if self._is_shared(Domain("cluster"), cases):
            yield self._narrowest(Domain("cluster"), cases), list(cases)
            return

        left = set(cases)
        shared = self._shared(cases, self._places_of) | self._among_neighbours(cases)
        for domain, own in sorted(shared.items(), key=lambda each: -len(each[1])):
            if unexplained := [case for case in own if case in left]:
                left.difference_update(unexplained)
                yield domain, unexplained

    def _shared(self, cases: Iterable[Case], domains_of: Callable[[Case], list[Domain]]) -> dict[Domain, list[Case]]:
        found: dict[Domain, list[Case]] = defaultdict(list)
        for case in cases:
            for domain in domains_of(case):
                found[domain].append(case)
        return {domain: own for domain, own in found.items() if self._is_shared(domain, own)}

    def _is_shared(self, domain: Domain, cases: Iterable[Case]) -> bool:
        count = len({case.host for case in cases})
        size = len(self._cluster) if domain.kind in ("rail", "cluster") else self._sizes[domain]
        return count >= FEWEST_SHARING_HOSTS and 2 * count > size

    def _narrowest(self, domain: Domain, cases: Sequence[Case]) -> Domain:
        """Return the one switch that all the cases are under, or else `domain`.

        One leaf may hold most of a small cluster.
        """
        for place, own in self._shared(cases, self._places_of).items():
            if place.kind == "switch" and len(own) == len(cases):
                return place
        return domain

    def _rail_of(self, case: Case) -> list[Domain]:
        return [Domain("rail", case.port)] if case.port else []

    def _places_of(self, case: Case) -> list[Domain]:
        known = self._cluster.get(case.host, UNKNOWN_HOST)
        if leaf := _leaf_of(known, case.port):
            return [leaf]
        # A dead port shows no switch, and a GPU has none. Hosts that share a leaf are taken to be in one rack.
        return _racks_of(known)

    def _among_neighbours(self, cases: Iterable[Case]) -> dict[Domain, list[Case]]:
        """Group the failures of one port on hosts with neighbouring names, where no switch or rack is known."""
        unplaced = [case for case in cases if case.port and case.host in self._order and not self._places_of(case)]
        runs: list[list[Case]] = []
        for case in sorted(unplaced, key=lambda case: (case.port, self._order[case.host])):
            if not runs or not self._follows(case, runs[-1][-1]):
                runs.append([])
            runs[-1].append(case)
        ports = len(self._order) * len({case.port for case in unplaced})
        shared = {}
        for run in runs:
            length = len({case.host for case in run})
            if length >= FEWEST_SHARING_HOSTS and not _is_chance(length, others=len(unplaced) - len(run), ports=ports):
                shared[Domain("neighbours", f"{run[0].host} {run[0].port}")] = run
        return shared

    def _follows(self, case: Case, previous: Case) -> bool:
        return case.port == previous.port and self._order[case.host] - self._order[previous.host] <= NEIGHBOUR_STEPS

    @functools.cached_property
    def _order(self) -> dict[str, int]:
        return {host: place for place, host in enumerate(in_order(self._cluster))}

    @functools.cached_property
    def _sizes(self) -> Counter[Domain]:
        sizes = Counter[Domain]()
        for known in self._cluster.values():
            leaves = {_leaf_of(known, port) for port in (*known.switches, *known.inferred_switches)}
            sizes.update(filter(None, leaves))
            sizes.update(_racks_of(known))
        return sizes


def _is_chance(length: int, *, others: int, ports: int) -> bool:
    """Return whether chance explains a run of this length. Where many ports fail, a few will be neighbours."""
    density = others / ports
    expected_runs = others * (NEIGHBOUR_STEPS * density) ** (length - 1)
    return length < SURE_RUN and expected_runs > CHANCE_RUNS


def _leaf_of(known: KnownHost, port: str | None) -> Domain | None:
    if port is None:
        return None
    if port in known.switches:
        return Domain("switch", known.switches[port])
    if port in known.inferred_switches:
        return Domain("inferred switch", known.inferred_switches[port])
    return None


def _racks_of(known: KnownHost) -> list[Domain]:
    names = [known.rack, *known.switches.values(), *known.inferred_switches.values()]
    return [Domain("rack", name) for name in dict.fromkeys(names) if name]


def _without(cases: Iterable[Case], explained: Collection[Case]) -> list[Case]:
    gone = set(explained)
    return [case for case in cases if case not in gone]
