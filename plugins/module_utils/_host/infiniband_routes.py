"""Ask InfiniBand switches for a route, and for a port's counters. Nothing is changed, and no counter is reset."""

from __future__ import annotations

import time
from pathlib import Path

from .._model.cabling import Hop, PortLoad
from .._parsers.ibtracert import parse_route
from .._parsers.smpquery import counts_in, parse_fields
from .._system.process import run
from .._system.sysfs import read_text
from .infiniband_queries import ANSWER_MILLISECONDS

QUERY_SECONDS = 5
WATCH_SECONDS = 1
DATA_COUNTERS = ("PortXmitData", "PortRcvData")
# The data counters count words of four bytes.
BITS_IN_A_WORD = 32
ERROR_COUNTERS = (
    "SymbolErrorCounter",
    "LinkErrorRecoveryCounter",
    "LinkDownedCounter",
    "PortRcvErrors",
    "LocalLinkIntegrityErrors",
)


def read_lid(device: str, port: str) -> int | None:
    text = read_text(Path("/sys/class/infiniband", device, "ports", port, "lid"))
    return int(text, 16) or None if text else None


def trace_route(device: str, port: str, source_lid: str, target_lid: str) -> list[Hop]:
    return parse_route(_ask("ibtracert", device, port, source_lid, target_lid))


def read_port_load(device: str, port: str, switch_lid: str, switch_port: str) -> PortLoad | None:
    """Measure a switch port's traffic.

    Return None if the switch does not answer, or its counters are cleared meanwhile.
    """

    def counters(*options: str) -> dict[str, int]:
        return counts_in(parse_fields(_ask("perfquery", device, port, *options, switch_lid, switch_port)))

    # The plain data counters have 32 bits, and stand still once they are full.
    before, start = counters("--extended"), time.monotonic()
    if not all(name in before for name in DATA_COUNTERS):
        return None
    time.sleep(WATCH_SECONDS)
    after, seconds = counters("--extended"), time.monotonic() - start
    rises = [after.get(name, -1) - before[name] for name in DATA_COUNTERS]
    if min(rises) < 0:
        return None
    errors = {name: count for name, count in counters().items() if name in ERROR_COUNTERS and count}
    return PortLoad(gbit_s=max(rises) * BITS_IN_A_WORD / seconds / 1e9, errors=errors)


def _ask(tool: str, device: str, port: str, *arguments: str) -> str:
    answer = run([tool, "-C", device, "-P", port, "-t", str(ANSWER_MILLISECONDS), *arguments], QUERY_SECONDS)
    return answer.stdout if answer.ok else ""
