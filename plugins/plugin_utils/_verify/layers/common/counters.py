"""Judge what the ports' counters did while a layer ran."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from .....module_utils._model.jobs import Command
from ...._core import subjects, transports
from ...._core.checks.check import Check
from ...._core.checks.fabric import FabricCheck
from ...._core.findings import Finding, LayerFinding
from ...._core.transports.traits import CounterKind
from ...._core.vocabulary import TRANSPORTS, Status
from ...._core.words import listing
from ...blame.parts import Part
from ...fleet import Host
from ...run.session import Session
from .link_errors import ErrorTally
from .ports import adapter_model
from .remedies import port_remedy
from .unread import graded

# The first pattern that matches decides. Flow control and corrected bits rise on a healthy fabric.
KINDS: tuple[tuple[CounterKind, re.Pattern[str]], ...] = (
    (
        "healthy",
        re.compile(r"(?<!un)correct|fec_(?!unc)|err_lane|pause(?!_storm)|pfc|ecn|cnp|marked|xmit_wait|carrier_changes"),
    ),
    # The first two are damage that happened further up the path.
    ("loss", re.compile(r"remote_physical|stomped_crc|constraint|switch_relay|pause_storm|seq|nak|timeout|retr|retx")),
    (
        "physical",
        re.compile(
            r"symbol_err|link_down|link_error_recovery|link_integrity|port_rcv_errors|excessive_buffer|(?<!i)crc_err"
            r"|fcs_err|bad_fcs|jabber|uncorrect|frame_errors|carrier_errors|carrier_down|pci_signal_integrity"
        ),
    ),
    ("loss", re.compile(r"drop|discard|miss|out_?of|duplicate|dup_|overrun|err")),
)
# InfiniBand's narrow counters stop at their maximum.
SATURATED = {
    **dict.fromkeys(("local_link_integrity_errors", "excessive_buffer_overrun_errors"), 2**4 - 1),
    **dict.fromkeys(("link_downed", "link_error_recovery"), 2**8 - 1),
    **dict.fromkeys(("symbol_error", "port_rcv_errors", "port_xmit_discards"), 2**16 - 1),
}
COUNTER_CHECKS = (FabricCheck.LINK_ERRORS, FabricCheck.PACKET_LOSS, FabricCheck.COUNTERS)
Snapshot = dict[Part, Any]


@functools.cache
def kind_of(counter: str) -> CounterKind:
    for transport in TRANSPORTS:
        if own_kind := transports.named(transport).counter_kind(counter):
            return own_kind
    return next((kind for kind, pattern in KINDS if pattern.search(counter)), "healthy")


class CounterWatch:
    """The watch over the ports' counters. It keeps physical errors across layers, to judge whether they recur."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._tallies: dict[subjects.Subject, ErrorTally] = {}

    @contextlib.contextmanager
    def watching(self, hosts: Sequence[Host], *, more_load: Callable[[Collection[str]], object]) -> Iterator[None]:
        """Judge the counters of the ports that carry these hosts' data, over whatever runs inside the block."""
        session = self._session
        parts = [part for host in hosts for part in _data_ports(session, host)]
        start, before = session.clock(), read_counters(session, parts)
        yield
        after = read_counters(session, parts)
        end = session.clock()
        self._tally(before, after, seconds=end - start)
        if doubted := [part for part in after if self._needs_more_load(part)]:
            session.say(f"{session.layer}: errors rose on {listing(part.label for part in doubted)}, so it runs again.")
            more_load({part.host for part in doubted})
            later = read_counters(session, doubted)
            self._tally(after, later, seconds=session.clock() - end)
            after |= later
        self._judge(before, after)

    def _needs_more_load(self, part: Part) -> bool:
        tally = self._tallies.get(_subject(part))
        return tally is not None and tally.needs_more_load

    def _tally(self, before: Snapshot, after: Snapshot, *, seconds: float) -> None:
        for part in after:
            errors = of_kind("physical", rises(before[part], after[part]))
            if errors or (self._tallies and _subject(part) in self._tallies):
                self._tallies.setdefault(_subject(part), ErrorTally()).add(errors, seconds=seconds)

    def _judge(self, before: Snapshot, after: Snapshot) -> None:
        session, ledger = self._session, self._session.ledger

        @functools.cache
        def read_models() -> set[str | None]:
            read = [part for part in after if not _unknown(before[part], after[part])]
            return {adapter_model(session.fleet, part) for part in read}

        found: dict[tuple[Check, subjects.Subject], Finding] = {}
        for part in after:
            if session.is_absent(part.host):
                continue
            risen, unknown = rises(before[part], after[part]), _unknown(before[part], after[part])
            totals = {}
            # A port that has no entry there was not watched.
            if before[part]["values"] and after[part]["values"]:
                totals = ledger.details[part.host].setdefault("counter_changes", {}).setdefault(part.device, {})
                for name, rise in risen.items():
                    totals[name] = totals.get(name, 0) + rise
            if not risen and not unknown:
                continue
            tally = self._tallies.get(_subject(part))
            for finding in _findings(session.fleet.hosts[part.host], part, tally, totals):
                found[finding.check, finding.subject] = finding
            if unknown:
                is_blind = _is_blind(before[part], after[part])
                works = is_blind and adapter_model(session.fleet, part) in read_models()
                found[FabricCheck.COUNTERS, _subject(part)] = graded(_gap(part, unknown), works_elsewhere=works)
        if found:
            _enter(session, found)


