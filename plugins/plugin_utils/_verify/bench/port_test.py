"""What the layer `gpudirect` asks of a tool that sends between two ports' GPUs: perftest, or the built-in probe."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

from ..._core.limit import Limit
from ..._plan.wiring import Rail
from ..blame.parts import Pair, Part, Reading
from ..fleet import Host

TEST, UNIT = "gpudirect_bandwidth", "Gb/s"


class PortTest(Protocol):
    def limit(self, host: Host, rail: Rail) -> Limit: ...

    def measure(self, pairs: Sequence[Pair], retest: bool) -> list[list[Reading]]:
        """Measure the pairs, and return each pair's readings."""

    def is_gone(self, part: Part) -> bool:
        """Return whether the part's host was lost, or has a finding that rules out further runs."""

    def known_remedy(self, part: Part) -> str | None:
        """Return the remedy for a part whose failure has shown its own cause, and otherwise None."""
        return None

    def context(self, part: Part) -> dict[str, Any]: ...

    def commands(self, pair: Pair) -> list[str]:
        """Return the commands that a user would type to repeat the run."""
