"""Compare each GPU's speed and memory bandwidth with those of comparable GPUs, and with a published floor."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from ...._core.checks.gpu_compute import ComputeCheck
from ...._core.evidence import FIGURE
from ...._core.findings import Finding
from ...._core.gate.noise import MAD_TO_DEVIATION, NOISE_DEVIATIONS
from ...._core.limit import Limit
from ...._core.majority import commonest
from ...._core.vocabulary import Status
from ...._core.words import counted, percent
from ...bench.probe.orders import TOOL
from ...ledger import Figure
from .published import MEMORY_SHARE, SPEED_SHARE, Published, published_for
from .record import GpuRecord, alike, sentences
from .untested import FEWEST_TO_BLAME_THE_TEST, LAYER, REPORT_IT, untested

# These drops are measured from the median of comparable GPUs. Healthy ones differ by 8 % on average.
WARN_DROP, FAIL_DROP = 0.07, 0.12
# Some healthy fleets span 22 %, so the threshold moves down with the spread, but no further than this.
MOST_DROP = 0.25
FEWEST_FOR_A_SPREAD = 16
# With fewer controls, one fast GPU could make a healthy one faulty.
FEWEST_CONTROLS = 2


@dataclass(frozen=True, kw_only=True)
class Rate:
    check: ComputeCheck
    unit: str
    # Completes "This GPU ...".
    verb: str
    remedy: str
    figures: Callable[[GpuRecord], list[float]]
    published: Callable[[Published], int | None]
    floor_share: float


SPEED = Rate(
    check=ComputeCheck.SPEED,
    unit="TFLOP/s",
    verb="multiplies",
    remedy="Check its cooling and its clock settings. If they are like the others', have it replaced.",
    figures=lambda record: record.tflop_s,
    published=lambda published: published.tflop_s,
    floor_share=SPEED_SHARE,
)
MEMORY_BANDWIDTH = Rate(
    check=ComputeCheck.MEMORY_BANDWIDTH,
    unit="GB/s",
    verb="copies within its memory",
    remedy="Check its memory's clock and temperature, and its remapped rows.",
    figures=lambda record: record.memory_gbyte_s,
    published=lambda published: published.memory_gbyte_s,
    floor_share=MEMORY_SHARE,
)


class Comparison:
    """A comparison of one rate among GPUs of one kind and power limit. Each GPU counts with its best run."""

    def __init__(self, rate: Rate, records: Sequence[GpuRecord]) -> None:
        self._rate = rate
        self._values = {record: max(rate.figures(record)) for record in records}
        # Use the first runs, so that a retest does not move the threshold.
        first = [rate.figures(record)[0] for record in records]
        self._median = statistics.median_high(first)
        self._floor = self._published_floor(records[0])
        # If every GPU misses the floor, the floor is more likely wrong than the GPUs.
        is_missed_by_all = max(self._values.values()) < (self._floor.value or 0)
        self._doubts_floor = is_missed_by_all and len(records) >= FEWEST_TO_BLAME_THE_TEST
        limits = [self._from_like(first)] if self._doubts_floor else [self._from_like(first), self._floor]
        self._limit = max(limits, key=lambda limit: limit.value or 0)
        line = self._limit.value or 0
        passing = [value / line for value in self._values.values() if line and value >= line]
        self._controls = passing if len(passing) >= FEWEST_CONTROLS else []

    @classmethod
    def of(cls, rate: Rate, records: Sequence[GpuRecord]) -> list[Comparison]:
        measured = [record for record in records if rate.figures(record)]
        groups = alike(measured, lambda record: (record.kind, record.power_limit_watts))
        return [cls(rate, group) for group in groups]

    @property
    def failing(self) -> list[GpuRecord]:
        return [record for record in self._values if self._status(record) == "fail"]

    @property
    def doubted(self) -> list[GpuRecord]:
        """Return the GPUs that all miss the floor together, and are therefore not held to it."""
        return list(self._values) if self._doubts_floor else []

    def findings(self) -> Iterator[Finding]:
        yield from map(self._finding, self._values)
        if self._doubts_floor:
            summary = (
                f"All {len(self._values)} comparable GPUs miss the floor of {self._floor.value:g} {self._rate.unit} "
                f"({self._floor.basis}), with a median of {self._median:.4g}. "
                "Their settings or the test may be the cause."
            )
            hosts = (record.host for record in self._values)
            yield untested(hosts, summary, f"Check the GPUs' clock settings and cooling. {REPORT_IT}")

    def figures(self) -> Iterator[Figure]:
        for record, value in self._values.items():
            context = {"tool": TOOL, "side": record.side, "power_limit_watts": record.power_limit_watts}
            figure = Figure(
                test=self._rate.check.value,
                layer=LAYER,
                host=record.host,
                device=record.address,
                value=value,
                unit=self._rate.unit,
                limit=self._limit.value,
                status=self._status(record),
                context=context,
            )
            if self._rate is SPEED:
                figure.context["precision"] = record.speed_precision
                figure.details["series"] = [
                    [each.seconds, each.tflop_s, each.sensors.celsius] for each in record.samples
                ]
            yield figure

    def _published_floor(self, example: GpuRecord) -> Limit:
        published = published_for(example.device_id, example.power_limit_watts)
        figure = self._rate.published(published) if published else None
        if figure is None:
            return Limit(None, "no figure is published for it")
        share = self._rate.floor_share
        return Limit(round(share * figure, 1), f"{percent(share)} of the published {figure}")

    def _from_like(self, values: Sequence[float]) -> Limit:
        if len(values) < 2:
            return Limit(None, "no comparable GPU has the same power limit, and no floor is published for it")
        drop = FAIL_DROP
        if len(values) >= FEWEST_FOR_A_SPREAD:
            deviation = MAD_TO_DEVIATION * statistics.median(abs(value / self._median - 1) for value in values)
            drop = min(max(drop, NOISE_DEVIATIONS * deviation), MOST_DROP)
        basis = f"{percent(drop)} under the median of {counted(len(values), 'comparable GPU')}, {self._median:.4g}"
        return Limit(round((1 - drop) * self._median, 1), basis)

    def _status(self, record: GpuRecord) -> Status:
        value = self._values[record]
        if self._limit.value is None:
            return "skipped"
        if value < self._limit.value:
            return "fail"
        return "warn" if value < (1 - WARN_DROP) * self._median else "pass"

    def _finding(self, record: GpuRecord) -> Finding:
        rate, value, status = self._rate, self._values[record], self._status(record)
        runs, remedy, evidence = len(rate.figures(record)), None, None
        summary = f"This GPU {rate.verb} at {value:.4g} {rate.unit}."
        if status == "skipped":
            summary += f" That is not judged, because {self._limit.basis}."
        elif status != "pass":
            usual = f"Comparable GPUs reach {self._median:.4g}." if self._median > value else ""
            tried = f"That is the better of {runs} runs." if runs > 1 else ""
            summary = sentences(summary, usual, tried, record.heat.in_words, record.serial_sentence)
            remedy = rate.remedy
            evidence = FIGURE.repeated(misses=runs, partners=None, controls=self._controls)
        return Finding(
            check=rate.check,
            status=status,
            subject=record.subject,
            summary=summary,
            remedy=remedy,
            measured=value,
            limit=self._limit.value,
            unit=rate.unit,
            basis=self._limit.basis,
            evidence=evidence,
        )


def power_limit_findings(records: Sequence[GpuRecord]) -> Iterator[Finding]:
    """Yield a finding for each GPU under a lower power limit than its model's usual one.

    Such a GPU is compared with no other, yet every collective waits for it.
    """
    limited = [record for record in records if record.power_limit_watts]
    for group in alike(limited, lambda record: (record.device_id, record.model)):
        usual = commonest(record.power_limit_watts or 0 for record in group)
        for record in group:
            if (record.power_limit_watts or 0) < usual:
                yield Finding(
                    check=ComputeCheck.POWER_LIMIT,
                    status="warn",
                    subject=record.subject,
                    summary=f"Its power limit is {record.power_limit_watts:g} W, "
                    f"and most comparable GPUs have {usual:g}.",
                    remedy="Give it the same limit. If it has that already, check the host's power supplies.",
                    measured=record.power_limit_watts,
                    limit=usual,
                    unit="W",
                )
