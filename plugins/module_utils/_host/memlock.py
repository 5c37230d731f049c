"""The limit on locked memory, which RDMA registration counts against: for logins and for services."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from .._model.peermem import Service
from .._system.process import run
from .._system.sysfs import read_text

SECURITY = Path("/etc/security")
LOGIN_LIMITS = SECURITY / "limits.d/zz-gpufabric-memlock.conf"
UNLIMITED = ("unlimited", "infinity", "-1")
SYSTEMCTL_SECONDS = 60


def read_services(names: Sequence[str]) -> list[Service]:
    properties = "--property=LoadState,NeedDaemonReload,LimitMEMLOCKSoft,MainPID"
    services = []
    for name in names:
        answer = run(["systemctl", "show", properties, f"{name}.service"], SYSTEMCTL_SECONDS)
        shown = dict(re.findall(r"^(\w+)=(.*)", answer.stdout, re.MULTILINE))
        configured = shown.get("LimitMEMLOCKSoft", "").replace("infinity", "unlimited") or None
        installed, stale = shown.get("LoadState") == "loaded", shown.get("NeedDaemonReload") == "yes"
        services.append(Service(name, installed, installed and stale, configured, process_limit(shown.get("MainPID"))))
    return services


def reload_systemd() -> None:
    run(["systemctl", "daemon-reload"], SYSTEMCTL_SECONDS)


def process_limit(pid: str | None) -> str | None:
    if not pid or not pid.isalnum():
        return None
    return soft_limit(read_text(Path(f"/proc/{pid}/limits")) or "")


def soft_limit(limits: str) -> str | None:
    found = re.search(r"^Max locked memory\s+(\S+)", limits, re.MULTILINE)
    return found[1] if found else None


def rival_login_limits(security: Path = SECURITY) -> list[str]:
    """Return the lines that override ours. pam_limits prefers a named user or group to `*`, and then the last line."""
    rivals = []
    for path in [security / "limits.conf", *sorted((security / "limits.d").glob("*.conf"))]:
        later = path.parent != security and path.name > LOGIN_LIMITS.name
        for line in (read_text(path) or "").splitlines():
            words = line.partition("#")[0].split()
            limited = len(words) == 4 and words[2] == "memlock" and words[3] not in UNLIMITED
            if limited and (later or words[0] not in ("*", "root")):
                rivals.append(f"`{' '.join(words)}` in {path}")
    return rivals
