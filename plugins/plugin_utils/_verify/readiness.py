"""Find, before any load, to which hosts each layer applies and which of them have its tools."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from .._core import subjects
from .._core.checks.run import RunCheck
from .._core.findings import Finding
from .._core.vocabulary import Layer
from .._core.words import in_order, listing
from .fleet import Host
from .layers.gpu_compute import untested as gpu_compute
from .layers.gpudirect import layer as gpudirect
from .layers.layer import LoadLayer
from .missing import OTHER_WAYS, Lack, MissingTools, container_lack
from .run.session import Session


@dataclass
class _Affected:
    hosts: set[str] = field(default_factory=set)
    layers: list[Layer] = field(default_factory=list)


def ready_by_layer(session: Session, layers: Sequence[LoadLayer]) -> dict[Layer, list[Host]]:
    """Return the hosts on which each layer can run, and record in the ledger why the others cannot."""
    ready: dict[Layer, list[Host]] = {}
    lacking: dict[Lack, _Affected] = defaultdict(_Affected)
    excused: dict[Lack, list[str]] = defaultdict(list)

    def note(lack: Lack, host: Host, layer: Layer) -> None:
        if layer == gpu_compute.LAYER and not gpu_compute.is_required(session.options):
            excused[lack].append(host.name)
            return
        lacking[lack].hosts.add(host.name)
        lacking[lack].layers.append(layer)

    for host in session.fleet.hosts.values():
        # The layer `platform` reads a job's limits inside the container.
        if "platform" in session.options.layers and (lack := container_lack(host)):
            note(lack, host, "platform")
    needs = {layer.LAYER: _needs(session, layer) for layer in layers}
    missing = MissingTools(need for by_host in needs.values() for need in by_host.items())
    for layer, by_host in needs.items():
        ready[layer] = []
        for host, tools in by_host.items():
            lacks = missing.lacks(host, tools) or _unfit(host, layer)
            if not lacks:
                ready[layer].append(host)
            for lack in lacks:
                note(lack, host, layer)
    for lack, affected in lacking.items():
        _report(session, lack, affected)
    for lack, names in excused.items():
        summary = f"The GPUs were not tested under load. {lack.summary}"
        gpu_compute.enter_findings(session, [gpu_compute.untested(names, summary, lack.remedy)])
    for remedy in dict.fromkeys(lack.remedy for lack in lacking):
        session.say(remedy)
    return ready


def _needs(session: Session, layer: LoadLayer) -> dict[Host, list[str]]:
    """Return the tools that the layer needs on each host to which it applies."""
    needs, exempt = {}, defaultdict(list)
    for host in session.hosts:
        answer = layer.needs(session.fleet, host)
        if isinstance(answer, str):
            exempt[answer].append(host.name)
        else:
            needs[host] = answer
    for reason, names in exempt.items():
        session.ledger.exempt[layer.LAYER].update(names)
        if len(names) == len(session.hosts):
            session.ledger.skip(layer.LAYER, reason)
            continue
        for name in names:
            session.ledger.skip(layer.LAYER, reason, name)
    return needs


def _unfit(host: Host, layer: Layer) -> list[Lack]:
    if layer == gpudirect.LAYER and (reason := gpudirect.unfit(host)):
        return [Lack(summary=reason, remedy=f"Get a build with {host.gpu.vendor.runtime}. {OTHER_WAYS}")]
    return []


def _report(session: Session, lack: Lack, affected: _Affected) -> None:
    layers, hosts = list(dict.fromkeys(affected.layers)), in_order(affected.hosts)
    session.say(f"{' and '.join(layers)} cannot run on {listing(hosts)}. {lack.summary}")
    session.ledger.lacking_tools.update(layers)
    finding = Finding(
        check=RunCheck.TOOL,
        status="fail",
        subject=subjects.host_or_group(hosts),
        summary=lack.summary,
        remedy=lack.remedy,
    )
    session.ledger.add(layers[0], [finding])
