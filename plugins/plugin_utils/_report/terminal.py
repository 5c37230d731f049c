"""What every summary for the terminal has: a table of hosts, and the findings."""

from __future__ import annotations

import textwrap
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import Any

from .._core.words import counted, listing

MAX_HOST_ROWS = 40
MAX_FINDINGS = 30
WIDTH = 110


def for_terminal(lines: Iterable[str]) -> list[str]:
    """Replace the characters that are not printable, so that text from a node cannot steer the terminal."""
    return [_printable(line) for line in lines]


def _printable(line: str) -> str:
    return "".join(character if character.isprintable() else " " for character in line)


def host_table(headings: Sequence[str], cells: Mapping[str, Sequence[Any]], urgent: Container[str]) -> Iterator[str]:
    """Yield a table with a row for each host. A large cluster's is cut short, and keeps the urgent hosts first."""
    if not cells:
        return
    shown = set(sorted(cells, key=lambda host: host not in urgent)[:MAX_HOST_ROWS])
    rows = [headings]
    for host, row in cells.items():
        if host in shown:
            rows.append([host, *(str(cell or "-") for cell in row)])
    widths = [max(map(len, column)) for column in zip(*rows)]
    for row in rows:
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip()
    if len(cells) > len(shown):
        yield f"... and {counted(len(cells) - len(shown), 'more host')}"
    yield ""


def finding_lines(findings: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    """Yield the failures and warnings. Hosts with the very same trouble share a paragraph."""
    groups = defaultdict(list)
    for each in findings:
        if each["status"] in ("fail", "warn"):
            groups[
                (each["status"], each["summary"], each["remedy"], each.get("why"), *each.get("commands", []))
            ].append(each)
    for group in list(groups.values())[:MAX_FINDINGS]:
        yield from _paragraph(group)
    if len(groups) > MAX_FINDINGS:
        yield f"... and {counted(len(groups) - MAX_FINDINGS, 'more finding')}"
    if groups:
        yield ""


def wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, WIDTH, subsequent_indent="     ", break_long_words=False, break_on_hyphens=False)


def _paragraph(group: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    first = group[0]
    where = listing(place for finding in group for place in _places(finding)) or "cluster"
    kind = f" ({first['fault_kind']})" if first["fault_kind"] else ""
    yield from wrapped(f"{first['status'].upper()} {where}{kind}: {first['summary']} {first['remedy'] or ''}")
    if first.get("why") and first["fault_kind"]:
        yield from wrapped(f"     {first['disposition'].capitalize()}: {first['why']}")
    if first["status"] == "fail":
        yield from (f"     $ {command}" for command in first.get("commands", []))


def _places(finding: Mapping[str, Any]) -> list[str]:
    if finding["switch"]:
        return [f"switch {finding['switch']}"]
    if finding["device"]:
        return [f"{finding['host']} {finding['device']}"]
    if finding["host"]:
        return [finding["host"]]
    # Hosts that share a fault are not singled out by it. Those that could not be tested are.
    return [] if finding["fault_kind"] else list(finding["hosts"])
