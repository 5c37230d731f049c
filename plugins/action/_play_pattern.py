"""Give the play's own `hosts`, which no variable holds. It shows whom --limit has left out."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result: dict[str, Any] = super().run(tmp, task_vars)
        return result | {"changed": False, "pattern": ",".join(self._task.get_play().hosts)}
