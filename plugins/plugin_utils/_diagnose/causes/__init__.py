"""The table of causes: what a line means, who is to blame, the remedy, and the layer that would confirm it.

It has a file for each source of lines. The first row that matches wins.
"""

from __future__ import annotations

import re

from ....module_utils._parsers.nccl_log import NcclLog
from ....module_utils._parsers.nccl_log_events import Event, Level
from ..._core.checks.logs import LogCheck
from ..circumstances import hosts_behind, is_on_other_fabric, settings_of
from . import (
    diagnostics,
    exits,
    frameworks,
    gpu,
    init,
    kernel,
    kv_transfer,
    libfabric,
    mpi,
    nvshmem,
    serving,
    sockets,
    tuning,
    verbs,
    within_host,
)
from .cause import TURN_LOGGING_ON, Cause, Depth

# Specific rows come before general ones: init has rows for an errno in any call, and for what follows any error.
_FROM_NCCL = (
    *tuning.CAUSES,
    *libfabric.CAUSES,
    *verbs.CAUSES,
    *within_host.CAUSES,
    *gpu.CAUSES,
    *sockets.CAUSES,
    *init.CAUSES,
)
_FROM_STACKS = (
    *verbs.PROVIDER_CAUSES,
    *libfabric.PROVIDER_CAUSES,
    *nvshmem.CAUSES,
    *kv_transfer.CAUSES,
    *serving.CAUSES,
    *mpi.SHELL_CAUSES,
)
_FROM_PROGRAMS = (*gpu.CAUSES, *mpi.CAUSES, *libfabric.LIBFABRIC_CAUSES, *_FROM_STACKS, *frameworks.CAUSES)
TABLES: dict[Level, tuple[Cause, ...]] = {
    "WARN": _FROM_NCCL,
    "ATTN": _FROM_NCCL,
    "QUOTE": _FROM_NCCL,
    "RETRY": sockets.CAUSES,
    "INFO": tuning.CAUSES,
    "DIAG": diagnostics.CAUSES,
    "STACK": _FROM_STACKS,
    "ERROR": _FROM_PROGRAMS,
    "NOTE": _FROM_PROGRAMS,
    "UNCAUGHT": _FROM_PROGRAMS,
    "EXCEPTION": _FROM_PROGRAMS,
    "EXIT": exits.CAUSES,
    "KERNEL": kernel.CAUSES,
}

UNKNOWN_ERROR = Cause(
    check=LogCheck.NCCL_ERROR,
    depth=Depth.VAGUE,
    pattern=r"(?i)^(?!.*non-fatal|Exception raised|Traceback|frame #|terminate called)"
    r".*(?:fail|error|invalid|unable|mismatch|truncated|duplicate|could ?n.t|cannot|wrong|not found|exceeds)",
    summary="NCCL reported an error that we do not know.",
    remedy=f"Search NCCL's issues for this message, and read the lines before it on the same host. {TURN_LOGGING_ON}",
    layer="nccl",
)
UNKNOWN_WARNING = Cause(
    check=LogCheck.NCCL_WARNING,
    depth=Depth.VAGUE,
    pattern="",
    explains=frozenset({LogCheck.JOB_ERROR, LogCheck.STARTUP}),
    summary="NCCL printed a warning that we do not know.",
    remedy="If the job failed or is slow, search NCCL's issues for this message.",
    layer="nccl",
)
UNKNOWN_EXCEPTION = Cause(
    check=LogCheck.PROGRAM_ERROR,
    depth=Depth.VAGUE,
    pattern="",
    summary="The program stopped with an exception of its own, whose cause is not known. It names "
    "no fault in NCCL, a GPU or the network.",
    remedy="Start with the traceback above this line.",
)


def cause_of(event: Event, log: NcclLog) -> Cause | None:
    """Return the row that explains a line, or None for a line that says nothing about the job's fate."""
    for cause in TABLES[event.level]:
        if re.search(cause.pattern, event.text) and _applies(cause, event, log):
            return cause
    if event.level in ("WARN", "QUOTE") and re.search(UNKNOWN_ERROR.pattern, event.text):
        return UNKNOWN_ERROR
    if event.level in ("WARN", "ATTN"):
        return UNKNOWN_WARNING
    if event.level in ("UNCAUGHT", "EXCEPTION"):
        return UNKNOWN_EXCEPTION
    return None


def _applies(cause: Cause, event: Event, log: NcclLog) -> bool:
    if cause.source and not re.search(cause.source, event.source or ""):
        return False
    host = log.hosts.get(event.host or "")
    named = [event.host] if event.host else []
    settings = settings_of(log, named) if cause.setting_given or cause.setting_absent else {}
    if cause.link_layer and not (host and host.link_layers == [cause.link_layer]):
        return False
    given = {*settings, *(f"{name}={value}" for name, value in settings.items())}
    if cause.setting_absent in given or (cause.setting_given and cause.setting_given not in given):
        return False
    if cause.host_is and not any(map(cause.host_is, hosts_behind(log, named))):
        return False
    if cause.is_for_efa and is_on_other_fabric(log):
        return False
    # Old releases of NCCL print their version on the first rank only.
    version = (host and host.version) or next(iter(log.versions), None)
    return _has_version(cause, version)


def _has_version(cause: Cause, version: str | None) -> bool:
    if version is None:
        return not cause.since_version and not cause.before_version
    release = tuple(map(int, version.split(".")[:2]))
    if cause.since_version and release < cause.since_version:
        return False
    return not cause.before_version or release < cause.before_version
