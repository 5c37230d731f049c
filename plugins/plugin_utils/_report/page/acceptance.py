"""What the profile `acceptance` adds to the page, so that its print can go to a vendor. The limits are under Checks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..._core.vocabulary import LAYERS, STATUSES
from ..._verify.ledger import Figure
from ..._verify.report_model import HostEntry, VerifyReport
from .figures import figure
from .host_range import host_range

# What a layer's coverage may say of its load.
LOAD_WORDS = {
    "speed_seconds": "products timed for {} s",
    "repeats": "each calculation checked {} times",
    "memory_percent": "{} % of the free memory filled",
    "dcgm_level": "DCGM at level {}",
    "dcgm_seconds": "which took {:.0f} s more",
}
NEVER_TESTED = (
    "FP8 and narrower precisions, the CPUs under load, the disks' speed and shared file systems are not tested. "
    "A pass does not exclude an error that is rarer than the test was long."
)


@dataclass(frozen=True)
class Part:
    name: str
    model: str | None
    # For an adapter, its GUID.
    serial: str | None
    firmware: str | None
    measured: str
    status: str


@dataclass(frozen=True)
class Stage:
    layer: str
    status: str
    duration: str
    soak: str
    load: str


@dataclass(frozen=True)
class Acceptance:
    stages: list[Stage]
    gaps: list[str]
    # The parts of each host.
    parts: dict[str, list[Part]]


def acceptance_record(report: VerifyReport) -> Acceptance | None:
    if report.options.get("profile") != "acceptance":
        return None
    results = defaultdict(list)
    for result in report.results:
        results[result.host, result.device].append(result)
    statuses = defaultdict(list)
    for result in report.results:
        statuses[result.host, result.device].append(result.status)
    for finding in report.findings:
        statuses[finding.host, finding.device].append(finding.status)
    parts = {name: list(_parts(name, entry, results, statuses)) for name, entry in report.hosts.items()}
    return Acceptance(list(_stages(report)), _gaps(report), parts)


def _stages(report: VerifyReport) -> Iterator[Stage]:
    for layer in report.layers:
        covered = report.coverage.layers.get(layer, {})
        yield Stage(
            layer=layer,
            status=report.layers[layer],
            duration=_duration_text(covered.get("duration_seconds")),
            soak=_duration_text(covered.get("soak_seconds")),
            load=", ".join(words.format(covered[name]) for name, words in LOAD_WORDS.items() if covered.get(name)),
        )


def _duration_text(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min {rest} s"


def _gaps(report: VerifyReport) -> list[str]:
    """Return each check that was skipped or left something out, with the hosts that it concerns."""
    hosts: dict[str, list[str]] = defaultdict(list)
    for finding in report.findings:
        if finding.status == "skipped":
            text = f"{finding.layer}, {finding.check}: {finding.summary}"
            hosts[text] += finding.concerned_hosts
    gaps = [f"{text} On {host_range(names)}." if names else text for text, names in hosts.items()]
    gaps += [f"Not covered: {omission}." for omission in report.not_covered]
    gaps += [f"The layer {layer} was not asked for." for layer in LAYERS if layer not in report.layers]
    return [*gaps, NEVER_TESTED]


def _parts(
    host: str, entry: HostEntry, results: Mapping[Any, Sequence[Figure]], statuses: Mapping[Any, Sequence[str]]
) -> Iterator[Part]:
    def status_of(device: str) -> str:
        # A part that was only read has not been tested.
        found = [each for each in statuses.get((host, device), ()) if each != "skipped"]
        worst = min(found, key=STATUSES.index, default="pass")
        return "untested" if worst == "pass" and not results.get((host, device)) else worst

    chassis = entry.chassis
    sizes = [f"{chassis['cpus']} CPUs"] if chassis.get("cpus") else []
    if chassis.get("memory_bytes"):
        sizes.append(f"{chassis['memory_bytes'] / 2**30:.0f} GiB")
    firmware = chassis.get("bios_version")
    yield Part("server", chassis.get("model"), chassis.get("serial"), firmware, ", ".join(sizes), entry.disposition)

    for gpu in entry.gpus:
        address = gpu.address
        measured = _measured(results.get((host, address), ()))
        serial = gpu.serial or gpu.uuid
        yield Part(f"GPU {address}", gpu.model, serial, gpu.vbios, measured, status_of(address))
    for name, port in entry.ports.items():
        measured, firmware = _measured(results.get((host, name), ())), entry.firmware.get(name)
        yield Part(f"port {name}", port.link_layer, port.adapter_guid, firmware, measured, status_of(name))
        if (cable := entry.links.get(name, {})).get("serial"):
            yield Part(f"cable of {name}", cable["part_number"], cable["serial"], None, "", status_of(name))


def _measured(results: Sequence[Figure]) -> str:
    figures = [f"{each.test} {figure(each.value)} {each.unit}" for each in results]
    readings = [point[2] for each in results for point in each.details.get("series", ()) if point[2] is not None]
    return ", ".join([*figures, f"up to {max(readings):g} °C"] if readings else figures)
