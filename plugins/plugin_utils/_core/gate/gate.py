"""Rule on every failure of a run. A host is faulty only when all three rules hold.

1. It is proven: by the device's own code, by what was read on the host, or by a figure that repeats beside a control.
2. A figure was ours alone: the host was idle before and after it.
3. Nothing larger explains it: most hosts of its switch, rack, rail or cluster do not share it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from .. import subjects
from ..evidence import UNKNOWN, EvidenceKind, Ruling
from ..findings import Finding, LayerFinding
from ..vocabulary import LAYERS, Layer
from .cluster import Cluster
from .merging import marginal_finding, shared_finding
from .noise import Noise
from .sharing import UNKNOWN_HOST, Case, Sharing

FEWEST_MISSES = FEWEST_PARTNERS = 2

BY_KIND: dict[EvidenceKind, Ruling] = {
    "gpu_fatal": Ruling("faulty", "The GPU itself reports a fatal error."),
    "device": Ruling("faulty", "The device itself reports it."),
    "read": Ruling("faulty", "It was read on the host."),
    "job": Ruling("untested", "It lies with the job's own settings or software, and not with the host."),
    "corrected": Ruling("ok", "It lies with the job, and the hosts were measured with the proven setting."),
    "unknown": Ruling("untested", "We do not know this error or value, so it shows no fault."),
    "lead": Ruling("suspect", "A rank that the others wait for is a lead, and proves nothing about its host."),
    "unproven": Ruling("suspect", "Nothing proves that it lies with this host."),
}
NO_FAULT_SEEN = Ruling("untested", "It shows no fault, but something was not tested.")
WAS_BUSY = Ruling("untested", "The host was not known to be idle, so the figure was not ours alone.")
OWN_JOB_SETTINGS = Ruling("untested", "This host has job settings of its own, which may explain the figure.")


def rule_on(
    entries: Sequence[LayerFinding], cluster: Cluster, *, of_partners: Sequence[Finding] = ()
) -> list[LayerFinding]:
    """Give every failure its ruling, and merge the failures that many hosts share.

    The findings of borrowed partners serve as controls and count towards sharing, but are not returned.
    """
    kept, accusing = [], []
    for entry in entries:
        if entry.finding.status != "fail":
            kept.append(entry)
        elif ruled := _without_a_case(entry.finding, cluster):
            kept.append(LayerFinding(entry.layer, ruled))
        else:
            accusing.append(entry)

    figures = [finding for _, finding in accusing if finding.grounds.kind == "figure"]
    noise = Noise(figures, (*(entry.finding for entry in entries), *of_partners) if figures else ())
    by_test: dict[Hashable, list[LayerFinding]] = defaultdict(list)
    for entry in accusing:
        by_test[entry.finding.check, entry.finding.grounds.test].append(entry)

    sharing = Sharing(cluster)
    ruled_on: list[LayerFinding] = []
    for own in by_test.values():
        ruled_on += _rule_on_one_test(own, noise, sharing, _cases_elsewhere(own[0].finding, cluster, of_partners))
    return [*ruled_on, *kept]


def _without_a_case(failure: Finding, cluster: Cluster) -> Finding | None:
    """Return the failure with its ruling if that depends on no other finding, and otherwise None."""
    kind = failure.grounds.kind
    if kind in ("job", "corrected", "unknown", "lead"):
        return replace(failure, ruling=BY_KIND[kind])
    if failure.fault is None:
        return replace(failure, ruling=NO_FAULT_SEEN)
    if isinstance(failure.subject, (subjects.Path, subjects.Switch)):
        return replace(failure, ruling=Ruling("ok", "It lies in the network between the hosts."))
    if failure.host is None:
        return replace(failure, ruling=Ruling("suspect", "The evidence singles out no host."))
    if kind == "gpu_fatal":
        return replace(failure, ruling=BY_KIND[kind])
    if kind == "figure" and not failure.grounds.was_idle:
        return replace(failure, evidence=UNKNOWN, remedy="Run again when the host is idle.", ruling=WAS_BUSY)
    if kind == "figure" and cluster.get(failure.host, UNKNOWN_HOST).has_own_job_settings:
        return replace(failure, fault_kind="configuration", ruling=OWN_JOB_SETTINGS)
    return None


def _cases_elsewhere(example: Finding, cluster: Cluster, of_partners: Sequence[Finding]) -> list[Case]:
    cases = []
    for finding in of_partners:
        if finding.status == "fail" and finding.check is example.check and finding.host and finding.fault:
            cases.append(Case.of(finding, is_judged=False))
    is_port = isinstance(example.subject, subjects.Port)
    for host, known in cluster.items():
        for check, device in known.failing:
            if check == example.check:
                cases.append(Case(host, device if is_port else None))
    return cases


def _rule_on_one_test(
    entries: Sequence[LayerFinding], noise: Noise, sharing: Sharing, elsewhere: Sequence[Case]
) -> Iterator[LayerFinding]:
    layers = {id(finding): layer for layer, finding in entries}

    def lowest_layer(findings: Sequence[Finding]) -> Layer:
        return min((layers[id(finding)] for finding in findings), key=LAYERS.index)

    marginal: list[Finding] = []
    clear: list[Finding] = []
    for _, finding in entries:
        is_marginal = finding.grounds.kind == "figure" and noise.covers(finding)
        (marginal if is_marginal else clear).append(finding)
    if len(marginal) > 1:
        yield LayerFinding(lowest_layer(marginal), marginal_finding(marginal))
        marginal = []

    explained: set[int] = set()
    cases = [Case.of(finding, is_judged=True) for finding in clear]
    for domain, group in sharing.groups([*cases, *elsewhere]):
        findings = [case.finding for case in group if case.finding]
        explained.update(map(id, findings))
        for alike in _by_setting(findings):
            yield LayerFinding(lowest_layer(alike), shared_finding(domain, alike))

    for finding in (*marginal, *clear):
        if id(finding) not in explained:
            yield LayerFinding(layers[id(finding)], replace(finding, ruling=_by_its_own_proof(finding, noise)))


def _by_setting(findings: Sequence[Finding]) -> list[list[Finding]]:
    """Group one check's findings by the setting that was read, such as the driver's version or the kernel's."""
    alike = defaultdict(list)
    for finding in findings:
        alike[finding.basis if finding.grounds.kind == "read" else None].append(finding)
    return list(alike.values())


def _by_its_own_proof(failure: Finding, noise: Noise) -> Ruling:
    evidence = failure.grounds
    if evidence.kind != "figure":
        return BY_KIND[evidence.kind]
    if evidence.misses < FEWEST_MISSES:
        return Ruling("suspect", "It was seen only once.")
    if evidence.partners is not None and evidence.partners < FEWEST_PARTNERS:
        return Ruling("suspect", "It takes two partners that pass elsewhere to single out one end.")
    if not noise.has_control(failure):
        return Ruling("suspect", "No comparable part passed the same test.")
    if noise.covers(failure):
        return Ruling("suspect", "It is within the noise of the parts that pass.")
    return Ruling("faulty", "It repeated on an idle host, while comparable parts passed.")
