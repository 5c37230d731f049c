"""Why a run on the GPUs gave no figure."""

from __future__ import annotations

from dataclasses import dataclass

from ..._core.evidence import UNKNOWN, Evidence
from ..._core.vocabulary import FaultKind
from ..fleet import Host

# A shell's and the loader's exit statuses, when a program or one of its libraries cannot be started.
CANNOT_START = (126, 127)


@dataclass(frozen=True, kw_only=True)
class Fault:
    error: str
    remedy: str | None = None
    # This is set only on direct evidence. Otherwise runs with other partners have to find the host.
    culprit: Host | None = None
    gpu: str | None = None
    fault_kind: FaultKind | None = None
    # A known code is DEVICE or READ. A hang, a crash or a wrong value is a FIGURE, and has to repeat.
    evidence: Evidence = UNKNOWN
    # The tool could not do its work, which shows no fault of the hardware.
    unusable: bool = False
    # Whether the error says so little that NCCL's log may know more.
    is_vague: bool = False
