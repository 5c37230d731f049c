"""What it means when perftest or iperf3 gives no figure, and at which end the trouble arose."""

from __future__ import annotations

import re
from typing import NamedTuple

from ....module_utils._model.jobs import Job, JobResult
from ..._core.evidence import DEVICE, FIGURE, JOB, UNKNOWN, UNPROVEN, Evidence
from ..blame.parts import Part, Reading
from .session import trouble_with

READ_THE_OUTPUT = "We do not know this error. Run the commands, and read what the tool prints."
NO_PROVIDER = (
    "The kernel has this device, but perftest's libibverbs does not find it. Install the device's verbs provider "
    "(ibverbs-providers, libibverbs or the vendor's rdma-core), and try ibv_devinfo."
)
NO_REGISTRATION = "Check the limit of locked memory. For GPU memory, see that peermem or DMA-BUF works."
WRONG_BUILD = "Install a perftest that suits this host's libraries, GPU and driver."


class Known(NamedTuple):
    pattern: str
    evidence: Evidence
    remedy: str | None = None


# A tool says these only about its own end.
LOCAL_ERRORS = (
    Known(r"Port number \d+ state", DEVICE),
    Known(r"IB device \S+ not found|Did not detect devices|Unable to find the Infiniband", JOB, NO_PROVIDER),
    Known(r"Couldn't get context", JOB, "See that the test's user may open the device in /dev/infiniband."),
    Known(r"Couldn't allocate (?:MR|work buf)", JOB, NO_REGISTRATION),
    Known(r"Unsupported memory type|not support(?:ed on this GPU| DMA-BUF)|Parser function", JOB, WRONG_BUILD),
    Known(r"error while loading shared", JOB, WRONG_BUILD),
    Known(r"cuInit\(0\) returned", UNKNOWN, "Run nvidia-smi there, and check the GPU driver."),
)
# Traffic that does not arrive counts as a figure of nothing.
PATH_ERRORS = (
    # Status 12 means that the other end never acknowledged.
    Known(r"Failed status(?: 12|-.*\(12\))|No route to host|Connection timed out", FIGURE),
    # The address of the other end did not resolve, for a dead link or a wrong setting.
    Known(r"Failed to modify QP.* to RTR", UNPROVEN),
)


def failed_reading(job: Job, result: JobResult, source: Part, target: Part) -> Reading | None:
    """Return the reading for a failed job, or None where the client ended well and its output could be read."""

    def reading(error: str, known: Known | None, culprit: Part | None = None) -> Reading:
        evidence, remedy = (known.evidence, known.remedy) if known else (UNKNOWN, READ_THE_OUTPUT)
        return Reading(source, target, error=error, culprit=culprit, evidence=evidence, remedy=remedy)

    client, server, tool = result.client, result.server, job.client.tool
    served = server.message if server else ""
    if client is None:
        why = "timed out before it listened" if server and server.timed_out else f"could not listen: {served}"
        return reading(f"{tool} on {target.host} {why}", _look_up(served, LOCAL_ERRORS), target)

    trouble = trouble_with(job.client, client)
    if trouble is None:
        reported = client.parsed.get("error")
        if not reported:
            return None
        return reading(f"{tool} on {source.host} failed: {reported}", _look_up(reported, PATH_ERRORS))

    # A tool that ends well and prints nonsense is itself at fault.
    if (known := _look_up(client.message, LOCAL_ERRORS)) or client.code == 0:
        return reading(trouble, known, source)
    if known := _look_up(served, LOCAL_ERRORS):
        return reading(f"{tool} on {target.host} failed: {served}", known, target)
    if client.timed_out:
        return Reading(source, target, error=f"{tool} timed out after {job.client.seconds:g} seconds")
    reported = client.parsed.get("error") if isinstance(client.parsed, dict) else None
    return reading(trouble, _look_up(f"{client.message} {reported or ''}", PATH_ERRORS))


def _look_up(message: str, errors: tuple[Known, ...]) -> Known | None:
    return next((known for known in errors if re.search(known.pattern, message)), None)
