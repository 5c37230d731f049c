"""How a run ends: what the terminal shows, and which hosts fail."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._core.words import counted
from .shelf import Shelf

FINDINGS_IN_A_MESSAGE = 5


@dataclass(frozen=True)
class Ending:
    lines: list[str]
    # The message that each failing host fails with, by host.
    failing: Mapping[str, str] = field(default_factory=dict)
    # The value of the result variable that the role leaves.
    result: dict[str, Any] = field(default_factory=dict)


ENDING = Shelf[Ending]("ending")


def failure_message(findings: Sequence[Mapping[str, Any]]) -> str:
    """Return the `msg` of a task that fails for these findings, which have a report's keys."""
    sentences = []
    for finding in findings[:FINDINGS_IN_A_MESSAGE]:
        place = finding["device"] or finding["switch"]
        sentences.append(f"{place}: {finding['summary']}" if place else finding["summary"])
        if finding["remedy"]:
            sentences.append(finding["remedy"])
    if len(findings) > FINDINGS_IN_A_MESSAGE:
        sentences.append(f"The report has {counted(len(findings) - FINDINGS_IN_A_MESSAGE, 'more finding')}.")
    return " ".join(dict.fromkeys(sentences))


def failure_messages(
    findings: Sequence[Mapping[str, Any]], hosts: Iterable[str], *, trouble: str | None
) -> dict[str, str]:
    """Return each host's failure message, from its own failures or else from those of the whole run.

    `trouble` says why the report could not be written where it belongs.
    """
    failures = [finding for finding in findings if finding["status"] == "fail"]
    blamed, involved = defaultdict(list), defaultdict(list)
    for finding in failures:
        blamed[finding["host"]].append(finding)
        for host in finding["hosts"]:
            involved[host].append(finding)

    messages = {}
    for host in hosts:
        if blamed[host]:
            message = failure_message(blamed[host])
        else:
            # These may be about another host, so they name it.
            others = (involved[host] or failures)[:FINDINGS_IN_A_MESSAGE]
            message = failure_message([_with_host(finding) for finding in others])
        messages[host] = f"{trouble or ''} {message}".strip()
    return messages


def _with_host(finding: Mapping[str, Any]) -> Mapping[str, Any]:
    return {**finding, "device": " ".join(filter(None, [finding["host"], finding["device"]]))}
