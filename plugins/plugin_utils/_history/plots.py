"""The series that history.html draws, in a form that keeps 512 hosts within a few megabytes."""

from __future__ import annotations

import base64
import json
import sys
from array import array
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from .._core.words import in_order
from .offenders import Failure
from .past import Past, Series
from .recording import DOWNS, ERRORS, RAW_BER

# A figure is kept in two bytes, as a share of its test's largest. Zero stands for no figure.
STEPS = 2**16 - 2
LINK_TITLES = {
    ERRORS: "physical errors in a run",
    DOWNS: "times the link went down since boot",
    RAW_BER: "bit-error rate before correction",
}


def plot_data(past: Past, links: Mapping[str, Series], failures: Sequence[Failure]) -> dict[str, Any]:
    slots = [slot for slot in past.installed.values() if slot.host]
    places = {slot.part: place for place, slot in enumerate(slots)}
    fleet = []
    for group, medians in past.fleet_medians.items():
        points = [(median.run.id, float(f"{median.value:.5g}")) for median in medians]
        about = {"title": group.label, "unit": group.test.unit, "limit": medians[-1].limit}
        fleet.append({**about, "test": group.test.id, "cluster": group.cluster, "model": group.model, "points": points})
    figures = []
    for test, series in past.series.items():
        figures.append({"title": test.label, "unit": test.unit, "test": test.id, **_packed(series, places)})
    for name, series in links.items():
        figures.append({"title": LINK_TITLES[name], "unit": "", "is_count": True, **_packed(series, places)})
    return {
        "parts": [(each.host, each.device, each.switch, each.identity, each.cluster, each.model) for each in slots],
        "fleet": fleet,
        "figures": [each for each in figures if each["parts"]],
        "failures": [(each.run.id, places.get(each.slot.part), *each.slot[5:8], each.check) for each in failures],
        **_versions(past),
    }


def _packed(series: Series, places: Mapping[int, int]) -> dict[str, Any]:
    """Pack a series for the page. A part whose values are all zero or missing takes no room."""
    own = {part: values for part, values in series.values.items() if part in places and any(values)}
    top = max((max(filter(None, values)) for values in own.values()), default=1)
    factor, numbers = STEPS / top, array("H")
    for values in own.values():
        numbers.extend([0 if value is None else 1 + max(0, round(value * factor)) for value in values])
    if sys.byteorder == "big":
        numbers.byteswap()
    return {
        "runs": [run.id for run in series.runs],
        "parts": [places[part] for part in own],
        "limits": [series.limits[part] for part in own],
        "step": top / STEPS,
        "values": base64.b64encode(numbers).decode(),
    }


def _versions(past: Past) -> dict[str, Any]:
    """Return the distinct summaries of the hosts' versions, and which of them each run has."""
    setups = {setup: json.loads(text) for setup, text in past.database.execute("SELECT id, versions FROM setups")}
    counts: dict[int, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    rows = past.database.execute(
        "SELECT run, setup, count(*) FROM runs JOIN hosts ON run = id WHERE inventory = ? GROUP BY run, setup",
        [past.inventory],
    )
    for run, setup, count in rows:
        for name, version in setups[setup].items():
            counts[run][name][version] += count
    summaries: dict[str, int] = {}
    of_runs = {}
    for run, own in counts.items():
        summary = {name: ", ".join(in_order(versions)[:4]) for name, versions in own.items()}
        of_runs[run] = summaries.setdefault(json.dumps(summary, sort_keys=True), len(summaries))
    return {"versions": list(map(json.loads, summaries)), "versions_of_runs": of_runs}
