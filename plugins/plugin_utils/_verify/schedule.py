"""Take a fleet through the chosen layers, from the lowest up."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

from .._core import subjects
from .._core.checks.run import RunCheck
from .._core.findings import Finding, LayerFinding
from .._core.vocabulary import Layer, Status
from .baseline import Baseline
from .clearing.standing import add_standing_faults
from .fleet import Host
from .layers.common.counters import CounterWatch
from .layers.fabric import incast
from .layers.fabric import layer as fabric
from .layers.gpu_compute import dcgm
from .layers.gpudirect import layer as gpudirect
from .layers.layer import LoadLayer
from .layers.listing import LOAD_LAYERS
from .layers.nccl import layer as nccl
from .layers.platform.layer import judge_platform
from .ledger import Figure, Gap
from .options import Options
from .readiness import ready_by_layer
from .regressions import Regressions
from .rerun import rerun
from .run.session import Session
from .soak import soak

# The ports' counters are watched during these layers.
NETWORK_LAYERS = (fabric.LAYER, gpudirect.LAYER, nccl.LAYER)
LAYERS_OVER_THE_RAILS = (*NETWORK_LAYERS, "workload")


def tools_for(options: Options) -> list[str]:
    by_layer = {
        "gpu_compute": [dcgm.TOOL] if options.scope.is_acceptance else [],
        "gpu_peer": ["nvbandwidth"],
        "fabric": ["ib_write_bw", "ib_write_lat", "ib_send_bw", "ib_send_lat", "iperf3"],
        "gpudirect": ["ib_write_bw", "ib_send_bw"],
        "nccl": [*(f"{collective}_perf" for collective in options.nccl_collectives), "mpirun", "srun"],
        "workload": ["sh"] if options.workload_command else [],
    }
    return sorted({tool for layer in options.layers for tool in by_layer.get(layer, [])})


def run_layers(
    session: Session,
    layers: Sequence[Layer],
    baseline: Baseline | None = None,
    *,
    after_layer: Callable[[Layer], None] = lambda _: None,
) -> None:
    with _confirming_idleness(session):
        judge_platform(session, layers)
        add_standing_faults(session)
    if "platform" in layers:
        after_layer("platform")
    ready = ready_by_layer(session, [LOAD_LAYERS[layer] for layer in layers if layer in LOAD_LAYERS])
    ready = {layer: hosts for layer, hosts in ready.items() if hosts}
    if ready:
        seconds: dict[str, float] = {}
        for layer, hosts in ready.items():
            seconds[layer] = LOAD_LAYERS[layer].expected_seconds(session, hosts)
        if session.options.soak_seconds:
            seconds["soak"] = session.options.soak_seconds
        if dcgm.hosts_with_it(session):
            seconds["DCGM"] = dcgm.EXPECTED_SECONDS
        each = ", ".join(f"{layer} {math.ceil(time)} s" for layer, time in seconds.items())
        session.say(f"Expected time: about {math.ceil(sum(seconds.values()))} s ({each}). Retests add to it.")
    counters, regressions = CounterWatch(session), Regressions(session, baseline) if baseline else None
    for layer, hosts in ready.items():
        if session.ledger.rails_are_beyond_reach and layer in LAYERS_OVER_THE_RAILS:
            names = [host.name for host in hosts]
            summary = "This layer did not run, because the rails cannot be used from the hosts."
            session.ledger.gaps.append(Gap(layer=layer, hosts=names, summary=summary, remedy="Verify from pods."))
            continue
        session.start_layer(layer)
        started_at = session.clock()
        with _confirming_idleness(session):
            _run_layer(session, LOAD_LAYERS[layer], hosts, counters, regressions)
        if layer in session.ledger.coverage:
            session.ledger.coverage[layer]["duration_seconds"] = round(session.clock() - started_at, 1)
        after_layer(layer)
    with _confirming_idleness(session):
        if not session.ledger.rails_are_beyond_reach:
            soak.verify(session)
    if ready and session.options.soak_seconds:
        # The soak has added to every layer that had load.
        after_layer(list(ready)[-1])
    dcgm.verify(session)
    _account_for_gaps(session, layers)


def ready_hosts(session: Session, layer: Layer) -> list[Host]:
    return ready_by_layer(session, [LOAD_LAYERS[layer]])[layer]


def _run_layer(
    session: Session, layer: LoadLayer, ready: Sequence[Host], counters: CounterWatch, regressions: Regressions | None
) -> None:
    ledger, hosts = session.ledger, session.idle_hosts(ready)
    if not hosts:
        return
    ledger.enter(layer.LAYER, (host.name for host in hosts))
    first_figure, first_measurement = len(ledger.figures), len(ledger.measurements)

    def run_again(doubted: Collection[str]) -> list[Figure]:
        return rerun(session, layer, hosts, doubted=doubted)

    with counters.watching(hosts if layer.LAYER in NETWORK_LAYERS else [], more_load=run_again):
        layer.verify(session, hosts)
        if regressions:
            regressions.judge(ledger.figures[first_figure:], rerun=run_again, first_measurement=first_measurement)
    # Incast may make packets drop, which the watch over the counters would report for every port.
    if layer.LAYER == fabric.LAYER:
        incast.verify(session, hosts)


@contextlib.contextmanager
def _confirming_idleness(session: Session) -> Iterator[None]:
    """After the block, ask each host that has a failing figure once more whether it is busy."""
    first = len(session.ledger.entries)
    yield
    entries, accused = session.ledger.entries, {}
    for place, (_, finding) in enumerate(entries[first:], first):
        if finding.status == "fail" and finding.host and finding.grounds.kind == "figure":
            accused[place] = session.fleet.hosts[finding.host]
    session.idle_hosts(list(dict.fromkeys(accused.values())))
    for place, host in accused.items():
        layer, finding = entries[place]
        evidence = replace(finding.grounds, was_idle=session.was_idle(host.name))
        entries[place] = LayerFinding(layer, replace(finding, evidence=evidence))


def _account_for_gaps(session: Session, layers: Sequence[Layer]) -> None:
    """Report what was not measured. That fails the run, unless another failure explains it."""
    ledger = session.ledger
    status: Status = "skipped" if ledger.has_failed else "fail"
    for gap in ledger.gaps:
        finding = Finding(
            check=RunCheck.NOT_MEASURED,
            status=status,
            subject=subjects.Group(gap.hosts),
            summary=gap.summary,
            remedy=gap.remedy,
        )
        ledger.add(gap.layer, [finding])
    if not ledger.has_failed and not any(map(ledger.measured, layers)):
        reasons = dict.fromkeys(each.summary for each in ledger.findings if each.check is RunCheck.APPLIES)
        finding = Finding(
            check=RunCheck.NOT_MEASURED,
            status="fail",
            subject=subjects.Fleet(),
            summary=" ".join([f"Nothing was measured in {', '.join(layers)}.", *reasons]),
            remedy="Check the inventory, or put a layer that applies to these hosts in fabric_verify_layers.",
        )
        ledger.add(layers[0], [finding])
