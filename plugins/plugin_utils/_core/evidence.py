"""The evidence that a check gives for a failure, and the gate's ruling on it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal, NamedTuple

from .vocabulary import Disposition

EvidenceKind = Literal[
    # A GPU reports a fatal code of its own, such as Xid 79.
    "gpu_fatal",
    # A device reports its fault, in a code or a counter that we know.
    "device",
    # A missing part or a wrong setting was read on the host.
    "read",
    # A measurement missed its limit, or its traffic did not arrive.
    "figure",
    # The job's own settings or the test's own software are at fault.
    "job",
    # A setting of the job is wrong, and the host was measured with the proven one in its place.
    "corrected",
    # A tool gave an error or a value that we do not know.
    "unknown",
    # The other ranks of a running job wait for one on this host.
    "lead",
    # The check has no evidence that singles out the host.
    "unproven",
]


@dataclass(frozen=True, slots=True)
class Evidence:
    """What a failure rests on.

    The fields after `kind` matter only for a measurement (the kind "figure"). Their defaults make no host faulty.
    """

    kind: EvidenceKind
    _: KW_ONLY
    # How many separate runs missed the limit.
    misses: int = 1
    # How many partners it missed the limit with, counting those that pass elsewhere. None for a test within one host.
    partners: int | None = 0
    # The results of comparable parts that passed the same test, each as a share of its own limit. With None, the gate
    # takes them from the passing findings that have the same check and limit.
    controls: Sequence[float] | None = None
    # Which test it was, where one check covers several.
    test: str | None = None
    # Whether the host was idle before and after the test. The schedule sets this, and no check does.
    was_idle: bool = False

    def repeated(self, *, misses: int, partners: int | None, controls: Sequence[float] | None = None) -> Evidence:
        """Return this evidence with the outcome of the retests added. Any kind but "figure" is returned unchanged."""
        if self.kind != "figure":
            return self
        return replace(self, misses=misses, partners=partners, controls=controls)


GPU_FATAL, DEVICE, READ = Evidence("gpu_fatal"), Evidence("device"), Evidence("read")
JOB, UNKNOWN, UNPROVEN = Evidence("job"), Evidence("unknown"), Evidence("unproven")
CORRECTED = Evidence("corrected")
LEAD = Evidence("lead")
# A measurement that missed its limit once. Code that repeats the test adds the outcome with `Evidence.repeated`.
FIGURE = Evidence("figure")


class Ruling(NamedTuple):
    """What a failure means for the hosts that it names, and why."""

    disposition: Disposition
    why: str
    # Whether this one finding replaces those of many hosts, whose own parts therefore did not pass.
    is_merged: bool = False


def share_of_limit(value: float, limit: float, *, higher_is_better: bool = True) -> float:
    """Return a measurement relative to its limit: 1 on the limit, less when it is worse and more when it is better."""
    return value / limit if higher_is_better else limit / value
