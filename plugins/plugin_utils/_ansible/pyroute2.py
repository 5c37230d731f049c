"""Pack the controller's pyroute2 for the nodes."""

from __future__ import annotations

import base64
import importlib.machinery
import importlib.metadata
import importlib.util
import io
import marshal
import os
import sys
import zipfile
from pathlib import Path

from .._core.inputs import InputError
from .internals import run_folder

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
UNCHECKED_PYC_HEADER = importlib.util.MAGIC_NUMBER + (1).to_bytes(4, "little") + bytes(8)


def find_pyroute2() -> Path:
    spec = importlib.util.find_spec("pyroute2")
    version = importlib.metadata.version("pyroute2") if spec and spec.origin else None
    numbers = tuple(int(part) for part in (version or "").split(".")[:3] if part.isdigit())
    if not (spec and spec.origin and (0, 9, 8) <= numbers < (0, 10)):
        found = f"has pyroute2 {version}" if version else "lacks pyroute2"
        raise InputError(f"The controller {found}. Run: {sys.executable} -m pip install '{REQUIREMENT}'")
    return Path(spec.origin).parent


def pyroute2_archive() -> str:
    """Return pyroute2 as a zip file in base64.

    As a module's argument it needs no transfer of its own, which would take four calls over SSH.
    """
    # Built once for each run, in the directory that Ansible removes when the run ends.
    kept = run_folder() / "pyroute2.base64"
    if not kept.exists():
        partial = kept.with_suffix(f".{os.getpid()}")
        partial.write_bytes(base64.b64encode(_packed(find_pyroute2())))
        partial.replace(kept)
    return kept.read_text()


def _packed(package: Path) -> bytes:
    sources = {source for pattern in USED_PARTS for source in package.glob(pattern)}
    # The top __init__ imports every subsystem.
    sources.remove(package / "__init__.py")
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("pyroute2/__init__.py", "")
        for source in sorted(sources):
            name = str(source.relative_to(package.parent))
            archive.writestr(name, source.read_bytes())
            archive.writestr(f"{name}c", _bytecode(source))
    return content.getvalue()


def _bytecode(source: Path) -> bytes:
    """Return a source file's .pyc.

    It saves half a second on a node with the controller's version of Python, and any other version ignores it.
    """
    code = importlib.machinery.SourceFileLoader(source.stem, str(source)).get_code(source.stem)
    return UNCHECKED_PYC_HEADER + marshal.dumps(code)
