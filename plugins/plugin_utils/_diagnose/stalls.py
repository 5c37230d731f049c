"""Explain a job that hung, from PyTorch's sequence numbers and the table of nccl-tests."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ...module_utils._parsers.nccl_log import NcclLog
from ...module_utils._parsers.nccl_log_ranks import Ranks, Wait
from .._core import subjects
from .._core.checks.logs import LogCheck
from .._core.vocabulary import Layer
from .._core.words import counted, in_order, listing
from .causes.cause import SEE_WHAT_IT_DID, Depth
from .causes.frameworks import UNEQUAL_COLLECTIVES, WATCHDOG
from .fault import Fault, ranks_in_words

_POINT_TO_POINT = ("SEND", "RECV", "COALESCED")
# In the other collectives, ranks may pass different numbers of elements.
_OF_ONE_SIZE = ("ALLREDUCE", "BROADCAST", "_ALLGATHER_BASE", "_REDUCE_SCATTER_BASE")
_CHECK_P2P = (
    "Turn ACS off and boot with iommu=pt, as the gpu_pcie role can. If NCCL_P2P_DISABLE=1 makes the job work, this "
    "is the cause."
)
_P2P_HANG = "That usually means that P2P between GPUs does not work, because of PCIe ACS or the IOMMU."


def watchdog_fault(log: NcclLog, *, quote: str, time: str | None) -> Fault:
    ranks = log.ranks
    rank_hosts = ranks.hosts()
    waiting_hosts = in_order(rank_hosts[wait.rank] for wait in ranks.waits if wait.rank in rank_hosts)
    if difference := _unequal_calls(ranks.waits):
        return Fault(
            check=UNEQUAL_COLLECTIVES.check,
            depth=Depth.LATE,
            subject=subjects.Group(waiting_hosts),
            summary=f"{UNEQUAL_COLLECTIVES.summary} PyTorch's watchdog found {difference}.",
            remedy=UNEQUAL_COLLECTIVES.remedy,
            time=time,
        )
    if _all_hang_in_the_first(ranks) and (host := _only_host(log)):
        return Fault(
            check=WATCHDOG.check,
            depth=Depth.LATE,
            subject=subjects.Host(host),
            summary=f"All ranks, on one host, joined their first collective, and it hung. {_P2P_HANG} {quote}",
            remedy=_CHECK_P2P,
            layer="gpu_peer",
            time=time,
        )
    absent = _absent_ranks(ranks)
    if not absent:
        return Fault(
            check=WATCHDOG.check,
            depth=Depth.LATE,
            subject=subjects.Group(waiting_hosts),
            summary=f"{WATCHDOG.summary}{_positions(ranks)} {quote}",
            remedy=WATCHDOG.remedy,
            layer=WATCHDOG.layer,
            time=time,
        )
    hosts = in_order(rank_hosts[rank] for rank in absent if rank in rank_hosts)
    is_placed = all(rank in rank_hosts for rank in absent)
    where = f" on {listing(hosts)}" if is_placed else ""
    return Fault(
        check=WATCHDOG.check,
        depth=Depth.LATE,
        subject=subjects.host_or_group(hosts) if is_placed else subjects.Group(waiting_hosts),
        summary=f"{counted(len(ranks.waits), 'rank')} timed out in a collective that {ranks_in_words(absent)}{where} "
        f"seems never to have joined: it was busy, hung or dead. {quote}",
        remedy=SEE_WHAT_IT_DID,
        witnesses=tuple(waiting_hosts),
        ranks=tuple(sorted(absent)),
        layer="platform" if is_placed else None,
        time=time,
    )


def unfinished_benchmark(log: NcclLog) -> Iterator[Fault]:
    if log.benchmark not in ("header", "table", "rows"):
        return
    hosts = in_order(log.ranks.by_host)
    summary = "The log does not show nccl-tests finishing."
    remedy = "If the log is cut off, get the rest. If large sizes hang, check the MTU, ACS and the IOMMU."
    layer: Layer = "nccl"
    if log.benchmark == "table":
        summary = "nccl-tests printed no result: its first collective hung, unless the log is cut off."
        remedy = "Check the firewall, the RoCE GID and MTU, ACS and the IOMMU."
        if _only_host(log):
            summary, remedy, layer = f"{summary} {_P2P_HANG}", _CHECK_P2P, "gpu_peer"
    yield Fault(
        check=LogCheck.BENCHMARK_UNFINISHED,
        # People often keep only the start of a long run's log.
        depth=Depth.CUT_OFF if log.benchmark == "table" else Depth.HARMLESS,
        subject=subjects.Group(hosts),
        summary=summary,
        remedy=remedy,
        layer=layer,
    )


def _only_host(log: NcclLog) -> str | None:
    """Return the host of all the ranks, if the log shows that they share one."""
    if len(log.ranks.by_host) != 1 or len(log.hosts) > 1:
        return None
    ((host, ranks),) = log.ranks.by_host.items()
    return host if len(ranks) > 1 and len(ranks) >= (log.ranks.count or 0) else None


def _all_hang_in_the_first(ranks: Ranks) -> bool:
    return len(ranks.waits) == ranks.count and all(wait.sequence == 1 for wait in ranks.waits)


def _is_one_group(waits: Sequence[Wait]) -> bool:
    """Return whether all the waits are in the whole job's process group. Other groups have their own numbering."""
    return all(wait.rank == wait.rank_in_group and wait.operation not in _POINT_TO_POINT for wait in waits)


