"""What planning knows of one host, and the survey that it begins with."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ...module_utils._model.cabling import SwitchAnswer
from ...module_utils._model.survey import Probe, ProbeResult, Survey
from .._core.findings import Finding
from .._core.records import load
from .._plan.options import PlanOptions
from .steps import Answer, Call

SURVEY_SECONDS = 300


@dataclass(frozen=True, kw_only=True)
class Member:
    """A host that takes part in a plan, for its own sake or as a partner."""

    name: str
    # The cluster's name is empty for a host that names none.
    cluster: str = ""
    options: PlanOptions = field(default_factory=PlanOptions)
    nccl_library: str | None = None
    probe_timeout_seconds: float = 5
    listen_seconds: int = 180
    # A few probes do not disturb a job, but a partner that is to carry a benchmark must have none.
    must_be_idle: bool = False
    reads_pcie: bool = False

    survey: Survey | None = None
    # The host's nccl.conf as it was found, or the `error` that reading it gave. The role nccl_config builds on it.
    nccl_conf: Mapping[str, Any] = field(default_factory=dict)
    # The host's IOMMU and ACS as plain data, where they were asked for.
    pcie: Mapping[str, Any] | None = None
    is_busy: bool = False
    # The finding for the failed call that ended the plan for this host.
    failure: Finding | None = None
    probed: tuple[ProbeResult, ...] = ()
    switch_answer: SwitchAnswer = field(default_factory=SwitchAnswer)
    # The relay that has carried an order to this host's listener, and the address that it used.
    relay: tuple[str, Probe] | None = None

    @property
    def refusal(self) -> str | None:
        """Return why the host cannot be a partner, or None if it can."""
        if self.failure:
            return "unreachable, or it could not be read"
        return "busy" if self.is_busy else None


def survey_call(member: Member) -> Call:
    arguments = {
        "listen_seconds": member.listen_seconds,
        "nccl_library": member.nccl_library,
        "ask_busy": member.must_be_idle,
        "ask_pcie": member.reads_pcie,
    }
    return Call("_survey", arguments, purpose="read its hardware", seconds=SURVEY_SECONDS, with_pyroute2=True)


def after_survey(member: Member, answer: Answer) -> Member:
    if answer.failure:
        return replace(member, failure=answer.failure)
    found = answer.result
    return replace(
        member,
        survey=load(Survey, found["survey"]),
        nccl_conf=found["nccl_conf"],
        pcie=found["pcie"],
        is_busy=found["is_busy"],
    )
