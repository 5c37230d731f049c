"""The files that a verification leaves."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from .._engine.batches import with_waiting_hosts
from .._history.run_end import findings_with_history
from .._verify.clearing.command import Inventory, clearing_commands, retest_for
from .._verify.clearing.run_view import RunView
from .._verify.fleet_state import FLEET_FILE, FleetState, carried_on, read_fleet_state
from .._verify.report_model import Converted, VerifyReport
from .files import LongText
from .junit import junit_xml
from .owed_terminal import owed_lines
from .page.page import html_page
from .prometheus import prometheus_text
from .tenant_files import tenant_files, tenant_lines

LISTS_BY_STATUS = {"pass": "good-hosts.txt", "fail": "bad-hosts.txt", "unverified": "unverified-hosts.txt"}
FAULTY_LIST = "faulty-hosts.txt"
OUTPUT_FOLDER = "verify-output"
RECORDS_AT_A_TIME = 500
_encode = json.JSONEncoder(check_circular=False).encode


class Output(NamedTuple):
    # The report, with what fleet.json and the history add to it.
    report: VerifyReport
    files: dict[str, Any]
    # These lines follow the run's summary on the terminal.
    lines: list[str]


def verification_output(
    report: VerifyReport, directory: Path, *, inventory: Inventory, waiting: Sequence[str] = ()
) -> Output:
    """Return the files to write in `directory`, and carry on its fleet.json and history.

    `waiting` are the hosts of later batches.
    """
    report = replace(report, inventory=list(inventory.sources))
    converted = Converted(report, report.as_json())
    run = RunView(converted.keys)
    state, owed = carried_on(read_fleet_state(directory), run, inventory=inventory)
    hosts = dict(report.hosts)
    for name, debts in owed.items():
        hosts[name] = replace(hosts[name], owed=[debt.in_words for debt in debts])
    report = replace(report, hosts=hosts)

    lenders = sum(not known.faults for known in state.current.hosts.values())
    retests = {}
    for name, debts in owed.items():
        faults = [debt.fault for debt in debts]
        retests[name] = retest_for(faults, options=run.host(name).options, pattern=inventory.pattern, lenders=lenders)
    commands = clearing_commands(retests, inventory=inventory, directory=directory)
    from_before = {name: debts for name, debts in owed.items() if hosts[name].disposition != "faulty"}
    lines = [*owed_lines(from_before, commands), *tenant_lines(report, directory)]
    if waiting:
        lines.append("This is the verdict so far. The report fails until the last batch has been verified.")
        written = with_waiting_hosts(report, waiting)
    else:
        findings = findings_with_history(report, converted.keys, directory, inventory=inventory)
        written = report = replace(report, findings=findings)
    return Output(report, {**fleet_file(state), **report_files(written, converted)}, lines)


def fleet_file(state: FleetState) -> dict[str, LongText]:
    return {FLEET_FILE: LongText(lambda: json_lines(state.as_stored()))}


def report_files(report: VerifyReport, earlier: Converted | None = None) -> dict[str, str | LongText | None]:
    """Return the report's files in the order to write them. verify.json is last, so a new verdict means all are new."""
    files: dict[str, str | LongText | None] = {}
    for name, hosts in _host_lists(report).items():
        # No file for an empty list: `--limit @empty` would mean every host.
        files[name] = "".join(f"{host}\n" for host in hosts) or None
    files |= tenant_files(report)
    return files | {
        "verify.xml": LongText(lambda: junit_xml(report)),
        "verify.prom": LongText(lambda: prometheus_text(report)),
        "verify.html": LongText(lambda: html_page(report)),
        "verify.json": LongText(lambda: json_lines(report.as_json(earlier))),
    }


def _host_lists(report: VerifyReport) -> dict[str, list[str]]:
    lists: dict[str, list[str]] = {name: [] for name in (*LISTS_BY_STATUS.values(), FAULTY_LIST)}
    for host, entry in report.hosts.items():
        # Such a host passed this run, but the run did not repeat the test that it is faulty for.
        status = "unverified" if entry.status == "pass" and entry.owed else entry.status
        lists[LISTS_BY_STATUS[status]].append(host)
        if entry.disposition == "faulty":
            lists[FAULTY_LIST].append(host)
    return lists


def json_lines(report: Mapping[str, Any]) -> Iterator[str]:
    """Yield JSON with one host, finding or measurement on each line. Indenting it all would take seconds at scale."""
    separator = "{"
    for key, item in report.items():
        yield f"{separator}\n {_encode(key)}: "
        separator = ","
        if isinstance(item, list) and item:
            yield from _in_lines("[", _encoded_items(item), "]")
        elif isinstance(item, Mapping) and item:
            yield from _in_lines("{", (f"{_encode(name)}: {_encode(each)}" for name, each in item.items()), "}")
        else:
            yield _encode(item)
    yield "\n}\n"


def _encoded_items(items: list[Any]) -> Iterator[str]:
    """Yield the items as JSON.

    Records are encoded many at a time, which is a third faster, and then split into lines.
    """
    if not isinstance(items[0], dict) or not items[0]:
        yield from map(_encode, items)
        return
    # No string can hold this, because a quote within one is escaped.
    opening = "{" + _encode(next(iter(items[0]))) + ": "
    for start in range(0, len(items), RECORDS_AT_A_TIME):
        text = _encode(items[start : start + RECORDS_AT_A_TIME])
        yield text[1:-1].replace("}, " + opening, "},\n  " + opening)


def _in_lines(opening: str, items: Iterator[str], closing: str) -> Iterator[str]:
    separator = opening
    for item in items:
        yield f"{separator}\n  {item}"
        separator = ","
    yield f"\n {closing}"
