"""Bundle a program of ours as plain sources, so that it runs with no package installed."""

from __future__ import annotations

import ast
import importlib.util
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

ROOT = __name__.removesuffix("._system.bundle")
# This follows code that sets `sources`, and makes them importable as the package `gpufabric`.
IMPORTER = """
import importlib.util, sys
class Importer:
    def find_spec(self, name, path=None, target=None):
        if name.partition(".")[0] == "gpufabric":
            return importlib.util.spec_from_loader(name, self, is_package=name not in sources)
    def create_module(self, spec):
        return None
    def exec_module(self, module):
        exec(compile(sources.get(module.__name__, ""), module.__name__, "exec"), vars(module))
sys.meta_path.insert(0, Importer())
"""


def sources_of(entry: ModuleType) -> dict[str, str]:
    """Return the source of the module and of all that it imports of ours, by their names within `gpufabric`."""
    sources: dict[str, str] = {}
    waiting = [entry.__name__]
    while waiting:
        name = waiting.pop()
        module = sys.modules.get(name)
        # Our packages are empty, and an imported name may be no module at all.
        if name in sources or module is None or hasattr(module, "__path__"):
            continue
        # Only its loader can read a module that came from an archive.
        spec: Any = module.__spec__
        sources[name] = spec.loader.get_data(spec.origin).decode()
        waiting += _relative_imports(sources[name], package=name.rpartition(".")[0])
    return {name.replace(ROOT, "gpufabric", 1): sources[name] for name in sorted(sources)}


def _relative_imports(source: str, *, package: str) -> Iterator[str]:
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.ImportFrom) and statement.level:
            origin = importlib.util.resolve_name("." * statement.level + (statement.module or ""), package)
            yield origin
            yield from (f"{origin}.{imported.name}" for imported in statement.names)
