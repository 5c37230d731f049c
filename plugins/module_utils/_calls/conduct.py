"""Lead the nodes' agents through one turn of benchmarks."""

from __future__ import annotations

import json
import sys
from dataclasses import asdict
from typing import Any

from .._agent.conductor import AbandonedError, conduct
from .._model.jobs import Command, Endpoint, Job

STDOUT = 1


def answer(*, turn: str) -> dict[str, Any]:
    """Conduct one turn.

    `turn` is JSON with the conductor's term, the agents' addresses, ports and keys, and the jobs.
    """
    term, given = json.loads(turn)
    agents = {host: Endpoint(*agent) for host, agent in given["agents"].items()}
    jobs = [_job(**job) for job in given["jobs"]]
    try:
        done = conduct(agents, jobs, keep_text=given["keep_text"], term=term, reply_to=STDOUT)
    except AbandonedError:
        # The controller has gone, so nobody would read an answer.
        sys.exit(1)
    return {"turn": json.dumps(asdict(done))}


def _job(client: dict[str, Any], server: dict[str, Any] | None, followers: list[dict[str, Any]]) -> Job:
    return Job(
        client=Command(**client),
        server=Command(**server) if server else None,
        followers=[Command(**follower) for follower in followers],
    )
