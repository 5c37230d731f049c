"""Load nvidia-peermem, keep it loaded across restarts, and lift the memlock limit. Nothing is unloaded or restarted."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from .._host.gpu.busy import why_busy
from .._host.gpu.devices import find_gpus
from .._host.gpu.discovery import driver_for
from .._host.memlock import LOGIN_LIMITS, read_services, reload_systemd, rival_login_limits
from .._host.peermem import PEERMEM, load_peermem
from .._host.rdma import read_rdma
from .._model.peermem import Setup
from .._model.rdma import is_efa
from .._system.managed_files import ManagedFiles, WantedFile
from .driver_packages import plan_install, plan_matching_install

HEADER = "# Managed by Ansible (gpufabric.nccl).\n"
RDMA_SERVICE = "openibd"
BOOT_FILE = "/etc/modules-load.d/gpufabric-nvidia-peermem.conf"
RESTART_FILE = f"/etc/systemd/system/{RDMA_SERVICE}.service.d/gpufabric-nvidia-peermem.conf"
MODULE_LOADED = {
    "before_header": "kernel modules",
    "after_header": "kernel modules",
    "before": "",
    "after": "nvidia_peermem\n",
}


def set_peermem(
    module: AnsibleModule, *, state: str, services: Sequence[str], packages: Sequence[str], matching: bool
) -> dict[str, Any]:
    files = ManagedFiles(module, "nvidia_peermem")
    if state == "present":
        setup = set_up(files, services, packages, matching, module.check_mode)
    else:
        setup = Setup()
        files.sync([])
        if files.diffs and not module.check_mode:
            setup.busy = tell_systemd(files, [])
    diffs = [MODULE_LOADED, *files.diffs] if setup.newly_loaded else files.diffs
    return {"diff": diffs, "files": asdict(files.changes), "setup": asdict(setup)}


def set_up(
    files: ManagedFiles, services: Sequence[str], packages: Sequence[str], matching: bool, check_mode: bool
) -> Setup:
    ports = [port for port in read_rdma().ports if not (port.nvswitch_management or port.management_only)]
    gpus = find_gpus()
    setup = Setup(has_gpus=bool(gpus), has_rdma=bool(ports), only_efa=all(is_efa(port.pci) for port in ports))
    if not (setup.has_gpus and setup.has_rdma):
        return setup
    setup.facts = facts = driver_for(gpus).read_peer_memory()
    needs_module = facts.supported and not (facts.in_driver or setup.only_efa)
    if needs_module and not (facts.loaded or facts.legacy_loaded):
        setup.failure = None if check_mode else load_peermem(facts)
        setup.newly_loaded = bool(facts.module) if check_mode else setup.failure is None
        if facts.module is None and not setup.newly_loaded and (packages or matching):
            setup.transaction = plan_install(packages, facts) if packages else plan_matching_install(facts)
    uses_module = not facts.in_driver and (facts.loaded or setup.newly_loaded)
    boot_files = _boot_files(facts.module or PEERMEM) if uses_module else []
    # A module that fails today may load again after a rebuild, so what an earlier run wrote for it stays.
    files.sync(boot_files + _memlock_files(services), keep=(BOOT_FILE, RESTART_FILE))
    setup.new_login_limits = any(diff["after_header"] == str(LOGIN_LIMITS) and diff["after"] for diff in files.diffs)
    if not check_mode:
        setup.busy = tell_systemd(files, services)
    setup.services, setup.rival_limits = read_services(services), rival_login_limits()
    return setup


def tell_systemd(files: ManagedFiles, services: Sequence[str]) -> str | None:
    """Reload systemd's units if ours have changed, or return why the node is too busy for that.

    A reload can cut containers off from their GPUs, so it is not done while a job runs.
    """
    stale = any(service.needs_reload for service in read_services([RDMA_SERVICE, *services]))
    rewritten = any(diff["after_header"].startswith("/etc/systemd") and diff["before"] for diff in files.diffs)
    if not (stale or rewritten):
        return None
    busy = why_busy()
    if not busy:
        reload_systemd()
    return busy


def _boot_files(module: str) -> list[WantedFile]:
    restart = f"{HEADER}[Service]\nExecStartPost=-/sbin/modprobe {module}\n"
    return [WantedFile(BOOT_FILE, f"{HEADER}{module}\n"), WantedFile(RESTART_FILE, restart)]


def _memlock_files(services: Sequence[str]) -> list[WantedFile]:
    # On Debian and Ubuntu `*` leaves out root.
    lines = (f"{who} {kind} memlock unlimited\n" for who in ("*", "root") for kind in ("soft", "hard"))
    unit = f"{HEADER}[Service]\nLimitMEMLOCK=infinity\n"
    return [
        WantedFile(str(LOGIN_LIMITS), HEADER + "".join(lines)),
        *(WantedFile(f"/etc/systemd/system/{name}.service.d/zz-gpufabric-memlock.conf", unit) for name in services),
    ]
