"""Where each rank ran: its GPU, its adapter and its CPUs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from .....module_utils._model.jobs import cpu_set
from .....module_utils._model.pci import DISTANCES
from .....module_utils._parsers.nccl_job import NcclJob, Process
from .....module_utils._parsers.nccl_tests import Rank
from ...._core import subjects
from ...._core.checks.jobs import JobCheck
from ...._core.checks.platform import PlatformCheck
from ...._core.findings import Finding
from ...fleet import Host
from ...run.session import Session
from ..platform.host import MIN_MEMLOCK_BYTES


@dataclass(kw_only=True)
class Placement:
    """A row of `placement` in a host's entry of the report."""

    rank: int
    gpu: str
    nic: str
    nic_from: Literal["log", "topology"]
    distance: str | None
    cpus: str | None
    numa_node: int | None


def note_placement(session: Session, group: Sequence[Host], job: NcclJob) -> None:
    """Record where the ranks ran. The record is from a host's last run, and the findings are from its first."""
    processes = {process.rank: process for process in job.processes}
    by_host = defaultdict(list)
    for rank in job.runs[0].devices:
        by_host[rank.host].append(rank)
    for host in group:
        log, ranks = job.log.hosts.get(host.short_name), by_host[host.short_name]
        placements = [_placement(host, rank, processes.get(rank.rank), log.ports if log else []) for rank in ranks]
        details = session.ledger.details[host.name]
        if "placement" not in details:
            limits = [processes[rank.rank].memlock for rank in ranks if rank.rank in processes]
            session.ledger.add(session.layer, [*_far_ranks(host, placements), *_low_memlock(host, limits)])
        details["placement"] = [vars(placement) for placement in placements]


def _placement(host: Host, rank: Rank, process: Process | None, logged_ports: Sequence[str]) -> Placement:
    position = _gpu_position(host, rank)
    gpu = host.gpu.gpus[position].pci
    numbers = process.devices if process else []
    logged = [port for number, port in enumerate(logged_ports) if number in numbers and port in host.distances]
    nic, distance = _nearest(host, position, logged or host.distances)
    return Placement(
        rank=rank.rank,
        gpu=gpu.address,
        nic=nic,
        nic_from="log" if logged else "topology",
        distance=distance,
        cpus=process.cpus if process else None,
        numa_node=gpu.numa_node,
    )


def _nearest(host: Host, position: int, rails: Iterable[str]) -> tuple[str, str | None]:
    """Return the first of the rails that are nearest to a GPU, and its distance."""
    names = list(rails)
    distances = [host.distances[name][position] for name in names]
    for distance in DISTANCES:
        if distance in distances:
            return names[distances.index(distance)], distance
    return host.socket.interface, None


def _gpu_position(host: Host, rank: Rank) -> int:
    """Return the place of a rank's GPU in the host's list.

    Old builds print only the bus, so their device number is used.
    """
    bus_id = rank.bus_id.lower()
    for position, gpu in enumerate(host.gpu.gpus):
        if gpu.pci.address.startswith(bus_id):
            return position
    numbers = [host.gpu.index_of(gpu) for gpu in host.gpu.gpus]
    return numbers.index(rank.device) if rank.device in numbers else rank.device % len(numbers)


def _far_ranks(host: Host, placements: Sequence[Placement]) -> Iterator[Finding]:
    for each in placements:
        port = host.ports.get(each.nic)
        near = host.seen.near_cpus.get(port.pci.address) if port and port.pci else None
        if each.distance == "SYS":
            problem = f"uses {each.nic}, which is on the other CPU socket"
            remedy = "Give each socket a rail, and check NCCL_TOPO_FILE."
        elif near and each.cpus and cpu_set(near).isdisjoint(cpu_set(each.cpus)):
            problem = f"runs on the CPUs {each.cpus}, and those near {each.nic} are {near}"
            remedy = "Bind it to those, or to none."
        else:
            continue
        yield Finding(
            check=JobCheck.PLACEMENT,
            status="warn",
            subject=subjects.Gpu(host.name, each.gpu),
            summary=f"The rank on the GPU {each.gpu} {problem}.",
            remedy=remedy,
        )


def _low_memlock(host: Host, limits_kib: Sequence[str]) -> Iterator[Finding]:
    # The limit does not bind root, and a container has its own. A tenant's was read before.
    if (
        host.tenancy
        or not host.rails
        or host.seen.job.user == "root"
        or any(tool.prefix for tool in host.tools.values())
    ):
        return
    lowest = min((int(each) * 1024 for each in limits_kib if each.isdigit()), default=MIN_MEMLOCK_BYTES)
    if lowest < MIN_MEMLOCK_BYTES:
        yield Finding(
            check=PlatformCheck.MEMLOCK,
            status="warn",
            subject=subjects.Host(host.name),
            summary=f"A launched rank may lock only {lowest / 2**20:g} MiB, and RDMA registers more.",
            remedy="Provision with the launcher's service in nvidia_peermem_memlock_services, and restart that.",
            measured=lowest,
            limit=MIN_MEMLOCK_BYTES,
            unit="bytes",
        )
