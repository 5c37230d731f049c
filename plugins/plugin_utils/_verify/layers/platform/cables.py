"""The layer `platform`, on the cables: bit-error rates, optics, and flaps since boot."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from .....module_utils._model.inspection import Unread
from .....module_utils._model.links import Gauge, Link, Quantity, Signal
from ...._core import subjects
from ...._core.checks.links import LinkCheck
from ...._core.evidence import UNKNOWN
from ...._core.findings import Finding
from ...._core.vocabulary import Status
from ...._core.words import counted, listing
from ...blame.parts import Part, grouped
from ...fleet import Fleet
from ...soak.symptoms import Symptom, findings_of, fleet_note, hosts_in
from ..common.ports import adapter_model
from ..common.unread import graded

# The limits for the bit-error rate after correction, as NVIDIA's NVSentinel has them.
FATAL_BER, HEALTHY_BER = 1e-12, 1e-15
# The limit before correction. The FEC of 400G links gives out at about 2e-4.
HIGH_RAW_BER = 1e-5
# mlxlink says this of many sound links too, so Oracle fails it only above this rate before correction.
BAD_SIGNAL, BAD_SIGNAL_RAW_BER = "Bad signal integrity", 1e-7
# A lane that the link does not use reads this. A link that is up has no dark lane of its own.
DARK_DBM = -40
# Setting up an Ethernet interface takes its carrier down once or twice.
MOST_INFINIBAND_DOWNS, MOST_ETHERNET_DOWNS = 2, 4
WEEK_SECONDS = 7 * 24 * 3600
CLEAN = "Clean the connectors at both ends. If that does not help, replace the cable or a transceiver."
REPLACE = "Replace the transceiver."
# A name, a unit, how grave it is, and the remedy.
QUANTITIES: dict[Quantity, tuple[str, str, Status, str]] = {
    "receive_power": ("received light", "dBm", "fail", CLEAN),
    "transmit_power": ("sent light", "dBm", "fail", REPLACE),
    "temperature": ("temperature", "C", "fail", "Check the airflow at the adapter. If it is good, replace the module."),
    "bias_current": ("laser current", "mA", "warn", REPLACE),
    "voltage": ("supply", "mV", "warn", "Reseat the transceiver."),
}


def signal_findings(fleet: Fleet, links: Mapping[Part, Link]) -> Iterator[Finding]:
    # Whatever cannot be read without root is reported once, in a single finding.
    links = {part: link for part, link in links.items() if Unread.SIGNALS not in fleet.hosts[part.host].seen.unread}
    signals = {part: link.signal for part, link in links.items() if link.signal}
    rated = {part: signal for part, signal in signals.items() if signal.ber is not None or signal.verdict}
    optical = {part: signal for part, signal in signals.items() if signal.gauges}
    yield from _judge(fleet, LinkCheck.BIT_ERRORS, rated, _bit_errors, "The bit-error rate is low on {}.")
    yield from _judge(fleet, LinkCheck.OPTICS, optical, _optics, "The optics are within their own ranges on {}.")
    strange = {part: signal for part, signal in signals.items() if signal.unread}
    failed = [part for part, link in links.items() if link.signal_error]
    if strange or failed:
        read_models = {adapter_model(fleet, part) for part in rated if part not in strange}

        def is_read_elsewhere(part: Part) -> bool:
            return adapter_model(fleet, part) in read_models

        for works, parts in grouped(strange, is_read_elsewhere).items():
            yield graded(_unknown_values(parts, strange[parts[0]]), works_elsewhere=works)
        for works, parts in grouped(failed, is_read_elsewhere).items():
            yield graded(_tool_failure(parts, links[parts[0]]), works_elsewhere=works)
    if without_tool := len(links.keys() - rated.keys() - strange.keys() - set(failed)):
        yield _not_read(without_tool)
    if bonds := sum(fleet.hosts[part.host].rails_by_name[str(part.device)].bond for part in rated):
        others = f"the other members of {counted(bonds, 'bond')}"
        summary = f"mlxlink reads one member of a bond, so bit errors and optics were not read on {others}."
        yield fleet_note(LinkCheck.BIT_ERRORS, "skipped", summary, not_covered=f"bit errors and optics on {others}")


def flap_findings(fleet: Fleet, links: Mapping[Part, Link]) -> list[Finding]:
    counting = [part for part, link in links.items() if link.downs is not None]
    symptoms = {part: symptom for part in counting if (symptom := _flaps(links[part]))}
    if counting and not symptoms:
        summary = f"No link has gone down often since boot, on {counted(len(counting), 'port')}."
        return [fleet_note(LinkCheck.LINK_FLAPS, "pass", summary)]
    return findings_of(fleet, LinkCheck.LINK_FLAPS, symptoms, counting)


def _judge(
    fleet: Fleet,
    check: LinkCheck,
    signals: Mapping[Part, Signal],
    symptom_of: Callable[[Signal], Symptom | None],
    all_well: str,
) -> list[Finding]:
    symptoms = {}
    for part, signal in signals.items():
        if symptom := symptom_of(signal):
            function = fleet.hosts[part.host].seen.pcie.ports[str(part.device)]
            command = f"ssh {part.host} mlxlink -d {function.address} -m -c"
            symptoms[part] = replace(symptom, summary=symptom.summary + _label(signal), commands=[command])
    well_read = sum(not signal.unread for signal in signals.values())
    if well_read and not symptoms:
        return [fleet_note(check, "pass", all_well.format(counted(well_read, "port")))]
    return findings_of(fleet, check, symptoms, list(signals))


def _bit_errors(signal: Signal) -> Symptom | None:
    period = f" over the last {signal.minutes:.0f} min" if signal.minutes else ""
    has_bad_signal = BAD_SIGNAL in (signal.verdict or "")
    verdict = f" mlxlink says: {signal.verdict.rstrip('.')}." if signal.verdict else ""
    levels: list[tuple[float | None, float, Status, str]] = [
        (signal.ber, FATAL_BER, "fail", "after"),
        (signal.raw_ber if has_bad_signal else None, BAD_SIGNAL_RAW_BER, "fail", "before"),
        (signal.ber, HEALTHY_BER, "warn", "after"),
        (signal.raw_ber, HIGH_RAW_BER, "warn", "before"),
    ]
    for rate, limit, status, when in levels:
        if rate is not None and rate > limit:
            return Symptom(
                status=status,
                summary=f"Its bit-error rate {when} correction is {rate:.2g}{period}, limit {limit:g}.{verdict}",
                remedy=f"{CLEAN} Then clear the old errors with mlxlink --pc.",
                measured=rate,
                limit=limit,
                unit="errors per bit",
            )
    if verdict and not (has_bad_signal and signal.raw_ber is not None):
        return Symptom(status="warn", summary=verdict.strip(), remedy="Run the command, and follow its advice.")
    return None


def _optics(signal: Signal) -> Symptom | None:
    symptoms = [symptom for gauge in signal.gauges if (symptom := _out_of_range(gauge))]
    if not symptoms:
        return None
    gravest = min(symptoms, key=lambda symptom: symptom.status != "fail")
    return replace(gravest, summary=" ".join(symptom.summary for symptom in symptoms))


def _out_of_range(gauge: Gauge) -> Symptom | None:
    name, unit, status, remedy = QUANTITIES[gauge.quantity]
    for lane, value in enumerate(gauge.values):
        if gauge.low <= value <= gauge.high or (unit == "dBm" and value <= DARK_DBM):
            continue
        where = f" on lane {lane}" if len(gauge.values) > 1 else ""
        return Symptom(
            status=status,
            summary=f"Its transceiver's {name} is {value:g} {unit}{where}, outside {gauge.low:g} to {gauge.high:g}.",
            remedy=remedy,
            measured=value,
            limit=gauge.low if value < gauge.low else gauge.high,
            unit=unit,
        )
    return None


def _label(signal: Signal) -> str:
    if not signal.serial:
        return ""
    return f" The module is {signal.part_number or 'of no stated type'}, serial number {signal.serial}."


def _flaps(link: Link) -> Symptom | None:
    """Warn of a link that has gone down often. It is no failure: the cable may be new, or the switch restarted."""
    seconds = link.uptime_seconds or 0
    allowed = (MOST_ETHERNET_DOWNS if link.interface else MOST_INFINIBAND_DOWNS) + seconds // WEEK_SECONDS
    if link.downs is None or link.downs <= allowed:
        return None
    return Symptom(
        status="warn",
        summary=f"Its link has gone down {link.downs} times in the {seconds / 3600:.1f} hours since boot.",
        remedy="Unless work on the cable or the switch explains that, set fabric_verify_soak_seconds to test it.",
        measured=link.downs,
        limit=allowed,
        unit="times",
    )


def _unknown_values(parts: Sequence[Part], example: Signal) -> Finding:
    return Finding(
        check=LinkCheck.BIT_ERRORS,
        status="warn",
        subject=subjects.Fleet(hosts_in(parts)),
        summary=(
            f"mlxlink {example.tool_version or 'of unknown version'} gives values that we do not know for "
            f"{listing(part.label for part in parts)}, so they are unread: {listing(example.unread)}."
        ),
        remedy="Run mlxlink -m -c there, and judge those values yourself.",
        evidence=UNKNOWN,
        not_covered=f"some bit errors and optics on {counted(len(parts), 'port')}",
    )


def _tool_failure(parts: Sequence[Part], example: Link) -> Finding:
    return Finding(
        check=LinkCheck.BIT_ERRORS,
        status="warn",
        subject=subjects.Fleet(hosts_in(parts)),
        summary=(
            f"mlxlink cannot read {listing(part.label for part in parts)}, so bit errors and optics are unknown "
            f"there: {example.signal_error}"
        ),
        remedy="Run mlxlink there as root. Under Secure Boot it needs the signed kernel module of its tools.",
        fault_kind="configuration",
        not_covered=f"bit errors and optics on {counted(len(parts), 'port')}",
    )


def _not_read(count: int) -> Finding:
    ports = counted(count, "port")
    summary = (
        f"Bit errors and optics were not read on {ports}. "
        "That takes mlxlink or mstlink, and a physical function of an NVIDIA adapter."
    )
    return fleet_note(LinkCheck.BIT_ERRORS, "skipped", summary, not_covered=f"bit errors and optics on {ports}")
