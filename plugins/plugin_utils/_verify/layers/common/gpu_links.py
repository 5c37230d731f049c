"""How the GPUs of each host are joined, and how they should be, as the best of comparable hosts shows."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence

from .....module_utils._model.gpu_links import GpuPair, Interconnect
from ...._core.majority import commonest
from ...fleet import Host
from ...run.session import Session
from .gpu_answers import ask_gpus


class GpuLinks:
    def __init__(self, session: Session, hosts: Sequence[Host]) -> None:
        several = [host for host in hosts if len(host.gpu.gpus) > 1]
        self._found = ask_gpus(session, several, Interconnect)
        link_counts: dict[Hashable, list[int]] = defaultdict(list)
        self._best_rates: dict[Hashable, float] = defaultdict(float)
        pair_counts: dict[Hashable, list[int]] = defaultdict(list)
        for host, found in self._found.items():
            build = _build(host)
            link_counts[build] += map(len, found.link_rates.values())
            self._best_rates[build] = max([self._best_rates[build], *itertools.chain(*found.link_rates.values())])
            for pair in found.pairs:
                pair_counts[build, pair.one, pair.other].append(pair.links)
        self._best_counts = {build: max(counts) for build, counts in link_counts.items() if counts}
        self._usual_counts = {build: commonest(counts) for build, counts in link_counts.items() if counts}
        self._usual_pair_counts = {pair: commonest(counts) for pair, counts in pair_counts.items()}
        self._switched = {host for host, found in self._found.items() if _is_switched(host, found)}

    def of(self, host: Host) -> Interconnect:
        return self._found.get(host) or Interconnect()

    def count(self, host: Host) -> int:
        """Return how many links each of the host's GPUs should have."""
        return host.options.nvlink_count or self._best_counts.get(_build(host), 0)

    def are_optional(self, host: Host) -> bool:
        """Return whether the host may lack links.

        Bridges for PCIe cards are an extra, which most comparable hosts may lack.
        """
        if host.options.nvlink_count or has_fabric(host):
            return False
        return not self._usual_counts.get(_build(host))

    def rate_gbyte_s(self, host: Host) -> float:
        """Return what each link should carry, or 0 where that is unknown."""
        return self._best_rates[_build(host)]

    def gbyte_s(self, host: Host, links: int) -> float:
        return links * self.rate_gbyte_s(host)

    def links_of_pairs(self, host: Host, pairs: Collection[GpuPair]) -> list[int]:
        """Return how many links should join each pair of GPUs. Behind NVSwitches that is all of a GPU's links."""
        if host in self._switched:
            return [self.count(host)] * len(pairs)
        build = _build(host)
        return [max(pair.links, self._usual_pair_counts[build, pair.one, pair.other]) for pair in pairs]

    def node_gbyte_s(self, host: Host) -> float | None:
        """Return one GPU's bandwidth over its links, or None unless the links join all the host's GPUs."""
        neighbours, pairs = defaultdict(set), self.of(host).pairs
        for pair, links in zip(pairs, self.links_of_pairs(host, pairs)):
            if links:
                neighbours[pair.one].add(pair.other)
                neighbours[pair.other].add(pair.one)
        reached = list(neighbours)[:1]
        for gpu in reached:
            reached += neighbours[gpu].difference(reached)
        if not reached or len(reached) < len(host.gpu.gpus):
            return None
        return self.gbyte_s(host, self.count(host)) or None


def has_fabric(host: Host) -> bool:
    """Return whether the host's GPUs are built to reach NVSwitches, in the host or in its rack."""
    return bool(host.seen.nvswitches) or any(gpu.fabric_state for gpu in host.seen.driver.gpus)


def _build(host: Host) -> Hashable:
    return host.gpu_model, len(host.gpu.gpus)


def _is_switched(host: Host, found: Interconnect) -> bool:
    if host.seen.nvswitches:
        return True
    if not found.pairs or not found.link_rates:
        return False
    to_one_peer = commonest(pair.links for pair in found.pairs)
    return to_one_peer > 0 and to_one_peer == commonest(len(rates) for rates in found.link_rates.values())
