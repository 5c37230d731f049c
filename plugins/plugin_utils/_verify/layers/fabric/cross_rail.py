"""Try traffic across rails on two hosts' proven ports. NCCL connects that way, which some RoCE fabrics forbid."""

from __future__ import annotations

import itertools
from collections import defaultdict
from dataclasses import replace

from ...._core import subjects
from ...._core.checks.fabric import FabricCheck
from ...._core.findings import Advice, Finding
from ...._core.words import counted
from ...blame.parts import Reading
from ...blame.readings import Readings
from ...run import flows
from ...run.session import Session

CHECK = FabricCheck.CROSS_RAIL


def rails_reach_each_other(session: Session, speeds: Readings, test: flows.FlowTest) -> bool:
    by_host = defaultdict(list)
    for part in filter(speeds.is_proven, speeds.parts):
        # A cable that leads straight to a neighbour meets no other rail.
        if not session.fleet.hosts[part.host].rails_by_name[str(part.device)].peer:
            by_host[part.host].append(part)
    # Neighbours are taken, so that the flows have few uplinks to collide on.
    fullest = sorted(by_host.values(), key=lambda own: (-len(own), own[0].place or ""))[:2]
    own, others = fullest if len(fullest) == 2 else ([], [])
    pairs = [pair for pair in zip(own, others[1:] + others[:1]) if pair[0].lane != pair[1].lane]
    if not pairs:
        return False
    session.start_round(f"{counted(len(pairs), 'pair')} of ports across rails")
    test = replace(test, name=CHECK.value)

    def is_poor(reading: Reading) -> bool:
        return (reading.value or 0) < min(map(speeds.bar, reading.pair)) or not reading.value

    readings = list(itertools.chain(*flows.measure(session, test, pairs, False)))
    # One dip is no reason to advise another setting.
    slow = [each.pair for each in readings if each.value and is_poor(each)]
    again = flows.measure_at_once(session, test, slow)
    poor = [each for each in readings if not each.value] + list(filter(is_poor, again))
    if poor:
        outcome = poor[0].error or f"only {poor[0].value:g} Gb/s"
        summary = (
            f"RDMA does not cross the rails well. From {poor[0].source.label} to {poor[0].target.label}: {outcome}."
        )
        remedy = "NCCL connects across rails, so route between them, or add NCCL_CROSS_NIC: 0 to nccl_config_settings."
        finding = Finding(
            check=CHECK,
            status="warn",
            subject=subjects.Group(list(session.fleet.hosts)),
            summary=summary,
            remedy=remedy,
            advice=Advice("NCCL_CROSS_NIC", "0"),
        )
    else:
        finding = Finding(
            check=CHECK,
            status="pass",
            subject=subjects.Fleet(),
            summary=f"RDMA crosses the rails, on {counted(len(pairs), 'pair')} of ports.",
        )
    session.ledger.add(session.layer, [finding] if readings else [])
    return bool(readings) and not poor
