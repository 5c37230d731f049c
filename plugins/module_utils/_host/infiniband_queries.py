"""Ask InfiniBand switches about themselves. The queries only read, and go two hops or to the subnet manager."""

from __future__ import annotations

import time

from .._model.cabling import Neighbour, Uplink
from .._parsers.smpquery import counts_in, link_rate_gbit_s, parse_fields, switch_name
from .._system.process import run

ANSWER_MILLISECONDS = 100
QUERY_SECONDS = 2


class NoAnswerError(Exception):
    """A switch did not answer. That is usual in a cloud, which drops its tenants' management packets."""


class ManagementPort:
    """A port of this node, through which the queries leave."""

    def __init__(self, device: str, port: int, deadline: float) -> None:
        self._command = ["smpquery", "-C", device, "-P", str(port), "-t", str(ANSWER_MILLISECONDS)]
        self._to_leaf = f"0,{port}"
        self._deadline = deadline

    def leaf(self) -> Neighbour | None:
        """Return the switch that the port is cabled to, or None where the cable leads straight to another host."""
        return self._switch_at(self._to_leaf)

    def port_guid_at(self, lid: int) -> str:
        return self._ask("PortGuid", "nodeinfo", str(lid))["PortGuid"]

    def uplinks(self, host_ports: list[int]) -> list[Uplink]:
        """Return the leaf's active links to other switches."""
        port_count = counts_in(self._ask("NumPorts", "-D", "nodeinfo", self._to_leaf)).get("NumPorts")
        if port_count is None:
            raise NoAnswerError
        uplinks = []
        for number in range(1, port_count + 1):
            if number in host_ports:
                continue
            link = self._ask("LinkState", "-D", "portinfo", self._to_leaf, str(number))
            if link["LinkState"] == "Active" and (switch := self._switch_at(f"{self._to_leaf},{number}")):
                uplinks.append(Uplink(switch=switch, rate_gbit_s=link_rate_gbit_s(link)))
        return uplinks

    def _switch_at(self, route: str) -> Neighbour | None:
        node = self._ask("Guid", "-D", "nodeinfo", route)
        if node.get("NodeType") != "Switch":
            return None
        description = self._ask("Node Description", "-D", "nodedesc", route)["Node Description"]
        # LocalPort is the one by which the query came in.
        return Neighbour(identity=node["Guid"], name=switch_name(description), port=node.get("LocalPort"))

    def _ask(self, needed_field: str, *arguments: str) -> dict[str, str]:
        if time.monotonic() > self._deadline:
            raise NoAnswerError
        answer = run([*self._command, *arguments], QUERY_SECONDS)
        fields = parse_fields(answer.stdout)
        if not answer.ok or needed_field not in fields:
            raise NoAnswerError
        return fields
