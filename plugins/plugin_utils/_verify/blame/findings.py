"""Enter the rulings on a set of parts in the ledger, as findings and figures."""

from __future__ import annotations

from collections.abc import Collection

from ..._core import subjects
from ..._core.findings import Finding
from ..._core.vocabulary import LAYERS, Status
from ..._core.words import listing
from ..ledger import Figure, Gap, Ledger
from .explain import Trial, median_trial
from .group_findings import dip_findings, group_finding, unproven_finding
from .parts import Part, grouped
from .readings import Readings, partner_in
from .rulings import Rulings
from .wording import Wording, Writer, hosts_of

NO_LIMIT = "measured, no limit"


def record_findings(rulings: Rulings, wording: Wording, ledger: Ledger, reported: Collection[Part] = ()) -> None:
    """Enter the findings and figures of one test in the ledger.

    The parts in `reported` are under a switch that already has a finding, which speaks for their paths too.
    """
    writer, readings = Writer(wording), rulings.standing.readings
    explained = _record_known_causes(writer, rulings, ledger)
    # Under a weak switch, a port misses whenever its traffic leaves that switch, and so does its partner.
    for part, found in list(rulings.intermittent.items()):
        if part not in rulings.faulty and (part in reported or rulings.standing.is_due_to_uplinks(found, reported)):
            del rulings.intermittent[part]
    statuses = _record_parts(writer, rulings, ledger, without=explained.union(rulings.unproven))
    covered = explained.union(reported)
    for group in rulings.groups:
        misses = [each for each in group.misses if covered.isdisjoint(each.ends)]
        if misses or any(part not in explained and not readings.is_proven(part) for part in group.parts):
            finding = group_finding(writer, rulings, group)
            ledger.add(wording.layer, [finding])
            for part in group.parts:
                statuses.setdefault(part, finding.status)
    named = explained.union(*(group.parts for group in rulings.groups))
    if left := [part for part in rulings.unproven if part not in named and rulings.typical(part)]:
        ledger.add(wording.layer, [unproven_finding(writer, rulings, left)])
    ledger.add(wording.layer, dip_findings(writer, rulings, {*covered, *named, *rulings.faulty}, unproven=set(left)))
    _record_gaps(rulings, wording, ledger)
    for part in readings.parts:
        if trial := rulings.typical(part):
            status = statuses.get(part) or writer.severity([trial], part)
            ledger.figures.append(_figure(wording, part, trial, status, readings))


def _record_known_causes(writer: Writer, rulings: Rulings, ledger: Ledger) -> set[Part]:
    """Record the parts whose failure a network fault in a lower layer explains, and return them.

    They are not blamed.
    """
    readings, layer = rulings.standing.readings, writer.wording.layer
    failing = {part: trial for part in (*rulings.faulty, *rulings.unproven) if (trial := rulings.typical(part))}
    failing_on, places = grouped(failing, lambda part: part.host), {part: place for place, part in enumerate(failing)}
    explained: set[Part] = set()
    for lower, cause in ledger.faults():
        if LAYERS.index(lower) >= LAYERS.index(layer) or not isinstance(
            cause.subject, (subjects.Switch, subjects.Path)
        ):
            continue
        hosts = set(cause.hosts)
        parts = sorted((part for host in hosts for part in failing_on.get(host, ())), key=places.__getitem__)
        if parts := [part for part in parts if part not in explained and not _fails_among(readings, part, hosts)]:
            explained.update(parts)
            trials = [failing[part] for part in parts]
            trial = median_trial(trials)
            summary = (
                f"The failure of {cause.check} in the layer {lower} shows here too, on {listing(hosts_of(parts))}. "
                f"Typical: {writer.sentence(trial)}"
            )
            finding = writer.finding(
                trial, status=writer.severity(trials), subject=cause.subject, summary=summary, remedy="Mend that first."
            )
            ledger.add(layer, [finding])
    return explained


def _fails_among(readings: Readings, part: Part, hosts: Collection[str]) -> bool:
    """Return whether a part fails by itself, or with a partner that works in spite of the same fault."""
    partners = [partner_in(trial, part) for trial in readings.of[part] if trial.missed]
    return part in readings.own_errors or any(each.host in hosts and readings.is_proven(each) for each in partners)


