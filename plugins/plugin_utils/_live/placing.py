"""Turn the addresses and process IDs in RAS's reports into the inventory's hosts and their processes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...module_utils._model.live import Look, RasAnswer
from ...module_utils._model.ranks import Communicator, RasRank, RasReport


class Places:
    def __init__(self, looks: Mapping[str, Sequence[Look]]) -> None:
        self._holders: dict[str, set[str]] = defaultdict(set)
        # For each address and process id as the process sees it: the host's id for that process, on each host that has
        # one.
        self._processes: dict[tuple[str, int], dict[str, int]] = defaultdict(dict)
        for host, own in looks.items():
            for look in own:
                self._add(host, look)

    def joined(self, answers: Mapping[str, RasAnswer]) -> RasReport | None:
        """Join the answers into one report of every communicator.

        A rank's `node` becomes its host, where that is known.
        """
        communicators: dict[str, Communicator] = {}
        reports = [(asker, report) for asker, answer in answers.items() for report in answer.reports]
        for asker, report in reports:
            for communicator in report.communicators:
                ranks = [self._placed(rank, asker) for rank in communicator.ranks]
                placed = replace(communicator, ranks=ranks)
                known = communicators.setdefault(communicator.name, placed)
                # A host that is cut off misses all the others, so the view with the most answers counts.
                if _silent(placed) < _silent(known):
                    communicators[communicator.name] = placed
        if not reports:
            return None
        return RasReport(list(communicators.values()), all(report.lists_every_rank for _, report in reports))

    def _add(self, host: str, look: Look) -> None:
        for address in look.addresses:
            self._holders[address].add(host)
        for rank in look.ranks:
            for address in rank.addresses:
                self._holders[address].add(host)
                self._processes[address, rank.own_pid][host] = rank.pid

    def _placed(self, rank: RasRank, asker: str) -> RasRank:
        """Return a rank with its host's name and process id.

        An address that several hosts hold can only be the asker's.
        """
        holders = self._holders.get(rank.node, set())
        host = asker if asker in holders else next(iter(holders), None)
        if host is None or (host != asker and len(holders) > 1):
            return rank
        return replace(rank, node=host, pid=self._processes.get((rank.node, rank.pid), {}).get(host, rank.pid))


def _silent(communicator: Communicator) -> int:
    return sum(rank.state in ("dead", "unresponsive") for rank in communicator.ranks)
