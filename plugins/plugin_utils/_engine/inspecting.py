"""The request that makes a node ready to be measured: it unpacks the tools, reads the node and starts its agent."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass

from ...module_utils._model.jobs import SCRATCH_PLACES, SCRATCH_PREFIX
from ...module_utils._model.survey import Survey
from .._core.inputs import user_path
from .._plan.plan import HostPlan
from .._verify.agents import host_of, inspect_arguments
from .._verify.fleet import Host
from .._verify.options import Options
from .steps import Call, CallError, Node

# A container's first start may have to unpack its image.
INSPECT_SECONDS = 900
REMOVE_SECONDS = 60


@dataclass(frozen=True, kw_only=True)
class InspectRequest:
    name: str
    options: Options
    plan: HostPlan
    survey: Survey
    # The id is the same on every node of a run, because a launch needs one path to the tools.
    run_id: str
    scratch_place: str = SCRATCH_PLACES[0]
    nccl_library: str | None = None
    # The values that tuning will try for each setting.
    trials: Mapping[str, list[str]] | None = None

    def make(self, node: Node) -> Host:
        archive = self.options.tool_archive
        if not (archive and self.options.puts_load and self.plan.wiring.socket):
            return self._inspect(node, scratch=None)
        # The agent removes the folder when it ends.
        scratch = f"{self.scratch_place}/{SCRATCH_PREFIX}{self.run_id}"
        try:
            _unpack(node, archive=archive, folder=scratch, owner="root" if self.survey.is_operator else None)
            return self._inspect(node, scratch=scratch)
        except CallError:
            _remove(node, folder=scratch)
            raise

    def _inspect(self, node: Node, *, scratch: str | None) -> Host:
        arguments = inspect_arguments(
            name=self.name,
            options=self.options,
            plan=self.plan,
            survey=self.survey,
            nccl_library=self.nccl_library,
            scratch=scratch,
            trials=self.trials,
        )
        result = node.call(Call("_inspect", arguments, purpose="inspect it", seconds=INSPECT_SECONDS))
        return host_of(
            name=self.name, options=self.options, plan=self.plan, survey=self.survey, arguments=arguments, result=result
        )


def _unpack(node: Node, *, archive: str, folder: str, owner: str | None) -> None:
    modules: dict[str, dict[str, str | None]] = {
        "ansible.builtin.file": {"path": folder, "state": "directory", "mode": "0755"},
        "ansible.builtin.unarchive": {
            "src": str(user_path(archive)),
            "dest": folder,
            "owner": owner,
            "mode": "u=rwX,go=rX",
        },
    }
    for module, arguments in modules.items():
        node.call(Call(module, arguments, purpose="unpack the tools", seconds=INSPECT_SECONDS))


def _remove(node: Node, *, folder: str) -> None:
    """Remove the tools' folder, since half an archive may be what fills the disk.

    If this fails too, a later run's agent removes it.
    """
    arguments = {"path": folder, "state": "absent"}
    with contextlib.suppress(CallError):
        node.call(Call("ansible.builtin.file", arguments, purpose="remove the tools", seconds=REMOVE_SECONDS))
