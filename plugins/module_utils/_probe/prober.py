"""Dial peers' listeners, many at once, and say why each failure failed."""

from __future__ import annotations

import errno
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from .._model.survey import Probe, ProbeResult, Silence
from .._system.netlink import Neighbour, NoRouteError, look_up_route, open_netlink, read_neighbours
from .handshake import MESSAGE_BYTES, bound_socket, message, tcp_socket

# This is well under the usual limit of 1,024 open files.
PARALLEL_PROBES = 192


class Failure(NamedTuple):
    text: str
    silence: Silence


CONNECT_FAILURES = {
    errno.ECONNREFUSED: Failure("connection refused", "refused"),
    errno.EHOSTUNREACH: Failure("no route to host", "unanswered"),
    errno.ENETUNREACH: Failure("network unreachable", "unanswered"),
}
NO_ANSWER = Failure("no answer", "unanswered")
STRANGER = Failure("something other than that host answered", "broken")
BLACK_HOLE = Failure("connected, but full-size packets were lost: compare the MTUs", "broken")


def probe_peers(probes: Sequence[Probe], seconds: float) -> list[ProbeResult]:
    with ThreadPoolExecutor(PARALLEL_PROBES) as pool:
        failures = list(pool.map(lambda probe: dial(probe, seconds), probes))
    results = []
    with open_netlink() as netlink:
        neighbours = read_neighbours(netlink) if any(probe.source_address for probe in probes) else []
        for probe, failure in zip(probes, failures):
            if probe.source_address:
                results.append(_rail_result(probe, failure, neighbours))
            else:
                results.append(_socket_result(netlink, probe, failure))
    return results


def _socket_result(netlink: Any, probe: Probe, failure: Failure | None) -> ProbeResult:
    if failure:
        return ProbeResult(probe.address, error=failure.text)
    try:
        return ProbeResult(probe.address, leaves_by=look_up_route(netlink, probe.address).interfaces[0])
    except NoRouteError as lost:
        return ProbeResult(probe.address, error=str(lost))


def _rail_result(probe: Probe, failure: Failure | None, neighbours: Sequence[Neighbour]) -> ProbeResult:
    learnt = {each.interface: each.mac for each in neighbours if each.address == probe.address and each.mac}
    if failure is None:
        return ProbeResult(probe.address, probe.source_address, neighbours=learnt)
    on_link = [each for each in neighbours if each.interface == probe.source_interface]
    # A routed peer has no entry, and its gateway has one.
    next_hops = [each for each in on_link if each.address == probe.address] or on_link
    # A firewall lets ARP through, and RoCE cannot do without it.
    if next_hops and not any(each.mac for each in next_hops):
        failure = Failure(f"{failure.text}, and ARP gets no answer", "broken")
    return ProbeResult(probe.address, probe.source_address, failure.text, silence=failure.silence, neighbours=learnt)


def dial(probe: Probe, seconds: float) -> Failure | None:
    """Dial a listener. Return the failure, or None when the expected host answered."""
    connected = False
    try:
        # NCCL never binds its outgoing TCP sockets.
        source = probe.source_address
        with bound_socket(source, probe.source_interface) if source else tcp_socket(probe.address) as connection:
            connection.settimeout(seconds)
            connection.connect((probe.address, probe.port))
            connected = True
            connection.sendall(message(probe.token, "ask"))
            with connection.makefile("rb") as stream:
                return None if stream.read(MESSAGE_BYTES) == message(probe.token, "answer") else STRANGER
    except OSError as error:
        if error.errno in (None, errno.ETIMEDOUT):
            return BLACK_HOLE if connected else NO_ANSWER
        if connected:
            return STRANGER
        return CONNECT_FAILURES.get(error.errno or 0) or Failure(str(error.strerror).lower(), "unanswered")
