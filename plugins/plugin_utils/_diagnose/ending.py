"""Fail a log that ends badly in words that the table of causes does not know."""

from __future__ import annotations

from ...module_utils._parsers.nccl_log import NcclLog
from ...module_utils._parsers.nccl_log_events import BadEnding
from .._core import subjects
from .._core.checks.logs import LogCheck
from .causes.cause import Depth
from .causes.exits import KILLED
from .fault import Fault


def with_bad_ending(log: NcclLog, causes: list[Fault], consequences: list[Fault]) -> tuple[list[Fault], list[Fault]]:
    """Put the log's bad ending before the causes, if the first of those says no more than that the job ended."""
    if not log.bad_endings:
        return causes, consequences
    ending = max(log.bad_endings, key=lambda each: each.is_grave)
    if causes and not _gives_way(causes[0], ending, log):
        return causes, consequences
    return [_unknown_end(ending)], [*causes, *consequences]


def _gives_way(first: Fault, ending: BadEnding, log: NcclLog) -> bool:
    # The table has weighed that line already.
    if any(event.text[:80] in ending.text for event in log.events if event.level != "EXCEPTION"):
        return False
    is_generic = first.depth is Depth.CUT_OFF or (first.depth is Depth.ECHO and first.check is LogCheck.JOB_ERROR)
    return is_generic or (ending.is_grave and first.summary.startswith(KILLED.summary))


def _unknown_end(ending: BadEnding) -> Fault:
    where = f" on {ending.host}" if ending.host else ""
    if ending.rank is not None:
        where = f" from rank {ending.rank}{where}"
    if ending.file:
        where += f" in {ending.file}"
    before = " ".join(f'"{line}"' for line in ending.context)
    return Fault(
        check=LogCheck.JOB_ERROR,
        depth=Depth.VAGUE,
        subject=subjects.Host(ending.host) if ending.host else subjects.Group([]),
        summary=f"The job ended badly, and the cause is not known. This is the first line that matters{where}. "
        f'The log says: "{ending.text}".' + (f" Before it stands: {before}." if before else ""),
        remedy="Look that line up in the issues of the program that printed it, and read its host's dmesg.",
        ranks=() if ending.rank is None else (ending.rank,),
    )
