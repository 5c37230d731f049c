"""Connect the engine's verification and tuning step to Ansible's tasks."""

from __future__ import annotations

from collections.abc import Mapping

from .._core.inputs import InputError
from .._core.words import listing
from .._engine.inspecting import InspectRequest
from .._engine.verification import Verification, start_verification
from .._verify.clearing.memory import Memory
from .action import Action
from .cluster_step import ClusterStep
from .inventory import memory_of
from .plan_step import PLAN_RUN, PLANNED, PLANNING
from .reaching import ALLOCATION
from .role_options import nccl_library, verification_options
from .shelf import Shelf
from .variables import Variables

VERIFICATION = Shelf[Verification]("verification")


class VerifyStep(ClusterStep["InspectRequest | None", Verification]):
    def enrol(self, action: Action) -> tuple[InspectRequest | None, InspectRequest | None]:
        _require_one_cluster_to_tune(action)
        request = _inspection(action, action.host_name, action.variables)
        return request, request

    def start(self, action: Action, members: Mapping[str, InspectRequest | None]) -> Verification:
        _require_one_cluster_to_tune(action)
        planning = PLANNING.load()
        inspections = dict(members)
        for cluster in planning.scopes:
            for partner in planning.partners(cluster):
                inspections[partner.name] = _inspection(action, partner.name, action.variables_of(partner.name))
        options, tune = verification_options(action.variables, tunes=_tunes(action), host_count=len(action.batch))
        surveyed = {name: request for name, request in inspections.items() if request}
        memory = Memory() if tune else memory_of(action)
        return start_verification(
            planning, surveyed, options=options, tune=tune, memory=memory, allocation=ALLOCATION.find()
        )

    def hand_on(self, action: Action, step: Verification) -> None:
        VERIFICATION.save(step)


VERIFY_STEP = VerifyStep("verify")


def _tunes(action: Action) -> bool:
    return bool(action.arguments["purpose"] == "tune")


def _require_one_cluster_to_tune(action: Action) -> None:
    clusters = [name or "(no name)" for name in PLAN_RUN.load().clusters]
    if _tunes(action) and len(clusters) > 1:
        raise InputError(f"The hosts are of several clusters: {listing(clusters)}. Tune one at a time, with --limit.")


def _inspection(action: Action, name: str, variables: Variables) -> InspectRequest | None:
    """Return the request that inspects a host, or None if the plan has lost the host."""
    planned = PLANNED.load(name)
    if planned.failure or planned.survey is None:
        return None
    options, tune = verification_options(variables, tunes=_tunes(action), host_count=len(action.batch))
    return InspectRequest(
        name=name,
        options=options,
        plan=planned.plan,
        survey=planned.survey,
        run_id=PLAN_RUN.load().id,
        scratch_place=planned.scratch_place,
        nccl_library=nccl_library(variables),
        trials=tune.settings if tune else None,
    )
