"""Find the parts of the controller's pyroute2 that the nodes get."""

from __future__ import annotations

import importlib.machinery
import importlib.metadata
import importlib.util
import sys
from pathlib import Path

from .._core.inputs import InputError

# Older releases cut InfiniBand addresses short.
REQUIREMENT = "pyroute2>=0.9.8,<0.10"
USED_PARTS = (
    "*.py",
    "config/*.py",
    "iproute/*.py",
    "netlink/*.py",
    "netlink/rtnl/**/*.py",
    "netns/*.py",
    "protocols/*.py",
    "requests/*.py",
)


def find_pyroute2() -> Path:
    spec = importlib.util.find_spec("pyroute2")
    version = importlib.metadata.version("pyroute2") if spec and spec.origin else None
    numbers = tuple(int(part) for part in (version or "").split(".")[:3] if part.isdigit())
    if not (spec and spec.origin and (0, 9, 8) <= numbers < (0, 10)):
        found = f"has pyroute2 {version}" if version else "lacks pyroute2"
        raise InputError(f"The controller {found}. Run: {sys.executable} -m pip install '{REQUIREMENT}'")
    return Path(spec.origin).parent


def pyroute2_sources() -> dict[str, bytes]:
    """Return the files that a node imports, by their paths in the archive."""
    package = find_pyroute2()
    sources = {}
    for pattern in USED_PARTS:
        for file in package.glob(pattern):
            sources[str(file.relative_to(package.parent))] = file.read_bytes()
    # The top __init__ imports every subsystem.
    return sources | {"pyroute2/__init__.py": b""}
