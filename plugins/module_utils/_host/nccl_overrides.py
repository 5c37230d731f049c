"""Find the places on a node that set NCCL variables in a job's environment, which beats /etc/nccl.conf."""

from __future__ import annotations

import glob
import os
import re
from pathlib import Path

from .._model.gpu_vendors import vendor_of
from .._model.nccl import Override
from .._system.sysfs import read_text
from .gpu.devices import find_gpus

SYSTEM_FILES = (
    "/etc/environment",
    "/etc/environment.d/*.conf",
    "/etc/security/pam_env.conf",
    "/etc/profile",
    "/etc/profile.d/*",
    "/etc/bash.bashrc",
    "/etc/bashrc",
    "/etc/default/slurmd",
    "/etc/sysconfig/slurmd",
    "/etc/systemd/system.conf",
    "/etc/systemd/system.conf.d/*.conf",
    "/etc/systemd/system/*.service",
    "/etc/systemd/system/*.service.d/*.conf",
    "/etc/enroot/environ.d/*.env",
)
HOME_FILES = (".profile", ".bash_profile", ".bashrc", ".zshrc", ".pam_environment", ".ssh/environment")
MAX_FILE_BYTES = 2**20
# The second form is pam_env's.
ASSIGNMENT = re.compile(r"""(?<![\w$])(NCCL_\w+)(?:=|\s+(?:DEFAULT|OVERRIDE)=)["']?([^\s"';]*)""")


def find_overrides(our_files: list[str]) -> list[Override]:
    paths = [path for pattern in SYSTEM_FILES for path in sorted(glob.glob(pattern))]
    home_files = (vendor_of(find_gpus()).user_settings_file, *HOME_FILES)
    paths += [os.path.join(home, name) for home in _homes() for name in home_files]
    found = []
    for path in paths:
        if path not in our_files and os.path.isfile(path) and os.path.getsize(path) <= MAX_FILE_BYTES:
            found += parse_overrides(path, read_text(Path(path)) or "")
    explained = {(override.name, override.value) for override in found}
    return found + [
        Override("the login environment", name, value)
        for name, value in sorted(os.environ.items())
        if name.startswith("NCCL_") and (name, value) not in explained
    ]


def parse_overrides(source: str, text: str) -> list[Override]:
    lines = (re.split(r"(?:^|\s)#", line)[0] for line in text.splitlines())
    return [Override(source, name, value) for line in lines for name, value in ASSIGNMENT.findall(line)]


def _homes() -> list[str]:
    # Local accounts only: listing a directory service's users could mount thousands of homes.
    accounts = (line.split(":") for line in (read_text(Path("/etc/passwd")) or "").splitlines())
    return sorted({fields[5] for fields in accounts if len(fields) == 7})
