"""The layer `platform`, on the NVLink fabric: has every GPU joined it, and does it call itself healthy?"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from .....module_utils._model.inspection import Unread
from ...._core import subjects
from ...._core.checks.platform import PlatformCheck
from ...._core.findings import Finding
from ...._core.vocabulary import Status
from ...._core.words import counted, listing
from ...fleet import Host
from .cliques import clique_of

START_FABRIC_MANAGER = (
    "Start nvidia-fabricmanager, in the driver's exact version, and read its log. "
    "From B200 on it needs the modules mlx5_ib and ib_umad: install and load both first. "
    "In an NVL72 rack it runs on the switch trays."
)


def fabric_state_finding(host: Host) -> Finding:
    def finding(status: Status, summary: str, device: str | None = None) -> Finding:
        return Finding(
            check=PlatformCheck.FABRIC_MANAGER,
            status=status,
            subject=subjects.gpu_or_host(host.name, device),
            summary=summary,
            remedy=START_FABRIC_MANAGER if status == "fail" else None,
        )

    stated = [gpu for gpu in host.seen.driver.gpus if gpu.fabric_state]
    unready = [gpu for gpu in stated if not gpu.has_joined_fabric]
    if unready:
        states = listing(f"{gpu.fabric_state}, {gpu.fabric_status or 'no status'}" for gpu in unready)
        summary = (
            f"The NVLink fabric is not ready on {len(unready)} of {counted(len(stated), 'GPU')} ({states}), "
            "so CUDA fails with error 802."
        )
        is_one_among_good_ones = len(unready) == 1 and len(stated) > 1
        return finding("fail", summary, unready[0].address if is_one_among_good_ones else None)
    driver = host.seen.driver
    if driver.error or any(gpu.unread or gpu.fault for gpu in driver.gpus if not gpu.fabric_state):
        return finding("skipped", "Not every GPU's state could be read.")
    if stated:
        return finding("pass", "Every GPU has joined the NVLink fabric.")
    if not host.seen.nvswitches:
        return finding("skipped", "It has no NVSwitch.")
    if Unread.SERVICES in host.seen.unread:
        return finding("skipped", "We cannot see whether the fabric manager runs.")
    if host.seen.fabric_manager_runs:
        return finding("pass", "The fabric manager is running.")
    return finding("fail", "It has NVSwitches, but the fabric manager is not running, so CUDA fails with error 802.")


def fabric_health_findings(hosts: Sequence[Host]) -> Iterator[Finding]:
    """Judge the NVLink fabric's health. A rack's switch tray serves all its hosts, so what all report blames none."""
    fabrics = defaultdict(list)
    for host in hosts:
        fabrics[clique_of(host) or host.name].append(host)
    for members in fabrics.values():
        affected = [host for host in members if _fabric_faults(host)]
        if len(members) > 1 and affected == members:
            faults = [fault for host in affected for fault in _fabric_faults(host)]
            subject = subjects.Group([host.name for host in members])
            yield _unhealthy(subject, faults, "Check the rack's NVLink switch trays, and its fabric manager's log.")
            continue
        for host in affected:
            gpus = [gpu.address for gpu in host.seen.driver.gpus if gpu.fabric_faults]
            culprit = subjects.gpu_or_host(host.name, gpus[0] if len(gpus) == 1 else None)
            yield _unhealthy(culprit, _fabric_faults(host), "Read the fabric manager's log. Reset or reseat the GPUs.")


def _fabric_faults(host: Host) -> list[str]:
    return [fault for gpu in host.seen.driver.gpus for fault in gpu.fabric_faults]


def _unhealthy(subject: subjects.Subject, faults: Sequence[str], remedy: str) -> Finding:
    return Finding(
        check=PlatformCheck.FABRIC_MANAGER,
        status="fail",
        subject=subject,
        summary=f"The NVLink fabric is not healthy ({listing(faults)}).",
        remedy=remedy,
        fault_kind="hardware",
    )
