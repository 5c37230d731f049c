"""The job as a whole: its ranks, where each runs, and whether it moves."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from ...module_utils._model.gpu_activity import GpuActivity
from ...module_utils._model.live import RankProcess
from ...module_utils._model.ranks import RasReport
from .._diagnose.waiting.ras import Process, has_moved, job_ranks, process_of
from .watched import Port, WatchedHost

# Keep-alives and storage's housekeeping stay far below this.
FLOWING_GBIT_S = 0.05


@dataclass(frozen=True, kw_only=True)
class Job:
    hosts: Mapping[str, WatchedHost]
    # The RAS reports, with hosts' names in place of addresses. Each is None where RAS did not answer.
    earlier: RasReport | None = None
    later: RasReport | None = None
    # This is set in one of the `parts`, whose hosts may also run other jobs.
    only: frozenset[Process] | None = None

    @cached_property
    def processes(self) -> dict[Process, RankProcess]:
        every = {Process(name, pid): rank for name, host in self.hosts.items() for pid, rank in host.ranks.items()}
        return {process: rank for process, rank in every.items() if self.only is None or process in self.only}

    @cached_property
    def parts(self) -> list[Job]:
        """Give each of the jobs on these hosts a view of its own, so that one that moves hides none that hangs."""
        known = [team for team in self.teams if self.is_one_job(team)]
        return [self._part(team) for team in known] if len(known) > 1 else [self]

    def is_one_job(self, team: set[Process]) -> bool:
        """Tell whether RAS or a launcher's numbers show that these processes belong together."""
        if not team.isdisjoint(self._listed):
            return True
        return all(self.processes[process].rank is not None for process in team)

    @cached_property
    def teams(self) -> list[set[Process]]:
        return find_teams(self.later or self.earlier, self.processes)

    @cached_property
    def numbers(self) -> dict[Process, int]:
        return rank_numbers(self.later or self.earlier, self.processes)

    @cached_property
    def has_launched(self) -> bool | None:
        """Return whether any rank launched a collective, or None where RAS does not tell."""
        return has_moved(self.earlier, self.later) if self.earlier and self.later else None

    @cached_property
    def ports(self) -> list[Port]:
        return [port for host in self.hosts.values() for port in host.ports]

    @cached_property
    def data_ports(self) -> list[Port]:
        """Return the ports that carry the job's data.

        Where there is RDMA, other interfaces carry logins and storage.
        """
        return [port for port in self.ports if port.rdma and port.rdma.state == "ACTIVE"] or self.ports

    @property
    def has_traffic(self) -> bool:
        return any(port.gbit_s >= FLOWING_GBIT_S for port in self.data_ports)

    def gpu_of(self, process: Process) -> GpuActivity | None:
        host = self.hosts.get(process.node)
        for before, gpu in host.gpus if host else ():
            if process.pid in (*before.pids, *gpu.pids) or gpu.index == self._gpu_indexes.get(process):
                return gpu
        return None

    def ranks_on(self, host: str, gpu_address: str | None = None) -> list[int]:
        ranks = []
        for process in self._processes_by_host.get(host, ()):
            gpu = self.gpu_of(process)
            if gpu_address is None or (gpu and gpu.address == gpu_address):
                ranks.append(self.numbers[process])
        return sorted(ranks)

    def _part(self, team: set[Process]) -> Job:
        def own(report: RasReport | None) -> RasReport | None:
            # RAS's text does not say whose counts have moved.
            if not (report and report.lists_every_rank) or team.isdisjoint(self._listed):
                return None
            communicators = [each for each in report.communicators if each.ranks and process_of(each.ranks[0]) in team]
            return replace(report, communicators=communicators)

        names = sorted({process.node for process in team} & self.hosts.keys())
        hosts = {name: self.hosts[name] for name in names}
        return Job(hosts=hosts, earlier=own(self.earlier), later=own(self.later), only=frozenset(team))

    @cached_property
    def _listed(self) -> set[Process]:
        report = self.later or self.earlier
        communicators = report.communicators if report and report.lists_every_rank else []
        return {process_of(rank) for communicator in communicators for rank in communicator.ranks}

    @cached_property
    def _processes_by_host(self) -> dict[str, list[Process]]:
        by_host: dict[str, list[Process]] = {}
        for process in self.numbers:
            by_host.setdefault(process.node, []).append(process)
        return by_host

    @cached_property
    def _gpu_indexes(self) -> dict[Process, int | None]:
        """Return the index of each process's GPU, from the driver if possible.

        RAS numbers a GPU among those that its process sees, which in a container are not all of the host's.
        """
        indexes = {}
        for report in filter(None, (self.earlier, self.later)):
            for communicator in report.communicators:
                indexes.update({process_of(rank): rank.gpu for rank in communicator.ranks})
        for name, host in self.hosts.items():
            for _, gpu in host.gpus:
                indexes.update({Process(name, pid): gpu.index for pid in gpu.pids})
        return indexes


def find_teams(report: RasReport | None, processes: Mapping[Process, RankProcess]) -> list[set[Process]]:
    """Return the sets of processes that communicators join, since several jobs may share the hosts."""
    teams: list[set[Process]] = []
    for communicator in report.communicators if report and report.lists_every_rank else ():
        joined = set(map(process_of, communicator.ranks))
        touched = [team for team in teams if not team.isdisjoint(joined)]
        teams = [team for team in teams if not any(team is each for each in touched)]
        largest = max(touched, key=len, default=joined)
        largest.update(joined, *(team for team in touched if team is not largest))
        teams.append(largest)
    rest = set(processes).difference(*teams)
    # A process without a rank beside those that have one is a tool, such as a server for MPS.
    numbered = {process for process in rest if processes[process].rank is not None}
    return [team for team in (*teams, *_by_launcher(numbered, processes), rest - numbered) if team]


def _by_launcher(numbered: set[Process], processes: Mapping[Process, RankProcess]) -> list[set[Process]]:
    """Split the processes into jobs only where a number repeats, because one job's variables can differ by host."""
    if len({processes[process].rank for process in numbered}) == len(numbered):
        return [numbered]
    by_mark: dict[str | None, set[Process]] = defaultdict(set)
    for process in sorted(numbered):
        by_mark[processes[process].job_mark].add(process)
    jobs = []
    for alike in by_mark.values():
        # The ranks of one host may all inherit their launcher's number, but no two hosts of a job have the same.
        places = {(processes[process].rank, process.node) for process in alike}
        if len({rank for rank, _ in places}) == len(places):
            jobs.append(alike)
            continue
        by_host: dict[str, set[Process]] = defaultdict(set)
        for process in sorted(alike):
            by_host[process.node].add(process)
        jobs += by_host.values()
    return jobs


def rank_numbers(report: RasReport | None, processes: Mapping[Process, RankProcess]) -> dict[Process, int]:
    """Return each process's rank, from the whole job's communicator or else from the launcher if it is unique."""
    numbers: dict[Process, int] = {}
    for team in find_teams(report, processes):
        given = {process: processes[process].rank for process in team if process in processes}
        bearers = Counter(given.values())
        numbers |= {process: rank for process, rank in given.items() if rank is not None and bearers[rank] == 1}
        if report and report.lists_every_rank:
            own = [each for each in report.communicators if each.ranks and process_of(each.ranks[0]) in team]
            numbers |= job_ranks(RasReport(own, lists_every_rank=True))
    return numbers
