"""Handle a test that cannot work. It has never run on a real GPU, so its own mistake must not stop a pipeline."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from ...._core import subjects
from ...._core.checks.gpu_compute import ComputeCheck
from ...._core.findings import Finding
from ...._core.vocabulary import Layer
from ...._core.words import in_order
from ...options import Options
from ...run.session import Session
from ..common.unread import graded

LAYER: Layer = "gpu_compute"
# When at least this many GPUs, and all of their kind, disagree alike, the test is blamed.
FEWEST_TO_BLAME_THE_TEST = 3
REPORT_IT = "Try another version of the library, and send us the output of `make test-gpu`."


def is_required(options: Options) -> bool:
    return options.layers == [LAYER] or options.scope.is_acceptance


def untested(hosts: Iterable[str], summary: str, remedy: str | None, commands: Sequence[str] = ()) -> Finding:
    return Finding(
        check=ComputeCheck.UNTESTED,
        status="fail",
        subject=subjects.host_or_group(in_order(hosts)),
        summary=summary,
        remedy=remedy,
        commands=commands,
        not_covered="the test of some GPUs",
    )


def enter_findings(
    session: Session, findings: Iterable[Finding], *, tested_models: Collection[str | None] = ()
) -> None:
    """Add findings to the ledger. `tested_models` are the PCI device ids of the GPUs on which the test has worked.

    Where the test works on no GPU of a model, the mistake may be ours, so it only warns unless the layer is required.
    """
    for finding in findings:
        is_untested = finding.check is ComputeCheck.UNTESTED
        session.ledger.add(LAYER, _graded_gaps(session, finding, tested_models) if is_untested else [finding])


def _graded_gaps(session: Session, gap: Finding, tested_models: Collection[str | None]) -> Iterator[Finding]:
    failing: list[str] = []
    excused: list[str] = []
    for name in gap.named_hosts:
        gpus = session.fleet.hosts[name].gpu.gpus
        works_elsewhere = all(gpu.pci.device_id in tested_models for gpu in gpus)
        (failing if works_elsewhere else excused).append(name)
    if failing:
        yield graded(replace(gap, subject=subjects.host_or_group(failing)), works_elsewhere=True)
    if excused and is_required(session.options):
        yield replace(gap, subject=subjects.host_or_group(excused))
    elif excused:
        session.ledger.exempt[LAYER].update(excused)
        yield replace(gap, subject=subjects.host_or_group(excused), status="warn")
