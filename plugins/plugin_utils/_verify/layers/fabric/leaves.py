"""Which leaf each port is on. A switch's own word is taken; any other name is a claim, which latency checks."""

from __future__ import annotations

import itertools
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence

from ...._core import subjects
from ...._core.checks.network import NetworkCheck
from ...._core.findings import Finding
from ...._core.topology import Switch, Topology
from ...._core.words import listing
from ...bench import point_to_point as benchmarks
from ...blame.mapping.claims import misplaced, name_leaves
from ...blame.mapping.leaves import LeafMap, infer_leaves
from ...blame.parts import FEWEST_HOSTS_WITH_UPLINKS, FEWEST_TO_COMPARE, Pair, Part, count_hosts, grouped
from ...blame.wording import hosts_of
from ...run import flows
from ...run.rounds import INFERRED_SWITCHES, known_topology
from ...run.session import Session

# A probe spins on a core at each end, and must not wait for one.
CPUS_FOR_A_PROBE, MOST_PROBES_ON_A_HOST = 4, 16
# Among fewer hosts than this, no two may share a leaf. The nearest are taken to do so only if the wire between them
# is as short as with one switch, in microseconds.
FEW_HOSTS = 16
ONE_INFINIBAND_SWITCH_US, ONE_ETHERNET_SWITCH_US = 0.5, 1.3


class Leaves:
    def __init__(self, session: Session, parts: Sequence[Part]) -> None:
        self._session, self._parts = session, parts
        self.topology = known_topology(session)
        self.has_probed = False
        # Latency shows more than one switch between any two hosts.
        self.may_be_apart = False

    def map_first(self) -> None:
        """Map the leaves before measuring. A small cluster with nothing declared is mapped only when it is slow."""
        if count_hosts(self._parts) >= FEWEST_HOSTS_WITH_UPLINKS or len({part.switch for part in self._parts}) > 1:
            self.map()

    def map(self) -> None:
        """Set the leaves that latency shows, in the parts and in their hosts' entries."""
        session, parts = self._session, self._parts
        cpus = statistics.median_low(session.fleet.hosts[part.host].seen.cpu_count for part in parts)
        at_once = min(cpus // CPUS_FOR_A_PROBE, MOST_PROBES_ON_A_HOST)
        unplaced = count_hosts(part for part in parts if not part.leaf)
        if self.has_probed or at_once < 2 or unplaced < 2 or count_hosts(parts) < FEWEST_TO_COMPARE:
            return
        self.has_probed = True
        test, coverage = benchmarks.write_latency(session.fleet), session.ledger.coverage[session.layer]

        def probe(pairs: Sequence[Pair]) -> dict[Pair, float]:
            readings = [each for turn in _turns(pairs, at_once) for each in flows.run_unrecorded(session, test, turn)]
            coverage["latency_probes"] = coverage.get("latency_probes", 0) + len(pairs)
            return {each.pair: each.value for each in readings if each.value}

        def may_reach(one: Part, other: Part) -> bool:
            # A LID of another subnet would address some unrelated port in this one.
            return one.fabric == other.fabric or session.fleet.hosts[one.host].traits.ports_have_addresses

        session.start_round("short latency probes, to see which ports share a switch")
        hosts = sorted(grouped(parts, lambda part: part.host).values(), key=lambda own: own[0].switch or "")
        found = infer_leaves(list(itertools.chain(*hosts)), probe, at_once=at_once, may_reach=may_reach)
        if found is None:
            return
        is_ethernet = session.fleet.hosts[parts[0].host].traits.ports_have_addresses
        one_switch_us = ONE_ETHERNET_SWITCH_US if is_ethernet else ONE_INFINIBAND_SWITCH_US
        self.may_be_apart = len(hosts) < FEW_HOSTS and (found.nearest_us or 0) > one_switch_us
        if found.spine_groups and not self.may_be_apart:
            self._take(found)
            session.ledger.add(session.layer, self._wrong_declarations())
            name_leaves(parts)

    def _take(self, found: LeafMap) -> None:
        switches, numbers = dict(self.topology.switches), itertools.count(1)
        for number, leaves in enumerate(found.spine_groups.values(), 1):
            known = [switches[part.leaf] for leaf in leaves for part in leaf if part.leaf]
            parents = next((each.parents for each in known if each.parents), [f"inferred spines {number}"])
            for leaf in leaves:
                name = next((part.leaf for part in leaf if part.leaf), None) or f"inferred leaf {next(numbers)}"
                switches.setdefault(name, Switch(name=name, source="latency", parents=parents))
                for part in (part for part in leaf if not part.leaf):
                    part.leaf = name
                    self._session.ledger.details[part.host].setdefault(INFERRED_SWITCHES, {})[part.device] = name
        self.topology = Topology(switches)

    def _wrong_declarations(self) -> Iterator[Finding]:
        """Yield the findings on declared switches that latency contradicts.

        Slurm's may well span leaves, so are ignored.
        """
        switches = self.topology.switches
        found = misplaced(self._parts)
        declared = [part for part in found if part.switch in switches and switches[part.switch].source == "declared"]
        by_host = grouped(declared, lambda part: part.host)
        # Where many are apart, the names stand for more than a leaf, and one finding says so.
        for parts in by_host.values() if len(by_host) <= FEWEST_HOSTS_WITH_UPLINKS else [declared]:
            real = listing(filter(None, map(found.get, parts))) or "another switch"
            yield Finding(
                check=NetworkCheck.CABLING,
                status="warn",
                subject=subjects.host_or_group(hosts_of(parts)),
                summary=(
                    f"gpufabric_switches puts {listing(part.label for part in parts)} on "
                    f"{listing(str(part.switch) for part in parts)}, but latency shows {real}."
                ),
                remedy="Correct gpufabric_switches, or move the cables. This run went by the latency.",
                fault_kind="configuration",
            )


def _turns(pairs: Sequence[Pair], at_once: int) -> Iterator[list[Pair]]:
    while pairs:
        counts, turn, left_over = Counter[str](), [], []
        for source, target in pairs:
            if counts[source.host] < at_once and counts[target.host] < at_once:
                counts[source.host] += 1
                counts[target.host] += 1
                turn.append((source, target))
            else:
                left_over.append((source, target))
        yield turn
        pairs = left_over
