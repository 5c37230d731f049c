"""Keep every load on what has passed, all together, for fabric_verify_soak_seconds.

A soak may last days, so it goes in stretches. After each, all that the loads know is a state of bounded size, which
takes the place of the stretch's turns in the conductor's journal.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Protocol

from ..._core.checks.run import RunCheck
from ..._core.vocabulary import Layer
from ..run.session import Session
from .clock import SoakClock
from .collectives import CollectiveSoak
from .compute import ComputeSoak
from .ports import PortSoak
from .symptoms import fleet_note

PROGRESS_SECONDS = 60
# Shorter stretches would let chance dips look frequent.
STRETCH_SECONDS = 3600
# Longer runs would average a dip away, and shorter ones leave the ports idle for more of the time.
LONGEST_RUN_SECONDS = 15
# The GPUs stand still for some seconds of each run, while their library loads.
LONGEST_RUN_WITH_COMPUTE_SECONDS = 30
# A short soak is still cut fine enough for each port to meet each of its partners twice.
FEWEST_RUNS = 12
NOTHING_TO_SOAK = "Nothing was soaked: no GPU passed gpu_compute, no port fabric, and no host a collective within it."


class Load(Protocol):
    layer: Layer
    hosts: set[str]
    # Plain data, which a checkpoint saves and puts back.
    state: Any

    def end_stretch(self) -> None: ...

    def conclude(self) -> None:
        """Enter the load's findings in the ledger."""


def verify(session: Session) -> None:
    if not session.options.soak_seconds:
        return
    soak = _Soak(session, session.options.soak_seconds)
    if soak.loads:
        soak.run()
        return
    ledger = session.ledger
    remedy = "Put gpu_compute, fabric or nccl in fabric_verify_layers, or unset fabric_verify_soak_seconds."
    note = fleet_note(RunCheck.NOT_MEASURED, "skipped" if ledger.has_failed else "fail", NOTHING_TO_SOAK, remedy)
    ledger.add(session.options.layers[-1], [note])


class _Soak:
    def __init__(self, session: Session, seconds: int) -> None:
        self._session, self._seconds = session, seconds
        self._clock = clock = SoakClock(session.clock)
        self._compute = ComputeSoak(session, clock, run_seconds=self._run_seconds(LONGEST_RUN_WITH_COMPUTE_SECONDS))
        longest = LONGEST_RUN_WITH_COMPUTE_SECONDS if self._compute.hosts else LONGEST_RUN_SECONDS
        session.layer = PortSoak.layer
        self._ports = PortSoak(session, clock, run_seconds=self._run_seconds(longest))
        session.layer = CollectiveSoak.layer
        self._collectives = CollectiveSoak(session, clock)
        every_load: Sequence[Load] = (self._compute, self._ports, self._collectives)
        self.loads = [load for load in every_load if load.hosts]
        share_gpus = bool(self._compute.hosts and self._collectives.hosts)
        self._compute.shares_gpus = self._collectives.shares_gpus = share_gpus
        self._ports.is_alone = self._collectives.is_alone = len(self.loads) == 1
        self._said_at = 0.0

    def run(self) -> None:
        session = self._session
        session.start_layer(self.loads[0].layer)
        session.start_round(f"soaking for {self._seconds} s")
        stretches, done = math.ceil(self._seconds / STRETCH_SECONDS), 0
        if saved := session.resume():
            done, states = saved
            for load, state in zip(self.loads, states):
                load.state = state
        while done < stretches:
            is_going = self._run_stretch(until=self._seconds * (done + 1) / stretches, is_first=not done)
            for load in self.loads:
                load.end_stretch()
            done = done + 1 if is_going else stretches
            session.checkpoint((done, [load.state for load in self.loads]))

        seconds = round(self._clock.seconds, 1)
        for load in self.loads:
            session.layer = load.layer
            session.ledger.coverage[load.layer]["soak_seconds"] = seconds
            load.conclude()

    def _run_seconds(self, longest: int) -> int:
        return max(self._session.options.seconds, min(self._seconds // FEWEST_RUNS, longest))

    def _run_stretch(self, *, until: float, is_first: bool) -> bool:
        """Take turns until the stretch ends, and at least one. Return False when nothing is left to load."""
        while self._take_turn(is_brief=not is_first):
            is_first = False
            if self._clock.seconds - self._said_at >= PROGRESS_SECONDS:
                self._said_at = self._clock.seconds
                self._session.say(f"soak: {self._said_at:.0f} of {self._seconds} s")
            if self._clock.seconds >= until:
                return True
        return False

    def _take_turn(self, *, is_brief: bool) -> bool:
        session, kept = self._session, len(self._session.ledger.measurements)
        session.idle_hosts([host for host in session.hosts if any(host.name in load.hosts for load in self.loads)])
        riders = (self._compute, self._collectives)
        if self._ports.is_going:
            self._ports.take_turn(riders, is_brief=is_brief)
        elif any(rider.is_going for rider in riders):
            session.run_together([], riders, is_brief=is_brief)
        else:
            return False
        # Hours of measurements would swamp the report. The findings hold the ones that matter.
        del session.ledger.measurements[kept:]
        return True
