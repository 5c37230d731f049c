"""Connect the engine's step that watches a running job to Ansible's tasks."""

from __future__ import annotations

from collections.abc import Mapping

from .._engine.steps import Request
from .._engine.watching import FIRST_LOOK, Watching, start_watching
from .action import Action
from .cluster_step import ClusterStep
from .inventory import memory_of
from .role_options import inspection_options
from .shelf import Shelf

WATCHING = Shelf[Watching]("watching")
# A host's switches, by port.
Switches = Mapping[str, str]


class WatchStep(ClusterStep[Switches, Watching]):
    def enrol(self, action: Action) -> tuple[Switches, Request]:
        _, switches = inspection_options(action.variables)
        return switches, FIRST_LOOK

    def start(self, action: Action, members: Mapping[str, Switches]) -> Watching:
        seconds, _ = inspection_options(action.variables)
        known = memory_of(action).cluster_around(members)
        return start_watching(members, seconds=seconds, known=known)

    def hand_on(self, action: Action, step: Watching) -> None:
        WATCHING.save(step)


WATCH_STEP = WatchStep("watch")
