"""Judge what a layer's load did to the GPUs: the errors on their links, and faults that they did not have before."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from .....module_utils._model.gpu import DriverStatus
from .....module_utils._model.gpu_links import LinkCounters
from ...._core import subjects
from ...._core.checks.fabric import FabricCheck
from ...._core.findings import Finding
from ...._core.words import listing
from ...fleet import Host
from ...run.session import Session
from ..common.gpu_answers import ask_gpus
from ..common.gpu_health import new_fault_findings
from ..common.unread import graded
from .link_findings import RESEAT

# DCGM's figure, for the sum over a GPU's links.
CORRECTABLE_PER_SECOND = 100


@contextlib.contextmanager
def watching_gpus(session: Session, hosts: Sequence[Host]) -> Iterator[dict[Host, DriverStatus]]:
    """Judge these hosts' GPUs over whatever runs inside the block. The yielded dict gets their state afterwards."""
    before = ask_gpus(session, [host for host in hosts if len(host.gpu.gpus) > 1], LinkCounters)
    states: dict[Host, DriverStatus] = {}
    yield states
    states |= ask_gpus(session, _still_there(session, (host for host in hosts if host.gpu.gpus)), DriverStatus)
    after = ask_gpus(session, _still_there(session, before), LinkCounters)
    # A GPU is reported in the lowest layer that shows its trouble.
    known = {(each.check, each.subject, each.status) for _, each in session.ledger.troubles if each.host}
    read_models = {_model(host) for host in after if not (before[host].error or after[host].error)}
    for host in _still_there(session, states):
        findings = new_fault_findings(host, states[host])
        if host in after and (error := after[host].error or before[host].error):
            findings.append(graded(_gap(host, error), works_elsewhere=_model(host) in read_models))
        elif host in after:
            findings += _counter_findings(session, host, before[host], after[host])
        session.ledger.add(session.layer, (f for f in findings if (f.check, f.subject, f.status) not in known))


def _still_there(session: Session, hosts: Iterable[Host]) -> list[Host]:
    return [host for host in hosts if not session.is_absent(host.name)]


def _model(host: Host) -> str | None:
    return host.gpu.gpus[0].pci.device_id


def _gap(host: Host, error: str) -> Finding:
    noun = host.gpu.vendor.link_name
    return Finding(
        check=FabricCheck.COUNTERS,
        status="warn",
        subject=subjects.Host(host.name),
        summary=f"The {noun} error counters cannot be read: {error}",
        remedy=f"Run {host.gpu.vendor.smi_tool} there.",
        not_covered=f"some hosts' {noun} error counters",
    )


def _counter_findings(session: Session, host: Host, before: LinkCounters, after: LinkCounters) -> Iterator[Finding]:
    noun = host.gpu.vendor.link_name
    if before.critical == after.critical and before.correctable == after.correctable:
        return
    seconds = max(after.read_at_seconds - before.read_at_seconds, 1)
    for gpu in host.gpu.gpus:
        address = gpu.pci.address
        critical = _rises(before.critical.get(address, {}), after.critical.get(address, {}))
        correctable = _rises(before.correctable.get(address, {}), after.correctable.get(address, {}))
        risen = critical | correctable
        if not risen:
            continue
        totals = session.ledger.details[host.name].setdefault("counter_changes", {})
        totals[address] = dict(Counter(totals.get(address)) + Counter(risen))
        fails = bool(critical) or sum(correctable.values()) / seconds >= CORRECTABLE_PER_SECOND
        rises = listing(f"{name} +{rise}" for name, rise in risen.items())
        yield Finding(
            check=FabricCheck.LINK_ERRORS,
            status="fail" if fails else "warn",
            subject=subjects.Gpu(host.name, address),
            summary=f"{noun} errors rose on GPU {host.gpu.index_of(gpu)} in {seconds:.0f} s: {rises}.",
            remedy=RESEAT if fails else "The link mended them. See whether they grow from run to run.",
        )


def _rises(before: Mapping[str, int], after: Mapping[str, int]) -> dict[str, int]:
    return {name: count - before[name] for name, count in after.items() if count > before.get(name, count)}
