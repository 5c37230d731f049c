"""Raise the limits where comparable ports carry more than their stated rate, which is only a claim."""

from __future__ import annotations

from collections.abc import Callable

from .._core.limit import Limit
from .._plan.wiring import Rail
from .blame.readings import Readings
from .fleet import Host
from .run.session import Session


def hold_to_shown_rates(session: Session, readings: Readings, limit_of: Callable[[Host, Rail], Limit]) -> None:
    """Update the rails' limits from what they have carried. Call it after a layer's first rounds, before judging."""
    hosts = session.fleet.hosts
    rails = {part: (hosts[part.host], hosts[part.host].rails_by_name[str(part.device)]) for part in readings.parts}
    if session.hardware.note_carried((host, rail, readings.best(part)) for part, (host, rail) in rails.items()):
        for part, (host, rail) in rails.items():
            part.hold_to(limit_of(host, rail))
