"""The layer `platform`, on RoCE: do all ports treat NCCL's packets alike, and do those get the lossless priority?"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

from .....module_utils._model.links import Link, Qos
from ...._core import subjects
from ...._core.checks.links import LinkCheck
from ...._core.evidence import JOB
from ...._core.findings import Finding
from ...._core.words import counted, listing
from ...blame.parts import Part, grouped
from ...fleet import Fleet
from ...soak.symptoms import Symptom, causes_of, finding_of, fleet_note, hosts_in
from ..common.ports import adapter_model
from ..common.unread import graded
from .treatment import ECN_BITS, Treatment, job_settings, traffic_class, treatment_of

USUAL_DSCP = 26
CLASS_SETTINGS = {"NCCL_IB_TC", "NCCL_IB_SL"}
ECN_CAPABLE = 0b10
ALIGN = (
    "Give it the same NCCL_IB_TC and the same port settings (mlnx_qos or dcb), and make those last over a reboot. "
    "Where DCBX sets them, mend the switch."
)


def qos_findings(fleet: Fleet, links: Mapping[Part, Link]) -> Iterator[Finding]:
    settings = {part: link.qos for part, link in links.items() if link.qos}
    if unread := [part for part, qos in settings.items() if qos.error]:
        yield from _unread_findings(fleet, settings, unread)
    if len(unread) == len(settings):
        return
    treatments = {part: treatment_of(qos, job_settings(fleet.hosts[part.host])) for part, qos in settings.items()}
    model = _model_port({part: each for part, each in treatments.items() if not settings[part].error})
    odd = list(_odd_ports(fleet, treatments, model))
    yield from odd
    if not odd:
        usual = ", ".join(treatments[model].phrases.values())
        ports = counted(len(settings) - len(unread), "port")
        yield fleet_note(LinkCheck.ROCE_QOS, "pass", f"On {ports}, NCCL's packets get {usual}.")
    alike = [part for part, each in treatments.items() if each == treatments[model]]
    yield from _class_findings(alike, settings[model], job_settings(fleet.hosts[model.host]))


def _unread_findings(fleet: Fleet, settings: Mapping[Part, Qos], unread: list[Part]) -> Iterator[Finding]:
    read_models = {adapter_model(fleet, part) for part, qos in settings.items() if not qos.error}

    def should_have_worked(part: Part) -> bool:
        return not settings[part].lacks_tool and adapter_model(fleet, part) in read_models

    for works, parts in grouped(unread, should_have_worked).items():
        ports = counted(len(parts), "port")
        summary = f"PFC was not read on {ports}: {settings[parts[0]].error}"
        gap = fleet_note(LinkCheck.ROCE_QOS, "skipped", summary, not_covered=f"PFC on {ports}")
        if works:
            remedy = f"Run mlnx_qos or dcb for {listing(part.label for part in parts)}, and mend what stops it."
            gap = replace(gap, subject=subjects.Fleet(hosts_in(parts)), remedy=remedy)
        yield graded(gap, works_elsewhere=works)


def _model_port(treatments: Mapping[Part, Treatment]) -> Part:
    """Return the port that the others should match.

    A reboot loses PFC and nothing turns it on by chance, so a port that has it is the model even in a minority.
    """
    counts = Counter(treatments.values())

    def merit(part: Part) -> tuple[bool, bool, int]:
        own = treatments[part]
        return bool(own.pfc), own.ecn is not False, counts[own]

    return max(treatments, key=merit)


def _odd_ports(fleet: Fleet, treatments: Mapping[Part, Treatment], model: Part) -> Iterator[Finding]:
    usual = treatments[model].phrases
    lossless = sum(bool(each.pfc) for each in treatments.values())
    for own, parts in grouped(treatments, treatments.__getitem__).items():
        differing = [name for name, phrase in own.phrases.items() if usual.get(name, phrase) != phrase]
        if not differing:
            continue
        summary = (
            f"NCCL's packets get {', '.join(own.phrases[name] for name in differing)} here, "
            f"but {', '.join(usual[name] for name in differing)} on {model.label}."
        )
        symptom = Symptom(status="warn", summary=summary, remedy=ALIGN)
        drops_among_lossless = own.pfc is False and 2 * lossless > len(treatments)
        if any(fleet.hosts[part.host].options.job_environment.keys() & CLASS_SETTINGS for part in parts):
            symptom = replace(symptom, evidence=JOB)
        for cause in causes_of(parts, list(treatments)):
            is_located = isinstance(cause.subject, (subjects.Host, subjects.Switch))
            graded = replace(symptom, status="fail") if drops_among_lossless and is_located else symptom
            yield finding_of(fleet, LinkCheck.ROCE_QOS, cause, graded)


def _class_findings(parts: list[Part], qos: Qos, settings: Mapping[str, str]) -> Iterator[Finding]:
    """Warn where NCCL's traffic misses PFC or ECN.

    It is no failure, as jobs may set their class where we cannot see.
    """
    own = treatment_of(qos, settings)
    sent = f"NCCL sends with traffic class {traffic_class(qos, settings)} (DSCP {own.dscp})"
    if qos.pfc and own.pfc is False:
        lossless = listing(map(str, qos.pfc))
        summary = f"{sent} and so on priority {own.priority}, but PFC is on only for {lossless}."
        remedy = _way_to_priority(qos, qos.pfc, settings)
    elif own.pfc is False and own.ecn is False:
        summary = f"{sent}, which has neither PFC nor ECN, so any congestion drops its packets."
        remedy = "Turn on PFC or ECN for its priority, on the ports and on the switches."
    else:
        return
    subject = subjects.Fleet(hosts_in(parts))
    yield Finding(check=LinkCheck.TRAFFIC_CLASS, status="warn", subject=subject, summary=summary, remedy=remedy)


def _way_to_priority(qos: Qos, lossless: list[int], settings: Mapping[str, str]) -> str:
    if qos.trust == "pcp":
        return f"The ports ignore DSCP. Make them trust it, or on a VLAN set NCCL_IB_SL to {lossless[0]}."
    fitting = [dscp for dscp, priority in enumerate(qos.priorities) if priority in lossless]
    if not fitting:
        return "No DSCP leads to that priority. Mend the ports' DSCP map."
    given = traffic_class(qos, settings)
    # People give the DSCP where the class is asked for.
    dscp = next(each for each in (given, USUAL_DSCP, *fitting) if each in fitting)
    wanted = dscp << ECN_BITS | ECN_CAPABLE
    meaning = f"That is DSCP {dscp}, which the switches must treat as lossless too."
    if qos.forced_class is not None:
        return f"The ports force their class. Write {wanted} to tc/1/traffic_class of each device in sysfs. {meaning}"
    return f"Add NCCL_IB_TC: {wanted} to nccl_config_settings. {meaning}"
