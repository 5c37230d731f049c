"""One host's record in fleet.json, and how a run or a release changes it."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple

from ..._core.vocabulary import DISPOSITIONS, LAYERS, Disposition, Layer
from .fault import Fault, joined, stored_fault
from .found import faults_of
from .machine import Machine, stored_machine
from .owed import Debt, debts
from .run_view import HostView, Record, stored_time


class Failure(NamedTuple):
    """A check that a host failed, alone or with others, whoever was to blame."""

    layer: Layer
    check: str
    device: str | None


@dataclass(frozen=True, kw_only=True)
class Position:
    """Where a host stands in its cluster."""

    cluster: str = ""
    # The leaf of each port or interface.
    switches: Mapping[str, str] = field(default_factory=dict)
    inferred_switches: Mapping[str, str] = field(default_factory=dict)
    nvlink_clique: str | None = None


@dataclass(frozen=True, kw_only=True)
class LastKnown:
    disposition: Disposition = "untested"
    # The time of the run that gave the disposition. It is None for a host that no run has covered.
    time: datetime | None = None
    # The host is faulty while it has any of these.
    faults: Sequence[Fault] = ()
    # The layers in which it was suspect, and which it has not passed since.
    suspect_layers: Collection[Layer] = ()
    failures: Sequence[Failure] = ()
    # When a run cleared its last fault, and when an operator let it back. No earlier run undoes either.
    cleared: datetime | None = None
    released: datetime | None = None
    # The faults that the host had when it was released.
    released_faults: Sequence[Fault] = ()
    machine: Machine = field(default_factory=Machine)
    # These fields identify the host's node in a scheduler.
    hostname: str | None = None
    address: str | None = None
    position: Position = Position()

    @property
    def returned(self) -> datetime | None:
        return max(filter(None, [self.cleared, self.released]), default=None)

    def as_stored(self) -> dict[str, Any]:
        failed_layers = {*self.suspect_layers, *(fault.layer for fault in self.faults)}
        stored: dict[str, Any] = {
            "disposition": self.disposition,
            "time": _text(self.time),
            "failed_layers": sorted(failed_layers, key=LAYERS.index),
            "faults": [fault.as_stored() for fault in self.faults],
            "failures": list(map(list, self.failures)),
            "cleared": _text(self.cleared),
            "machine": self.machine.as_stored(),
            "hostname": self.hostname,
            "address": self.address,
            **vars(self.position),
        }
        if self.released:
            faults = [fault.as_stored() for fault in self.released_faults]
            stored["released"] = {"time": _text(self.released), "faults": faults}
        return stored


def stored_last_known(stored: Record) -> LastKnown:
    layers, release = list(stored["failed_layers"]), stored.get("released", {})
    if stored["disposition"] not in DISPOSITIONS or not set(layers).issubset(LAYERS):
        raise ValueError("a host has an unknown disposition or layer")
    faults = list(map(stored_fault, stored.get("faults", ())))
    if stored["disposition"] == "faulty" and not faults:
        # The first files of this format have only the layers, and are cleared by them.
        faults = [Fault(layer=layer) for layer in layers]
    return LastKnown(
        disposition=stored["disposition"],
        time=_time(stored["time"]),
        faults=faults,
        suspect_layers=set(layers) - {fault.layer for fault in faults},
        failures=[Failure(*each) for each in stored.get("failures", ())],
        cleared=_time(stored.get("cleared")),
        released=_time(release.get("time")),
        released_faults=list(map(stored_fault, release.get("faults", ()))),
        machine=stored_machine(stored.get("machine", {})),
        hostname=stored.get("hostname"),
        address=stored.get("address"),
        position=Position(
            cluster=stored.get("cluster", ""),
            switches=dict(stored.get("switches", {})),
            inferred_switches=dict(stored.get("inferred_switches", {})),
            nvlink_clique=stored.get("nvlink_clique"),
        ),
    )


def after_run(before: LastKnown, host: HostView, *, doubted: Collection[str]) -> tuple[LastKnown, list[Debt]]:
    """Return the host's new record, and the faults that it has yet to clear."""
    period = host.run.period
    if before.returned and period.started < before.returned:
        return before, list(map(Debt, before.faults))
    is_later = before.time is None or period.started >= before.time
    found = faults_of(host)
    uncleared = debts(before.faults, host, doubted=doubted) if is_later else list(map(Debt, before.faults))
    if not is_later and not found:
        return before, uncleared

    faults = joined([*(debt.fault for debt in uncleared), *found])
    passed = host.entry["passed_layers"] if is_later else ()
    still_suspect = set(before.suspect_layers).difference(passed)
    disposition: Disposition = host.entry["disposition"]
    newly_suspect = {failure["layer"] for failure in host.failures} if disposition == "suspect" else set()
    time = max(period.ended, before.time or period.ended)
    standing: Disposition = "faulty" if faults else "suspect" if still_suspect else "ok"
    if DISPOSITIONS.index(standing) < DISPOSITIONS.index(disposition):
        disposition, time = standing, before.time or time

    known = replace(
        before,
        disposition=disposition,
        time=time,
        faults=faults,
        suspect_layers=still_suspect | newly_suspect,
        failures=_failures(before, host, passed),
        cleared=period.ended if before.faults and not faults else before.cleared,
        machine=host.machine if host.machine.parts or host.machine.place else before.machine,
        hostname=host.entry.get("hostname") or before.hostname,
        address=host.entry.get("address") or before.address,
        position=_position(before.position, host),
    )
    return known, uncleared if not found else list(map(Debt, faults))


def released(before: LastKnown, *, time: datetime) -> LastKnown:
    """Return the record of a host that an operator has released.

    Nothing has shown a fault to be fixed, so the host is untested unless it was ok. A second release changes nothing.
    """
    if before.released and not before.faults and not before.suspect_layers:
        return before
    disposition: Disposition = "ok" if before.disposition == "ok" else "untested"
    cleared = replace(before, disposition=disposition, faults=(), suspect_layers=(), failures=())
    return replace(cleared, released=time, released_faults=before.faults)


def _failures(before: LastKnown, host: HostView, passed: Collection[Layer]) -> list[Failure]:
    found = []
    for finding in host.failures:
        if not finding["fault_kind"]:
            continue
        devices = [finding["device"]]
        if not finding["host"]:
            # A finding that many hosts share names no device, but each host's own figures do.
            failed = [each for each in host.results if each["test"] == finding["check"] and each["status"] == "fail"]
            devices = [each["device"] for each in failed] or devices
        found += [Failure(finding["layer"], finding["check"], device) for device in devices]
    settled = {*passed, *(failure.layer for failure in found)}
    return list(dict.fromkeys([*(each for each in before.failures if each.layer not in settled), *found]))


def _position(before: Position, host: HostView) -> Position:
    """Return the host's position. A port that is down no longer shows its switch, so the earlier one is kept."""
    entry = host.entry
    switches = {name: port["switch"] for name, port in entry.get("ports", {}).items() if port["switch"]}
    if entry.get("switch"):
        switches[entry["interface"]] = entry["switch"]
    return Position(
        cluster=host.cluster,
        switches={**before.switches, **switches},
        inferred_switches=entry.get("inferred_switches") or before.inferred_switches,
        nvlink_clique=entry.get("nvlink_clique") or before.nvlink_clique,
    )


def _text(time: datetime | None) -> str | None:
    return time.isoformat(timespec="seconds") if time else None


def _time(text: str | None) -> datetime | None:
    return stored_time(text) if text else None
