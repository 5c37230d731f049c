"""Write files in the report directory on the controller, as the user who runs Ansible."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._managed_files import replace_file
from ..module_utils._state import NodeError


class ActionModule(ActionBase):
    """Takes `directory` and `files`, a mapping from a relative path to text, to data for JSON, or to null for none."""

    _requires_connection = False

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result: dict[str, Any] = super().run(tmp, task_vars)
        directory = Path(str(self._task.args["directory"])).expanduser().absolute()
        try:
            for name, content in self._task.args["files"].items():
                path = directory / str(name)
                if content is None:
                    path.unlink(missing_ok=True)
                else:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    text = content if isinstance(content, str) else json.dumps(content, indent=2) + "\n"
                    replace_file(path, text.encode(), 0o644)
        except (NodeError, OSError) as error:
            return result | {"failed": True, "msg": f"gpufabric_report_dir is not usable: {error}"}
        # A report describes the run. Writing it is no change to the cluster.
        return result | {"changed": False, "directory": str(directory)}
