"""Compare the settings that a job would start with against the plan. Benchmarks use the proven ones instead."""

from __future__ import annotations

import difflib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ....module_utils._model.addresses import selectable_addresses
from ....module_utils._model.nccl import NcclChoice
from ....module_utils._model.survey import Survey
from ....module_utils._model.tenancy import Tenancy
from ..._core import transports
from ..._core.nccl_conf import list_selects, parse_conf
from ..._core.nccl_settings import disables_rdma
from ..._core.vocabulary import Status
from ..._core.words import listing
from ..._plan.plan import HostPlan
from ..._provision.nccl_content import planned_settings
from ..._provision.nccl_names import KNOWN_NAMES

INTERFACE, FAMILY, PORTS, GID = "NCCL_SOCKET_IFNAME", "NCCL_SOCKET_FAMILY", "NCCL_IB_HCA", "NCCL_IB_GID_INDEX"
GLOO_INTERFACE = "GLOO_SOCKET_IFNAME"
# This variable holds the address of the job's own first rank, which is not running.
RENDEZVOUS = "NCCL_COMM_ID"
MAX_VALUE_CHARACTERS = 200


class Objection(NamedTuple):
    name: str
    status: Status
    # In the finding's sentence, the cause follows the setting and its source.
    cause: str


@dataclass(frozen=True, kw_only=True)
class JobSettings:
    # The job's value of each setting, and where it is set.
    values: Mapping[str, str] = field(default_factory=dict)
    sources: Mapping[str, str] = field(default_factory=dict)
    objections: list[Objection] = field(default_factory=list)
    # The settings that override the job's own, and those that are removed from them.
    proven: dict[str, str] = field(default_factory=dict)
    removed: list[str] = field(default_factory=list)

    @property
    def as_measured(self) -> dict[str, str]:
        return {name: value for name, value in self.values.items() if name not in self.removed} | self.proven

    def describe(self, objection: Objection) -> str:
        name = objection.name
        if name not in self.values:
            return f"{name} is not set, {objection.cause}."
        return f"{name}={self.values[name][:MAX_VALUE_CHARACTERS]}, in {self.sources[name]}, {objection.cause}."

    def remedy(self, objection: Objection) -> str:
        name = objection.name
        return f"Set {name}={self.proven[name]}." if name in self.proven else f"Remove {name}."


def proven_settings(plan: HostPlan) -> dict[str, str]:
    return planned_settings(plan) | {GLOO_INTERFACE: str(plan.interface)} if plan.ready else {}


def judge_settings(tenancy: Tenancy, plan: HostPlan, survey: Survey, choice: NcclChoice | None = None) -> JobSettings:
    """Judge the job's settings. `choice` is what libnccl picks under them, where the node has the library."""
    values, sources = dict(tenancy.environment), dict.fromkeys(tenancy.environment, "the job's environment")
    for path, text in tenancy.files.items():
        for name, value in parse_conf(text).settings.items():
            values.setdefault(name, value)
            sources.setdefault(name, path)
    if not plan.ready:
        return JobSettings(values=values, sources=sources)

    objections = [*_against_interface(values, plan, survey, choice), *_misspellings(values)]
    if transports.named(plan.transport or "tcp").uses_rdma:
        objections += _against_rdma(values, plan, survey)
    proven = proven_settings(plan)
    wrong = [objection.name for objection in objections if objection.status == "fail"]
    if "NCCL_IB_DISABLE" in wrong:
        proven["NCCL_IB_DISABLE"] = "0"
    removed = [name for name in (*wrong, RENDEZVOUS) if name in values and name not in proven]
    return JobSettings(values=values, sources=sources, objections=objections, proven=proven, removed=removed)


