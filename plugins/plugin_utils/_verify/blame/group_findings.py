"""The findings of a pairwise test that blame no single part: switches, groups, paths, ties and congestion."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from ..._core import subjects
from ..._core.checks.fabric import FabricCheck
from ..._core.findings import Finding
from ..._core.vocabulary import Status
from ..._core.words import counted, listing
from .explain import Cause, Trial, median_trial
from .parts import FEWEST_HOSTS_WITH_UPLINKS, Part, count_hosts, crosses_uplinks, lanes_of, share_a_leaf
from .rulings import GroupFault, Rulings
from .wording import DECLARE_SWITCHES, Writer, hosts_of, leaf_name, leaf_subject, ports_text

CHECK_THE_SWITCH = "Check that switch: its ports' speed, FEC, shaping and flow control, its temperature and its log."
WHEN_IDLE = "Run again when the fabric is idle, or with more hosts of the same leaves."
# Our own load is the cause when this share of a rail's first trials miss, and they pass with less.
CONGESTED_SHARE = 0.75


def group_finding(writer: Writer, rulings: Rulings, group: GroupFault) -> Finding:
    wording, hosts, ports = writer.wording, hosts_of(group.parts), ports_text(group.parts)
    trial, status, check = median_trial(group.misses), writer.severity(group.misses), None
    subject: subjects.Subject = subjects.Group(hosts)
    remedy, aside = wording.path_remedy, ""
    if group.kind == "leaf" and not all(crosses_uplinks(*each.ends) for each in group.misses):
        subject, remedy = leaf_subject(group.parts), CHECK_THE_SWITCH
        lead = f"Nothing on {leaf_name(group.parts[0])} meets the limit, not even with its neighbours there: {ports}."
    elif group.kind in ("leaf", "uplinks"):
        subject = leaf_subject(group.parts)
        lead = (
            f"Traffic that leaves {leaf_name(group.parts[0])} is slow, through its uplinks or other traffic: {ports}."
        )
    elif group.kind == "unknown switch":
        subject = subjects.Path(hosts)
        lead = f"These pass with each other and fail with the rest, so a switch with weak uplinks is inferred: {ports}."
    elif group.kind == "alike":
        lead = f"These fail alike and may share a switch, so either it or they are at fault: {ports}."
    elif group.kind == "path":
        subject, lead = subjects.Path(hosts), _paths_text(group.misses)
    elif group.kind == "other traffic":
        subject, status, check, remedy = subjects.Path(hosts), "warn", FabricCheck.CONGESTION, WHEN_IDLE
        lead = f"Across uplinks that are shared, other traffic or a weak link slows {ports}. We cannot tell which."
    elif group.kind == "tie":
        lead, aside = _tie_text(rulings, group), wording.aside(trial.ends[0])
        # An error's own remedy may stand for both the part and the path.
        remedies = dict.fromkeys([wording.part_remedy(group.parts[0]), remedy])
        remedy = " ".join(["Run again with good hosts added.", *remedies])
    else:
        devices = listing(filter(None, (part.device for part in group.parts)))
        where = "The whole fleet" if len(group.parts) == len(rulings.standing.parts) else f"On every host, {devices}"
        alone = (
            ", and also with no traffic of ours beside it" if any(each.company == 1 for each in group.misses) else ""
        )
        lead = f"{where} misses the limit with every partner{alone}."
        remedy, aside = wording.fleet_remedy, wording.aside(trial.ends[0])
    if group.kind in ("leaf", "uplinks", "unknown switch", "alike") and not group.parts[0].switch:
        remedy = f"{remedy} {DECLARE_SWITCHES}"
    summary = f"{lead} Typical: {writer.sentence(trial)}{aside}"
    return writer.finding(trial, check=check, status=status, subject=subject, summary=summary, remedy=remedy)


def unproven_finding(writer: Writer, rulings: Rulings, parts: Sequence[Part]) -> Finding:
    trials = list(filter(None, map(rulings.typical, parts)))
    trial = median_trial(trials)
    why = "other traffic or the lack of a proven partner hides why"
    if rulings.standing.load_matters:
        why = "load slows them, ours or other traffic, and they are too many to retest alone"
    lead = f"Inconclusive: {listing(part.label for part in parts)} never met the limit, and {why}"
    return writer.finding(
        trial,
        status=writer.severity(trials),
        subject=subjects.Group(hosts_of(parts)),
        summary=f"{lead}. Typical: {writer.sentence(trial)}{writer.wording.aside(trial.ends[0])}",
        remedy=f"Run again with good hosts added. {writer.wording.path_remedy}",
    )


def dip_findings(writer: Writer, rulings: Rulings, reported: set[Part], *, unproven: set[Part]) -> Iterator[Finding]:
    dips = [trial for trial in rulings.dips if reported.isdisjoint(trial.ends)]
    if errors := [trial for trial in dips if not trial.score and unproven.isdisjoint(trial.ends)]:
        yield writer.finding(
            errors[0],
            status="fail",
            subject=subjects.Group(_hosts_at(errors)),
            summary=f"Inconclusive: {counted(len(errors), 'test')} failed and could not be pinned on either end. "
            + writer.sentence(errors[0]),
            remedy=f"Run again. {writer.wording.path_remedy}",
        )
    if slowed := [trial for trial in dips if trial.score and unproven.isdisjoint(trial.ends)]:
        yield _congestion(writer, rulings, slowed)


def _congestion(writer: Writer, rulings: Rulings, slowed: Sequence[Trial[Part]]) -> Finding:
    """Return the finding for trials that load has slowed.

    A job is load too, so where no uplink can be in the way, a network that cannot bear our load fails.
    """
    trial, standing = median_trial(slowed), rulings.standing
    status: Status = "warn"
    cause = "other traffic, congestion or a passing dip"
    if standing.load_matters and any(_cannot_bear_load(rulings, lane) for lane in lanes_of(standing.parts)):
        status, cause = writer.severity(slowed), "congestion: they pass with less of our load beside any other traffic"
    summary = (
        f"{len(slowed)} of {len(standing.trials)} runs missed the limit, typically at {writer.figure(trial)}. "
        f"Their ends met it at other times, so this is {cause}."
    )
    remedy = (
        "Check oversubscription, routing, flow control and other traffic. If the fabric is built so, "
        "say where the ports are cabled in gpufabric_switches, or set a limit of your own."
    )
    subject = subjects.Path(_hosts_at(slowed))
    return writer.finding(
        trial, check=FabricCheck.CONGESTION, status=status, subject=subject, summary=summary, remedy=remedy
    )


def _cannot_bear_load(rulings: Rulings, lane: Sequence[Part]) -> bool:
    first = {
        each for part in lane for each in rulings.standing.readings.of[part] if each.round < 2 and each.company > 1
    }
    if count_hosts(lane) >= FEWEST_HOSTS_WITH_UPLINKS:
        first = {trial for trial in first if share_a_leaf(*trial.ends)}
    misses = [trial for trial in first if trial.missed and not crosses_uplinks(*trial.ends)]
    return len(misses) >= max(2, CONGESTED_SHARE * len(first))


def _paths_text(misses: Sequence[Trial[Part]]) -> str:
    count = len({frozenset(trial.ends) for trial in misses})
    ends = " and ".join(part.label for part in misses[0].ends)
    paths = f"The path between {ends} fails" if count == 1 else f"{count} paths fail, such as between {ends}"
    return f"{paths}, though each end is fine with others. A link on the way is weak, or other traffic fills it."


def _tie_text(rulings: Rulings, group: GroupFault) -> str:
    parts = [end.label for found in group.tied if found.cause.kind == "part" for end in found.cause.ends]
    others = [_cause_text(found.cause) for found in group.tied if found.cause.kind != "part"]
    if not any(rulings.standing.is_inside_a_leaf(found) for found in group.tied):
        others.append("a link on the way")
    causes = ", ".join(filter(None, map(listing, (parts, others))))
    return f"Inconclusive: the readings cannot tell these apart: {causes}, and other traffic."


def _cause_text(cause: Cause[Part]) -> str:
    parts = sorted(cause.ends, key=lambda part: part.label)
    texts = {
        "path": f"the path between {parts[0].label} and {parts[-1].label}",
        "leaf": f"the switch {leaf_name(parts[0])}",
        "uplinks": f"the uplinks of {leaf_name(parts[0])}",
        "unknown switch": f"a switch over {ports_text(parts)}",
        "load": "our own load",
    }
    return texts.get(cause.kind, f"all of {ports_text(parts)}")


def _hosts_at(trials: Iterable[Trial[Part]]) -> list[str]:
    return hosts_of(part for trial in trials for part in trial.ends)
