"""What the layer `gpu_peer` asks of a tool that times copies: nvbandwidth, or the built-in probe."""

from __future__ import annotations

from typing import NamedTuple, Protocol

from ....module_utils._model.jobs import Command, Output
from ..fleet import Host
from ..run.session import Session
from .fault import Fault


class Rates(NamedTuple):
    """A host's copy rates in GB/s, each the worse of the two directions. GPUs are numbered as in the host's list."""

    with_host: list[float]
    # A pair without peer access has None.
    with_peer: dict[tuple[int, int], float | None]


class Copier(Protocol):
    # The value of `tool` in a result's context.
    tool: str
    # The tool's name among a host's tools.
    needs: str

    def command(self, host: Host) -> Command: ...

    def read(self, host: Host, output: Output) -> Rates | Fault: ...

    def repetition(self, session: Session, host: Host) -> str:
        """Return the command that a user would type to repeat the run."""
