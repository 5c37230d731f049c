"""Pack the controller's pyroute2 for the nodes."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import os
import sys
import zipfile
from pathlib import Path

from ansible import constants

from ._inputs import InputError

# Older releases cut InfiniBand addresses short.
REQUIREMENT = "pyroute2>=0.9.8,<0.10"


def find_pyroute2() -> Path:
    spec = importlib.util.find_spec("pyroute2")
    version = importlib.metadata.version("pyroute2") if spec and spec.origin else None
    numbers = tuple(int(part) for part in (version or "").split(".")[:3] if part.isdigit())
    if not (spec and spec.origin and (0, 9, 8) <= numbers < (0, 10)):
        found = f"has pyroute2 {version}" if version else "lacks pyroute2"
        raise InputError(f"The controller {found}. Run: {sys.executable} -m pip install '{REQUIREMENT}'")
    return Path(spec.origin).parent


def pyroute2_archive() -> Path:
    """Built once for each run, in the directory that Ansible removes when the run ends."""
    archive = Path(constants.DEFAULT_LOCAL_TMP) / "pyroute2.zip"  # type: ignore[attr-defined]
    if not archive.exists():
        package = find_pyroute2()
        partial = archive.with_suffix(f".{os.getpid()}")
        with zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as packed:
            for source in package.rglob("*.py"):
                # The top __init__ imports every subsystem, and each node would have to compile them all.
                content = b"" if source == package / "__init__.py" else source.read_bytes()
                packed.writestr(str(source.relative_to(package.parent)), content)
        partial.replace(archive)
    return archive
