"""Pack the code of a call in module_utils/_calls/ for the module _bundled, which runs it on a node."""

from __future__ import annotations

import base64
import fcntl
import importlib.util
import io
import json
import marshal
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from .._engine.steps import Call
from .internals import run_folder
from .pyroute2 import pyroute2_sources

NODE_CODE = Path(__file__).parents[2] / "module_utils"
# On a node, that folder is this package.
PACKAGE = "gpufabric"
# The module _bundled catches this file's NodeError.
ERRORS = NODE_CODE / "_system/state.py"
UNCHECKED_PYC_HEADER = importlib.util.MAGIC_NUMBER + (1).to_bytes(4, "little") + bytes(8)
RELATIVE_IMPORT = re.compile(r"^ *from (\.+)([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def is_bundled(call: Call) -> bool:
    return _entry_of(call.module).exists()


def bundled_arguments(call: Call) -> dict[str, Any]:
    """Return the arguments of the module _bundled. They may hold keys, so they must not be shown."""
    archives = [_once_in_a_run(call.module, lambda: archive_of(sources_of_call(call.module)))]
    if call.with_pyroute2:
        archives.append(pyroute2_archive())
    asked = json.dumps([f"{PACKAGE}._calls.{_entry_of(call.module).stem}", dict(call.arguments)])
    # Ansible replaces some words in a module of this kind, even within its arguments.
    return {"call": base64.b64encode(asked.encode()).decode(), "archives": archives}


def pyroute2_archive() -> str:
    """Return pyroute2 as a zip file in base64. As an argument it needs no transfer, which takes four SSH calls."""
    return _once_in_a_run("pyroute2", lambda: archive_of(pyroute2_sources()))


def sources_of_call(name: str) -> dict[str, bytes]:
    """Return the call's file and all that it imports of ours, by their paths in the archive."""
    sources = {}
    waiting = [_entry_of(name), ERRORS]
    while waiting:
        file = waiting.pop()
        path = Path(PACKAGE, file.relative_to(NODE_CODE))
        if str(path) in sources:
            continue
        sources[str(path)] = file.read_bytes()
        waiting += _imported_files(file, sources[str(path)].decode())
        # Our packages are empty.
        for package in path.parents[:-1]:
            sources[f"{package}/__init__.py"] = b""
    return sources


def archive_of(sources: Mapping[str, bytes]) -> str:
    """Return a zip file in base64. Only a node with the controller's version of Python uses the bytecode in it."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, source in sorted(sources.items()):
            archive.writestr(path, source)
            code = compile(source, path, "exec", dont_inherit=True)
            archive.writestr(f"{path}c", UNCHECKED_PYC_HEADER + marshal.dumps(code))
    return base64.b64encode(content.getvalue()).decode()


def _entry_of(name: str) -> Path:
    return NODE_CODE / "_calls" / f"{name.removeprefix('_')}.py"


def _imported_files(file: Path, source: str) -> Iterator[Path]:
    for dots, dotted, names in RELATIVE_IMPORT.findall(source):
        origin = file.parents[len(dots) - 1].joinpath(*dotted.split("."))
        if origin.is_dir():
            candidates = [origin / f"{name}.py" for name in re.findall(r"\w+", names)]
            yield from filter(Path.exists, candidates)
        else:
            yield origin.with_suffix(".py")


def _once_in_a_run(name: str, build: Callable[[], str]) -> str:
    """Return the text that `build` makes, which is built only once in a run.

    The first fork builds it while the others wait. It is kept in the folder that Ansible removes when the run ends.
    """
    kept = run_folder() / f"{name}.base64"
    with kept.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not kept.exists():
            partial = kept.with_suffix(".partial")
            partial.write_text(build())
            partial.replace(kept)
    return kept.read_text()
