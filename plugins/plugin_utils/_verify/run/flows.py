"""Run a client and a server between the parts of many pairs at once, one way and then the other."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ....module_utils._model.jobs import Job, JobResult
from ..._core.evidence import UNKNOWN
from ..blame.parts import Pair, Part, Reading
from .flow_errors import READ_THE_OUTPUT, failed_reading
from .pairing import take_turns
from .session import Session


@dataclass(frozen=True)
class FlowTest:
    name: str
    unit: str
    # The jobs that together carry traffic from one part to another.
    jobs: Callable[[Part, Part], list[Job]]
    # This takes what those jobs' clients printed, and returns the figure and its details, or raises ValueError.
    figure: Callable[[Part, list[Any]], tuple[float, dict[str, Any]]]
    # Its runs are shorter than fabric_verify_seconds.
    is_brief: bool = False


def measure(session: Session, test: FlowTest, pairs: Sequence[Pair], retest: bool) -> list[list[Reading]]:
    """Return each pair's readings. After an error the way back is not tried, so that a hang costs one deadline."""
    readings: list[list[Reading]] = []
    for turn in take_turns(pairs):
        there = _one_way(session, test, turn, retest)
        answering = [(each.target, each.source) for each in there if not each.error]
        back = {each.target: each for each in _one_way(session, test, answering, retest)}
        # A pair counts only once both ways are known.
        readings += [
            [each] if each.error else [each, back[each.source]] for each in there if each.error or each.source in back
        ]
    return readings


def measure_at_once(session: Session, test: FlowTest, pairs: Sequence[Pair]) -> list[Reading]:
    """Measure one way over each pair. A part may send on one of them while it receives on another."""
    turns = take_turns(pairs, duplex=True)
    return [reading for turn in turns for reading in _one_way(session, test, turn, retest=False)]


def reproduction(session: Session, test: FlowTest) -> Callable[[Pair], list[str]]:
    def commands(pair: Pair) -> list[str]:
        job = test.jobs(*pair)[0]
        return [session.command_text(command) for command in (job.server, job.client) if command]

    return commands


def _one_way(session: Session, test: FlowTest, pairs: Sequence[Pair], retest: bool) -> list[Reading]:
    readings = run_unrecorded(session, test, pairs)
    session.ledger.measurements += [record_of(test.name, test.unit, each, session.rounds, retest) for each in readings]
    return readings


def run_unrecorded(session: Session, test: FlowTest, pairs: Sequence[Pair]) -> list[Reading]:
    """Measure one way over each pair, in a single turn. The report does not list these readings."""
    is_absent = session.is_absent
    present = [pair for pair in pairs if not is_absent(pair[0].host) and not is_absent(pair[1].host)]
    planned = list(itertools.starmap(test.jobs, present))
    results = iter(session.run(list(itertools.chain.from_iterable(planned))))
    readings = []
    for (source, target), jobs in zip(present, planned):
        outcomes = list(zip(jobs, results))
        # A host may have been lost in this very turn.
        if not is_absent(source.host) and not is_absent(target.host):
            readings.append(_reading(test, source, target, outcomes))
    return readings


def record_of(test_name: str, unit: str, reading: Reading, round_number: int, retest: bool) -> dict[str, Any]:
    """Return a reading as the report's `measurements` list it."""
    record: dict[str, Any] = {
        "test": test_name,
        "round": round_number,
        "retest": retest,
        "from": reading.source.host,
        "from_device": reading.source.device,
        "to": reading.target.host,
        "to_device": reading.target.device,
    }
    if reading.error:
        record["error"] = reading.error
    else:
        record["value"], record["unit"] = reading.value, unit
    if reading.is_brief:
        record["brief"] = True
    record.update(reading.details)
    return record


def _reading(test: FlowTest, source: Part, target: Part, outcomes: Sequence[tuple[Job, JobResult]]) -> Reading:
    for job, result in outcomes:
        if failed := failed_reading(job, result, source, target):
            return failed
    try:
        value, details = test.figure(source, [result.client.parsed for _, result in outcomes if result.client])
        if not 0 <= value < math.inf:
            raise ValueError(f"{value} {test.unit} is no result")
    except ValueError as error:
        return Reading(source, target, error=str(error), evidence=UNKNOWN, remedy=READ_THE_OUTPUT)
    # Over a dead path, a test of a set duration prints zero and exits 0.
    if not value:
        return Reading(source, target, error="no data arrived")
    return Reading(source, target, value, details=details, is_brief=test.is_brief)
