"""Keep reporting the faults that a run would miss, because it lacks the healthy hosts that showed them."""

from __future__ import annotations

from collections.abc import Iterator

from ..._core import subjects
from ..._core.checks.network import NetworkCheck
from ..._core.checks.platform import PlatformCheck
from ..._core.evidence import READ
from ..._core.findings import Finding
from ..fleet import Host
from ..host_entry import host_entry
from ..run.session import Session
from .fault import Fault
from .readings import CHECKS, reading_in
from .variables import variables_of

# The checks whose limit comes from comparable hosts, with the unit of each.
UNITS: dict[str | None, str] = {
    PlatformCheck.GPU_COUNT: "GPUs",
    NetworkCheck.RDMA_PORT_COUNT: "ports",
    NetworkCheck.RDMA_PORT_RATE: "Gb/s",
    PlatformCheck.PCIE_LINK: "Gb/s",
}


def add_standing_faults(session: Session) -> None:
    """Report the earlier faults that are still there, once what was read on the hosts has been judged.

    Where the user now declares a limit, that limit decides instead.
    """
    fleet, ledger = session.fleet, session.ledger
    failing = {(finding.host, finding.check) for _, finding in ledger.troubles if finding.status == "fail"}
    for name, host in fleet.hosts.items():
        # A job that has only some of the host's parts cannot count them.
        for fault in () if host.is_partial else fleet.faults.get(name, ()):
            is_declared = variables_of(vars(host.options), check=str(fault.check), layer=fault.layer)
            if (name, fault.check) not in failing and not is_declared:
                ledger.add(fleet.options.layers[0], _still_there(host, fault))


def _still_there(host: Host, fault: Fault) -> Iterator[Finding]:
    """Yield a finding if an earlier fault is unchanged. A host that lost a GPU looks whole when it is alone."""
    value = reading_in(host_entry(host).as_json(), fault)
    if value is None and fault.check == NetworkCheck.RDMA_PORT_RATE and fault.device in host.ports:
        # With no comparable host to show that it is a rail, the plan leaves a slower port out.
        value = host.ports[str(fault.device)].rate_gbit_s
    if fault.check not in UNITS or value is None or fault.measured is None or fault.limit is None:
        return
    if fault.variables or fault.is_ceiling or value > fault.measured:
        return
    unit = UNITS[fault.check]
    yield Finding(
        check=CHECKS[fault.check],
        status="fail",
        subject=subjects.port_or_host(host.name, fault.device),
        summary=f"{fault.device or 'It'} still has {value:g} {unit}, "
        f"and comparable hosts had {fault.limit:g} when it failed.",
        remedy="Mend it. If it is meant to stay so, name it in node_drain_release.",
        measured=value,
        limit=fault.limit,
        unit=unit,
        basis="what comparable hosts had when it failed",
        evidence=READ,
    )
