"""The report as metrics for node_exporter's textfile collector."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime

from .._verify.ledger import Figure
from .._verify.report_model import VerifyReport

HELP = {
    "last_run_timestamp_seconds": "When the run ended, or when it began if it did not finish.",
    "finished": "1 if the run came to a verdict.",
    "passed": "1 if the verdict is pass.",
    "layer_passed": "1 if nothing in the layer failed. A layer that was skipped is absent.",
    "host_passed": "1 if the host passed.",
    "host_disposition": "1 for the host's disposition: faulty, suspect, untested or ok.",
    "host_info": "1, with the host's versions as labels.",
    "port_info": "1, with the port's firmware, GUID and switch as labels.",
    "findings": "How many findings fail or warn.",
    "bandwidth_bytes_per_second": "A part's measured bandwidth.",
    "bandwidth_limit_bytes_per_second": "The bandwidth under which the part fails.",
    "gpu_flops": "How many operations a second a GPU sustained in matrix products.",
    "gpu_limit_flops": "The speed under which the GPU fails.",
    "latency_seconds": "A port's average write latency.",
    "latency_p99_seconds": "The 99th percentile of a port's write latency.",
    "latency_limit_seconds": "The limit on a port's average write latency.",
    "link_rate_bytes_per_second": "The rate at which a link runs.",
    "link_up": "1 if the rail works.",
    "event_increase": "How far a counter rose during the run.",
}
BYTES_PER_SECOND = {"Gb/s": 1e9 / 8, "GB/s": 1e9}
MICROSECOND, TERA = 1e-6, 1e12
VERSION_LABELS = ("driver", "kernel", "cuda", "nccl")
FINDING_LABELS = ("status", "layer", "check", "host", "device", "switch", "fault_kind")
# A metric's values, by their labels.
Samples = Mapping[str, float | None]


def prometheus_text(report: VerifyReport) -> Iterator[str]:
    for metrics in (_run, _hosts, _versions, _bandwidths, _speeds, _latencies, _links):
        for name, samples in metrics(report):
            yield from _lines(name, samples)


def _lines(name: str, samples: Samples) -> Iterator[str]:
    if any(value is not None for value in samples.values()):
        yield f"# HELP gpufabric_{name} {HELP[name]}\n# TYPE gpufabric_{name} gauge\n"
    for labels, value in samples.items():
        if value is not None:
            yield f"gpufabric_{name}{labels} {value:.12g}\n"


def _labels(labels: Iterable[tuple[str, str | None]]) -> str:
    return "{" + ",".join([_label(key, value) for key, value in labels if value]) + "}"


@functools.lru_cache(maxsize=2**12)
def _label(key: str, value: str) -> str:
    escaped = value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'{key}="{escaped}"'


def _run(report: VerifyReport) -> Iterator[tuple[str, Samples]]:
    yield "last_run_timestamp_seconds", {"": datetime.fromisoformat(report.time).timestamp()}
    yield "finished", {"": bool(report.layers)}
    yield "passed", {"": report.verdict == "pass"}
    ran = {layer: status for layer, status in report.layers.items() if status != "skipped"}
    yield "layer_passed", {_labels([("layer", layer)]): status != "fail" for layer, status in ran.items()}
    troubles = [finding for finding in report.findings if finding.status in ("fail", "warn")]
    yield "findings", Counter(_labels((name, getattr(each, name)) for name in FINDING_LABELS) for each in troubles)


def _hosts(report: VerifyReport) -> Iterator[tuple[str, Samples]]:
    passed, dispositions = {}, {}
    for host, entry in report.hosts.items():
        passed[_labels([("host", host)])] = entry.status == "pass"
        dispositions[_labels([("host", host), ("disposition", entry.disposition)])] = 1
    yield "host_passed", passed
    yield "host_disposition", dispositions


def _versions(report: VerifyReport) -> Iterator[tuple[str, Samples]]:
    hosts, ports = {}, {}
    for host, entry in report.hosts.items():
        if versions := entry.versions:
            hosts[_labels([("host", host), *((name, versions.get(name)) for name in VERSION_LABELS)])] = 1
        for device, port in entry.ports.items():
            facts = [
                ("firmware", entry.firmware.get(device)),
                ("guid", port.guid),
                ("switch", port.switch),
            ]
            ports[_labels([("host", host), ("device", device), *facts])] = 1
    yield "host_info", hosts
    yield "port_info", ports


def _bandwidths(report: VerifyReport) -> Iterator[tuple[str, Samples]]:
    values, limits = {}, {}
    for result in report.results:
        if factor := BYTES_PER_SECOND.get(result.unit):
            labels = _result_labels(result)
            values[labels] = _scaled(result.value, factor)
            limits[labels] = _scaled(result.limit, factor)
    yield "bandwidth_bytes_per_second", values
    yield "bandwidth_limit_bytes_per_second", limits


def _speeds(report: VerifyReport) -> Iterator[tuple[str, Samples]]:
    speeds = {_result_labels(result): result for result in report.results if result.unit == "TFLOP/s"}
    yield "gpu_flops", {labels: _scaled(result.value, TERA) for labels, result in speeds.items()}
    yield "gpu_limit_flops", {labels: _scaled(result.limit, TERA) for labels, result in speeds.items()}


def _latencies(report: VerifyReport) -> Iterator[tuple[str, Samples]]:
    values, tails, limits = {}, {}, {}
    for result in report.results:
        if result.unit == "us":
            labels = _result_labels(result)
            values[labels] = _scaled(result.value, MICROSECOND)
            tails[labels] = _scaled(result.details.get("p99_us"), MICROSECOND)
            limits[labels] = _scaled(result.limit, MICROSECOND)
    yield "latency_seconds", values
    yield "latency_p99_seconds", tails
    yield "latency_limit_seconds", limits


def _links(report: VerifyReport) -> Iterator[tuple[str, Samples]]:
    rates, working, rises = {}, {}, {}
    for host, entry in report.hosts.items():
        socket = _labels([("host", host), ("device", entry.interface)])
        rates[socket] = _scaled(entry.speed_gbit_s, BYTES_PER_SECOND["Gb/s"])
        for device, port in entry.ports.items():
            labels = _labels([("host", host), ("device", device)])
            rates[labels] = _scaled(port.rate_gbit_s, BYTES_PER_SECOND["Gb/s"])
            working[labels] = not port.trouble
        for device, risen in entry.counter_changes.items():
            for name, rise in risen.items():
                rises[_labels([("host", host), ("device", device), ("counter", name)])] = rise
    yield "link_rate_bytes_per_second", rates
    yield "link_up", working
    yield "event_increase", rises


def _result_labels(result: Figure) -> str:
    labels = _label("test", result.test)
    context = result.context
    if "collective" in context:
        labels += "," + _label("collective", context["collective"])
    # Without this label, the figures of two whole clusters would be one series.
    if "cluster" in context:
        labels += "," + _label("cluster", context["cluster"])
    if result.host:
        labels += "," + _label("host", result.host)
    if result.device:
        labels += "," + _label("device", result.device)
    return f"{{{labels}}}"


def _scaled(value: float | None, factor: float) -> float | None:
    return None if value is None else value * factor
