"""Add one verify.json to the history."""

from __future__ import annotations

import json
import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timezone
from sqlite3 import Connection
from typing import Any, NamedTuple

from .._core.checks.jobs import JobCheck
from .._verify.baseline import FIELD_TOOLS
from .._verify.clearing.command import Inventory
from .._verify.clearing.machine import machine_of
from .._verify.clearing.readings import CHECKS
from .._verify.clearing.run_view import RunView
from .._verify.layers.common.counters import kind_of
from .inventories import find_inventory, note_inventory
from .setups import setup_of
from .slots import Slot, Slots
from .spread import deviation

Record = Mapping[str, Any]
# These are stored beside a port's own counters: the sum of the physical ones, its flaps since boot, and its raw
# bit-error rate.
ERRORS, DOWNS, RAW_BER = "errors", "downs", "raw_ber"


class AnotherClusterError(Exception):
    """The report's machines are not those of any run in the history."""


class Added(NamedTuple):
    run: int
    # By its place in the report's findings, the part that each fault names.
    parts_at_fault: dict[int, int]


def add_run(database: Connection, report: Record, *, inventory: Inventory, may_be_new: bool) -> Added | None:
    """Add a run, or return None if the history has it already.

    A damaged report raises ValueError, LookupError or TypeError.
    """
    period = RunView(report).period
    started, time = utc_text(period.started), utc_text(period.ended)
    machines = {name: machine_of(entry, inventory=inventory.sources) for name, entry in report["hosts"].items()}
    number = find_inventory(database, inventory, machines)
    if number is None and not may_be_new:
        raise AnotherClusterError
    number = note_inventory(database, number, inventory, machines, time=time)

    layers = ",".join(report["layers"])
    if _has_run(database, number, started=started, layers=layers, host=next(iter(machines))):
        return None

    # Partners take part in the plan, but the run has no figure of theirs.
    left_out = len({*report["coverage"].get("plan", {}).get("left_out", ()), *report.get("partners", ())})
    about = [report.get("version"), report["verdict"], layers, json.dumps(report["options"]), len(machines), left_out]
    added = database.execute(
        "INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0)", [number, started, time, *about]
    )
    run = added.lastrowid or 0
    slots = Slots(database, number, report["hosts"], time=time)
    _add_hosts(database, run, report["hosts"])
    _add_results(database, run, report["results"], slots)
    database.executemany("INSERT OR REPLACE INTO counters VALUES (?, ?, ?, ?)", _counters(run, report["hosts"], slots))
    parts_at_fault = _add_findings(database, run, report["findings"], slots)
    slots.save()
    return Added(run, parts_at_fault)


def utc_text(time: datetime) -> str:
    """Return a time as ISO text in UTC, which sorts by time and which SQLite's date functions read."""
    return time.astimezone(timezone.utc).isoformat(timespec="seconds")


def _has_run(database: Connection, inventory: int, *, started: str, layers: str, host: str) -> bool:
    """Return whether the history has this run. `host` tells apart two runs that began in the same second."""
    query = (
        "SELECT 1 FROM runs WHERE inventory = ? AND started = ? AND layers = ?"
        " AND (is_thinned OR EXISTS (SELECT 1 FROM hosts WHERE run = id AND host = ?))"
    )
    return bool(database.execute(query, [inventory, started, layers, host]).fetchone())


def _add_hosts(database: Connection, run: int, hosts: Mapping[str, Record]) -> None:
    setups: dict[str, int] = {}
    rows = []
    for name, entry in hosts.items():
        versions = json.dumps(setup_of(entry), sort_keys=True)
        if versions not in setups:
            database.execute("INSERT OR IGNORE INTO setups (versions) VALUES (?)", [versions])
            ((setups[versions],),) = database.execute("SELECT id FROM setups WHERE versions = ?", [versions])
        rows.append((run, name, entry.get("disposition"), ",".join(entry.get("passed_layers", ())), setups[versions]))
    database.executemany("INSERT INTO hosts VALUES (?, ?, ?, ?, ?)", rows)


