#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: _bundled
short_description: Run one of the collection's calls from the code that comes with it
description:
  - Internal to the collection. It may change in any release.
  - A node spends most of an ordinary module's time on compiling it. This one is of the kind that Ansible calls
    JSONARGS, so it needs none of Ansible's code. Ours arrives compiled, and is never unpacked into files.
options:
  call:
    description: The function's file and its arguments, as JSON in base64.
    type: str
    required: true
  archives:
    description: Zip files in base64, with the source and the bytecode of all that the function imports.
    type: list
    elements: str
    required: true
extends_documentation_fragment:
  - gpufabric.nccl._common
version_added: 0.3.0
author: The gpufabric.nccl maintainers
"""

import sys

# Ansible writes the arguments in here.
GIVEN = r"""<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>"""
IS_CALLED = __name__ == "__main__" and GIVEN.startswith("{")

# Python searches the current folder or the script's first, and another user may be able to write there.
# So nothing is imported before this, not even __future__.
if IS_CALLED and not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
    del sys.path[0]

import base64
import gc
import importlib.util
import io
import json
import marshal
import os
import zipfile
from importlib.machinery import ModuleSpec
from types import ModuleType

OLDEST_PYTHON = (3, 9)
PYC_HEADER_BYTES = 16


class Importer:
    """This imports from zip files in memory. Python's own zipimport needs a file, and compiles each source twice."""

    def __init__(self, archives: "list[str]") -> None:
        self._archive_of = {}
        for text in archives:
            archive = zipfile.ZipFile(io.BytesIO(base64.b64decode(text)))
            for path in archive.namelist():
                self._archive_of[path] = archive

    def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        file = self._file_of(name)
        if file not in self._archive_of:
            return None
        return ModuleSpec(name, self, origin=file, is_package=file.endswith("/__init__.py"))  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        file = self._file_of(module.__name__)
        compiled = self.get_data(file + "c")
        if compiled.startswith(importlib.util.MAGIC_NUMBER):
            code = marshal.loads(compiled[PYC_HEADER_BYTES:])
        else:
            # The controller has another version of Python.
            code = compile(self.get_data(file), file, "exec")
        exec(code, vars(module))

    def get_data(self, file: str) -> bytes:
        return self._archive_of[file].read(file)

    def _file_of(self, name: str) -> str:
        stem = name.replace(".", "/")
        return stem + ".py" if stem + ".py" in self._archive_of else stem + "/__init__.py"


def main() -> None:
    if sys.version_info < OLDEST_PYTHON:
        raise RuntimeError("This Python is too old.")
    # After `become`, the login's folder may be closed to us.
    if not os.access(".", os.R_OK | os.X_OK):
        os.chdir("/")
    given = json.loads(GIVEN)
    name, arguments = json.loads(base64.b64decode(given["call"]))
    sys.meta_path.insert(0, Importer(given["archives"]))
    # Importing makes many objects and no garbage.
    gc.disable()
    node_error = importlib.import_module("gpufabric._system.state").NodeError
    answer = importlib.import_module(name).answer
    gc.freeze()
    gc.enable()
    try:
        result = answer(**arguments)
    except (node_error, OSError) as error:
        result = {"failed": True, "msg": str(error)}
    # A login script may have printed a line without its end.
    sys.stdout.write("\n" + json.dumps(result) + "\n")


if IS_CALLED:
    main()
