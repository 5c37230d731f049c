"""The faults that hosts have yet to clear, and the commands that would clear them, for the terminal."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from .._core.playbooks import playbook
from .._core.words import counted, listing
from .._verify.clearing.owed import Debt
from .terminal import MAX_FINDINGS, for_terminal, wrapped

MOST_DEBTS_SHOWN = 4


def owed_lines(owed: Mapping[str, Sequence[Debt]], commands: Mapping[str, Sequence[str]]) -> list[str]:
    """Return the lines about `owed`, the hosts that this run did not find faulty but that earlier faults keep so."""
    lines = []
    for host, debts in list(owed.items())[:MAX_FINDINGS]:
        lines += wrapped(f"{host} is still faulty in fleet.json, and is not in good-hosts.txt. {owed_in_words(debts)}")
    if len(owed) > MAX_FINDINGS:
        lines.append(f"... and {counted(len(owed) - MAX_FINDINGS, 'more host')}")
    return for_terminal([*lines, *command_lines(commands)])


def owed_in_words(debts: Sequence[Debt]) -> str:
    words = list(dict.fromkeys(debt.in_words for debt in debts))
    more = f"; and {len(words) - MOST_DEBTS_SHOWN} more" if len(words) > MOST_DEBTS_SHOWN else ""
    return f"It has yet to pass {'; '.join(words[:MOST_DEBTS_SHOWN])}{more}."


def command_lines(commands: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """Yield the commands that clear hosts. Each stays on one line, so that it can be copied."""
    for command, hosts in commands.items():
        yield f"After the repair, this clears {listing(hosts)}:"
        yield f"     $ {command}"
    if commands:
        yield f"To let a host back without that, run {playbook('drain_gpu_nodes')} with -e node_drain_release=HOST."
