"""The layer `platform`, on one host: is it set up so that a job can use its hardware?"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from .....module_utils._model.inspection import Unread
from ...._core import subjects, transports
from ...._core.checks.network import NetworkCheck
from ...._core.checks.platform import PlatformCheck
from ...._core.checks.run import RunCheck
from ...._core.checks.settings import SettingsCheck
from ...._core.evidence import JOB
from ...._core.findings import Finding
from ...._core.nccl_conf import REPEATED, parse_conf
from ...._core.nccl_settings import disables_rdma
from ...._core.playbooks import playbook
from ...._core.vocabulary import Status
from ...._provision.nccl_content import planned_settings
from ...._provision.nccl_findings import confirmation, line_findings, means_the_same, override_findings
from ...._provision.pcie_findings import live_findings, reboot_finding
from ...._provision.pcie_paths import peer_paths
from ...._provision.peermem_findings import gpudirect_finding
from ...fleet import Host
from ..common.gpu_health import health_findings
from .nvlink_fabric import fabric_state_finding

# NCCL's buffers do not fit under this limit.
MIN_MEMLOCK_BYTES = 2**30
TENANTS_MEMLOCK_REMEDIES = {
    "slurm": "Run `ulimit -l unlimited` before you submit. If that is refused, ask the site to lift the limit.",
    "pod": "Add the capability IPC_LOCK, which works only for the user 0, or ask the site to lift the runtime's limit.",
}


def host_findings(host: Host) -> Iterator[Finding]:
    if host.gpu.gpus:
        yield from health_findings(host)
        yield fabric_state_finding(host)
        if host.rails:
            yield gpudirect_finding(host.name, host.seen.peermem, transports.named(host.transport).has_own_gpudirect)
    if host.rails and not host.rdma.verbs_loaded:
        yield Finding(
            check=NetworkCheck.RDMA_VERBS,
            status="fail",
            subject=subjects.Host(host.name),
            summary="The kernel offers no verbs device, so NCCL would fall back to TCP.",
            remedy="Load ib_uverbs; the rdma-core package does so at boot.",
        )
    pcie = host.seen.pcie
    for finding in live_findings(host.name, peer_paths(pcie, [rail.name for rail in host.rails]), pcie.boot, None):
        is_about_unread_bridges = finding.check is PlatformCheck.ACS and finding.status == "warn" and not finding.device
        if not (is_about_unread_bridges and Unread.ACS in host.seen.unread):
            yield finding
    if pending := reboot_finding(host.name, pcie.boot, rebooted=False, held_back=None):
        yield pending
    # A container that does not start is reported once, for all hosts.
    if not host.toolbox.prefix_error:
        yield from _job_limits(host)
    if host.plan.ready and not host.tenancy:
        yield from _settings(host)


def _job_limits(host: Host) -> Iterator[Finding]:
    job = host.seen.job
    contained = bool(host.options.command_prefix or host.options.container_image or host.tenancy)
    if job.memlock is None or job.free_shm_bytes is None:
        yield Finding(
            check=RunCheck.TOOL,
            status="fail",
            subject=subjects.Host(host.name),
            summary=f"A job's limits cannot be read as {job.user}: {job.error or 'the output has none'}",
            remedy="Check fabric_verify_user and fabric_verify_command_prefix.",
        )
        return
    yield _shared_memory(host, job.free_shm_bytes, contained=contained)
    if not host.rails:
        return
    if host.tenancy:
        remedy = TENANTS_MEMLOCK_REMEDIES[host.tenancy.kind]
        # NCCL is measured under this very limit, and that shows whether it is enough.
        is_untried = "nccl" not in host.options.layers
        yield replace(_memlock(host, "The job", job.memlock, remedy, binds_jobs=is_untried), evidence=JOB)
        return
    # Root may lock any amount, and a container gets a limit of its own.
    remedy = "Provision the host, log in again, and give containers --ulimit memlock=-1."
    if job.user == "root":
        remedy += " Root is not held to the limit; name the jobs' user in fabric_verify_user."
    # Jobs may run as someone other than Ansible's login.
    is_the_jobs_user = bool(host.options.user) and job.user != "root"
    finding = _memlock(host, f"The user {job.user}", job.memlock, remedy, binds_jobs=is_the_jobs_user or contained)
    yield replace(finding, evidence=JOB) if contained else finding
    for program, limit in host.seen.service_memlock.items():
        service = "docker" if program == "dockerd" else program
        remedy = f"Add {service} to nvidia_peermem_memlock_services, provision, and restart it."
        yield _memlock(host, f"The running {program}", limit, remedy, binds_jobs=program == "slurmd")
    if host.seen.slurm_propagates_memlock:
        yield Finding(
            check=PlatformCheck.MEMLOCK,
            status="warn",
            subject=subjects.Host(host.name),
            summary="Slurm gives each job the memlock limit of the shell that submitted it, whatever slurmd's is.",
            remedy="Set PropagateResourceLimitsExcept=MEMLOCK in slurm.conf, or lift the limit on every login node.",
        )


def _shared_memory(host: Host, free_bytes: int, *, contained: bool) -> Finding:
    free, wanted = round(free_bytes / 1e9, 3), host.options.shm_min_gbyte
    where = (
        f"in the {'job' if host.tenancy else 'container'}"
        if contained
        else "on the host only; containers were not checked"
    )
    remedy = "Give jobs a larger /dev/shm: --shm-size for Docker, a memory-backed emptyDir for Kubernetes."
    return Finding(
        check=PlatformCheck.SHARED_MEMORY,
        status="pass" if free >= wanted else "fail",
        subject=subjects.Host(host.name),
        summary=f"/dev/shm has {free:g} GB free, {where}.",
        remedy=remedy if free < wanted else None,
        measured=free,
        limit=wanted,
        unit="GB",
        evidence=JOB if contained else None,
    )


def _memlock(host: Host, who: str, limit: str, remedy: str, *, binds_jobs: bool) -> Finding:
    if not limit.isdigit():
        return Finding(
            check=PlatformCheck.MEMLOCK,
            status="pass",
            subject=subjects.Host(host.name),
            summary=f"{who} may lock any amount of memory.",
        )
    status: Status = "fail" if binds_jobs and int(limit) < MIN_MEMLOCK_BYTES else "warn"
    summary = f"{who} may lock only {int(limit) / 2**20:g} MiB, and RDMA registers more."
    return Finding(
        check=PlatformCheck.MEMLOCK,
        status=status,
        subject=subjects.Host(host.name),
        summary=summary,
        remedy=remedy,
        measured=int(limit),
        limit=MIN_MEMLOCK_BYTES,
        unit="bytes",
    )


def _settings(host: Host) -> Iterator[Finding]:
    """Compare nccl.conf with the plan.

    On a host that we never provisioned, other settings may be the site's own wish.
    """
    plan, settings, path = host.plan, host.settings, host.gpu.vendor.settings_file
    remedy = f"Run {playbook('provision_gpu_nodes')}."
    status: Status = "fail" if host.provisioned and not host.has_withheld_ports else "warn"
    drift = [
        f"{name} is {settings.get(name, 'not set')}, and the plan has {value}"
        for name, value in planned_settings(plan).items()
        if name not in settings or not means_the_same(name, settings[name], value, plan)
    ]
    if transports.named(plan.transport).uses_rdma and disables_rdma(settings):
        drift.append("RDMA is turned off")
    if drift:
        yield Finding(
            check=SettingsCheck.NCCL_SETTINGS,
            status=status,
            subject=subjects.Host(host.name),
            summary=f"In {path}, {'; '.join(drift)}.",
            remedy=remedy,
        )
    else:
        yield Finding(
            check=SettingsCheck.NCCL_SETTINGS,
            status="pass",
            subject=subjects.Host(host.name),
            summary=f"{path} matches the plan.",
        )
    conf = parse_conf(host.seen.nccl_conf)
    # Our block repeats the site's names on purpose.
    conf.ignored = [(line, cause) for line, cause in conf.ignored if cause != REPEATED]
    yield from line_findings(host.name, conf, path=path)
    yield from override_findings(host.name, host.seen.overrides, settings, path=path)
    asked = confirmation(host.name, plan, host.seen.nccl_choice, pending=False, path=path, on_mismatch=status)
    # Where the file has drifted, NCCL's other choice says nothing new.
    if not (drift and asked.status == status):
        yield asked
