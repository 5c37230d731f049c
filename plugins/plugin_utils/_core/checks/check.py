"""What the registry knows about a check."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

from ..evidence import UNPROVEN, Evidence
from ..vocabulary import FaultKind, Layer


@dataclass(frozen=True, kw_only=True)
class About:
    means: str
    remedy: str
    # This is None where a failure shows no fault, as when a host is busy or lacks a tool.
    fault_kind: FaultKind | None
    # Provisioning and diagnosis report the check under this layer. Verification names the layer that was running.
    layer: Layer = "platform"
    # The evidence of a failure, unless the finding gives its own. A failed measurement always gives its own.
    evidence: Evidence = UNPROVEN


class Check(str, Enum):
    """The base of the enums that list the checks, one subclass for each topic.

    A subclass's docstring is its heading in docs/findings.md. A member's value is the check's name in reports.
    """

    about: About

    def __new__(cls, name: str, about: About) -> Check:
        member = str.__new__(cls, name)
        member._value_ = name
        member.about = about
        return member

    def __str__(self) -> str:
        return str(self.value)
