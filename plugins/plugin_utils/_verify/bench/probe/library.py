"""Which library a host's collectives were measured with, and whether its jobs load the same."""

from __future__ import annotations

from collections.abc import Iterable

from ...._core import subjects
from ...._core.checks.jobs import JobCheck
from ...._core.findings import Finding
from ...._core.words import listing
from ...fleet import Host
from ...run.session import Session
from .orders import TOOL


def note_library(session: Session, host: Host, *, tool: str, logged_version: str | None) -> None:
    """Record which library was measured, after a host's first valid run."""
    details = session.ledger.details[host.name]
    if "measured_library" in details:
        return
    # A binary of nccl-tests finds its library by itself, and the log has only the version.
    path, version = (host.probe.library, host.probe.version) if tool == TOOL else (None, logged_version)
    if version is None:
        return
    details["measured_library"] = {"path": path, "version": version}
    session.ledger.add(session.layer, [_library_finding(host, path=path, version=version)])


def note_own_variables(session: Session, hosts: Iterable[Host]) -> None:
    """Report the variables that we add to our runs, because the user's jobs may not start without them."""
    ours: dict[str, str] = {}
    for host in hosts:
        ours |= host.unless_users(host.gpu.vendor.collective_environment)
    if not ours:
        return
    settings = listing(f"{name}={value}" for name, value in ours.items())
    finding = Finding(
        check=JobCheck.LAUNCH,
        status="skipped",
        subject=subjects.Fleet(),
        summary=f"Our runs have {settings}. Without it the library may refuse to start on older firmware.",
        remedy="Give your jobs the same, and put it in fabric_verify_job_environment.",
        not_covered=f"jobs without {settings}",
    )
    if finding not in session.ledger.findings:
        session.ledger.add(session.layer, [finding])


def _library_finding(host: Host, *, path: str | None, version: str) -> Finding:
    facts, vendor = host.probe, host.gpu.vendor
    where = f"at {path}" if path else f"that {vendor.tests} loads"
    measured = f"We measured the {vendor.library} {version} {where}."
    # For each place that has a library, the version that jobs from there load.
    of_jobs: dict[str | None, str | None]
    if facts.source in ("environment", "image"):
        of_jobs = {facts.library: facts.version} if facts.version else {}
        remedy = "Set fabric_verify_runner: builtin, which measures that one."
    else:
        of_jobs = {other.environment: other.version for other in facts.others}
        remedy = "To measure the one that your jobs load, name its environment in fabric_verify_python_environment."
    differing = [f"{own or 'another'} in {place}" for place, own in of_jobs.items() if own != version]
    if differing:
        return Finding(
            check=JobCheck.NCCL_LIBRARY,
            status="warn",
            subject=subjects.Host(host.name),
            summary=f"{measured} It is not the one that jobs load, if they use the {listing(differing)}.",
            remedy=remedy,
        )
    if not of_jobs:
        measured += " A job that brings its own, as PyTorch's wheels and most images do, does not load this one."
    return Finding(check=JobCheck.NCCL_LIBRARY, status="pass", subject=subjects.Host(host.name), summary=measured)
