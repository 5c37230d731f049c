"""Which nodes to take out and which to return, from a report and what the scheduler has now."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from .._verify.clearing.fault import joined
from .._verify.clearing.found import faults_of
from .._verify.clearing.last_known import LastKnown
from .._verify.clearing.owed import Debt, debts
from .._verify.clearing.run_view import HostView
from .hold import Hold, new_hold
from .identity import why_another_machine
from .names import Names, match_nodes
from .schedulers.scheduler import Node

# Changes are made in this order, so that we never hold more nodes than we may.
ChangeKind = Literal["release", "return", "update", "drain"]
CHANGE_ORDER: tuple[ChangeKind, ...] = ("release", "return", "update", "drain")


@dataclass(frozen=True, kw_only=True)
class Change:
    kind: ChangeKind
    host: str
    node: Node
    # The hold that the node has after the change.
    hold: Hold | None
    # For a node that comes back: no run that began before this time may drain it again.
    returned: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class Situation:
    # By name, what the report says of each host. Empty where there is no report to act on.
    hosts: Mapping[str, HostView]
    known: Mapping[str, LastKnown]
    nodes: Sequence[Node]
    now: datetime
    # Only these hosts are touched.
    scope: Collection[str]
    # The hosts that the operator lets back, whatever they failed.
    released: Collection[str] = ()
    # How many nodes we may hold. Every held node counts, whether or not it is in the report.
    limit: int
    # What would replace a drained machine, where the user has not consented to that.
    replacer: str | None = None


@dataclass(kw_only=True)
class Decision:
    changes: list[Change] = field(default_factory=list)
    # The drains that would exceed the limit. Many faulty hosts often have one cause, so none of these is made.
    over_limit: list[Change] = field(default_factory=list)
    # Drains that could cost the machine.
    without_consent: list[Change] = field(default_factory=list)
    # The faulty or released hosts that do not match exactly one node of the scheduler.
    unknown: list[str] = field(default_factory=list)
    # By host, why the node of its name is another machine.
    mismatched: dict[str, str] = field(default_factory=dict)
    # The hosts about which a decision was made after this run began.
    superseded: list[str] = field(default_factory=list)
    # The nodes that stay out, by host: those that someone else holds, and ours with their uncleared faults.
    foreign: dict[str, Node] = field(default_factory=dict)
    kept: dict[str, list[Debt]] = field(default_factory=dict)
    nodes: dict[str, Node] = field(default_factory=dict)


def hold_limit(fleet_size: int, max_percent: float) -> int:
    return max(1, math.floor(fleet_size * max_percent / 100))


def decide(situation: Situation) -> Decision:
    decision = Decision(nodes=match_nodes(_names(situation), situation.nodes))
    doubted = {host for host, node in decision.nodes.items() if node.hold}
    doubted |= {host for host, known in situation.known.items() if known.faults}
    for host in situation.scope:
        node, view = decision.nodes.get(host), situation.hosts.get(host)
        is_released = host in situation.released
        is_faulty = view is not None and view.entry["disposition"] == "faulty"
        if node is None:
            if is_faulty or is_released:
                decision.unknown.append(host)
        elif node.foreign_reason:
            decision.foreign[host] = node
        elif is_released:
            if node.hold:
                decision.changes.append(Change(kind="release", host=host, node=node, hold=None, returned=situation.now))
        elif view and (is_faulty or node.hold):
            _judge(decision, view, node, known=situation.known.get(host, LastKnown()), doubted=doubted)
    decision.changes.sort(key=lambda change: CHANGE_ORDER.index(change.kind))
    _hold_back_drains(decision, situation)
    return decision


def _names(situation: Situation) -> list[Names]:
    names = {}
    for host in situation.released:
        known = situation.known.get(host, LastKnown())
        names[host] = Names(host, known.hostname, known.address)
    for host, view in situation.hosts.items():
        if view.entry.get("hostname") or host not in names:
            names[host] = Names(host, view.entry.get("hostname"), view.entry.get("address"))
    return list(names.values())


def _judge(decision: Decision, host: HostView, node: Node, *, known: LastKnown, doubted: Collection[str]) -> None:
    period, held, found = host.run.period, node.hold, faults_of(host)
    if why := why_another_machine(host, node):
        decision.mismatched[host.name] = why
        return
    if held is None:
        if period.follows(node.returned) and period.follows(known.returned):
            hold = new_hold([*known.faults, *found], time=period.ended, machine=host.machine)
            decision.changes.append(Change(kind="drain", host=host.name, node=node, hold=hold))
        else:
            decision.superseded.append(host.name)
        return

    # fleet.json may know of a fault that a run found and that nobody drained for.
    faults = joined([*held.faults, *known.faults])
    latest = max(held.time, known.time) if known.faults and known.time and not found else held.time
    if not period.follows(latest):
        if period.ended != held.time:
            decision.superseded.append(host.name)
        decision.kept[host.name] = list(map(Debt, faults))
        return

    owed = debts(faults, host, doubted=doubted)
    # A host that was lost under load has passed the lower layers too, so nothing short of `ok` will do.
    if not owed and host.entry["disposition"] == "ok":
        decision.changes.append(Change(kind="return", host=host.name, node=node, hold=None, returned=period.ended))
        return
    left = joined([*(debt.fault for debt in owed), *found])
    if left and (found or left != list(held.faults)):
        machine = host.machine if found else held.machine
        hold = new_hold(left, time=period.ended if found else latest, machine=machine)
        decision.changes.append(Change(kind="update", host=host.name, node=node, hold=hold))
    decision.kept[host.name] = owed if left and not found else list(map(Debt, left or faults))


def _hold_back_drains(decision: Decision, situation: Situation) -> None:
    drains = [change for change in decision.changes if change.kind == "drain"]
    coming_back = sum(change.hold is None for change in decision.changes)
    held = sum(node.hold is not None for node in situation.nodes) - coming_back
    if held + len(drains) > situation.limit:
        decision.over_limit = drains
    elif situation.replacer:
        decision.without_consent = drains
    else:
        return
    decision.changes = [change for change in decision.changes if change.kind != "drain"]
