"""Import the filters' code once.

Ansible keeps no bytecode for collections, and runs each task of each host in a new fork. It imports an action plugin
in the parent, so what this one imports is compiled once and not for every host and task.
"""

from __future__ import annotations

import importlib
from pathlib import Path
from typing import Any

from ansible.plugins.action import ActionBase

for _source in (Path(__file__).parents[1] / "filter").glob("*.py"):
    importlib.import_module(f"ansible_collections.gpufabric.nccl.plugins.filter.{_source.stem}")


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        return dict(super().run(tmp, task_vars), changed=False)
