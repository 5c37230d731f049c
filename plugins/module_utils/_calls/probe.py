"""Have probe listeners dial their peers."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from typing import Any

from .._host.switches import answer_switch_query
from .._probe.relay import carry_own, carry_to_others
from .._system.state import NodeError


def answer(
    *, order: dict[str, Any], relayed: dict[str, Any], switch_query: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Run the probes. `order` is for this node's own listener, and `relayed` has other nodes' orders, by host."""
    probed = asyncio.run(carry_own(order))
    # Peers would otherwise blame this node's network for a listener that is gone.
    if probed is None:
        raise NodeError(
            "This node's probe listener has ended. Either fabric_plan_listen_seconds is too short, "
            "or the node kills a login's processes when it logs out (KillUserProcesses in logind.conf)."
        )
    return {
        "probed": probed,
        "relayed": asyncio.run(carry_to_others(relayed)),
        "switch_answer": answer_switch_query(switch_query) if switch_query else None,
    }
