"""Who this process is, and whether a scheduler has confined it."""

from __future__ import annotations

import os
import pwd
import re
from pathlib import Path

from .._model.tenancy import TenancyKind
from .sysfs import read_text

# pam_slurm_adopt puts a login into its user's job, and sets no variable.
SLURM_CONTROL_GROUP = re.compile(r"/slurm.*/job_\d+/")


def tenancy_kind() -> TenancyKind | None:
    if "SLURM_JOB_ID" in os.environ or SLURM_CONTROL_GROUP.search(read_text(Path("/proc/self/cgroup")) or ""):
        return "slurm"
    return "pod" if is_in_pod() else None


def is_in_pod() -> bool:
    return "KUBERNETES_SERVICE_HOST" in os.environ


def is_operator() -> bool:
    """Return whether we are root on the node itself. Root in a pod or in a job is a tenant like any other."""
    return os.geteuid() == 0 and tenancy_kind() is None


def sees_all_processes() -> bool:
    """Return whether we see all the node's processes. A pod does not, and /proc can be mounted to hide other users."""
    return not is_in_pod() and os.access("/proc/1/comm", os.R_OK)


def own_user() -> str:
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        # A pod may run under an id that its image does not know.
        return str(os.geteuid())


def login_user() -> str:
    return (os.environ.get("SUDO_USER") if is_operator() else None) or own_user()


def as_user(user: str | None) -> list[str]:
    """Return the words that start a command as a job's user. Root goes through PAM, which sets that user's limits."""
    if user and is_operator():
        return ["runuser", "-u", user, "--"]
    if user and user != own_user():
        raise PermissionError(
            f"fabric_verify_user is {user}, but we run as {own_user()}, and only the node's root can become another"
        )
    return []