def _enter(session: Session, found: dict[tuple[Check, subjects.Subject], Finding]) -> None:
    """Enter the findings, so that a port has one for each check with the counts so far.

    A finding stays in its first layer unless it turns into a failure.
    """
    entries = session.ledger.entries
    for place, (layer, earlier) in enumerate(entries):
        if earlier.check in COUNTER_CHECKS and (later := found.pop((earlier.check, earlier.subject), None)):
            is_graver = later.status == "fail" and earlier.status != "fail"
            updated = LayerFinding(layer, replace(earlier, summary=later.summary))
            entries[place] = LayerFinding(session.layer, later) if is_graver else updated
    session.ledger.add(session.layer, found.values())


def of_kind(kind: CounterKind, risen: Mapping[str, int]) -> dict[str, int]:
    return {name: rise for name, rise in risen.items() if kind_of(name) == kind}


def read_counters(session: Session, parts: Sequence[Part]) -> Snapshot:
    present = [part for part in parts if not session.is_absent(part.host)]
    outputs = session.ask(Command(part.host, "counters", _names(session, part)) for part in present)
    return {
        part: output.parsed or {"values": {}, "unreadable": [output.message]} for part, output in zip(present, outputs)
    }


def rises(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, int]:
    old = before["values"]
    return {name: value - old[name] for name, value in after["values"].items() if value > old.get(name, value)}


def _data_ports(session: Session, host: Host) -> list[Part]:
    if session.fleet.is_one_host:
        return []
    if session.fleet.uses_rdma:
        return [Part(host.name, rail.name) for rail in host.working_rails]
    return [Part(host.name, host.socket.interface)]


def _names(session: Session, part: Part) -> list[str]:
    """Return the RDMA port and the interface whose counters are read. Either may be empty."""
    host = session.fleet.hosts[part.host]
    port = host.ports.get(str(part.device))
    if port is None:
        return ["", str(part.device)]
    return [port.name, host.traits.counter_interface(port) or ""]


def _subject(part: Part) -> subjects.Subject:
    return subjects.port_or_host(part.host, part.device)


def _unknown(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str]:
    old, new = before["values"], after["values"]
    stuck = [f"{name} (at its maximum)" for name, top in SATURATED.items() if old.get(name) == top]
    fallen = [name for name in old if new.get(name, old[name]) < old[name]]
    reset = [f"{name} (reset meanwhile)" for name in fallen if kind_of(name) != "healthy"]
    return [*before["unreadable"], *after["unreadable"], *after.get("unavailable", ()), *stuck, *reset]


def _is_blind(before: Mapping[str, Any], after: Mapping[str, Any]) -> bool:
    """Return whether physical errors could have gone unseen for a reason that lies with this port."""
    stuck = [name for name, top in SATURATED.items() if before["values"].get(name) == top]
    return bool(before["unreadable"] or after["unreadable"]) or any(kind_of(name) == "physical" for name in stuck)


def _gap(part: Part, unknown: Sequence[str]) -> Finding:
    return Finding(
        check=FabricCheck.COUNTERS,
        status="warn",
        subject=_subject(part),
        summary=f"Some counters cannot be read: {listing(unknown)}.",
        remedy="Install ethtool, or reset counters that are at their maximum (perfquery -R).",
        not_covered="some ports' error counters",
    )


def _findings(host: Host, part: Part, tally: ErrorTally | None, risen: Mapping[str, int]) -> Iterator[Finding]:
    def finding(check: Check, status: Status, summary: str, remedy: str) -> Finding:
        return Finding(check=check, status=status, subject=_subject(part), summary=summary, remedy=remedy)

    remedies = host.traits.remedies
    if tally:
        summary = f"Physical errors rose during the test: {tally.in_words}."
        remedy = tally.remedy(port_remedy(host, part.device, remedies.link_errors))
        yield finding(FabricCheck.LINK_ERRORS, tally.status, summary, remedy)
    if losses := listing(f"{name} +{rise}" for name, rise in of_kind("loss", risen).items()):
        remedy = port_remedy(host, part.device, remedies.packet_loss)
        yield finding(FabricCheck.PACKET_LOSS, "warn", f"Packets were lost or sent again: {losses}.", remedy)