def _record_parts(writer: Writer, rulings: Rulings, ledger: Ledger, *, without: set[Part]) -> dict[Part, Status]:
    wording, readings = writer.wording, rulings.standing.readings
    statuses, lagging = {}, readings.lagging()
    for part in readings.parts:
        if part in without or not (trial := rulings.typical(part)):
            continue
        if part in rulings.faulty or part in rulings.intermittent:
            finding = _accusation(writer, rulings, part)
        else:
            finding = _sound_part(writer, part, trial, usual=lagging.get(part))
        ledger.add("fabric" if wording.is_fabric_fault(part) else wording.layer, [finding])
        statuses[part] = finding.status
    return statuses


def _accusation(writer: Writer, rulings: Rulings, part: Part) -> Finding:
    wording, intermittent = writer.wording, rulings.intermittent.get(part)
    misses = intermittent.misses if intermittent else rulings.faulty[part]
    trial, partners = median_trial(misses), rulings.standing.sound_partners(part, misses)
    grounds = f" It fails with {listing(partners)}, which did better with others."
    if intermittent:
        grounds = f" It is intermittent: it missed in {len(misses)} of {len(misses) + len(intermittent.escapes)} runs."
    return writer.finding(
        trial,
        status=writer.severity(misses, part) if part in rulings.faulty or not trial.score else "warn",
        subject=subjects.port_or_host(part.host, part.device),
        summary=f"{writer.sentence(trial, part)}{'' if trial.reading.culprit else grounds}{wording.aside(part)}",
        remedy=wording.part_remedy(part),
        part=part,
        fault_kind="hardware" if wording.is_fabric_fault(part) else None,
        misses=sum(miss.reading.evidence.kind == "figure" for miss in misses),
        partners=len(partners) if part in rulings.faulty else 0,
    )


def _sound_part(writer: Writer, part: Part, trial: Trial[Part], *, usual: float | None) -> Finding:
    """Return the finding on a part without a fault. `usual` is what comparable parts reach, if it lags them."""
    wording, figure = writer.wording, writer.figure(trial)

    def finding(status: Status, summary: str, remedy: str | None) -> Finding:
        subject = subjects.port_or_host(part.host, part.device)
        return writer.finding(trial, status=status, subject=subject, summary=summary, remedy=remedy, part=part)

    if usual:
        summary = f"{figure} on retest, more than 5 % under the {usual:.4g} of comparable hardware."
        return finding("warn", summary, wording.part_remedy(part))
    if part in wording.warn_under and trial.score < wording.warn_under[part]:
        summary = f"{figure}, under the {wording.warn_under[part]:.4g} of a link that is well used."
        return finding("warn", summary, wording.part_remedy(part))
    if part.limit is None:
        return finding("warn", f"{figure}: {NO_LIMIT}.", "Set a limit of your own.")
    return finding("pass", f"{figure}, limit {part.limit:.4g}.", None)


def _record_gaps(rulings: Rulings, wording: Wording, ledger: Ledger) -> None:
    parts = [part for part in rulings.unproven if not rulings.typical(part)]
    # Behind a leaf that carries nothing, nothing was learnt about the hosts.
    for group in rulings.groups:
        if group.kind == "leaf" and not any(trial.score for trial in group.misses):
            parts += group.parts
    if parts:
        gap = Gap(
            layer=wording.layer,
            hosts=hosts_of(parts),
            summary=f"No working partner could be reached to measure {listing(part.label for part in parts)} with.",
            remedy="Run again with a good host added.",
        )
        ledger.gaps.append(gap)


def _figure(wording: Wording, part: Part, trial: Trial[Part], status: Status, readings: Readings) -> Figure:
    return Figure(
        test=wording.check.value,
        layer=wording.layer,
        host=part.host,
        device=part.device,
        value=trial.reading.value,
        unit=wording.unit,
        limit=part.limit,
        status=status,
        context=wording.context(part),
        higher_is_better=readings.higher_is_better,
        details=trial.reading.details,
    )
