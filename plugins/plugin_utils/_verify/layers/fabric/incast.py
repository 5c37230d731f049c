"""Several RoCE ports send to one, so that the switch must hold them back. Their counters tell how it did."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ...._core import subjects
from ...._core.checks.fabric import FabricCheck
from ...._core.checks.links import LinkCheck
from ...._core.findings import Finding
from ...._core.words import counted, listing
from ...bench import point_to_point as benchmarks
from ...blame.parts import Part, Reading, grouped
from ...fleet import Fleet, Host
from ...run import flows
from ...run.rounds import INFERRED_SWITCHES, known_topology
from ...run.session import Session
from ...soak.symptoms import Cause, Symptom, causes_of, finding_of, fleet_note, hosts_in
from ..common.counters import read_counters, rises
from ..common.ports import FEWEST_IN_A_GROUP, neighbour_groups, passing_figures
from ..platform.treatment import job_settings, treatment_of
from .shared_fabric import spared_for_others

# A switch pauses or drops what comes in from the senders. With a second receiver, every port has been one.
TURNS = 2
# A sender's counters. mlx5's roce_adp_retrans is not among them, because a long pause raises it too.
SENT_AGAIN = re.compile(
    "packet_seq_err|implied_nak_seq_err|local_ack_timeout_err"  # mlx5
    "|seq_err_naks_rcvd|to_retransmits"  # bnxt_re
    "|req_rx_pkt_seq_err|tx_rdma_retx_pkts"  # ionic
)
DISCARDED = re.compile(r"rx_discards_phy|rx_prio\d_(?:buf_|cong_)?discards?|rx_roce_discards")
PAUSED = re.compile(r"rx_(?:prio\d_pause|global_pause|pause_ctrl_phy|pfc_ena_frames_pri\d)|frames_rx_(?:pri)?pause")
NOTIFIED = re.compile("rp_cnp_handled|rx_cnp_pkts|rx_rdma_cnp_pkts")
NO_LEAF = "it takes three hosts that are known to share a leaf, as by LLDP or gpufabric_switches"
ON_THE_SWITCH = "On the switch, check that this priority has PFC, headroom and ECN marking, and that DSCP is trusted."


@dataclass
class _Outcome:
    # What shows the loss, by the port that it points to.
    lossy: dict[Part, str] = field(default_factory=dict)
    pauses: int = 0
    notices: int = 0


def verify(session: Session, hosts: Sequence[Host]) -> None:
    """Run the many-to-one test, after the layer `fabric` and on the ports that passed it."""
    parts = _proven_roce_ports(session, hosts)
    if not parts:
        return
    if session.fleet.shares_its_fabric:
        session.ledger.add(session.layer, [spared_for_others(LinkCheck.INCAST, "many senders to one receiver")])
        return
    counting = [part for part, read in read_counters(session, parts).items() if _among(read["values"], SENT_AGAIN)]
    groups = _groups_within_leaves(session, counting)
    if not groups:
        reason = NO_LEAF if counting else "the adapters count no lost packets"
        summary = f"No many-to-one test was run: {reason}."
        note = fleet_note(LinkCheck.INCAST, "skipped", summary, not_covered="many senders to one receiver")
        session.ledger.add(session.layer, [note])
        return

    session.start_round(f"many to one, in {counted(len(groups), 'group')}")
    outcome = _overload(session, groups)
    if doubtful := [group for group in groups if not outcome.lossy.keys().isdisjoint(group)]:
        session.start_round(f"many to one again, in {counted(len(doubtful), 'group')}")
        again = _overload(session, doubtful).lossy
        outcome.lossy = {part: evidence for part, evidence in again.items() if part in outcome.lossy}
    session.ledger.coverage[session.layer]["incast_ports"] = sum(map(len, groups))
    session.ledger.add(session.layer, _findings(session.fleet, groups, outcome))


def _proven_roce_ports(session: Session, hosts: Sequence[Host]) -> list[Part]:
    """Return the RoCE ports that passed. They are given no shared links, so that all of them send at once."""
    passing, parts = passing_figures(session.ledger, FabricCheck.WRITE_BANDWIDTH), []
    for host in hosts:
        for rail in host.working_rails if host.traits.ports_have_addresses else ():
            if (host.name, rail.name) in passing:
                parts.append(Part(host=host.name, device=rail.name, lane=rail.lane, switch=rail.switch))
    return parts


def _groups_within_leaves(session: Session, parts: Sequence[Part]) -> list[list[Part]]:
    """Return groups of ports within one leaf each. Pause frames spread, so the overload must not cross a spine."""
    switches = known_topology(session).switches

    def leaf_of(part: Part) -> str | None:
        switch = switches.get(part.switch or "")
        # What Slurm calls a switch may span several leaves.
        if part.switch and not (switch and switch.source == "slurm"):
            return part.switch
        inferred: Mapping[str | None, str] = session.ledger.details[part.host].get(INFERRED_SWITCHES, {})
        return inferred.get(part.device)

    groups = []
    for leaf, under_it in grouped(parts, leaf_of).items():
        if leaf:
            groups += [group for group in neighbour_groups(under_it) if len(group) >= FEWEST_IN_A_GROUP]
    return groups


def _overload(session: Session, groups: Sequence[list[Part]]) -> _Outcome:
    test = benchmarks.write_bandwidth(session.fleet, session.hardware, LinkCheck.INCAST.value)
    parts, outcome = [part for group in groups for part in group], _Outcome()
    before = read_counters(session, parts)
    for turn in range(TURNS):
        pairs = [(sender, group[turn]) for group in groups for sender in group if sender is not group[turn]]
        readings = flows.measure_at_once(session, test, pairs)
        after = read_counters(session, parts)
        risen = {part: rises(before[part], after[part]) for part in after}
        for reading in readings:
            _note(outcome, reading, risen.get(reading.source, {}), risen.get(reading.target, {}))
        before = after
    return outcome


def _note(outcome: _Outcome, reading: Reading, sender: Mapping[str, int], receiver: Mapping[str, int]) -> None:
    # Two counters may count the same frames.
    outcome.pauses += max(_among(sender, PAUSED).values(), default=0)
    outcome.notices += sum(_among(sender, NOTIFIED).values())
    if reading.error:
        outcome.lossy[reading.culprit or reading.source] = f"its transfer broke off: {reading.error.rstrip('.')}"
    elif sent_again := _among(sender, SENT_AGAIN):
        if discarded := _among(receiver, DISCARDED):
            outcome.lossy[reading.target] = f"it dropped what it received ({_in_words(discarded)})"
        else:
            outcome.lossy[reading.source] = f"its packets were lost on the way ({_in_words(sent_again)})"


def _among(counters: Mapping[str, int], names: re.Pattern[str]) -> dict[str, int]:
    return {name: value for name, value in counters.items() if names.fullmatch(name)}


def _in_words(risen: Mapping[str, int]) -> str:
    return listing(f"{name} +{rise}" for name, rise in risen.items())


def _findings(fleet: Fleet, groups: Sequence[list[Part]], outcome: _Outcome) -> Iterator[Finding]:
    parts = [part for group in groups for part in group]
    seen = f"{counted(outcome.pauses, 'pause frame')} and {counted(outcome.notices, 'congestion notice')}"
    tested = f"With several senders to each receiver, on {counted(len(parts), 'port')}"
    if not outcome.lossy and (outcome.pauses or outcome.notices):
        yield fleet_note(LinkCheck.INCAST, "pass", f"{tested}, no packet was lost. The senders got {seen}.")
    elif not outcome.lossy:
        summary = f"{tested}, no packet was lost. But no counter shows a sender held back, so this proves little."
        yield fleet_note(LinkCheck.INCAST, "skipped", summary)
    elif outcome.notices and all(_has_pfc(fleet, part) is False for part in parts):
        summary = f"{tested}, some packets were lost, as they may be with ECN and no PFC. The senders got {seen}."
        yield fleet_note(LinkCheck.INCAST, "pass", summary)
    else:
        for cause in _causes(groups, outcome.lossy):
            yield finding_of(fleet, LinkCheck.INCAST, cause, _symptom(fleet, cause, outcome.lossy[cause.parts[0]]))


def _causes(groups: Sequence[list[Part]], lossy: Mapping[Part, str]) -> list[Cause]:
    """Group the lossy ports by cause. A whole group that loses packets has a switch in common, even an unknown one."""
    causes = causes_of(lossy, [part for group in groups for part in group])
    shared = [cause for cause in causes if not isinstance(cause.subject, subjects.Host)]
    unexplained = lossy.keys() - {part for cause in shared for part in cause.parts}
    whole_groups = [part for group in groups if unexplained.issuperset(group) for part in group]
    if whole_groups:
        shared.append(Cause(subjects.Path(hosts_in(whole_groups)), whole_groups))
    unexplained.difference_update(whole_groups)
    single = [Cause(subjects.port_or_host(part.host, part.device), [part]) for part in lossy if part in unexplained]
    return [*map(_between_hosts, shared), *single]


def _between_hosts(cause: Cause) -> Cause:
    if isinstance(cause.subject, subjects.Group):
        return replace(cause, subject=subjects.Path(cause.subject.hosts))
    return cause


def _symptom(fleet: Fleet, cause: Cause, evidence: str) -> Symptom:
    """Describe a cause's losses.

    A single port only gets a warning, because a switch that drops may pick on one sender.
    """
    should_be_lossless = all(_has_pfc(fleet, part) for part in cause.parts)
    summary = f"Twice, with several senders to one receiver, {evidence}."
    if should_be_lossless:
        summary += " Its own PFC is on."
    return Symptom(
        status="fail" if should_be_lossless and len(cause.parts) > 1 else "warn",
        summary=summary,
        remedy=ON_THE_SWITCH if should_be_lossless else f"See that NCCL's priority has PFC here. {ON_THE_SWITCH}",
    )


def _has_pfc(fleet: Fleet, part: Part) -> bool | None:
    host = fleet.hosts[part.host]
    link = host.seen.links.get(str(part.device))
    return treatment_of(link.qos, job_settings(host)).pfc if link and link.qos else None
