"""Checks of the run itself: what it reached, had and covered."""

from __future__ import annotations

from .check import About, Check


class RunCheck(Check):
    """The run"""

    RUN = (
        "run",
        About(
            means="The run stopped before it finished",
            remedy="Read Ansible's output for the cause",
            fault_kind=None,
        ),
    )
    HOST_REACHABLE = (
        "host_reachable",
        About(
            means="A host was unreachable, or was lost in mid-run",
            remedy="Restore SSH access",
            fault_kind=None,
        ),
    )
    UNREAD = (
        "unread",
        About(
            means="Some of the node's state can be read only by root, which this run is not",
            remedy="Ask the cluster's operator to verify the node too",
            fault_kind=None,
        ),
    )
    TASK = (
        "task",
        About(
            means="A step failed on a host",
            remedy="Fix the error that the finding quotes, and run again",
            fault_kind=None,
        ),
    )
    COVERAGE = (
        "coverage",
        About(
            means="The run covered only part of the cluster, as with `--limit`, or had only one host",
            remedy="Run on the whole cluster",
            fault_kind=None,
        ),
    )
    BUSY = (
        "busy",
        About(
            means="A job or another verification is using the host",
            remedy="Wait until the host is idle, or set `fabric_verify_allow_busy`",
            fault_kind=None,
        ),
    )
    TOOL = (
        "tool",
        About(
            means="A benchmark program is missing, was built without CUDA, or differs between hosts",
            remedy="[Provide the program](verification.md#finding-the-tools), or leave out the layer that needs it",
            fault_kind=None,
        ),
    )
    NOT_MEASURED = (
        "not_measured",
        About(
            means="A host or a port was not measured, usually because it had no working partner",
            remedy="Add a host that is `ok` to the run",
            fault_kind=None,
        ),
    )
    PARTNER = (
        "partner",
        About(
            means="No partner host could be borrowed, or a borrowed one did not pass",
            remedy="Widen `fabric_verify_partners`, or verify that partner",
            fault_kind=None,
        ),
    )
    APPLIES = (
        "applies",
        About(
            means="A layer does not apply to this host, so it was skipped",
            remedy="Nothing needs doing",
            fault_kind=None,
        ),
    )
    LEFT_OUT = (
        "left_out",
        About(
            means="A layer left the host out, because the host failed a lower layer",
            remedy="Fix what failed in the lower layer",
            fault_kind=None,
        ),
    )
    VARIABLE = (
        "variable",
        About(
            means="A variable has a wrong value, or its name looks misspelt",
            remedy="Correct the variable",
            fault_kind=None,
        ),
    )
    BASELINE = (
        "baseline",
        About(
            means="A result is worse than in the baseline report, or could not be compared with it",
            remedy="Look in the report for what has changed since the baseline",
            fault_kind="configuration",
        ),
    )
    TUNING = (
        "tuning",
        About(
            means="Tuning recommends a setting, or says why it recommends none",
            remedy="See [Tuning](tuning.md)",
            fault_kind=None,
        ),
    )
