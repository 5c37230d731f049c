"""Decide which results are right, by the known answer and by what comparable GPUs agree on, and name who differs."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ...._core import subjects
from ...._core.checks.gpu_compute import ComputeCheck
from ...._core.evidence import FIGURE
from ...._core.findings import Finding
from ...._core.majority import commonest
from ...._core.words import counted, in_order, listing
from .record import OTHER_DIGESTS, Calculation, GpuRecord, alike, sentences
from .untested import FEWEST_TO_BLAME_THE_TEST, REPORT_IT, untested

REMEDY = "Take it out of service, and have it replaced. Jobs that ran on it may have wrong results."


class Agreement:
    """A comparison of the arithmetic results among GPUs of one kind."""

    def __init__(self, records: Sequence[GpuRecord]) -> None:
        self._records = records
        # For each GPU that differs, how many of its results were wrong, by calculation.
        self.wrong: dict[GpuRecord, Counter[Calculation]] = defaultdict(Counter)
        # The precisions in which the test is blamed, by what went wrong.
        self._doubted: dict[str, set[str]] = defaultdict(set)
        calculations = dict.fromkeys(each for record in records for each in record.digests)
        for calculation in sorted(calculations, key=lambda each: each.data != "known"):
            self._judge(calculation)

    @classmethod
    def of(cls, records: Sequence[GpuRecord]) -> list[Agreement]:
        return [cls(group) for group in alike((each for each in records if each.digests), lambda each: each.kind)]

    @property
    def doubted(self) -> Sequence[GpuRecord]:
        """Return the GPUs that all disagree in the same way, so that none of them can be judged."""
        return self._records if self._doubted else []

    def findings(self) -> Iterator[Finding]:
        controls = [1.0] * (len(self._records) - len(self.wrong))
        for record in self._records:
            if record in self.wrong:
                yield self._failure(record, controls)
            elif not self._doubted:
                yield _passing(record)
        for how, precisions in self._doubted.items():
            summary = (
                f"All {len(self._records)} comparable GPUs {how} in {_names(precisions)}, so none can be singled out."
            )
            yield untested((record.host for record in self._records), summary, REPORT_IT)
        yield from self._lacks()

    def _judge(self, calculation: Calculation) -> None:
        records = [record for record in self._records if calculation in record.digests]
        find_right = self._right_by_the_answer if calculation.data == "known" else self._right_by_agreement
        if (right := find_right(calculation, records)) is None:
            return
        for record in records:
            counts = record.digests[calculation]
            if right.issuperset(counts):
                continue
            if wrong := sum(count for digest, count in counts.items() if digest not in right):
                self.wrong[record][calculation] = wrong

    def _right_by_the_answer(self, calculation: Calculation, records: Sequence[GpuRecord]) -> set[str] | None:
        """Return the digests that count as right by the known answer, or None where nothing can be told."""
        # Each host's own CPU works out the answer, and one of those CPUs may be wrong too.
        answer = commonest(record.expected[calculation] for record in records)
        votes = _votes(calculation, records)
        if answer in votes or len(records) < FEWEST_TO_BLAME_THE_TEST:
            return {answer}
        self._doubted["miss the known answer"].add(calculation.precision)
        return _shared(votes, len(records)) or None

    def _right_by_agreement(self, calculation: Calculation, records: Sequence[GpuRecord]) -> set[str] | None:
        """Return the digests that count as right by vote, or None.

        A GPU that has missed the known answer has no vote.
        """
        known = Calculation(calculation.precision, "known")
        voters = [record for record in records if known not in self.wrong.get(record, ())] or records
        if shared := _shared(_votes(calculation, voters), len(voters)):
            return shared
        if len(voters) < FEWEST_TO_BLAME_THE_TEST:
            return _among_few([record.digests[calculation] for record in voters])
        self._doubted["differ from each other"].add(calculation.precision)
        return None

    def _failure(self, record: GpuRecord, controls: Sequence[float]) -> Finding:
        wrong = self.wrong[record]
        checked = sum(sum(record.digests[calculation].values()) for calculation in wrong)
        against = (
            "the known answer" if any(each.data == "known" for each in wrong) else "its repeats or comparable GPUs"
        )
        summary = (
            f"This GPU's results differ from {against} in {_names({each.precision for each in wrong})}: "
            f"{wrong.total()} of {checked} there, from {counted(record.products, 'product')} in all."
        )
        return Finding(
            check=ComputeCheck.ARITHMETIC,
            status="fail",
            subject=record.subject,
            summary=sentences(summary, record.heat.in_words, record.serial_sentence),
            remedy=REMEDY if wrong.total() > 1 else "Soak it with fabric_verify_soak_seconds, to see if it recurs.",
            evidence=FIGURE.repeated(misses=wrong.total(), partners=None, controls=controls),
        )

    def _lacks(self) -> Iterator[Finding]:
        hosts = defaultdict(list)
        for record in self._records:
            for precision, cause in record.lacking.items():
                hosts[precision.upper(), cause].append(record.host)
        for (precision, cause), names in hosts.items():
            yield Finding(
                check=ComputeCheck.ARITHMETIC,
                status="skipped",
                subject=subjects.host_or_group(in_order(names)),
                summary=f"{counted(len(names), 'GPU')} cannot multiply in {precision}: {cause}.",
                not_covered=f"arithmetic in {precision}",
            )


def _votes(calculation: Calculation, records: Sequence[GpuRecord]) -> Counter[str]:
    """Count the votes. Each GPU votes for the result that it gives at least half of the time."""
    votes = Counter[str]()
    for record in records:
        counts = record.digests[calculation]
        digest = max(counts, key=counts.__getitem__)
        if 2 * counts[digest] >= sum(counts.values()) and digest != OTHER_DIGESTS:
            votes[digest] += 1
    return votes


def _shared(votes: Counter[str], voters: int) -> set[str]:
    """Return the results that most GPUs give, or at least three. Broken GPUs do not agree on every bit."""
    return {
        digest
        for digest, count in votes.items()
        if count >= FEWEST_TO_BLAME_THE_TEST or (count > 1 and 2 * count > voters)
    }


def _among_few(counts: Sequence[dict[str, int]]) -> set[str]:
    """Return the right result for one or two GPUs: one GPU's most common result, or one that both have given.

    If two GPUs share no result, both are in doubt.
    """
    common = [digest for digest, _ in Counter(counts[0]).most_common() if all(digest in each for each in counts)]
    return set(common[:1])


def _passing(record: GpuRecord) -> Finding:
    precisions = _names({calculation.precision for calculation in record.digests})
    summary = f"No wrong bit in {counted(record.products, 'product')} in {precisions}. Rarer errors may remain."
    return Finding(check=ComputeCheck.ARITHMETIC, status="pass", subject=record.subject, summary=summary)


def _names(precisions: set[str]) -> str:
    return listing(precision.upper() for precision in precisions)
