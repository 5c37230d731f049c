"""The command lines of perftest and iperf3, and the figures in their output."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from ....module_utils._model.jobs import PORT, Command, Job
from ..._core import subjects
from ..._core.checks.run import RunCheck
from ..._core.findings import Finding
from ..blame.parts import Part
from ..fleet import Fleet, Host
from ..limits import Hardware
from ..run.flows import FlowTest


class Tools(NamedTuple):
    bandwidth: str
    latency: str


class Writes(NamedTuple):
    size_bytes: int
    queue_pairs: int

    @property
    def arguments(self) -> list[str]:
        return ["-s", str(self.size_bytes), "-q", str(self.queue_pairs)]

    def spread_over(self, queue_pairs: int) -> Writes:
        """Return the same total size over more queue pairs. Each has a buffer, and more memory would measure DRAM."""
        return Writes(self.size_bytes * self.queue_pairs // queue_pairs, queue_pairs)


HARDWARE_WRITES = Writes(size_bytes=2**20, queue_pairs=4)
# With 64 queue pairs, a hash leaves one of four bond members idle only once in twenty million runs.
HASHED_WRITES = HARDWARE_WRITES.spread_over(64)
# A send over SRD is a single packet, of at most 8928 bytes.
SENDS = Writes(size_bytes=8192, queue_pairs=4)
WRITE_TOOLS, SEND_TOOLS = Tools("ib_write_bw", "ib_write_lat"), Tools("ib_send_bw", "ib_send_lat")
LATENCY_BYTES, LATENCY_ITERATIONS = 8, 10000
LATENCY_CONTEXT = {"tool": "perftest", "memory": "host", "size_bytes": LATENCY_BYTES}
# A software device is a thousand times slower. It would not finish in time, and fails when it sends again too soon.
SOFTWARE_WRITES = Writes(size_bytes=2**16, queue_pairs=1)
SOFTWARE_PATIENCE = ("-t", "8", "-u", "18")
SOFTWARE_ITERATIONS = 200
# One iperf3 process fills about this much.
GBIT_S_PER_PROCESS = 12.5
MAX_PROCESSES = 16
# Beyond this share of the port's rate the traffic cannot have crossed the link.
IMPOSSIBLE_SHARE = 1.25
# Release 23.07 brought --ipv6-addr.
OLDEST_PERFTEST_FOR_IPV6 = (6, 16)
# The arguments that both ends of a pair get, where neither is a software device.
InHardware = Callable[[Part, Part], list[str]]
# More arguments and environment for one end.
Extra = Callable[[Part], tuple[list[str], dict[str, str]]]


def perftest_tools(host: Host) -> Tools:
    can_write = all(host.traits.can_write(host.ports[rail.name]) for rail in host.working_rails)
    return WRITE_TOOLS if can_write else SEND_TOOLS


def perftest_needs(host: Host) -> list[str]:
    """Return the perftest binaries that the host needs.

    ib_write_bw is always among them, because it tells the version and the options of the whole package.
    """
    return list(dict.fromkeys([WRITE_TOOLS.bandwidth, *perftest_tools(host)]))


def perftest_problem(host: Host) -> Finding | None:
    """Return a finding if perftest is too old for the host's network. It would fail, and a good port get the blame."""
    stated = re.match(r"(\d+)\.(\d+)", host.tools["ib_write_bw"].version or "")
    if not stated:
        return None
    transport = host.traits
    needs = {}
    if perftest_tools(host) is WRITE_TOOLS:
        needs[f"write over {transport.title}"] = transport.oldest_perftest
    if ":" in host.socket.address:
        needs["call its partner over IPv6"] = OLDEST_PERFTEST_FOR_IPV6
    for ability, oldest in needs.items():
        if oldest and (int(stated[1]), int(stated[2])) < oldest:
            return Finding(
                check=RunCheck.TOOL,
                status="fail",
                subject=subjects.Host(host.name),
                summary=f"Its perftest is version {stated.group()}, which cannot {ability}.",
                remedy=f"Install a perftest whose --version says {oldest[0]}.{oldest[1]} or later.",
            )
    return None


