"""Compare the switches that the user declares with those that the ports have found. This checks a cabling plan."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ..._core import subjects
from ..._core.checks.network import NetworkCheck
from ..._core.findings import Finding
from ..._core.words import in_order
from .cabling import CableEnd, Mismatch

# If more ports than this differ, and they are most of all ports, the user just has other names for the switches.
MANY_PORTS = 8


def wrong_declarations(ends: Mapping[str, Mapping[str, CableEnd]]) -> Iterator[Finding]:
    """Warn of ports that are not cabled as declared. `ends` has the far end of each data cable, by host and port."""
    differing: dict[subjects.Port, Mismatch] = {}
    for host, own in ends.items():
        differing |= {subjects.Port(host, port): end.mismatch for port, end in own.items() if end.mismatch}

    def finding(subject: subjects.Subject, summary: str, remedy: str) -> Finding:
        return Finding(check=NetworkCheck.CABLING, status="warn", subject=subject, summary=summary, remedy=remedy)

    sentences = {
        port: f"{port.device} is cabled to {mismatch.found}, but gpufabric_switches puts it on {mismatch.declared}."
        for port, mismatch in differing.items()
    }
    if len(differing) > max(MANY_PORTS, sum(map(len, ends.values())) / 2):
        port, sentence = next(iter(sentences.items()))
        yield finding(
            subjects.Group(in_order(each.host for each in differing)),
            f"{len(differing)} ports are not on the switch that is declared for them. On {port.host}, {sentence}",
            "Use the switches' own names in gpufabric_switches, or leave it out: the ports find their switches.",
        )
        return
    for port, sentence in sentences.items():
        yield finding(port, sentence, "Move the cable, or correct gpufabric_switches.")
