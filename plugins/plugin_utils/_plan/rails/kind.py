"""Tell the compute rails from the storage and front-end ports, by what the whole cluster has."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence

from ..._core import transports
from ..sockets.candidates import fastest_link_gbit_s
from .ports import Kind, Port


def is_widespread(working_hosts: int, equipped_hosts: int) -> bool:
    """Return whether ports that work on this many hosts are a rail that the rest lack, and not a few hosts' extras."""
    return 2 * working_hosts >= equipped_hosts or (working_hosts >= 2 and 4 * working_hosts >= equipped_hosts)


def choose_kind(
    ports: Mapping[str, list[Port]],
    required: Sequence[Port],
    works: Callable[[Port], bool] = lambda port: not port.trouble,
) -> Kind | None:
    """Choose the kind of port that the rails are.

    `ports` covers every host that should have rails. `required` are the ports that are named or were configured
    earlier.
    """
    useful_ports: Counter[Kind] = Counter()
    for own in filter(None, ports.values()):
        # A GPU fills one port, so more ports than GPUs add nothing.
        gpu_count = len(own[0].node.survey.gpu.gpus) or 1
        for kind, count in Counter(port.kind for port in own if works(port)).items():
            useful_ports[kind] += min(count, gpu_count)

    def merit(kind: Kind) -> tuple[float, ...]:
        capacity = kind.rate_gbit_s * useful_ports[kind]
        return capacity, -kind.nearness, kind.rate_gbit_s, transports.preference(kind.transport), not kind.front_end

    if required:
        return max({port.kind for port in required if works(port)}, key=merit, default=None)
    return max(_eligible_kinds(ports, works), key=merit, default=None)


def _eligible_kinds(ports: Mapping[str, list[Port]], works: Callable[[Port], bool]) -> set[Kind]:
    shared = _shared_kinds(ports, works)
    kinds = {kind for kind in shared if not kind.front_end}
    if not kinds:
        kinds = {kind for kind in shared if _is_converged(kind, ports)}
    return kinds - {kind for other, kind in itertools.permutations(kinds, 2) if _outclasses(other, kind)}


def _shared_kinds(ports: Mapping[str, list[Port]], works: Callable[[Port], bool]) -> set[Kind]:
    kinds = set()
    equipped_hosts = defaultdict(set)
    working_hosts = defaultdict(set)
    for host, own in ports.items():
        for port in own:
            equipped_hosts[port.kind.transport].add(host)
            if works(port):
                kinds.add(port.kind)
                working_hosts[port.kind.placement].add(host)
    return {
        kind
        for kind in kinds
        if 2 * len(equipped_hosts[kind.transport]) >= len(ports)
        and is_widespread(len(working_hosts[kind.placement]), len(ports))
    }


def _outclasses(first: Kind, second: Kind) -> bool:
    same_transport = first.transport == second.transport
    return same_transport and first.nearness < second.nearness and first.rate_gbit_s >= second.rate_gbit_s


def _is_converged(kind: Kind, ports: Mapping[str, list[Port]]) -> bool:
    """Return whether the port with the default route is the best link of most hosts, and so their data link too."""
    better_off = [own for own in ports.values() if own and _has_better_link(own, kind)]
    return 2 * len(better_off) < len(ports)


def _has_better_link(own: list[Port], kind: Kind) -> bool:
    if any(port.kind.nearness < kind.nearness for port in own):
        return True
    speeds = [fastest_link_gbit_s(own[0].node)]
    speeds += [port.kind.rate_gbit_s for port in own if port.ip or not port.traits.ports_have_addresses]
    return max(speeds) > kind.rate_gbit_s