def _against_interface(
    values: Mapping[str, str], plan: HostPlan, survey: Survey, choice: NcclChoice | None
) -> Iterator[Objection]:
    present = [each.name for each in survey.network.interfaces if each.loopback or selectable_addresses(each)]
    if not set(values.get(GLOO_INTERFACE, "").split(",")).issubset([*present, ""]):
        yield Objection(GLOO_INTERFACE, "fail", f"names an interface that the job lacks. It has {listing(present)}")

    value = values.get(INTERFACE)
    picked = [name for name in present if value and list_selects(value, name)]
    if value and not picked:
        yield Objection(INTERFACE, "fail", f"matches no interface, so NCCL cannot start. There are {listing(present)}")
        return
    if choice and choice.error and values.get(FAMILY, "") not in ("", planned_settings(plan)[FAMILY]):
        yield Objection(FAMILY, "fail", "leaves NCCL no interface")
        return
    over_tcp = plan.transport == "tcp"
    # Only data is spread over all the interfaces that match.
    if choice and choice.interface and not (over_tcp and picked):
        picked = [choice.interface]
    if not picked:
        yield Objection(INTERFACE, "warn", "so NCCL guesses, and the node has no libnccl to say what it would pick")
    elif others := [name for name in picked if name != plan.interface]:
        status, cause = _other_interfaces(others, plan, is_chosen=bool(value))
        yield Objection(INTERFACE, status, f"{'makes NCCL use' if value else 'so NCCL picks'} {cause}")


def _other_interfaces(names: list[str], plan: HostPlan, *, is_chosen: bool) -> tuple[Status, str]:
    speeds = plan.wiring.joining_interfaces
    if cut_off := [name for name in names if name not in speeds]:
        return "fail", f"{listing(cut_off)}, which does not reach the other hosts"
    best = speeds.get(str(plan.interface)) or 0
    slowest = min(speeds[name] or best for name in names)
    if plan.transport == "tcp" and slowest < best:
        cause = f"{listing(names)}, at {slowest:g} Gb/s, where {plan.interface} has {best:g}"
        return "fail" if is_chosen else "warn", cause
    return "warn", f"{listing(names)}, and only {plan.interface} was proven"


def _against_rdma(values: Mapping[str, str], plan: HostPlan, survey: Survey) -> Iterator[Objection]:
    for name in ("NCCL_IB_DISABLE", "NCCL_NET"):
        is_for_this_transport = name == "NCCL_NET" or transports.named(str(plan.transport)).uses_nccl_ib
        if is_for_this_transport and disables_rdma({name: values.get(name, "")}):
            yield Objection(name, "fail", "turns RDMA off, so NCCL would use TCP")
    if PORTS not in planned_settings(plan):
        return

    usable = [port for port in survey.rdma.ports if port.state == "ACTIVE" and not port.open_error]
    picked = {port.name for port in usable if list_selects(values.get(PORTS, ""), port.device, str(port.port))}
    if not picked:
        yield Objection(PORTS, "fail", "matches no RDMA port, so NCCL would use TCP")
    elif strays := picked.difference(plan.hcas):
        cause = f"{'lets NCCL' if PORTS in values else 'so NCCL may'} use {listing(strays)}, which is no rail"
        yield Objection(PORTS, "fail" if PORTS in values else "warn", cause)
    elif unused := set(plan.hcas) - picked:
        yield Objection(PORTS, "warn", f"leaves {listing(unused)} unused")

    index = values.get(GID, "").strip()
    if index.isdecimal() and plan.transport == "roce":
        rails = [port for port in usable if port.name in plan.hcas]
        lacking = [port.name for port in rails if not any(gid.index == int(index) for gid in port.gids)]
        differing = [rail.name for rail in plan.wiring.rails if rail.gid_index not in (None, int(index))]
        if lacking:
            yield Objection(GID, "fail", f"names a GID that {listing(lacking)} does not have")
        elif differing:
            yield Objection(
                GID, "warn", f"is not the RoCE v2 GID of the address that was proven on {listing(differing)}"
            )


def _misspellings(values: Mapping[str, str]) -> Iterator[Objection]:
    """Yield the settings that nearly match one of NCCL's.

    Other unknown names, such as NCCL_VERSION, come from images.
    """
    for name in values:
        if name.startswith("NCCL_") and name not in KNOWN_NAMES:
            for meant in difflib.get_close_matches(name, KNOWN_NAMES, n=1, cutoff=0.9):
                yield Objection(name, "warn", f"means nothing to NCCL, which has {meant}")
