"""Grade a reading that could not be taken, by whether the same reading works on hardware of the same model."""

from __future__ import annotations

from dataclasses import replace

from ...._core import subjects
from ...._core.evidence import UNKNOWN
from ...._core.findings import Finding


def graded(gap: Finding, *, works_elsewhere: bool) -> Finding:
    """Return the finding as a failure that leaves its hosts untested, if the reading works elsewhere.

    A reading that works nowhere is no worse than a tool that is not installed, and is only listed as not covered.
    One that fails on some parts alone may fail because those parts are broken, so they must not pass.
    """
    if not works_elsewhere:
        return gap
    return replace(
        gap,
        status="fail",
        subject=gap.subject if gap.host else subjects.host_or_group(gap.hosts),
        summary=f"{gap.summary.rstrip('.')}. The same works on other hardware of this model.",
        evidence=UNKNOWN,
    )
