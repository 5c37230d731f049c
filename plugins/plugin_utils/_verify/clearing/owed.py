"""Decide whether a run clears a fault: the same check must pass in the same slot, in a test that is no easier."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from ..._core.checks.fabric import FabricCheck
from ..._core.checks.gpu_compute import ComputeCheck
from ..._core.checks.links import LinkCheck
from ..._core.checks.platform import PlatformCheck
from ..._core.checks.run import RunCheck
from ..._core.words import size_text
from ..options import PREFIX
from .conditions import READ_BEFORE_LOAD, Conditions, figure_conditions, reading_conditions
from .fault import Fault
from .readings import CHECKS, SELF_CONTAINED, is_present, reading_in, was_read
from .run_view import HostView, Record
from .variables import is_as_strict, variables_of

# What each numeric condition asks for. It completes "It has yet to pass ...".
WORDS = {
    "seconds": "in runs of {} s",
    "soak_seconds": "in a soak of {} s",
    "size_bytes": "at a size of {}",
    "ranks": "with {} ranks",
    "hosts": "in a group of {} hosts",
    "gpus": "with {} GPUs",
    "speed_seconds": "with products timed for {} s",
    "repeats": "with each calculation checked {} times",
    "memory_percent": "with {} % of its memory filled",
    "dcgm_level": "with DCGM's diagnostic at level {}",
    "loaded": "with load on that part",
    "saturated": "on a fabric that is not shared",
    "sound_hosts": "beside a sound host of its kind",
}
# These checks need a passing finding of their own, because their layer passes on a host that could not take them.
STATING_A_PASS = (ComputeCheck.ARITHMETIC, ComputeCheck.MEMORY_TEST, ComputeCheck.DCGM)
COUNTED_CHECKS = (FabricCheck.LINK_ERRORS, LinkCheck.LINK_FLAPS)


@dataclass(frozen=True)
class Debt:
    """A fault that is not cleared."""

    fault: Fault
    # What the last run lacked, as in "in a soak of 600 s". Empty where it did not pass the check at all.
    lacking: tuple[str, ...] = ()

    @property
    def in_words(self) -> str:
        """Return the words that complete the sentence "It has yet to pass ..."."""
        lacking = self.lacking or tuple(_terms(self.fault))
        return " ".join(filter(None, [self.fault.label, ", ".join(lacking)]))


def debts(faults: Iterable[Fault], host: HostView, *, doubted: Collection[str]) -> list[Debt]:
    """Return the faults that this run does not clear. `doubted` are the hosts that had a fault when it began."""
    found = [_debt(fault, host, doubted) for fault in faults]
    return [debt for debt in found if debt]


def _debt(fault: Fault, host: HostView, doubted: Collection[str]) -> Debt | None:
    if fault.check not in CHECKS:
        return None if host.has_passed(fault.layer) else Debt(fault)
    was_run = host.has_passed(fault.layer) or (fault.check in READ_BEFORE_LOAD and host.has_passed("platform"))
    if not was_run or any(failure["check"] == fault.check for failure in host.failures):
        return Debt(fault)
    if not is_present(host.entry, fault):
        return Debt(fault, ("with that part present and up",))
    if fault.check in STATING_A_PASS and not any(_is_its_pass(finding, fault) for finding in host.other_findings):
        return Debt(fault)
    if fault.test:
        return _debt_of_figure(fault, host, doubted)
    lacking = tuple(_lacking_in_reading(fault, host, doubted))
    return Debt(fault, lacking) if lacking else None


def _debt_of_figure(fault: Fault, host: HostView, doubted: Collection[str]) -> Debt | None:
    attempts = []
    for result in host.results:
        is_of_the_slot = result["test"] == fault.test and result["device"] in (fault.device, None)
        if is_of_the_slot and result["status"] != "fail" and result["value"] is not None:
            lacking = list(_short_of(fault, figure_conditions(host, fault, result)))
            if not _is_held_to_the_limit(fault, result, host, doubted):
                lacking.append(_limit_in_words(fault))
            attempts.append(tuple(lacking))
    if not attempts:
        return Debt(fault)
    return Debt(fault, min(attempts, key=len)) if all(attempts) else None


def _is_held_to_the_limit(fault: Fault, result: Record, host: HostView, doubted: Collection[str]) -> bool:
    if fault.check == RunCheck.BASELINE:
        # A baseline that follows each run moves a little every time, so the old line is what counts.
        return result["reference"] is not None and fault.is_met_by(result["value"])
    if fault.is_met_by(result["limit"]):
        return True
    variables = variables_of(host.options, check=str(fault.check), layer=fault.layer)
    for name, value in variables.items():
        if not is_as_strict(name, value, earlier=fault.variables.get(name)):
            return False
    if fault.is_met_by(result["value"]):
        return True
    # Our own limit is lower now. Among healthy hosts that is a correction, but among others it only follows them down.
    company = host.company(fault.layer, doubted=doubted)
    return result["limit"] is not None and variables == fault.variables and company.sound > company.doubted + 1


def _lacking_in_reading(fault: Fault, host: HostView, doubted: Collection[str]) -> Iterator[str]:
    yield from _short_of(fault, reading_conditions(host, fault))
    for name, earlier in fault.variables.items():
        if not is_as_strict(name, host.options.get(name), earlier=earlier):
            yield f"with {PREFIX}{name} at {earlier}"
    if not was_read(host.entry, fault):
        yield "with mlxlink able to read the cable"
    if any(_casts_doubt(finding, fault) for finding in (*host.other_findings, *host.failures)):
        yield "without a warning"
    if fault.check not in SELF_CONTAINED:
        yield from _lacking_in_comparison(fault, host, doubted)


def _lacking_in_comparison(fault: Fault, host: HostView, doubted: Collection[str]) -> Iterator[str]:
    """Yield what a pass by comparison lacks. Hosts with the same fault pass when they are compared with each other."""
    value = _reading(fault, host) if fault.limit is not None else None
    if value is not None and fault.is_met_by(value):
        return
    # A link that is wider than it was has been mended, if sound hosts have no wider one.
    has_improved = fault.check == PlatformCheck.PCIE_LINK and (value or 0) > (fault.measured or 0)
    if value is not None and not has_improved:
        yield _limit_in_words(fault)
    elif "sound_hosts" in fault.conditions and not host.company(fault.layer, doubted=doubted).sound:
        yield WORDS["sound_hosts"]


def _reading(fault: Fault, host: HostView) -> float | None:
    value = reading_in(host.entry, fault)
    if value is not None:
        return value
    values = [each["measured"] for each in host.other_findings if _is_about(each, fault, fault.check)]
    return min(filter(None, values), default=None)


def _casts_doubt(finding: Record, fault: Fault) -> bool:
    """Return whether a warning says that the check could not look, or that it still saw the fault."""
    if fault.check in COUNTED_CHECKS and _is_about(finding, fault, FabricCheck.COUNTERS):
        return True
    if finding["status"] != "warn" or not _is_about(finding, fault, fault.check):
        return False
    return finding["measured"] is None or fault.check == LinkCheck.SOAK


def _is_its_pass(finding: Record, fault: Fault) -> bool:
    return finding["status"] == "pass" and _is_about(finding, fault, fault.check)


def _is_about(finding: Record, fault: Fault, check: str | None) -> bool:
    return finding["check"] == check and (fault.device is None or finding["device"] in (fault.device, None))


def _short_of(fault: Fault, conditions: Conditions) -> Iterator[str]:
    """Yield the fault's conditions that this run did not meet, ignoring those that its tool does not have."""
    for name, wanted in fault.conditions.items():
        now = conditions.get(name, wanted)
        is_short = now != wanted if isinstance(wanted, str) or isinstance(now, str) else now < wanted
        if is_short:
            yield _condition_in_words(name, wanted)


def _terms(fault: Fault) -> Iterator[str]:
    """Yield the words for what sets the fault's test apart from a plain run of its layer."""
    for name in ("collective", "size_bytes", "hosts", "soak_seconds"):
        if name in fault.conditions and (name == "soak_seconds" or fault.layer == "nccl"):
            yield _condition_in_words(name, fault.conditions[name])
    if fault.limit is not None and fault.check != LinkCheck.SOAK:
        yield _limit_in_words(fault)


def _condition_in_words(name: str, value: float | str) -> str:
    if isinstance(value, str):
        return "with the same command" if name == "command_sha256" else f"with the {name} {value}"
    return WORDS.get(name, f"with {name} at {{}}").format(size_text(int(value)) if name == "size_bytes" else value)


def _limit_in_words(fault: Fault) -> str:
    lead = "with a baseline that asks for" if fault.check == RunCheck.BASELINE else "against a limit of"
    return f"{lead} {fault.limit or 0:g}"