def _add_results(database: Connection, run: int, results: Sequence[Record], slots: Slots) -> None:
    alike: dict[tuple[Any, ...], list[Record]] = defaultdict(list)
    for result in results:
        key = (result["test"], result["unit"], result["higher_is_better"], *result["context"].items())
        alike[key].append(result)

    # A whole cluster may run again without a failing host, and its last figure counts.
    by_test: dict[int, dict[Slot, Record]] = defaultdict(dict)
    for own in alike.values():
        of_test = by_test[_test_id(database, own[0])]
        for result in own:
            host = result["host"]
            slot = slots.of_host(host, result["device"]) if host else slots.of_cluster(_cluster_of(result))
            of_test[slot] = result
    for test, of_test in by_test.items():
        rows = [
            (run, test, slot.id, _number(result["value"], slot), _number(result["limit"], slot), result["status"])
            for slot, result in of_test.items()
        ]
        database.executemany("INSERT INTO results VALUES (?, ?, ?, ?, ?, ?)", sorted(rows))
        database.executemany("INSERT INTO fleet_results VALUES (?, ?, ?, ?, ?, ?, ?, ?)", _medians(run, test, of_test))


def _cluster_of(result: Record) -> str:
    return str(result["context"].get("cluster", ""))


def _test_id(database: Connection, result: Record) -> int:
    context = {"tool": FIELD_TOOLS.get(result["test"]), **result["context"]}
    context.pop("cluster", None)
    if result["test"] == JobCheck.NCCL_CLUSTER:
        # Bus bandwidth hardly depends on how many hosts took part.
        context.pop("ranks", None)
    key = [result["test"], json.dumps(context, sort_keys=True), result["unit"], bool(result["higher_is_better"])]
    database.execute("INSERT OR IGNORE INTO tests VALUES (NULL, ?, ?, ?, ?)", key)
    query = "SELECT id FROM tests WHERE name = ? AND context = ? AND unit = ? AND higher_is_better = ?"
    return int(database.execute(query, key).fetchone()[0])


def _medians(run: int, test: int, results: Mapping[Slot, Record]) -> Iterator[tuple[Any, ...]]:
    groups = defaultdict(list)
    for slot, result in results.items():
        if result["value"] is not None:
            groups[slot.cluster, slot.model].append(result)
    for (cluster, model), own in groups.items():
        values = [result["value"] for result in own]
        limits = [result["limit"] for result in own if result["limit"] is not None]
        limit = statistics.median_low(limits) if limits else None
        yield run, test, cluster, model, len(values), statistics.median(values), deviation(values), limit


def _counters(run: int, hosts: Mapping[str, Record], slots: Slots) -> Iterator[tuple[Any, ...]]:
    for host, entry in hosts.items():
        for device, risen in entry.get("counter_changes", {}).items():
            slot, errors = slots.of_host(host, device), 0.0
            for name, rise in risen.items():
                yield run, name, slot.id, _number(rise, slot)
                # Of a GPU's links, only the errors are recorded.
                errors += rise if slot.kind == "gpu" or kind_of(name) == "physical" else 0
            yield run, ERRORS, slot.id, errors
        for device, link in entry.get("links", {}).items():
            slot = slots.of_host(host, device)
            for name in (DOWNS, RAW_BER):
                if link.get(name) is not None:
                    yield run, name, slot.id, _number(link[name], slot)


def _add_findings(database: Connection, run: int, findings: Sequence[Record], slots: Slots) -> dict[int, int]:
    parts_at_fault, rows = {}, []
    for place, finding in enumerate(findings):
        if finding["status"] not in ("fail", "warn"):
            continue
        slot = None
        if finding["host"]:
            slot = slots.of_host(finding["host"], finding["device"])
        elif finding.get("switch"):
            slot = slots.of_switch(finding["switch"], finding.get("cluster", ""))
        if slot and _is_fault(finding):
            parts_at_fault[place] = slot.part
        about = [finding["check"], finding["layer"], finding["status"], place in parts_at_fault]
        figures = [_number(finding["measured"], slot), _number(finding["limit"], slot), finding["unit"]]
        # A node's text may hold half a surrogate pair, which SQLite refuses.
        summary = finding["summary"].encode(errors="replace").decode()
        rows.append((run, slot and slot.id, *about, json.dumps(finding["hosts"]), *figures, summary))
    database.executemany("INSERT INTO findings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
    return parts_at_fault


def _is_fault(finding: Record) -> bool:
    """Return whether a finding shows its part to be at fault. The registry supplies what the first reports lack."""
    check = CHECKS.get(finding["check"])
    has_kind = finding.get("fault_kind", check and check.about.fault_kind)
    convicts = not finding["host"] or finding.get("disposition", "faulty") == "faulty"
    return bool(finding["status"] == "fail" and has_kind and convicts)


def _number(value: Any, slot: Slot | None) -> float | None:
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, (int, float)) or not math.isfinite(value):
        raise ValueError(f"{slot.label if slot else 'a finding'} has {value!r:.40}, which is not a number")
    return float(value)
