"""One inventory's history, read into series over time."""

from __future__ import annotations

import json
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from sqlite3 import Connection
from typing import Any, NamedTuple

from .._core.words import size_text
from .slots import Slot, installed, read_slots

# A part's series has the latest runs one by one, and as many more from across the earlier ones.
LATEST_RUNS = EARLIER_RUNS = 30
MOST_PARTIAL_RUNS = 10


@dataclass(frozen=True)
class Run:
    id: int
    time: datetime
    verdict: str
    layers: str
    host_count: int
    left_out_count: int
    is_thinned: bool

    @property
    def is_partial(self) -> bool:
        return self.left_out_count > self.host_count

    @property
    def day(self) -> str:
        return self.time.date().isoformat()


@dataclass(frozen=True, eq=False)
class Test:
    id: int
    name: str
    context: Mapping[str, Any]
    unit: str
    higher_is_better: bool

    @property
    def label(self) -> str:
        if self.name.startswith("nccl_") and "collective" in self.context:
            return f"{self.name} ({self.context['collective']}, {size_text(self.context.get('size_bytes') or 1)})"
        return self.name


class Group(NamedTuple):
    """The comparable parts of one cluster, in one test."""

    test: Test
    cluster: str
    model: str

    @property
    def label(self) -> str:
        return " ".join(
            filter(None, [self.test.label, self.model and f"of {self.model}", self.cluster and f"in {self.cluster}"])
        )


class Median(NamedTuple):
    run: Run
    parts: int
    value: float
    deviation: float
    limit: float | None


@dataclass(frozen=True)
class Series:
    """A figure of many parts, over the same runs."""

    runs: Sequence[Run]
    # The values of each part, with None for a run that did not measure it.
    values: Mapping[int, list[float | None]]
    # The last limit of each part.
    limits: Mapping[int, float | None]


class Past:
    def __init__(self, database: Connection, inventory: int) -> None:
        self.database, self.inventory = database, inventory
        self.slots = read_slots(database, inventory)
        # The slot that each part is in now.
        self.installed: dict[int, Slot] = installed(self.slots)
        self._part_of = {number: slot.part for number, slot in self.slots.items()}
        rows = database.execute(
            "SELECT id, time, verdict, layers, host_count, left_out_count, is_thinned FROM runs"
            " WHERE inventory = ? ORDER BY time, id",
            [inventory],
        )
        self.runs = {run: Run(run, datetime.fromisoformat(time), *rest) for run, time, *rest in rows}
        rows = database.execute("SELECT * FROM tests")
        self.tests = {test: Test(test, name, json.loads(context), *rest) for test, name, context, *rest in rows}

    @property
    def latest(self) -> Run:
        return next(reversed(self.runs.values()))

    @cached_property
    def medians(self) -> dict[Group, list[Median]]:
        """Return each group's median in every run, in the order of time."""
        rows = self.database.execute(
            "SELECT fleet_results.* FROM runs JOIN fleet_results ON run = id WHERE inventory = ? ORDER BY time, id",
            [self.inventory],
        )
        medians = defaultdict(list)
        for run, test, cluster, model, *figures in rows:
            medians[Group(self.tests[test], cluster, model)].append(Median(self.runs[run], *figures))
        return dict(sorted(medians.items(), key=lambda each: each[0].test.id))

    @cached_property
    def fleet_medians(self) -> dict[Group, list[Median]]:
        """Return each group's medians from only the runs that measured most of the group, and so speak for it."""
        fleet = {}
        for group, medians in self.medians.items():
            if whole := [median for median in medians if not median.run.is_partial]:
                usual = statistics.median(median.parts for median in whole)
                fleet[group] = [median for median in whole if 2 * median.parts >= usual]
        return fleet

    @cached_property
    def series(self) -> dict[Test, Series]:
        runs: dict[Test, set[Run]] = defaultdict(set)
        for group, medians in self.medians.items():
            runs[group.test].update(median.run for median in medians)
        query = "SELECT slot, value, limit_value FROM results WHERE run = ? AND test = ?"
        return {test: self._series(query, test.id, own) for test, own in runs.items()}

    def counter_series(self, name: str) -> Series:
        rows = self.database.execute(
            "SELECT id FROM runs WHERE inventory = ? AND EXISTS (SELECT 1 FROM counters WHERE run = id AND name = ?)",
            [self.inventory, name],
        )
        query = "SELECT slot, value, NULL FROM counters WHERE run = ? AND name = ?"
        return self._series(query, name, {self.runs[run] for (run,) in rows})

    def _series(self, query: str, key: int | str, among: set[Run]) -> Series:
        runs = _sample([run for run in self.runs.values() if run in among and not run.is_thinned])
        values: dict[int, list[float | None]] = defaultdict(lambda: [None] * len(runs))
        limits = {}
        for place, run in enumerate(runs):
            for slot, value, limit in self.database.execute(query, [run.id, key]):
                part = self._part_of[slot]
                values[part][place] = value
                limits[part] = limit
        return Series(runs, {part: own for part, own in values.items() if part in self.installed}, limits)


def _sample(runs: Sequence[Run]) -> list[Run]:
    """Choose the runs for a series. Partial runs, as after a repair, must not crowd out the whole ones."""
    whole = [run for run in runs if not run.is_partial] or list(runs)
    earlier = whole[:-LATEST_RUNS]
    spread = {earlier[place * len(earlier) // EARLIER_RUNS] for place in range(EARLIER_RUNS if earlier else 0)}
    partial = [run for run in runs if run.is_partial][-MOST_PARTIAL_RUNS:]
    chosen = {*spread, *whole[-LATEST_RUNS:], *partial}
    return [run for run in runs if run in chosen]
