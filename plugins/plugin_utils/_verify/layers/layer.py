"""What the schedule asks of a layer that puts load on the hosts. Each `layer.py` in `listing.py` is one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from ..._core.vocabulary import Layer
from ..fleet import Fleet, Host
from ..run.session import Session


class LoadLayer(Protocol):
    LAYER: Layer

    def needs(self, fleet: Fleet, host: Host, /) -> list[str] | str:
        """Return the tools that the layer needs on a host, or a text that says why it does not apply there."""

    def expected_seconds(self, session: Session, hosts: Sequence[Host], /) -> float:
        """Return how long the layer should take, without retests."""

    def verify(self, session: Session, hosts: Sequence[Host], /) -> None:
        """Measure, and enter findings and figures in the ledger. A host without a figure counts as untested."""