def _unequal_calls(waits: Sequence[Wait]) -> str | None:
    if not _is_one_group(waits):
        return None
    first_at: dict[int, Wait] = {}
    for wait in waits:
        if wait.sequence is None or wait.operation is None:
            continue
        first = first_at.setdefault(wait.sequence, wait)
        differs_in_size = wait.operation in _OF_ONE_SIZE and len({wait.elements, first.elements} - {None}) > 1
        if wait.operation != first.operation or differs_in_size:
            return f"{_call(first)} but {_call(wait)}, both as collective {wait.sequence}"
    return None


def _call(wait: Wait) -> str:
    size = "" if wait.elements is None else f" of {counted(wait.elements, 'element')}"
    return f"rank {wait.rank} in {wait.operation}{size}"


def _absent_ranks(ranks: Ranks) -> set[int]:
    waiting = {wait.rank for wait in ranks.waits}
    if not waiting:
        return set()
    sequences = [wait.sequence for wait in ranks.waits if wait.sequence is not None]
    joined = set(waiting)
    if sequences and _is_one_group(ranks.waits):
        behind = {each.rank for each in ranks.progress if each.last_enqueued < min(sequences)} - waiting
        if behind:
            return behind
        joined.update(each.rank for each in ranks.progress)
    absent = set(range(max(ranks.count or 0, max(waiting) + 1))) - joined
    # A launcher ends the other ranks soon after the first watchdog, so a few reports prove nothing about the rest.
    rank_hosts = ranks.hosts()
    hosts = {rank_hosts.get(rank) for rank in absent}
    # A launcher first ends the ranks on the host of a failed one.
    is_one_host = len(hosts) == 1 and None not in hosts and hosts.isdisjoint(map(rank_hosts.get, waiting))
    return absent if len(absent) == 1 or (is_one_host and len(absent) <= len(joined)) else set()


def _positions(ranks: Ranks) -> str:
    by_sequence = defaultdict(set)
    for wait in ranks.waits:
        if wait.sequence is not None:
            by_sequence[wait.sequence].add(wait.rank)
    if not by_sequence or not _is_one_group(ranks.waits):
        return ""
    earliest = min(by_sequence)
    if len(by_sequence) > 1:
        first = ranks_in_words(by_sequence[earliest])
        return f" The ranks are out of step: {first} stopped first, at collective {earliest}."
    if earliest == 1 and len(ranks.waits) > 1:
        return " It was the first collective, so check P2P, ACS and the IOMMU, and between hosts the network."
    if len(ranks.waits) == ranks.count:
        return f" Every rank was in collective {earliest}, which points to the network or a GPU."
    return ""
