"""One run of the role node_drain, from the report and fleet.json to the scheduler."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from .._core.inputs import InputError, as_names, role_inputs
from .._core.words import in_order, listing
from .._verify.clearing.command import Inventory, clearing_commands, retest_for
from .._verify.clearing.run_view import HostView
from .._verify.fleet_state import FleetState, read_fleet_state
from .cluster import Applied, apply_changes, read_nodes
from .decision import Decision, Situation, decide, hold_limit
from .report_reading import read_hosts, refusing_damage
from .schedulers import SCHEDULERS
from .schedulers.scheduler import RunCommands, Scheduler


@dataclass(frozen=True, kw_only=True)
class Request:
    # This is None where hosts are only released in fleet.json.
    scheduler: Scheduler | None
    release: Collection[str]
    max_percent: float
    allow_replace: bool
    directory: Path
    inventory: Inventory
    # All GPU hosts, and those of the play.
    fleet: Collection[str]
    play_hosts: Collection[str]
    check_mode: bool


@dataclass(frozen=True, kw_only=True)
class Outcome:
    situation: Situation
    decision: Decision
    applied: Applied
    # The commands that would clear the hosts that we hold, each with its hosts.
    commands: Mapping[str, list[str]] = field(default_factory=dict)
    # Why no report was acted on, in a run that only releases.
    unused_report: str | None = None
    # The hosts whose release fleet.json is to record, and its new content.
    recorded: Collection[str] = ()
    fleet_state: FleetState | None = None

    @property
    def has_changed(self) -> bool:
        """Return whether anything changed or, in check mode, would have."""
        return len(self.decision.changes) > len(self.applied.not_done) or bool(self.recorded)


def drain_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields of a `Request` that come from the role's variables."""
    inputs = role_inputs("node_drain", given)
    release = as_names("node_drain_release", inputs["release"], r"\S+", "gpu07")
    if inputs["max_percent"] > 100:
        raise InputError("node_drain_max_percent must be at most 100.")
    if not inputs["scheduler"] and not release:
        raise InputError("node_drain_scheduler is required. Set it to slurm or kubernetes.")
    return {
        "scheduler": SCHEDULERS.get(inputs["scheduler"]),
        "release": release,
        "max_percent": inputs["max_percent"],
        "allow_replace": inputs["allow_replace"],
    }


def drain(request: Request, run: RunCommands, *, now: datetime) -> Outcome:
    """Drain and return hosts. InputError or SchedulerError is raised only before anything is changed."""
    if strangers := set(request.release).difference(request.fleet):
        raise InputError(f"node_drain_release names {listing(strangers)}. Give inventory names of GPU hosts.")
    path, scheduler = request.directory / "verify.json", request.scheduler
    released = in_order(set(request.release).intersection(request.play_hosts))
    state = read_fleet_state(request.directory)
    hosts, unused_report = _report_to_act_on(request, path, now=now, is_needed=not released)
    nodes = read_nodes(scheduler, run) if scheduler else []

    with refusing_damage(path):
        machines = {name: host.machine for name, host in hosts.items()}
        known = state.section_of(request.inventory, machines).hosts
        situation = Situation(
            hosts=hosts,
            known=known,
            nodes=nodes,
            now=now.replace(microsecond=0),
            scope=in_order({*released, *hosts}.intersection(request.play_hosts)) if scheduler else [],
            released=released,
            limit=hold_limit(len(request.fleet), request.max_percent),
        )
        decision = decide(situation)
    drains = [change.node for change in decision.changes if change.kind == "drain"]
    if scheduler and drains and not request.allow_replace:
        situation = replace(situation, replacer=scheduler.replacer(drains, run))
        decision = decide(situation)

    applied = Applied(nodes=nodes)
    if scheduler and not request.check_mode:
        applied = apply_changes(scheduler, run, nodes, decision.changes)
    still_held = {change.host for change in (*applied.not_done, *applied.unconfirmed)}
    let_back = [host for host in released if host not in still_held]
    after = state.with_released(let_back, request.inventory, machines, time=situation.now)
    return Outcome(
        situation=situation,
        decision=decision,
        applied=applied,
        commands=_commands(request, situation, decision),
        unused_report=unused_report,
        recorded=let_back if after != state else (),
        fleet_state=after if after != state else None,
    )


def _report_to_act_on(
    request: Request, path: Path, *, now: datetime, is_needed: bool
) -> tuple[dict[str, HostView], str | None]:
    """Return the report's hosts, or why the report is not used. An operator can release a host without any report."""
    if request.scheduler is None:
        return {}, None
    try:
        hosts = read_hosts(path, now=now)
        if hosts.keys().isdisjoint(request.play_hosts):
            raise InputError(f"The report {path} has none of the play's hosts.")
    except InputError as error:
        if is_needed:
            raise
        return {}, error.message
    return hosts, None


def _commands(request: Request, situation: Situation, decision: Decision) -> dict[str, list[str]]:
    owed = {host: [debt.fault for debt in debts] for host, debts in decision.kept.items()}
    owed |= {change.host: list(change.hold.faults) for change in decision.changes if change.hold}
    at_fault = {*owed, *(host for host, known in situation.known.items() if known.faults)}
    lenders = len(set(request.fleet) - at_fault)
    retests = {}
    for host, faults in owed.items():
        options = situation.hosts[host].options
        retests[host] = retest_for(faults, options=options, pattern=request.inventory.pattern, lenders=lenders)
    return clearing_commands(retests, inventory=request.inventory, directory=request.directory)