def result_context(hardware: Hardware, host: Host, part: Part, *, memory: str) -> dict[str, Any]:
    """Return the context of a port's result. Equal contexts are one dict, which a large cluster's results share."""
    return _result_context(_writes_of(hardware, host, part), memory)


def _writes_of(hardware: Hardware, host: Host, part: Part) -> Writes:
    port = host.ports[str(part.device)]
    if port.pci is None:
        return SOFTWARE_WRITES
    if not host.traits.can_write(port):
        return SENDS
    return HASHED_WRITES if hardware.has_several_links(host, host.rails_by_name[port.name]) else HARDWARE_WRITES


@functools.cache
def _result_context(writes: Writes, memory: str) -> dict[str, Any]:
    return {"tool": "perftest", "memory": memory, **writes._asdict()}


def write_bandwidth(
    fleet: Fleet,
    hardware: Hardware,
    name: str,
    extra: Extra | None = None,
    *,
    queue_pairs: int | None = None,
    brief_seconds: int | None = None,
) -> FlowTest:
    duration = ["-D", str(brief_seconds or fleet.options.seconds), "--report_gbits"]

    def in_hardware(*pair: Part) -> list[str]:
        wanted = [_writes_of(hardware, fleet.hosts[part.host], part) for part in pair]
        writes = max(wanted, key=lambda each: each.queue_pairs)
        if queue_pairs and queue_pairs > writes.queue_pairs:
            writes = SENDS._replace(queue_pairs=queue_pairs) if writes is SENDS else writes.spread_over(queue_pairs)
        return [*writes.arguments, *duration]

    jobs = _perftest_jobs(
        fleet,
        latency=False,
        in_hardware=in_hardware,
        in_software=[*SOFTWARE_WRITES.arguments, *SOFTWARE_PATIENCE, *duration],
        extra=extra,
    )

    @functools.cache
    def top_rate(part: Part) -> float | None:
        host = fleet.hosts[part.host]
        return hardware.top_rate(host, host.rails_by_name[str(part.device)])

    def figure(source: Part, tables: list[Any]) -> tuple[float, dict[str, Any]]:
        value = _cell(tables, "average_gbit_s")
        rate = top_rate(source)
        if rate and value > IMPOSSIBLE_SHARE * rate:
            raise ValueError(
                f"{value:g} Gb/s is more than a {rate:.0f} Gb/s adapter can carry, so it did not cross the link"
            )
        return value, {}

    return FlowTest(name, "Gb/s", jobs, figure, is_brief=bool(brief_seconds))


def write_latency(fleet: Fleet) -> FlowTest:
    size = ["-s", str(LATENCY_BYTES), "-n"]
    jobs = _perftest_jobs(
        fleet,
        latency=True,
        in_hardware=lambda *_: [*size, str(LATENCY_ITERATIONS)],
        in_software=[*size, str(SOFTWARE_ITERATIONS)],
    )

    def figure(_source: Part, tables: list[Any]) -> tuple[float, dict[str, Any]]:
        return _cell(tables, "average_us"), {"p99_us": _cell(tables, "p99_us")}

    return FlowTest("write_latency", "us", jobs, figure)


