"""Say what the loaded rounds have shown."""

from __future__ import annotations

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...._core import subjects
from ...._core.checks.fabric import FabricCheck
from ...._core.findings import Finding
from ...._core.playbooks import playbook
from ...._core.words import counted, listing
from ..rulings import LEFT_BY_OTHERS
from ..wording import DECLARE_SWITCHES, hosts_of, leaf_subject, ports_text
from .load import Bottleneck, Flow, Load, ends, level

UNIT = "Gb/s"
# Collisions that cost less than this share are not worth a word.
COLLISION_SHARE = 0.05
CHECK_UPLINKS = "Check that all of its uplinks are up at full speed, their cables and error counters, and flow control."
DECLARE_RATIO = "If the fabric is built so, set fabric_verify_oversubscription."


def bottleneck_findings(found: Sequence[Bottleneck], load: Load, path_remedy: str, *, is_shared: bool) -> list[Finding]:
    """Return the findings on the bottlenecks.

    With `is_shared` there are signs of other traffic, and only the switches themselves can rule it out.
    """
    excused = [each for each in found if _may_be_other_traffic(each, is_shared=is_shared)]
    findings = [_finding(each, load, path_remedy) for each in found if each not in excused]
    if excused:
        worst = _finding(min(excused, key=lambda each: level(each.flows) / each.expected), load, path_remedy)
        places = counted(len(excused), "place")
        merged = replace(
            worst,
            check=FabricCheck.CONGESTION,
            status="warn",
            subject=subjects.Path(hosts_of(part for each in excused for part in each.parts)),
            summary=f"Other traffic seems to share the fabric, and may be why it is slow in {places}. {worst.summary}",
            remedy=f"Run again when it is idle, or set fabric_verify_shared_fabric. {worst.remedy}",
        )
        findings.append(merged)
    return findings


def _may_be_other_traffic(bottleneck: Bottleneck, *, is_shared: bool) -> bool:
    is_deep = level(bottleneck.flows) < LEFT_BY_OTHERS * bottleneck.expected
    if bottleneck.is_stated or is_deep or not all(flow.share for flow in bottleneck.flows):
        return False
    return is_shared if bottleneck.is_busy is None else bottleneck.is_busy


def _finding(bottleneck: Bottleneck, load: Load, path_remedy: str) -> Finding:
    hosts, names, place = hosts_of(bottleneck.parts), listing(bottleneck.switches), bottleneck.place
    subject: subjects.Subject = subjects.Path(hosts)
    ports, remedy = ports_text(bottleneck.parts), path_remedy
    if place == "leaf":
        lead = f"The uplinks of {names} are weak. Its ports are fine with each other: {ports}."
        subject, remedy = leaf_subject(bottleneck.parts), CHECK_UPLINKS
    elif place == "spine":
        lead = f"The flows that pass {names} are slow, and the same leaves' other flows are not."
        subject, remedy = subjects.Switch(names, hosts), "Check that switch's links, its temperature and its log."
    elif place == "leaves":
        lead = f"One or more of {names} has weak uplinks, and no sound leaf can tell which."
    elif place == "spines":
        lead = f"All the leaves under {names} fall short across their uplinks, so a spine is slow or down."
        remedy = f"{path_remedy} {'' if load.oversubscription else DECLARE_RATIO}".rstrip()
    elif place == "above spines":
        lead = f"Traffic to other spine groups is slow through {names}, though it is fine inside the spine group."
    elif place == "paths":
        first = " to ".join(part.label for part in bottleneck.flows[0].pair)
        lead = f"{counted(len(bottleneck.flows), 'path')} between sound ports failed, such as from {first}."
    elif place == "everywhere":
        lead = "The fabric as a whole falls short when every port sends at once."
        remedy = f"{path_remedy} {DECLARE_RATIO}"
    elif len(hosts) == 1:
        subject = subjects.Group(hosts)
        lead = f"Under load only, {ports} is slow, through the host or its switch's uplinks."
    else:
        lead = f"These are slow together under load, so a switch with weak uplinks is inferred: {ports}."
        remedy = f"{path_remedy} {DECLARE_SWITCHES}"
    if bottleneck.switches and not bottleneck.parts[0].switch:
        remedy = f"{remedy} {DECLARE_SWITCHES}"
    full = _full_speed(load, bottleneck.flows)
    measured, expected = level(bottleneck.flows) * full, bottleneck.expected * full
    error = next((flow.reading.error for flow in bottleneck.flows if flow.reading.error), None)
    notes = [*bottleneck.notes, f"One failed: {error}"] if error else list(bottleneck.notes)
    if bottleneck.is_busy is None and not bottleneck.is_stated and not error:
        notes.append("Other traffic on those links would look the same.")
    return Finding(
        check=FabricCheck.CONGESTION if place == "everywhere" else FabricCheck.UPLINKS,
        status="warn" if bottleneck.is_slight else "fail",
        subject=subject,
        summary=" ".join([lead, f"A flow gets {measured:.4g} {UNIT}, and should get {expected:.4g}.", *notes]),
        remedy=remedy,
        measured=round(measured, 3),
        limit=round(load.tolerance * expected, 3),
        unit=UNIT,
        basis=f"{100 * load.tolerance:.0f} % of what comparable switches get, or of the design",
    )


def usual_findings(load: Load, usual: Sequence[Flow], as_jobs_send: Sequence[Flow]) -> Iterator[Finding]:
    """Yield the findings on what the healthy part of the fabric gives, with many queue pairs and with a job's few."""
    if not usual:
        return
    full, share = _full_speed(load, usual), level(usual)
    summary = (
        f"With every port loaded, a flow gets {share * full:.4g} {UNIT}, which is {100 * share:.0f} % of its speed."
    )
    is_unexplained = load.is_slow(share) and not load.oversubscription
    yield Finding(
        check=FabricCheck.CONGESTION if is_unexplained else FabricCheck.UPLINKS,
        status="warn" if is_unexplained else "pass",
        subject=subjects.Path(hosts_of(ends(usual))) if is_unexplained else subjects.Fleet(),
        summary=summary
        + (" That is oversubscription, colliding routes, other traffic or a weak spine." if is_unexplained else ""),
        remedy=f"{DECLARE_RATIO} Otherwise check the spines and the routing." if is_unexplained else None,
        measured=round(share * full, 3),
        unit=UNIT,
    )
    cost = 1 - level(as_jobs_send) / share if as_jobs_send else 0
    if cost > COLLISION_SHARE:
        yield Finding(
            check=FabricCheck.HASH_COLLISIONS,
            status="warn",
            subject=subjects.Fleet(),
            summary=(
                f"Hash collisions cost {100 * cost:.0f} %: under load a flow gets {level(as_jobs_send) * full:.4g} "
                f"{UNIT} with few queue pairs, and {share * full:.4g} with many. No part is at fault."
            ),
            remedy=f"Use adaptive routing, or let {playbook('tune_nccl')} try NCCL_IB_QPS_PER_CONNECTION.",
            measured=round(level(as_jobs_send) * full, 3),
            unit=UNIT,
        )


def _full_speed(load: Load, flows: Sequence[Flow]) -> float:
    return statistics.median(load.full_speed(flow.reading) for flow in flows)


def shortfall_finding(leaf: str, hosts: Sequence[str], note: str) -> Finding:
    """Return a warning for a leaf that itself says that it lacks uplinks, where no load has shown it."""
    subject = subjects.Switch(leaf, hosts)
    return Finding(check=FabricCheck.UPLINKS, status="warn", subject=subject, summary=note, remedy=CHECK_UPLINKS)
