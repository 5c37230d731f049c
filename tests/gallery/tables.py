"""The tables of docs/platforms.md. `python -m tests.gallery.tables` rewrites them."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from .cluster import TwinCluster
from .twin import HERE, NAMES, SOURCES, Healthy, load_twin

PAGE = HERE.parents[1] / "docs/platforms.md"
# Each column's heading, and for each healthy figure in it the check that is held against that figure.
COLUMNS = {
    "Host memory, Gb/s": {"write_bandwidth": "write_bandwidth", "tcp_bandwidth": "tcp_bandwidth"},
    "GPU memory, Gb/s": {"gpudirect_bandwidth": "gpudirect_bandwidth"},
    "Host copy, GB/s": {"host_copy": "host_copy"},
    "Peer copy, GB/s": {"peer_copy": "peer_copy"},
    "One host, GB/s": {"one_host": "nccl_node"},
    "Across hosts, GB/s": {"within_clique": "nccl_pairs", "across_hosts": "nccl_cluster"},
}
KINDS = {"measured": "measured", "gate": "pass mark", "filled": "estimated"}


@dataclass(frozen=True)
class Margin:
    healthy: Healthy
    # None where no formula gives one.
    limit: float | None
    is_held_to_peers: bool

    @property
    def share(self):
        return self.limit / self.healthy.value

    def __str__(self):
        figure = f"{self.healthy.value:.4g} ({KINDS[self.healthy.kind]})"
        if self.is_held_to_peers:
            return f"set by peers; healthy is {figure}"
        if self.limit is None:
            return f"no limit; healthy is {figure}"
        return f"{self.limit:.4g}, or **{100 * self.share:.0f} %** of {figure}"


def margins(verified):
    """By the name of each healthy figure: the limit that a verification of the twin held it to."""
    twin, findings = verified.twin, verified.report["findings"]
    found = {}
    for checks in COLUMNS.values():
        for test, check in checks.items():
            if test in twin.healthy:
                finding = next(each for each in findings if each["check"] == check)
                from_peers = "median" in (finding.get("basis") or "")
                limit = None if from_peers else finding.get("limit")
                found[test] = Margin(twin.healthy[test], limit, is_held_to_peers=from_peers)
    return found


def twin_row(twin):
    kinds = Counter(figure.kind for figure in twin.healthy.values())
    counts = {"measured": kinds["measured"], "from pass marks": kinds["gate"], "estimated": kinds["filled"]}
    figures = ", ".join(f"{count} {words}" for words, count in counts.items() if count)
    sources = {*twin.data["sources"], *(figure.source for figure in twin.healthy.values() if figure.source)}
    title = f"[{twin.data['title']}](../tests/gallery/twins/{twin.name}.yml)"
    return _row([title, twin.data["summary"], ", ".join(sorted(sources)), figures, twin.data["filled_in"]])


def margin_row(twin, found):
    cells = []
    for checks in COLUMNS.values():
        cells.append("; ".join(str(found[test]) for test in checks if test in found))
    return _row([twin.data["title"], *cells])


def warning_rows(twin):
    warnings = twin.expected.get("warnings", {})
    return [_row([twin.data["title"], f"`{check}`", why]) for check, why in warnings.items()]


def outside_rows(twin):
    rows = []
    for heading, checks in COLUMNS.items():
        for test in checks.keys() & twin.healthy.keys():
            if why := twin.healthy[test].why_outside:
                rows.append(_row([twin.data["title"], heading.partition(",")[0], why]))
    return rows


def source_rows():
    return [_row([name, place]) for name, place in SOURCES.items()]


def _row(cells):
    return f"| {' | '.join(cells)} |"


def _with_rows(page, heading_end, rows):
    """The page with new rows in the table whose heading ends so."""
    table = re.compile(rf"({re.escape(heading_end)} \|\n\|---.*\n)(?:\|.*\n)*")
    return table.sub(lambda found: found[1] + "".join(f"{row}\n" for row in rows), page)


def main():
    tables = defaultdict(list, {"Key | Where": source_rows()})
    for twin in map(load_twin, NAMES):
        tables["What we assumed"].append(twin_row(twin))
        tables["Check | Why"] += warning_rows(twin)
        tables["Across hosts, GB/s"].append(margin_row(twin, margins(TwinCluster(twin).verify_with())))
        tables["Figure | Why"] += outside_rows(twin)
    page = PAGE.read_text()
    for heading_end, rows in tables.items():
        page = _with_rows(page, heading_end, rows)
    PAGE.write_text(page)


if __name__ == "__main__":
    main()
