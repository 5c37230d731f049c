"""What is wrong with rails that work: their rate, their MTU, their number or the paths between them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ..._core import subjects
from ..._core.checks.network import NetworkCheck
from ..._core.findings import Finding
from ..._core.majority import commonest
from ..._core.vocabulary import Status
from ..._core.words import counted, in_order, listing
from ..cluster import Cluster
from ..switches.cabling import Cabling
from .choice import RailChoice
from .ports import Port


def broken_paths(choice: RailChoice) -> Iterator[Finding]:
    paths = list(choice.reach.broken_paths(choice.rails))
    filtered = [path for path in paths if choice.reach.is_only_filtered(*path)]
    broken = [path for path in paths if not choice.reach.is_only_filtered(*path)]
    if broken:
        yield _path_finding(broken, status="fail", remedy="Check the switches and routes between them.")
    if filtered:
        remedy = "It fails as it does behind a firewall, which RoCE passes. Verification measures the ports with RDMA."
        yield _path_finding(filtered, status="warn", remedy=remedy)


def _path_finding(paths: Sequence[tuple[Port, Port]], *, status: Status, remedy: str) -> Finding:
    source, target = paths[0]
    summary = f"TCP from {source.host} {source.name} does not reach {target.host} {target.name}, though both work."
    if len(paths) > 1:
        summary += f" The same goes for {counted(len(paths) - 1, 'more path')}."
    hosts: set[str] = set()
    for path in paths:
        hosts.update(port.host for port in path)
    return Finding(
        check=NetworkCheck.RDMA_PATH,
        status=status,
        subject=subjects.Path(in_order(hosts)),
        summary=summary,
        remedy=remedy,
    )


def slow_rails(choice: RailChoice, cabling: Cabling) -> Iterator[Finding]:
    """Yield a finding for each rail that is slower than it should be.

    The fastest port of the same model shows what a port should do, however few hosts have that rate.
    """
    rails = [port for port in choice.working_rails if port.kind.rate_gbit_s]
    rails = [port for port in rails if port.traits.states_true_rate(port.facts)]
    fastest: dict[tuple[str, str | None], Port] = {}
    for port in sorted(rails, key=lambda port: -port.kind.rate_gbit_s):
        fastest.setdefault((port.model, port.node.gpu_model), port)
    usual_rate = choice.kind.rate_gbit_s if choice.kind else 0
    for port in rails:
        best = fastest[port.model, port.node.gpu_model]
        if port.kind.rate_gbit_s < best.kind.rate_gbit_s:
            yield _slower_than_its_like(port, best, cabling)
        elif port.kind.rate_gbit_s < usual_rate:
            yield _slower_model(port, usual_rate)


def odd_mtus(choice: RailChoice, cluster: Cluster) -> Iterator[Finding]:
    mtus = {port: port.ip.mtu for port in choice.working_rails if port.ip}
    partners_mtus = [mtu for port, mtu in mtus.items() if port.host in cluster.partners]
    usual = commonest(partners_mtus or mtus.values() or [0])
    for port, mtu in mtus.items():
        if mtu != usual:
            yield Finding(
                check=NetworkCheck.RDMA_MTU,
                status="warn",
                subject=subjects.Port(port.host, port.name),
                summary=f"{port.name} has an MTU of {mtu}, and the other rails have {usual}.",
                remedy="Use one MTU on all rails.",
                measured=mtu,
                limit=usual,
                unit="bytes",
            )


def extra_rails(choice: RailChoice, cluster: Cluster) -> Iterator[Finding]:
    """Warn where the rails outnumber the GPUs unevenly.

    A storage port can pass for a rail if it has their rate and place, and shows no other subnet.
    """
    suspects: dict[str, list[Port]] = {}
    for host in cluster.judged(choice.hosts):
        own = choice.hosts[host]
        gpu_count = len(own.node.survey.gpu.gpus)
        if own.freedom != "fixed" and 0 < gpu_count < own.rail_count and own.rail_count % gpu_count:
            suspects[host] = own.rails
    if not suspects:
        return
    rails = next(iter(suspects.values()))
    gpus = counted(len(rails[0].node.survey.gpu.gpus), "GPU")
    yield Finding(
        check=NetworkCheck.RDMA_EXTRA_RAILS,
        status="warn",
        subject=subjects.Fleet(list(suspects)),
        summary=(
            f"There are {len(rails)} rails for {gpus} on {listing(suspects)}, so some may be storage ports. "
            f"These crowd round the same GPUs: {listing(_crowded(rails))}."
        ),
        remedy="Put storage ports in fabric_plan_exclude_rdma_ports, or name the rails in fabric_plan_rdma_ports.",
    )


def _crowded(rails: Sequence[Port]) -> list[str]:
    """Return the largest groups of rails that share the same nearest GPUs."""
    by_gpus = defaultdict(list)
    for port in rails:
        by_gpus[port.nearest_gpus].append(port.name)
    most = max(map(len, by_gpus.values()))
    crowded = []
    for names in by_gpus.values():
        if len(names) == most:
            crowded += names
    return crowded


def _slower_than_its_like(port: Port, best: Port, cabling: Cabling) -> Finding:
    rate = port.kind.rate_gbit_s
    return Finding(
        check=NetworkCheck.RDMA_PORT_RATE,
        status="fail",
        subject=subjects.Port(port.host, port.name),
        summary=(
            f"{port.name} runs at {rate:g} Gb/s, "
            f"and the same model of adapter at {best.kind.rate_gbit_s:g} ({best.host} {best.name})."
        ),
        remedy=cabling.check_cable(cabling.of_port(port.node, port.facts)),
        measured=rate,
        limit=best.kind.rate_gbit_s,
        unit="Gb/s",
    )


def _slower_model(port: Port, usual_rate: float) -> Finding:
    return Finding(
        check=NetworkCheck.RDMA_PORT_RATE,
        status="warn",
        subject=subjects.Port(port.host, port.name),
        summary=f"{port.name} runs at {port.kind.rate_gbit_s:g} Gb/s, and the other rails at {usual_rate:g}.",
        remedy="It is another model of adapter or machine, and will set the pace of jobs that use it.",
        measured=port.kind.rate_gbit_s,
        limit=usual_rate,
        unit="Gb/s",
    )
