"""The findings that only a tenant gets: on the job's settings, on its GPUs, and on what it may not read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ..._core import subjects
from ..._core.checks.platform import PlatformCheck
from ..._core.checks.run import RunCheck
from ..._core.checks.settings import SettingsCheck
from ..._core.evidence import JOB, UNPROVEN
from ..._core.findings import Finding
from ..._core.words import counted, in_order, listing
from ..fleet import Host


def settings_findings(hosts: Sequence[Host]) -> Iterator[Finding]:
    """Yield the findings on the job's settings. A template's mistake is one finding, however many pods have it."""
    alike = defaultdict(list)
    for host in hosts:
        settings = host.job_settings
        if settings is None or not settings.proven:
            continue
        for objection in settings.objections:
            alike[objection.status, settings.describe(objection), settings.remedy(objection)].append(host.name)
        if not settings.objections:
            alike["pass", "The job's own settings lead NCCL to the proven network.", ""].append(host.name)
    for (status, summary, remedy), names in alike.items():
        yield Finding(
            check=SettingsCheck.JOB_SETTINGS,
            status=status,
            subject=subjects.host_or_group(names),
            summary=summary,
            remedy=remedy or None,
        )


def granted_gpu_findings(hosts: Sequence[Host]) -> Iterator[Finding]:
    """Compare the job's GPUs with those granted or declared. From inside, a lost GPU looks like another tenant's."""
    for host in hosts:
        found, declared = len(host.gpu.gpus), host.options.gpu_count
        if host.tenancy is None:
            continue
        # Time slicing grants one GPU several times.
        if found < (host.granted_gpu_count or 0) and (host.is_partial or not found):
            wanted, origin, evidence = host.granted_gpu_count, "the scheduler has granted", UNPROVEN
        elif declared not in (None, found):
            wanted, origin, evidence = declared, "fabric_verify_gpu_count asks for", JOB
        elif host.is_partial and not found:
            wanted, origin, evidence = len(host.others_gpus), "the node has", JOB
        else:
            continue
        yield Finding(
            check=PlatformCheck.GPU_COUNT,
            status="fail",
            subject=subjects.Host(host.name),
            summary=f"The job can use {counted(found, 'GPU')}, and {origin} {wanted}.",
            remedy="Check the job's request and its environment. If both are right, tell the site.",
            fault_kind="configuration",
            measured=found,
            limit=wanted,
            unit="GPUs",
            evidence=evidence,
        )


def unread_findings(hosts: Sequence[Host]) -> Iterator[Finding]:
    names = [host.name for host in hosts if host.seen.unread]
    topics = listing(topic for host in hosts for topic in host.seen.unread)
    if names:
        yield Finding(
            check=RunCheck.UNREAD,
            status="skipped",
            subject=subjects.Fleet(in_order(names)),
            summary=f"Unread on {counted(len(names), 'host')}, because it takes the node's root: {topics}.",
            not_covered=f"what only root can read ({topics})",
        )