def tcp_bandwidth(fleet: Fleet, hardware: Hardware, *, brief_seconds: int | None = None) -> FlowTest:
    # A full run leaves out its first second, in which TCP finds its rate.
    duration = (
        ["--time", str(brief_seconds)] if brief_seconds else ["--time", str(fleet.options.seconds), "--omit", "1"]
    )

    def jobs(source: Part, target: Part) -> list[Job]:
        sender, receiver = fleet.hosts[source.host], fleet.hosts[target.host]
        seconds = fleet.options.timeout_seconds
        serving = ["--server", "--one-off", "--bind", receiver.socket.address, "--port", PORT]
        sending = ["--client", receiver.socket.address, "--port", PORT, "--json"]
        sending += [*duration, "--connect-timeout", "10000"]
        job = Job(
            Command(sender.name, "iperf3", sending, seconds, "iperf3", _cpus(sender, sender.socket.pci_address)),
            Command(receiver.name, "iperf3", serving, 2 * seconds, None, _cpus(receiver, receiver.socket.pci_address)),
        )
        return [job] * min(tcp_processes(host, hardware) for host in (sender, receiver))

    def figure(_source: Part, results: list[Any]) -> tuple[float, dict[str, Any]]:
        counts = [each["retransmits"] for each in results]
        retransmits = None if None in counts else sum(counts)
        return round(sum(each["gbit_s"] for each in results), 6), {"retransmits": retransmits}

    return FlowTest("tcp_bandwidth", "Gb/s", jobs, figure, is_brief=bool(brief_seconds))


def tcp_processes(host: Host, hardware: Hardware) -> int:
    # A link of unknown speed is a virtual one, which can be very fast.
    wanted = math.ceil((hardware.speed(host) or 100) / GBIT_S_PER_PROCESS)
    return min(wanted, MAX_PROCESSES, host.seen.cpu_count)


class _End(NamedTuple):
    """What one port brings to each of its perftest runs."""

    address: str
    tools: Tools
    in_hardware: bool
    arguments: list[str]
    cpus: str | None
    environment: dict[str, str]


def _perftest_jobs(
    fleet: Fleet, *, latency: bool, in_hardware: InHardware, in_software: list[str], extra: Extra | None = None
) -> Callable[[Part, Part], list[Job]]:
    # A first CUDA call can take many seconds.
    seconds = fleet.options.timeout_seconds * (2 if extra else 1)

    @functools.cache
    def network_arguments(host: Host, gid_index: int | None) -> list[str]:
        # With another traffic class or partition than jobs use, it would measure another network.
        settings = host.settings | host.options.job_environment
        return host.traits.perftest_arguments(settings=settings, gid_index=gid_index, latency=latency)

    @functools.cache
    def end_of(part: Part) -> _End:
        host = fleet.hosts[part.host]
        return _end(host, part, network_arguments(host, host.rails_by_name[str(part.device)].gid_index), extra)

    def jobs(source: Part, target: Part) -> list[Job]:
        near, far = end_of(source), end_of(target)
        tool = near.tools.latency if latency else near.tools.bandwidth
        shared = in_hardware(source, target) if near.in_hardware and far.in_hardware else in_software
        shared = [*shared, "--ipv6-addr"] if ":" in far.address else shared
        sending, serving = [*near.arguments, *shared, far.address], far.arguments + shared
        client = Command(source.host, tool, sending, seconds, "perftest", near.cpus, near.environment)
        return [Job(client, Command(target.host, tool, serving, 2 * seconds, None, far.cpus, far.environment))]

    return jobs


def _end(host: Host, part: Part, network_arguments: list[str], extra: Extra | None) -> _End:
    port = host.ports[str(part.device)]
    more, environment = extra(part) if extra else ([], {})
    arguments = ["-d", port.device, "-i", str(port.port), "-p", PORT, "-F", *network_arguments, *more]
    cpus = _cpus(host, port.pci.address) if port.pci else None
    return _End(host.socket.address, perftest_tools(host), port.pci is not None, arguments, cpus, environment)


def _cpus(host: Host, pci_address: str | None) -> str | None:
    return host.seen.near_cpus.get(pci_address or "")


def _cell(tables: list[Any], name: str) -> float:
    value = tables[0]["rows"][-1][name]
    if value is None:
        raise ValueError(f"perftest's table has no column for {name}")
    return float(value)
