"""Connect the engine's planning step to Ansible's tasks."""

from __future__ import annotations

import secrets
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timezone

from .._core.inputs import InputError
from .._engine.members import Member, survey_call
from .._engine.planned import PlannedHost, as_one_batch, plan_outcomes, planned_hosts
from .._engine.planning import Planning, Scope, start_planning
from .._engine.steps import Request
from .._verify.option_readers import host_pattern
from .._verify.partners import partner_candidates
from . import internals
from .action import Action
from .cluster_step import ClusterStep
from .inventory import memory_of
from .journal import Entry, journal_of
from .role_options import cluster_name, plan_member, verification_options
from .shelf import Shelf


@dataclass(frozen=True)
class PlanRun:
    id: str
    clusters: list[str]
    started: str


# The last plan: the whole of it, its outline, and each host's share.
PLAN_RUN = Shelf[PlanRun]("plan-run")
PLANNING = Shelf[Planning]("planning")
PLANNED = Shelf[PlannedHost]("planned")
# By play, the hosts of each plan that it has made.
PLANNED_BATCHES = Shelf[list[frozenset[str]]]("planned-batches")


class PlanStep(ClusterStep[Member, Planning]):
    def enrol(self, action: Action) -> tuple[Member, Request]:
        member = plan_member(action.host_name, action.variables, host_count=len(action.batch))
        member = replace(member, reads_pcie=bool(action.arguments.get("reads_pcie")))
        return member, survey_call(member)

    def start(self, action: Action, members: Mapping[str, Member]) -> Planning:
        by_cluster = defaultdict(list)
        for name, member in members.items():
            by_cluster[member.cluster].append(name)

        dropped = action.dropped_hosts - _earlier_batches(action)
        lost, left_out = defaultdict(list), defaultdict(list)
        for name in sorted(meant_hosts(action) - members.keys()):
            cluster = _cluster_of(action, name)
            if name in dropped:
                # A host whose whole cluster is gone is reported with the first.
                lost[cluster if cluster in by_cluster else next(iter(by_cluster))].append(name)
            else:
                left_out[cluster].append(name)

        scopes = {}
        for cluster, hosts in by_cluster.items():
            scope = Scope(hosts=hosts, lost=lost[cluster], left_out=left_out[cluster])
            scopes[cluster] = _with_candidates(action, scope, cluster=cluster)
        started = datetime.now(timezone.utc).isoformat(timespec="seconds")
        PLAN_RUN.save(PlanRun(id=secrets.token_hex(8), clusters=list(scopes), started=started))
        return start_planning(list(members.values()), scopes)

    def hand_on(self, action: Action, step: Planning) -> None:
        step = as_one_batch(step, other_batches=action.other_batches | _earlier_batches(action))
        _note_batch(action, step)
        PLANNING.save(step)
        planned = planned_hosts(step)
        for name, host in planned.items():
            PLANNED.save(host, name)
        if action.arguments["purpose"] != "provision":
            return
        for name, outcome in plan_outcomes(step).items():
            own = planned[name]
            entry = Entry(outcome, has_failed_task=bool(own.failure) or own.is_cut_off)
            journal_of("fabric_plan").save(entry, name)


PLAN_STEP = PlanStep("plan")


def _earlier_batches(action: Action) -> set[str]:
    """Return the hosts of the play's earlier batches. Those that failed there have been reported, and are not lost."""
    hosts: set[str] = set()
    for batch in PLANNED_BATCHES.find(internals.play_id(action)) or []:
        if batch.isdisjoint(action.batch):
            hosts |= batch
    return hosts


def _note_batch(action: Action, step: Planning) -> None:
    hosts: set[str] = set()
    for scope in step.scopes.values():
        hosts.update(scope.hosts, scope.lost)
    play = internals.play_id(action)
    PLANNED_BATCHES.save([*(PLANNED_BATCHES.find(play) or []), frozenset(hosts)], play)


def meant_hosts(action: Action) -> set[str]:
    """Return the play's hosts, plus those that --limit keeps out. A group with no host in the play does not count."""
    meant = set(action.play_hosts)
    groups: list[Sequence[str]] = [action.matching_hosts(internals.play_pattern(action))]
    if pattern := action.variables.get("gpufabric_hosts"):
        groups.append(action.matching_hosts(pattern))
    else:
        groups.append(action.task_vars["groups"].get("gpu_nodes", []))
    for group in groups:
        if not meant.isdisjoint(group):
            meant.update(map(str, group))
    return meant


def _cluster_of(action: Action, host: str) -> str:
    # A play or a role may name the cluster too, which the inventory does not show.
    named = action.host_variable(host, "gpufabric_cluster")
    if named is None and action.host_variable(action.host_name, "gpufabric_cluster") is None:
        named = action.variables.get("gpufabric_cluster")
    return cluster_name(named)


def _with_candidates(action: Action, scope: Scope, *, cluster: str) -> Scope:
    pattern = host_pattern("fabric_verify_partners", action.variables.get("fabric_verify_partners"))
    if not pattern:
        return scope
    in_play = set(action.play_hosts)
    matching = action.matching_hosts(pattern)
    outside = [name for name in matching if name not in in_play and _cluster_of(action, name) == cluster]
    if matching and not outside and len(scope.hosts) > 1:
        # The play holds them all already.
        return scope

    last = memory_of(action).last_dispositions()
    inventory = [str(name) for name in action.task_vars["groups"]["all"]]
    candidates, unfit = [], {}
    for name in partner_candidates(inventory, matching=outside, own=scope.hosts, last=last):
        try:
            candidates.append(_candidate(action, name))
        except InputError as error:
            unfit[name] = str(error.message)
    return replace(scope, partner_pattern=pattern, candidates=candidates, unfit=unfit)


def _candidate(action: Action, name: str) -> Member:
    variables, host_count = action.variables_of(name), len(action.batch)
    member = plan_member(name, variables, host_count=host_count)
    purpose = action.arguments["purpose"]
    if purpose == "provision":
        return member
    options, _ = verification_options(variables, tunes=purpose == "tune", host_count=host_count)
    # Whatever the user allows on the hosts under test, a benchmark must not disturb a partner's job.
    return replace(member, must_be_idle=options.puts_load)
