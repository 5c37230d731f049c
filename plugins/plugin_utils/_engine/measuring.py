"""Take one cluster through a verification or a tuning, under one conductor after another."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from .._allocation.allocation import Allocation
from .._core.findings import Finding
from .._core.inputs import user_path
from .._core.records import collect_garbage_rarely
from .._core.topology import Topology
from .._core.vocabulary import Layer
from .._tune.options import TuneOptions
from .._tune.tuning import tune
from .._verify.baseline import read_baseline
from .._verify.clearing.memory import Memory
from .._verify.clusters import mark_figures
from .._verify.fleet import Fleet, Host
from .._verify.options import Options
from .._verify.partners import leave_partners_out
from .._verify.report import verify_report
from .._verify.report_model import VerifyReport
from .._verify.run.conductor_link import ConductorLink, ConductorLostError, JournalEntry, keeping_alive
from .._verify.run.session import Session
from .._verify.schedule import run_layers
from .._verify.tenant.hosts import sparing_other_tenants
from .losses import explain_losses
from .progress import results_so_far
from .steps import Call, CallError, Node

CONDUCTORS = 3


@dataclass(frozen=True, kw_only=True)
class Measuring:
    """The state of one cluster's measuring.

    It is also the request to the cluster's next conductor, whose answer is the next state.
    """

    cluster: str
    # The names of the hosts, including the partners.
    names: Sequence[str]
    partners: Sequence[str]
    # Every host that was called, including those that were rejected as partners.
    asked_hosts: Sequence[str]
    # The options that hold for the whole run are taken from the first host.
    options: Options
    tune: TuneOptions | None
    coverage: Mapping[str, Any]
    topology: Topology
    # The findings from before anything is measured.
    findings: Sequence[Finding]
    # What fleet.json remembers of earlier runs.
    memory: Memory
    # The Slurm job or the pods through which the hosts are reached.
    allocation: Allocation | None = None
    hosts: Mapping[str, Host] = field(default_factory=dict)
    # The conductors that have not been tried. The first is the one to use now.
    conductors: Sequence[str] = ()
    journal: Sequence[JournalEntry] = ()
    lost_conductors: Sequence[Finding] = ()
    # For a tuning, this is a dict with the keys of tune.json.
    report: VerifyReport | dict[str, Any] | None = None
    # What each tool printed, by a file name.
    outputs: Mapping[str, str] = field(default_factory=dict)

    def make(self, node: Node) -> Measuring:
        return measure(self, conductor=node)

    def without_conductor(self, finding: Finding | None) -> Measuring:
        lost = (*self.lost_conductors, finding) if finding else self.lost_conductors
        return replace(self, conductors=self.conductors[1:], lost_conductors=lost)


def with_conductors(measuring: Measuring) -> Measuring:
    """Choose the conductors from across the inventory, so that one dead rack does not take them all."""
    able = [name for name, host in measuring.hosts.items() if host.agent and name not in measuring.partners]
    spread = able[:: max(1, len(able) // CONDUCTORS)]
    return replace(measuring, conductors=spread[:CONDUCTORS])


def measure(measuring: Measuring, *, conductor: Node | None) -> Measuring:
    """Measure the cluster, and return its next state.

    That state has the report or, if this conductor was lost, keeps the answers so far for the next one. Without a
    conductor no more load is run, and what was measured is still judged.
    """

    def conduct(turn: str, seconds: float) -> Mapping[str, Any]:
        if conductor is None:
            raise ConductorLostError("There is none.")
        try:
            return conductor.call(Call("_conduct", {"turn": turn}, purpose="conduct the run", seconds=seconds))
        except CallError as error:
            raise ConductorLostError(error.finding.summary, error.finding) from None

    def say(line: str) -> None:
        if conductor and not link.is_replaying:
            conductor.say(f"{measuring.cluster}: {line}" if measuring.cluster else line)

    def save_progress(layer: Layer) -> None:
        ended.append(layer)
        if conductor and not link.is_replaying:
            conductor.save_progress(measuring.cluster, results_so_far(session.ledger, ended))

    collect_garbage_rarely(hosts=len(measuring.names))
    ended: list[Layer] = []
    successors = measuring.conductors[1:]
    link = ConductorLink(
        conduct if conductor else None,
        keep_text=measuring.options.keep_output,
        term=CONDUCTORS - len(successors),
        has_successor=bool(successors),
        journal=measuring.journal,
    )
    fleet = measuring.memory.applied_to(_fleet(measuring))
    session = Session(fleet, keeping_alive(link.conduct), say, clock=link.clock, checkpoints=link)
    try:
        report = _run_to_the_end(session, measuring, after_layer=save_progress)
    except ConductorLostError as error:
        say(f"The conductor, {measuring.conductors[0]}, is given up. {error}")
        return replace(measuring.without_conductor(error.finding), journal=link.journal)
    return replace(measuring, report=report, outputs=session.outputs, hosts={}, journal=())


def _run_to_the_end(
    session: Session, measuring: Measuring, *, after_layer: Callable[[Layer], None]
) -> VerifyReport | dict[str, Any]:
    options = measuring.options
    if measuring.tune:
        report = tune(session, measuring.tune)
        session.close()
        return report
    baseline = read_baseline(user_path(options.baseline)) if options.baseline else None
    run_layers(session, options.layers, baseline, after_layer=after_layer)
    session.close()
    # Leave them out only now, because the journal's turns were chosen before these hosts were lost.
    for finding in measuring.lost_conductors:
        session.leave_out(str(finding.host), finding)
    if measuring.allocation:
        explain_losses(session.ledger, measuring.allocation)
    if measuring.asked_hosts:
        leave_partners_out(session, measuring.asked_hosts)
    if measuring.cluster:
        mark_figures(session.ledger, measuring.cluster)
    return verify_report(session, baseline)


def _fleet(measuring: Measuring) -> Fleet:
    hosts = {}
    for name in measuring.names:
        if host := measuring.hosts.get(name):
            wiring = replace(host.plan.wiring, topology=measuring.topology)
            hosts[name] = replace(host, plan=replace(host.plan, wiring=wiring))
            if measuring.allocation and name in measuring.allocation.places:
                hosts[name].granted_gpu_count = measuring.allocation.places[name].gpu_count
    return Fleet(
        list(measuring.names),
        sparing_other_tenants(hosts),
        measuring.options,
        list(measuring.findings),
        dict(measuring.coverage),
        cluster=measuring.cluster,
        partners=list(measuring.partners),
    )
