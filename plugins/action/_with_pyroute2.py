"""Run a public module with the controller's pyroute2, so that nodes need nothing installed."""

from __future__ import annotations

from ..plugin_utils._ansible import internals
from ..plugin_utils._ansible.action import Action
from ..plugin_utils._ansible.bundles import pyroute2_archive


class ActionModule(Action):
    _requires_connection = True

    def act(self) -> None:
        arguments = {**self.arguments, "pyroute2_archive": pyroute2_archive()}
        with internals.tidy_connection(self):
            self.result |= self._execute_module(module_args=arguments, task_vars=self.task_vars)
