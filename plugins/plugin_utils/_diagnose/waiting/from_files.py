"""The faults that RAS's reports and flight-recorder dumps show, when they come as files beside a log."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from ....module_utils._parsers.nccl_log import NcclLog
from ....module_utils._parsers.nccl_log_origins import address_owners
from ..._core import subjects
from ..._core.checks.logs import LogCheck
from ..._core.findings import Finding
from ..._core.words import NAMES_IN_A_SENTENCE, counted, in_order, listing
from ..causes.cause import FIND_THE_RANK, SEE_WHAT_IT_DID, Depth
from ..causes.frameworks import UNEQUAL_COLLECTIVES
from ..fault import Fault
from .flight_recorder import Hold, find_holds, job_size
from .ras import Straggler, find_stragglers, job_ranks


def ras_faults(log: NcclLog) -> Iterator[Fault]:
    if not log.ras:
        return
    later, earlier = log.ras[-1], log.ras[0] if len(log.ras) > 1 else None
    stragglers = find_stragglers(later, earlier)
    if not stragglers:
        return
    owners = address_owners(log.hosts)
    ranks = job_ranks(later, job_size=None if later.lists_every_rank else log.ranks.count)
    hosts = in_order(owners.get(each.process.node, each.process.node) for each in stragglers)
    told = [_told(each, ranks.get(each.process), owners) for each in stragglers[:NAMES_IN_A_SENTENCE]]
    more = f", and {len(stragglers) - len(told)} more" if len(stragglers) > len(told) else ""
    fault = Fault(
        check=LogCheck.RANK_STOPPED,
        depth=Depth.KILLED,
        subject=subjects.host_or_group(hosts),
        summary=f"NCCL's RAS shows that {'; '.join(told)}{more}.",
        remedy=FIND_THE_RANK,
        ranks=tuple(sorted(ranks[each.process] for each in stragglers if each.process in ranks)),
        layer="platform",
    )
    first = stragglers[0]
    if first.kind == "failed":
        # The ranks that lose a peer report an error too.
        fault = replace(fault, depth=Depth.PEER, subject=subjects.Group(hosts))
    elif first.kind not in ("dead", "unresponsive"):
        fault = replace(fault, check=LogCheck.RANK_BEHIND, remedy=SEE_WHAT_IT_DID)
    if first.kind == "circular":
        fault = replace(fault, subject=subjects.Group(hosts), remedy=UNEQUAL_COLLECTIVES.remedy, layer=None)
    if fault.check is LogCheck.RANK_BEHIND and earlier is None:
        fault = replace(fault, remedy=f"Run ncclras again: if the counts move, the job is running. {fault.remedy}")
        # The ranks of a running job are often one operation apart, or out of step with each other.
        if first.lag <= 1 or first.kind == "circular":
            fault = replace(fault, explains=frozenset({LogCheck.WATCHDOG_TIMEOUT, LogCheck.NCCL_LOGGING}))
    yield fault


def _told(straggler: Straggler, rank: int | None, owners: Mapping[str, str]) -> str:
    node, pid = straggler.process
    process = f"process {pid}" if pid else "a process"
    who = process if rank is None else f"rank {rank} ({process})"
    gpu = "" if straggler.gpu is None else f"GPU {straggler.gpu} of "
    return f"{who} on {gpu}{owners.get(node, node)} {straggler.state}"


def dump_faults(log: NcclLog) -> Iterator[Fault]:
    if not log.dumps:
        return
    holds = find_holds(log.dumps)
    size = job_size(log.dumps)
    rank_hosts = log.ranks.hosts()
    # Ranks that never joined and ranks that stalled are one answer to the question of who is waited for.
    starts = [hold for hold in holds if hold.kind in ("idle", "stalled")]
    if len(starts) > 1:
        joined = Hold("idle", sorted(starts[0].ranks + starts[1].ranks), " ".join(hold.summary for hold in starts))
        holds = [joined if hold is starts[0] else hold for hold in holds if hold is not starts[1]]
    for hold in holds:
        fault = _dump_fault(hold, rank_hosts)
        if hold.kind == "silent" and 2 * len(hold.ranks) >= size:
            summary = f"Only {len(log.dumps)} of {size} ranks have a dump, and they wait for ranks that have none."
            remedy = "Collect the dumps of every host."
            fault = replace(fault, subject=subjects.Group([]), ranks=(), summary=summary, remedy=remedy, layer=None)
            fault = replace(fault, check=LogCheck.WATCHDOG_TIMEOUT, depth=Depth.LATE)
        yield fault if hold is holds[0] else replace(fault, depth=Depth.HARMLESS)


def _dump_fault(hold: Hold, rank_hosts: Mapping[int, str]) -> Fault:
    hosts = in_order(rank_hosts[rank] for rank in hold.ranks if rank in rank_hosts)
    is_placed = all(rank in rank_hosts for rank in hold.ranks)
    where = f" That is on {listing(hosts)}." if is_placed else ""
    fault = Fault(
        check=LogCheck.RANK_BEHIND,
        depth=Depth.KILLED,
        subject=subjects.host_or_group(hosts) if is_placed else subjects.Group(hosts),
        summary=f"PyTorch's flight recorder shows where the waiting starts. {hold.summary}{where}",
        remedy=SEE_WHAT_IT_DID,
        ranks=tuple(hold.ranks),
        layer="platform" if is_placed else None,
    )
    if hold.kind in ("unequal", "circular"):
        remedy = f"This is the program's doing, not the hardware's. {UNEQUAL_COLLECTIVES.remedy}"
        return replace(fault, check=UNEQUAL_COLLECTIVES.check, subject=subjects.Group(hosts), remedy=remedy, layer=None)
    if hold.kind == "arrived":
        remedy = "If the dumps are from a time-out, read the hosts' dmesg and verify the fabric."
        fault = replace(fault, check=LogCheck.WATCHDOG_TIMEOUT, depth=Depth.LATE, subject=subjects.Group(hosts))
        return replace(fault, ranks=(), remedy=remedy, layer="nccl")
    return fault


def unwaited(log: NcclLog) -> list[Finding]:
    """Return passing findings where the RAS reports or the dumps show that no rank holds up the rest."""
    summaries = []
    if log.ras and log.ras[-1].lists_every_rank and log.ras[-1].communicators:
        communicators = counted(len(log.ras[-1].communicators), "communicator")
        summaries.append(f"Every rank of {communicators} answers NCCL's RAS. That does not rule out a hang.")
    if log.dumps and len(log.dumps) == job_size(log.dumps) and any(dump.finished for dump in log.dumps):
        summaries.append(f"The dumps of all {counted(len(log.dumps), 'rank')} show no unfinished collective.")
    check = LogCheck.RANK_BEHIND
    return [Finding(check=check, status="pass", subject=subjects.Fleet(), summary=summary) for summary in summaries]
