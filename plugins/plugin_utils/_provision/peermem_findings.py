"""Say how a node does GPUDirect RDMA, or why it cannot, and what keeps memlock low."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from ...module_utils._model.peermem import LoadFailure, PeermemFacts, Service, Setup
from .._core import subjects
from .._core.checks.platform import PlatformCheck
from .._core.findings import Finding, Outcome
from .._core.vocabulary import Status

Mechanism = Literal["peermem", "nv_peer_mem", "dmabuf", "efa"]

REBUILD = (
    "Drain the node, see that MLNX_OFED or DOCA-OFED is installed, then rebuild the GPU driver: with DKMS, "
    "`dkms remove` and `dkms install` for this kernel. The open driver on Linux 5.12 or later needs no peermem."
)
# The first entry that matches what modprobe and the kernel said explains the failure.
LOAD_FAILURES = (
    (
        r"Key was rejected|Required key not available|unsigned module|unavailable key",
        "Secure Boot rejects it, because it is not signed with an enrolled key",
        "Sign the GPU driver's modules and enrol the key with mokutil, or install the distribution's signed ones.",
    ),
    (r"disagrees about version of symbol (?!module_layout)", "it was built against another RDMA stack", REBUILD),
    (r"module_layout|Exec format error|version magic", "it was built for another kernel", REBUILD),
    (
        r"Unknown symbol nvidia_",
        "it does not belong to the GPU driver that is loaded",
        "Reboot, or reinstall the driver.",
    ),
    (
        r"Unknown symbol",
        "it was built against another RDMA stack: the loaded one lacks the peer-memory interface",
        REBUILD,
    ),
)
INSTALL = (
    "The module is built with the GPU driver. List its package in nvidia_peermem_packages, or set "
    "nvidia_peermem_install_matching_package: true."
)
REPLACE_LEGACY = (
    "When the node is idle, stop the service nv_peer_mem, unload the module, remove nvidia-peer-memory and "
    "nvidia-peer-memory-dkms (RPM: nvidia_peer_memory), and run again."
)


def mechanism(facts: PeermemFacts, has_own_gpudirect: bool) -> Mechanism | None:
    """Return how RDMA reaches GPU memory on the node, or None if it cannot.

    `has_own_gpudirect` is true of a transport whose driver reaches GPU memory by itself.
    """
    if not facts.supported:
        return None
    ways: dict[Mechanism, bool] = {
        "peermem": facts.loaded,
        "nv_peer_mem": facts.legacy_loaded,
        "dmabuf": facts.can_use_dmabuf,
        "efa": has_own_gpudirect,
    }
    return next((name for name, works in ways.items() if works), None)


def gpudirect_finding(
    host: str,
    facts: PeermemFacts,
    has_own_gpudirect: bool,
    failure: LoadFailure | None = None,
    *,
    over_tcp: bool = False,
) -> Finding:
    way = mechanism(facts, has_own_gpudirect)
    # Over TCP no job would use it.
    without: Status = "warn" if over_tcp else "fail"
    if not facts.supported:
        return _mechanism(host, "skipped", "Its GPU has no GPUDirect RDMA, so data goes through host memory.")
    if way == "efa":
        return _mechanism(host, "skipped", "EFA's own driver reaches GPU memory, so nvidia-peermem is not used.")
    if facts.in_driver:
        return _without_module(host, way, without)
    if way == "peermem":
        too = ", and DMA-BUF is available too" if facts.can_use_dmabuf else ""
        return _mechanism(host, "pass", f"nvidia-peermem is loaded{too}.")
    if way == "nv_peer_mem":
        summary = "The legacy nv_peer_mem is loaded, and nvidia-peermem cannot be loaded beside it."
        return _mechanism(host, "warn", summary, REPLACE_LEGACY)
    cause, remedy = _why_not_loaded(facts, failure)
    if way == "dmabuf":
        aside = f" It is not loaded: {cause}." if failure and facts.module else ""
        summary = f"The open driver and this kernel offer DMA-BUF, which needs no nvidia-peermem.{aside}"
        return _mechanism(host, "pass", summary)
    summary = f"nvidia-peermem is not loaded: {cause}. This driver and kernel offer no DMA-BUF."
    return _mechanism(host, without, summary, remedy)


def _without_module(host: str, way: Mechanism | None, without: Status) -> Finding:
    if way == "peermem":
        return _mechanism(host, "pass", "The GPU driver can use the RDMA stack's peer-memory interface.")
    lacks = "The RDMA stack has no peer-memory interface"
    remedy = "Install the adapter maker's RDMA stack, such as DOCA-OFED, and the GPU maker's own build of its driver."
    if way == "dmabuf":
        summary = f"{lacks}, which leaves DMA-BUF. Not every build of the library and the kernel uses that."
        return _mechanism(host, "warn", summary, f"Verify the layers gpudirect and nccl. If they fail: {remedy}")
    return _mechanism(host, without, f"{lacks}, and this kernel offers no DMA-BUF.", remedy)


def setup_outcome(host: str, setup: Setup, *, over_tcp: bool, check_mode: bool) -> Outcome:
    """Return what the role nvidia_peermem reports about a node that it has set up."""
    if setup.facts is None:
        lacks = "RDMA port" if setup.has_gpus else "GPU"
        return Outcome(findings=[_mechanism(host, "skipped", f"No way to GPU memory is needed: it has no {lacks}.")])
    facts = replace(setup.facts, loaded=setup.facts.loaded or setup.newly_loaded)
    if check_mode and (setup.newly_loaded or setup.transaction.install):
        gpudirect = _mechanism(host, "skipped", "Check mode did not load nvidia-peermem.")
    else:
        gpudirect = gpudirect_finding(host, facts, setup.only_efa, setup.failure, over_tcp=over_tcp)
    findings = [gpudirect, *setup_findings(host, setup, check_mode)]
    if setup.new_login_limits:
        summary = "Unlimited memlock reaches only new logins. Sessions that are open keep their old limit."
        findings.append(_warning(host, PlatformCheck.MEMLOCK, summary, "Log in again before starting a job."))
    return Outcome(details={"gpudirect": mechanism(facts, setup.only_efa)}, findings=findings)


def _mechanism(host: str, status: Status, summary: str, remedy: str | None = None) -> Finding:
    return Finding(
        check=PlatformCheck.GPUDIRECT_MECHANISM,
        status=status,
        subject=subjects.Host(host),
        summary=summary,
        remedy=remedy,
    )


def _warning(host: str, check: PlatformCheck, summary: str, remedy: str) -> Finding:
    return Finding(check=check, status="warn", subject=subjects.Host(host), summary=summary, remedy=remedy)


def _why_not_loaded(facts: PeermemFacts, failure: LoadFailure | None) -> tuple[str, str]:
    said = f"{failure.message} {failure.kernel_log}" if failure else ""
    for pattern, cause, remedy in LOAD_FAILURES:
        if re.search(pattern, said):
            return cause, remedy
    if None not in (facts.module_version, facts.driver_version) and facts.module_version != facts.driver_version:
        cause = f"it is of version {facts.module_version}, and the loaded GPU driver is {facts.driver_version}"
        return cause, "Reboot to finish the driver's upgrade."
    built_with_rdma = any(name.startswith("ib_") for name in facts.module_depends)
    if "Invalid argument" in said:
        stub = "it is a stub, built without the RDMA stack's peer-memory symbols"
        return "it was built against another RDMA stack" if built_with_rdma else stub, REBUILD
    if facts.module is None and facts.driver_version is None:
        return "no GPU driver is loaded, and the module is not installed", "Install or repair the GPU driver."
    if facts.module is None:
        return f"it is not installed for the kernel {facts.kernel}", INSTALL
    if failure:
        return " ".join(said.split()), "Read the kernel's log with dmesg."
    return "nothing has loaded it", f"Provision the node, or run `modprobe {facts.module}`."


def setup_findings(host: str, setup: Setup, check_mode: bool) -> Iterator[Finding]:
    if setup.busy:
        summary = f"systemd has not read the changed unit files, because {setup.busy}."
        remedy = "A reload can cut containers off from their GPUs. Run `systemctl daemon-reload` when the node is idle."
        yield _warning(host, PlatformCheck.MEMLOCK, summary, remedy)
    if setup.transaction.refusal:
        summary = f"No package was installed: {setup.transaction.refusal}."
        remedy = "Give packages of the running driver's exact version, and refresh the package lists."
        yield _warning(host, PlatformCheck.PEERMEM_PACKAGE, summary, remedy)
    if setup.facts and setup.facts.loaded and not (setup.facts.module or setup.facts.in_driver):
        summary = "nvidia-peermem is loaded, but is not among this kernel's modules, so it will not load at boot."
        remedy = "If a driver container loads it, nothing needs doing."
        yield _warning(host, PlatformCheck.PEERMEM_BOOT, summary, remedy)
    for rival in setup.rival_limits:
        yield _warning(host, PlatformCheck.MEMLOCK, f"{rival} beats our unlimited memlock.", "Remove that line.")
    for service in setup.services:
        if trouble := _service_trouble(service, check_mode):
            yield _warning(host, PlatformCheck.MEMLOCK, *trouble)


def _service_trouble(service: Service, check_mode: bool) -> tuple[str, str] | None:
    name = service.name
    if not service.installed:
        return f"There is no service {name}. Its limit is set for when there is.", "Check the name."
    if service.configured_limit != "unlimited" and not (service.needs_reload or check_mode):
        return f"Another unit file keeps the memlock of {name} low.", f"Find it with `systemctl cat {name}`."
    if service.running_limit not in (None, "unlimited"):
        summary = f"{name} needs a restart: it still runs with a memlock of {service.running_limit} bytes."
        return summary, f"Run `systemctl restart {name}` when its jobs allow."
    return None
