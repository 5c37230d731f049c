"""Checks of a job that is still running."""

from __future__ import annotations

from ..evidence import JOB
from .check import About, Check


class LiveCheck(Check):
    """A running job"""

    JOB_FOUND = (
        "job_found",
        About(
            means="No process computes on the hosts' GPUs, or the job ended while it was watched",
            remedy="Diagnose the job's log, or verify the hosts",
            fault_kind=None,
            layer="nccl",
        ),
    )
    JOB_PROGRESS = (
        "job_progress",
        About(
            means="The job launched no collective and moved no data while it was watched",
            remedy="Follow the finding's remedy",
            fault_kind=None,
            layer="nccl",
        ),
    )
    RANK_SETTINGS = (
        "rank_settings",
        About(
            means="A rank's NCCL settings differ from the plan, or from those of the other ranks",
            remedy="Correct the job's environment",
            fault_kind="configuration",
            layer="nccl",
            evidence=JOB,
        ),
    )
    GPU_CLOCK = (
        "gpu_clock",
        About(
            means="A busy GPU's clock is far below those of the job's other GPUs",
            remedy="Check its power limit and its locked clocks",
            fault_kind="configuration",
        ),
    )
    PORT_CONGESTION = (
        "port_congestion",
        About(
            means="A port is paused or held back far more than the job's other ports",
            remedy="Check the port's switch, and the hosts that it sends to",
            fault_kind=None,
            layer="fabric",
        ),
    )
    LOOKED_AT = (
        "looked_at",
        About(
            means="Some of the job's state could not be read, so the answer rests on less evidence",
            remedy="Run as the job's user, or as root",
            fault_kind=None,
            layer="nccl",
        ),
    )
