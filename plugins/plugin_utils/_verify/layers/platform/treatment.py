"""How a RoCE port treats NCCL's packets: their DSCP, the priority that this gives them, and its PFC and ECN."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from .....module_utils._model.links import Qos, Trust
from ...._core.transports.verbs import number_in
from ...fleet import Host

# The traffic class is the DSCP followed by two bits for ECN.
ECN_BITS = 2


@dataclass(frozen=True, kw_only=True)
class Treatment:
    """How a port treats NCCL's packets. A field that is unknown is None."""

    dscp: int
    trust: Trust | None
    priority: int | None
    pfc: bool | None
    ecn: bool | None

    @property
    def phrases(self) -> dict[str, str]:
        known = {"dscp": f"DSCP {self.dscp}"}
        if self.trust:
            known["trust"] = f"trust in {self.trust.upper()}"
        if self.priority is not None:
            known["priority"] = f"priority {self.priority}"
        for name, is_on in (("PFC", self.pfc), ("ECN", self.ecn)):
            if is_on is not None:
                known[name] = f"{name} {'on' if is_on else 'off'}"
        return known


def job_settings(host: Host) -> dict[str, str]:
    return host.settings | host.options.job_environment


def traffic_class(qos: Qos, settings: Mapping[str, str]) -> int:
    if qos.forced_class is not None:
        return qos.forced_class % 256
    return (number_in(settings, "NCCL_IB_TC") or 0) % 256


def treatment_of(qos: Qos, settings: Mapping[str, str]) -> Treatment:
    dscp = traffic_class(qos, settings) >> ECN_BITS
    priority = None
    if qos.trust == "dscp":
        priority = qos.priorities[dscp]
    elif qos.trust == "pcp":
        priority = (number_in(settings, "NCCL_IB_SL") or 0) % 8
    return Treatment(
        dscp=dscp, trust=qos.trust, priority=priority, pfc=_covers(qos.pfc, priority), ecn=_covers(qos.ecn, priority)
    )


def _covers(priorities: list[int] | None, priority: int | None) -> bool | None:
    if priorities == []:
        return False
    if priorities is None or priority is None:
        return None
    return priority in priorities
