"""Checks of what the runs in the history show together."""

from __future__ import annotations

from .check import About, Check


class HistoryCheck(Check):
    """Past runs"""

    HISTORY = (
        "history",
        About(
            means="The history is empty, locked, full or damaged, or a report cannot be imported",
            remedy="Fix the cause that the finding gives",
            fault_kind=None,
        ),
    )
    REPEAT_OFFENDER = (
        "repeat_offender",
        About(
            means="A part, a host or a switch has failed in several runs",
            remedy="Find the cause, or have the part replaced",
            fault_kind="hardware",
        ),
    )
    DRIFT = (
        "drift",
        About(
            means="A part's results move towards its limit from run to run, while comparable parts stay steady",
            remedy="Clean or reseat the part before it fails",
            fault_kind="hardware",
        ),
    )
    GROWING_ERRORS = (
        "growing_errors",
        About(
            means="A link's errors grow from run to run",
            remedy="Clean its connectors, or replace its cable",
            fault_kind="hardware",
            layer="fabric",
        ),
    )
    GROWING_FLAPS = (
        "growing_flaps",
        About(
            means="A link goes down more and more often",
            remedy="Clean its connectors, or replace its cable",
            fault_kind="hardware",
            layer="fabric",
        ),
    )
    FLEET_STEP = (
        "fleet_step",
        About(
            means="The cluster's median result changed from one run to the next, and stayed there",
            remedy="Look at what changed between those two runs",
            fault_kind="configuration",
        ),
    )
