"""Read a route from ibtracert, of infiniband-diags."""

from __future__ import annotations

import re

from .._model.cabling import Hop
from .smpquery import switch_name

# The first number is the port by which the packet left the node before this one.
STEP = re.compile(
    r'^\[(\d{1,3})\] -> (\w+) port \{(0x[0-9a-f]+)\}\[(\d{1,3})\] lid (\d{1,5})-\d+ "(.*)"$', re.MULTILINE
)


def parse_route(text: str) -> list[Hop]:
    """Return the switches in the order of the route, or none unless the route arrives at a host."""
    steps = list(STEP.finditer(text))
    if not steps or steps[-1][2] != "ca" or any(step[2] != "switch" for step in steps[:-1]):
        return []
    # A route that lacks a step would join two switches that have no cable between them.
    if len(steps) != text.count(" -> "):
        return []
    hops = []
    for step, following in zip(steps, steps[1:]):
        hop = Hop(
            identity=step[3],
            name=switch_name(step[6]),
            lid=int(step[5]),
            entry_port=int(step[4]),
            exit_port=int(following[1]),
        )
        hops.append(hop)
    return hops
