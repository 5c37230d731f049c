"""Have the hosts' agents ask InfiniBand's switches for routes and counters. The queries only read."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from .....module_utils._model.cabling import Hop, PortLoad
from .....module_utils._model.jobs import Command
from ...._core.records import load
from ...._core.topology import Topology
from ...._plan.switches.cabling import plain_name
from ...blame.parts import Pair, Part
from ...blame.uplinks.routes import Link
from ...run.session import Session

# So many hosts ask at a time, since a switch drops the management packets that it cannot keep up with.
QUERIES_AT_ONCE = 64


class SwitchQueries:
    def __init__(self, session: Session, topology: Topology) -> None:
        self._session = session
        self._names = {switch.identity: name for name, switch in topology.switches.items() if switch.identity}

    def routes(self, pairs: Sequence[Pair]) -> dict[Pair, list[Hop]]:
        parts = list(dict.fromkeys(part for pair in pairs for part in pair))
        lids = dict(zip(parts, self._session.ask(self._question(part, "port_lid") for part in parts)))
        # A LID of another subnet would address some unrelated port in this one.
        asked = [pair for pair in pairs if all(lids[end].parsed for end in pair) and pair[0].fabric == pair[1].fabric]
        routes: dict[Pair, list[Hop]] = {}
        for start in range(0, len(asked), QUERIES_AT_ONCE):
            batch = asked[start : start + QUERIES_AT_ONCE]
            questions = [self._question(pair[0], "switch_route", *(lids[end].parsed for end in pair)) for pair in batch]
            for pair, answer in zip(batch, self._session.ask(questions)):
                if answer.parsed:
                    routes[pair] = [self._named(load(Hop, hop)) for hop in answer.parsed]
            if not routes:
                break
        return routes

    def loads(self, links: Mapping[Link, Part]) -> dict[Link, PortLoad]:
        questions = (self._question(part, "switch_port", link.lid, link.port) for link, part in links.items())
        answers = zip(links, self._session.ask(questions))
        return {link: load(PortLoad, answer.parsed) for link, answer in answers if answer.parsed}

    def _question(self, part: Part, name: str, *numbers: int) -> Command:
        port = self._session.fleet.hosts[part.host].ports[str(part.device)]
        return Command(part.host, name, [port.device, *map(str, (port.port, *numbers))])

    def _named(self, hop: Hop) -> Hop:
        return replace(hop, name=self._names.get(hop.identity) or plain_name(hop.name) or hop.identity)
