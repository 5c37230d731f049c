"""Checks of each GPU's own speed, arithmetic and memory."""

from __future__ import annotations

from ..evidence import UNKNOWN
from .check import About, Check


class ComputeCheck(Check):
    """Each GPU under load"""

    SPEED = (
        "gpu_speed",
        About(
            means=(
                "A GPU multiplies matrices more slowly than others of its model, or than the floor from published "
                "figures"
            ),
            remedy="Check its cooling, its power limit and its clock settings",
            fault_kind="hardware",
            layer="gpu_compute",
        ),
    )
    MEMORY_BANDWIDTH = (
        "memory_bandwidth",
        About(
            means="A GPU copies slowly within its own memory",
            remedy="Check its memory's clock and temperature, and its remapped rows",
            fault_kind="hardware",
            layer="gpu_compute",
        ),
    )
    ARITHMETIC = (
        "gpu_arithmetic",
        About(
            means=(
                "A GPU's matrix product differs from the known answer, from its own earlier result or from other GPUs'"
            ),
            remedy="Take the GPU out of service, and distrust the results of jobs that ran on it",
            fault_kind="hardware",
            layer="gpu_compute",
        ),
    )
    MEMORY_TEST = (
        "memory_test",
        About(
            means="A GPU's memory did not give back what was written, or corrected many errors under load",
            remedy="Reset the GPU. If the errors come back, replace it",
            fault_kind="hardware",
            layer="gpu_compute",
        ),
    )
    POWER_LIMIT = (
        "gpu_power_limit",
        About(
            means="A GPU has a lower power limit than most of its model, so jobs will wait for it",
            remedy="Give all GPUs of one model the same power limit",
            fault_kind="configuration",
            layer="gpu_compute",
        ),
    )
    LOAD = (
        "gpu_load",
        About(
            means="A GPU hung under load, or its driver reported a fault",
            remedy="Read the kernel's log, and reset the GPU",
            fault_kind="hardware",
            layer="gpu_compute",
        ),
    )
    UNTESTED = (
        "gpu_untested",
        About(
            means=(
                "The GPUs were not tested, because the test lacked its library, crashed, or gave a result that cannot "
                "be trusted"
            ),
            remedy="Fix the cause that the finding gives",
            fault_kind=None,
            layer="gpu_compute",
            evidence=UNKNOWN,
        ),
    )
    DCGM = (
        "dcgm",
        About(
            means="NVIDIA's `dcgmi diag` failed, skipped a test or could not run",
            remedy="Read DCGM's message, which the finding quotes",
            fault_kind="hardware",
            layer="gpu_compute",
            evidence=UNKNOWN,
        ),
    )
