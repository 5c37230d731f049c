"""Compare a run's figures with an earlier report's."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from .._core import subjects
from .._core.checks.jobs import JobCheck
from .._core.checks.run import RunCheck
from .._core.findings import Finding
from .._core.inputs import InputError
from .._core.report import REPORT_FORMAT
from .._core.vocabulary import Layer
from .._core.words import counted, in_order, listing
from .ledger import Figure, Ledger
from .report_model import KIND

MAX_BASELINE_BYTES = 512 * 2**20
# Latency moves by this much with the partner's place in the network alone.
SWITCH_HOPS_US = 1.0
# Bus bandwidth hardly depends on the number of ranks, so a whole cluster is still compared with a few hosts out.
FEWEST_RANKS_SHARE = 0.75
# The keys of a host's entry that could explain a change in its results.
CIRCUMSTANCES = ("interface", "transport", "hcas", "versions", "firmware", "settings", "placement", "measured_library")
KEPT_KEYS = ("test", "host", "device", "context", "value", "unit")
# The tool that measured each test, for results whose context names none, as in the first release's reports.
FIELD_TOOLS = {
    **dict.fromkeys(("write_bandwidth", "write_latency", "gpudirect_bandwidth"), "perftest"),
    **dict.fromkeys(("host_copy", "peer_copy", "slowest_peer_copy"), "nvbandwidth"),
    **dict.fromkeys(("nccl_node", "nccl_pairs", "nccl_cluster"), "nccl-tests"),
    "tcp_bandwidth": "iperf3",
    "workload": "command",
}
Key = tuple[str, Any, Any, str]


@dataclass
class Baseline:
    figures: dict[Key, dict[str, Any]] = field(default_factory=dict)
    hosts: dict[str, dict[str, Any]] = field(default_factory=dict)

    def as_references(self) -> dict[str, Any]:
        return {"results": list(self.figures.values()), "hosts": self.hosts}

    def key_for(self, figure: Figure, *, cluster: str) -> Key | None:
        """Return the key of the stored result with which this figure is compared, or None if there is none."""
        context = {**figure.context, "cluster": cluster} if cluster and figure.host is None else figure.context
        wanted = vars(figure) | {"context": context}
        if key_of(wanted) in self.figures:
            return key_of(wanted)
        if figure.test != JobCheck.NCCL_CLUSTER:
            return None
        likeness = {}
        for key, stored in self.figures.items():
            ranks = stored["context"].get("ranks")
            if stored["test"] == figure.test and key == key_of(wanted | {"context": context | {"ranks": ranks}}):
                likeness[key] = min(ranks, context["ranks"]) / max(ranks, context["ranks"])
        nearest = max(likeness, key=likeness.__getitem__, default=None)
        return nearest if nearest and likeness[nearest] >= FEWEST_RANKS_SHARE else None

    def reference_of(self, figure: Figure, *, cluster: str) -> float | None:
        key = self.key_for(figure, cluster=cluster) if figure.value is not None else None
        return self.figures[key]["value"] if key else None


class Comparison(NamedTuple):
    # The value of the report's key `baseline`.
    summary: dict[str, Any] | None
    # The baseline's results that a later run must still compare with, because this run has not replaced them.
    references: Baseline


def key_of(figure: Mapping[str, Any]) -> Key:
    context = {"tool": FIELD_TOOLS.get(figure["test"]), **figure["context"]}
    return figure["test"], figure["host"], figure["device"], repr(sorted(context.items()))


def read_verify_report(path: Path, *, where: str) -> dict[str, Any]:
    """Read an earlier verify.json. `where` begins each error message, as in "The baseline reports/verify.json"."""
    try:
        if path.stat().st_size > MAX_BASELINE_BYTES:
            raise InputError(f"{where} is larger than 512 MiB, so it is not a report.")
        report = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"{where} cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{where} is cut off, or is not JSON: {error}.") from None
    found = report.get("format") if isinstance(report, dict) else None
    if isinstance(found, int) and found > REPORT_FORMAT:
        raise InputError(f"{where} has format {found}, from a newer gpufabric.nccl. Upgrade the collection.")
    if found != REPORT_FORMAT or report.get("kind") != KIND:
        raise InputError(f"{where} is not a verify.json.")
    return dict(report)


def read_baseline(path: Path) -> Baseline:
    where = f"The baseline {path}"
    report = read_verify_report(path, where=where)
    try:
        return _baseline(report)
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise InputError(f"{where} is damaged: {error!r}.") from None


def _baseline(report: Mapping[str, Any]) -> Baseline:
    # A reference is the older result that was kept where a new one regressed or was missing, so it comes last and wins.
    # The results of a run that stopped early are not used, because they have not all been judged.
    results = report["results"] if report.get("finished", True) else []
    figures = [each for each in (*results, *report["references"]["results"]) if each["value"] is not None]
    hosts = {host: circumstances(entry) for host, entry in report["hosts"].items()} | report["references"]["hosts"]
    kept = {}
    for figure in figures:
        value = float(figure["value"])
        # A loss cannot be computed from zero, or from a value that is not a number.
        if value and math.isfinite(value):
            kept[key_of(figure)] = {name: figure[name] for name in KEPT_KEYS} | {"value": value}
    return Baseline(kept, hosts)


def circumstances(entry: Mapping[str, Any]) -> dict[str, Any]:
    found = {name: entry[name] for name in CIRCUMSTANCES if name in entry}
    if isinstance(found.get("placement"), list):
        # A rank's number depends on who else was in the run.
        found["placement"] = {row["gpu"]: f"{row['nic']}, CPUs {row['cpus']}" for row in found["placement"]}
    return found


def compare(
    ledger: Ledger, baseline: Baseline, hosts: Mapping[str, Mapping[str, Any]], *, cluster: str, drop_percent: float
) -> Comparison:
    """Summarise what was compared with the baseline, and which references carry on. Call it after the last layer."""
    carried, new, compared = dict(baseline.figures), [], 0
    for figure in ledger.figures:
        if figure.value is None:
            continue
        key = baseline.key_for(figure, cluster=cluster)
        if key is None:
            new.append(figure)
            continue
        compared += 1
        # A result that has fallen must not become the next baseline.
        if not has_fallen(figure, figure.value, drop_percent=drop_percent):
            carried.pop(key, None)

    measured = {(each.test, each.host, each.device) for each in ledger.figures if each.value is not None}
    tests, missing = {each.test for each in ledger.figures}, []
    for stored in carried.values():
        is_due = stored["host"] in hosts and stored["test"] in tests
        if is_due and (stored["test"], stored["host"], stored["device"]) not in measured:
            missing.append(stored)
    lowest: Layer = ledger.figures[0].layer if ledger.figures else "platform"
    ledger.add(lowest, _coverage(compared, new, missing))

    changed: list[dict[str, Any]] = []
    for host, entry in hosts.items():
        changed += changes(host, baseline.hosts.get(host, {}), circumstances(entry))
    behind = {each["host"] for each in carried.values()}
    references = Baseline(
        carried, {host: entry for host, entry in baseline.hosts.items() if host in behind or host not in hosts}
    )
    summary = {
        "compared": compared,
        "not_compared": [_name(vars(each)) for each in new] + list(map(_name, missing)),
        "changes": changed,
    }
    return Comparison(summary, references)


def has_fallen(figure: Figure, value: float, *, drop_percent: float) -> bool:
    if figure.test == "write_latency" and value - (figure.reference or 0) <= SWITCH_HOPS_US:
        return False
    return loss_percent(figure, value) > drop_percent


def loss_percent(figure: Figure, value: float) -> float:
    """Return by how many percent `value` is worse than the figure's reference."""
    reference = figure.reference or value or 1
    change = 100 * (value - reference) / abs(reference)
    return -change if figure.higher_is_better else change


