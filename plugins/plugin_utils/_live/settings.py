"""Compare each rank's NCCL settings with the plan and with the other ranks."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ...module_utils._parsers.nccl_log_host import SHARED_SETTINGS
from .._core import subjects
from .._core.checks.live import LiveCheck
from .._core.findings import Finding
from .._core.nccl_conf import list_selects
from .._core.nccl_settings import disables_rdma
from .._core.vocabulary import Status
from .._core.words import counted, in_order, listing
from .._diagnose.fault import ranks_in_words
from .._diagnose.waiting.ras import Process
from .job import Job
from .watched import WatchedHost

# Ranks that differ in one of these cannot connect, or all run at the pace of the slower path.
MUST_MATCH = (*SHARED_SETTINGS, "NCCL_P2P_DISABLE", "NCCL_SHM_DISABLE", "NCCL_NET_GDR_LEVEL", "NCCL_NVLS_ENABLE")
# These name a host's own devices and files, or only steer the log.
MAY_DIFFER = re.compile(r"_DEBUG|_FILE$|_DIR$|_PATH$|_IFNAME$|_HCA$|_GID_INDEX$|_ADDR$|_HOSTID$|_COMM_ID$")
SWITCHES_OFF_RDMA = ("NCCL_IB_DISABLE", "NCCL_NET")
WHERE_TO_LOOK = "Look in the launcher's environment, the job's script and ~/.nccl.conf, then start the job again."
Settings = Mapping[str, str]


class Departure(NamedTuple):
    status: Status
    name: str
    # This completes the sentence "Rank 3 has NAME=VALUE, ...".
    consequence: str


def settings_findings(job: Job) -> Iterator[Finding]:
    is_listed = bool(job.later and job.later.lists_every_rank)
    readable = {process.node for process, rank in job.processes.items() if rank.settings is not None}
    # Without RAS's list, a job may go on in ranks that we cannot read.
    may_have_more_hosts = not is_listed and len(readable) < len(job.hosts)
    for team in job.teams:
        settings = {}
        for process in sorted(team & job.processes.keys()):
            if (own := job.processes[process].settings) is not None:
                settings[process] = own
        spans_hosts = may_have_more_hosts or len({process.node for process in team}) > 1
        yield from _team_findings(job, settings, spans_hosts=spans_hosts, is_one_job=job.is_one_job(team))


def _team_findings(
    job: Job, settings: Mapping[Process, Settings], *, spans_hosts: bool, is_one_job: bool
) -> Iterator[Finding]:
    names = {name for own in settings.values() for name in own if not MAY_DIFFER.search(name)}
    values = {name: Counter(own.get(name) for own in settings.values()) for name in sorted(names)}
    others_use_rdma = not all(map(disables_rdma, settings.values()))
    alike: dict[tuple[Departure, str | None], list[Process]] = defaultdict(list)
    for process, own in settings.items():
        host = job.hosts[process.node]
        # The gravest departure of each setting comes first.
        departures = [
            *(_from_the_fabric(host, own, others_use_rdma=others_use_rdma) if spans_hosts else ()),
            *_from_the_others(own, values, is_one_job=is_one_job),
            *_from_the_plan(host, own),
        ]
        for name in dict.fromkeys(departure.name for departure in departures):
            first = next(departure for departure in departures if departure.name == name)
            alike[first, own.get(name)].append(process)
    for (departure, value), processes in alike.items():
        yield _finding(job, departure, value, processes)


def _from_the_fabric(host: WatchedHost, own: Settings, *, others_use_rdma: bool) -> Iterator[Departure]:
    planned = host.first.surroundings.planned
    active = [port.rdma for port in host.ports if port.rdma and port.rdma.state == "ACTIVE"]
    if disables_rdma(own):
        name = next(name for name in SWITCHES_OFF_RDMA if name in own and disables_rdma({name: own[name]}))
        # On EFA, NCCL_IB_DISABLE leaves libfabric's plugin alone.
        has_effect = name == "NCCL_NET" or any(port.link_layer in ("InfiniBand", "Ethernet") for port in active)
        if active and has_effect and (others_use_rdma or not disables_rdma(planned)):
            yield Departure("fail", name, "which turns RDMA off on a host that has it, so its data goes over TCP")
        return
    if not active or "NCCL_IB_HCA" not in own:
        return
    taken = [port for port in active if list_selects(own["NCCL_IB_HCA"], port.device, str(port.port))]
    if not taken:
        yield Departure("fail", "NCCL_IB_HCA", "which selects no active RDMA port, so its data goes over TCP")
    elif "NCCL_IB_HCA" in planned:
        meant = [port for port in active if list_selects(planned["NCCL_IB_HCA"], port.device, str(port.port))]
        if taken != meant:
            names = listing(port.name for port in taken), listing(port.name for port in meant)
            yield Departure("warn", "NCCL_IB_HCA", "which selects {} where the plan has {}".format(*names))


def _from_the_others(
    own: Settings, values: Mapping[str, Counter[str | None]], *, is_one_job: bool
) -> Iterator[Departure]:
    for name, counts in values.items():
        if len(counts) == 1:
            continue
        # In a tie, the ranks that leave the setting unset count as the usual ones.
        usual = max(counts, key=lambda value: (counts[value], value is None))
        if own.get(name) != usual and not _means_the_same(name, own.get(name), usual):
            theirs = "it unset" if usual is None else usual
            status: Status = "fail" if is_one_job and name in MUST_MATCH else "warn"
            yield Departure(status, name, f"unlike {counted(counts[usual], 'other rank')} with {theirs}")


def _means_the_same(name: str, one: str | None, other: str | None) -> bool:
    default = "0" if name.endswith("_DISABLE") else ""
    return (one or default).lower() == (other or default).lower()


def _from_the_plan(host: WatchedHost, own: Settings) -> Iterator[Departure]:
    for name, planned in host.first.surroundings.planned.items():
        if name == "NCCL_SOCKET_IFNAME" and name in own:
            differs = not list_selects(own[name], planned.lstrip("=").split(",")[0]) and own[name] != planned
        elif name == "NCCL_IB_HCA":
            # Other words can select the same ports, which the check against the fabric has compared.
            differs = name not in own
        else:
            differs = not name.startswith("NCCL_DEBUG") and not _means_the_same(name, own.get(name), planned)
        if differs:
            yield Departure("warn", name, f"where the plan has {planned}")


def _finding(job: Job, departure: Departure, value: str | None, processes: list[Process]) -> Finding:
    ranks = sorted(job.numbers[process] for process in processes if process in job.numbers)
    hosts = in_order(process.node for process in processes)
    who = ranks_in_words(ranks)
    if len(ranks) < len(processes):
        who = f"process {processes[0].pid}" if len(processes) == 1 else counted(len(processes), "rank")
    setting = f"no {departure.name}" if value is None else f"{departure.name}={value}"
    verb = "runs" if len(processes) == 1 else "run"
    return Finding(
        check=LiveCheck.RANK_SETTINGS,
        status=departure.status,
        subject=subjects.host_or_group(hosts),
        summary=f"On {listing(hosts)}, {who} {verb} with {setting}, {departure.consequence}.",
        remedy=WHERE_TO_LOOK if value is not None else f"Give the job's container the host's settings. {WHERE_TO_LOOK}",
        ranks=ranks,
    )