def _coverage(compared: int, new: Sequence[Figure], missing: Sequence[Mapping[str, Any]]) -> Iterator[Finding]:
    lead = f"Compared with the baseline: {counted(compared, 'result')}."
    reasons = []
    if new:
        names = listing(_name(vars(each)) for each in new)
        reasons.append(f"{names}: the baseline has no figure for that test, tool, memory, size and rank count")
    if missing:
        reasons.append(f"{listing(map(_name, missing))}: not measured this time")
    if reasons:
        summary = f"{lead} These were not compared. {'; '.join(reasons)}."
        yield Finding(
            check=RunCheck.BASELINE,
            status="warn",
            subject=subjects.Fleet(),
            summary=summary,
            remedy="Run with the baseline's options.",
        )
    else:
        yield Finding(
            check=RunCheck.BASELINE,
            status="pass" if compared else "skipped",
            subject=subjects.Fleet(),
            summary=lead,
        )


def _name(figure: Mapping[str, Any]) -> str:
    return " ".join(
        filter(None, (figure["test"], figure["context"].get("collective"), figure["host"], figure["device"]))
    )


def changes(host: str, before: Mapping[str, Any], after: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    for name in (name for name in CIRCUMSTANCES if name in before and name in after):
        old, new = (each if isinstance(each, Mapping) else {"": each} for each in (before[name], after[name]))
        for key in in_order([*old, *new]):
            if old.get(key) != new.get(key):
                yield {"host": host, "what": f"{name} {key}".rstrip(), "before": old.get(key), "after": new.get(key)}
