"""Run NVIDIA's own diagnostic where it is installed. Only errors that we know to be a GPU's make a host faulty."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from .....module_utils._model.gpu_vendors import NVIDIA
from .....module_utils._model.jobs import Command, Output
from .....module_utils._parsers.dcgm import DcgmError, DcgmReport, DcgmResult
from ...._core import subjects
from ...._core.checks.gpu_compute import ComputeCheck
from ...._core.evidence import DEVICE, UNKNOWN, UNPROVEN
from ...._core.findings import Finding
from ...._core.records import load
from ...._core.words import counted, in_order, listing
from ...fleet import Host
from ...run.session import Session, trouble_with
from .record import sentences
from .untested import LAYER

TOOL = "dcgmi"
NOT_FOR_TENANTS = "DCGM is not installed, or the node has GPUs of other jobs, which its service would load too."
# This is the lowest level that multiplies and draws full power. Level 4 adds up to two hours of what the soak has done.
LEVEL = 3
EXPECTED_SECONDS, DEADLINE_SECONDS = 900, 3600
# From dcgm_errors.h: double-bit errors, retired pages and remaps, wrong values, and a GPU that is off the bus.
GPU_FAULTS = frozenset((4, 6, 7, 8, 52, 57, 58, 79, 80, 81, 83, 84, 85, 103, 106, 111, 118, 120, 132))
# DCGM's severity and category for an error that is about a setting.
SETTING_SEVERITY, SETTING_CATEGORY = 5, 3
# A blocked driver, a graphics process, the environment and persistence mode.
SETTINGS = frozenset((23, 25, 28, 29))
# Old versions give no numbers, so these tests are known by how their names begin.
SETTING_TESTS = ("Blacklist", "Denylist", "Permissions", "Persistence", "Environment", "Graphics")
# DCGM's categories for a missed figure and for hardware.
SUSPICIOUS_CATEGORIES = frozenset((1, 2, *range(9, 16)))


def applies(session: Session) -> bool:
    return session.options.scope.is_acceptance and LAYER in session.options.layers


def hosts_with_it(session: Session) -> list[Host]:
    return [host for host in _nvidia_hosts(session) if _can_run(host)] if applies(session) else []


def verify(session: Session) -> None:
    if not applies(session):
        return
    session.start_layer(LAYER)
    if lacking := [host.name for host in _nvidia_hosts(session) if not _can_run(host)]:
        finding = Finding(
            check=ComputeCheck.DCGM,
            status="skipped",
            subject=subjects.host_or_group(lacking),
            summary="DCGM is not installed." if not session.fleet.is_tenants else NOT_FOR_TENANTS,
            not_covered="DCGM's diagnostic",
        )
        session.ledger.add(LAYER, [finding])
    if not (hosts := session.idle_hosts(hosts_with_it(session))):
        return
    session.start_round(f"DCGM's diagnostic on {counted(len(hosts), 'host')}")
    started_at = session.clock()
    arguments = ["diag", "-r", str(LEVEL), "-j"]
    commands = [Command(host.name, TOOL, arguments, DEADLINE_SECONDS, parser="dcgm") for host in hosts]
    for host, command, output in zip(hosts, commands, session.ask(commands)):
        if not session.is_absent(host.name):
            shown = [session.command_text(command)]
            session.ledger.add(LAYER, (replace(each, commands=shown) for each in _findings(host, command, output)))
    session.ledger.coverage[LAYER] |= {"dcgm_level": LEVEL, "dcgm_seconds": round(session.clock() - started_at, 1)}


def _nvidia_hosts(session: Session) -> list[Host]:
    return [host for host in session.hosts if host.gpu.gpus and host.gpu.vendor is NVIDIA and not host.has_mig]


def _findings(host: Host, command: Command, output: Output) -> Iterator[Finding]:
    """Yield the findings in DCGM's report.

    Its exit status is 226 for a setting and a fault alike, so it is no guide.
    """
    report = load(DcgmReport, output.parsed) if output.parsed else DcgmReport()
    by_gpu: dict[str | None, list[DcgmResult]] = defaultdict(list)
    for result in report.results:
        by_gpu[_address(host, report, result.gpu)].append(result)
    has_culprit = any(map(_is_gpu_fault, report.results))
    findings = [_finding(host, address, own, has_culprit=has_culprit) for address, own in by_gpu.items()]
    yield from findings
    is_unexplained = output.code != 0 and all(each.status == "pass" for each in report.results)
    if report.runtime_error or not report.results or is_unexplained:
        cause = report.runtime_error or trouble_with(command, output) or "it ran no test"
        yield Finding(
            check=ComputeCheck.DCGM,
            status="fail",
            subject=subjects.Host(host.name),
            summary=f"DCGM's diagnostic did not finish: {cause.rstrip('.')}.",
            remedy="Start its service, nvidia-dcgm, and see that no other diagnostic runs.",
            not_covered="DCGM's diagnostic",
        )


def _can_run(host: Host) -> bool:
    return TOOL in host.tools and not host.is_partial


def _address(host: Host, report: DcgmReport, number: int | None) -> str | None:
    """Return a GPU's PCI address, found by its serial number or else by DCGM's number, which is nvidia-smi's."""
    if serial := report.serials.get(str(number)):
        # Two GPUs of one board share a serial number.
        matching = [gpu.address for gpu in host.seen.driver.gpus if gpu.serial == serial]
        if len(matching) == 1:
            return matching[0]
    return next((gpu.pci.address for gpu in host.gpu.gpus if host.gpu.index_of(gpu) == number), None)


def _finding(host: Host, address: str | None, results: Sequence[DcgmResult], *, has_culprit: bool) -> Finding:
    """Return the finding for one GPU, or for the host's own results.

    `has_culprit` says that some GPU of the host has a known fault.
    """
    passed = [each.test for each in results if each.status == "pass"]
    troubles = [each for each in results if each.status not in ("pass", "skip")]
    skipped = in_order(each.test for each in results if each.status == "skip")
    subject = subjects.gpu_or_host(host.name, address)
    finding = Finding(
        check=ComputeCheck.DCGM, status="pass", subject=subject, summary=f"DCGM passed {listing(passed)}."
    )
    if not troubles and not skipped:
        return finding

    status = host.gpu_status.get(address or "")
    summary = sentences(
        *map(_in_words, troubles),
        f"DCGM skipped {listing(skipped)}." if skipped else "",
        f"Its serial number is {status.serial}." if status and status.serial and troubles else "",
    )
    finding = replace(finding, status="warn", summary=summary, not_covered="some of DCGM's tests" if skipped else None)
    failures = [each for each in troubles if each.status != "warn" and not _is_setting(each)]
    if any(map(_is_gpu_fault, troubles)):
        remedy = "Reset the GPU and run the command again. If it recurs, have the GPU replaced."
        return replace(finding, status="fail", remedy=remedy, evidence=DEVICE)
    if any(map(_is_setting, troubles)) and not failures:
        remedy = "Change that setting, which is no fault of the hardware. DCGM may skip other tests because of it."
        return replace(finding, remedy=remedy, fault_kind="configuration", evidence=UNPROVEN)
    # One bad GPU can fail the others of its group, which then have no error of their own.
    if not failures or (has_culprit and not any(each.errors for each in failures)):
        return replace(finding, remedy="Run the command there, and read why.")
    is_suspicious = any(error.category in SUSPICIOUS_CATEGORIES for each in failures for error in each.errors)
    remedy = "Run the command again. Some versions of DCGM fail healthy GPUs, so try the newest."
    return replace(finding, status="fail", remedy=remedy, evidence=UNPROVEN if is_suspicious else UNKNOWN)


def _is_gpu_fault(result: DcgmResult) -> bool:
    return result.status == "fail" and any(error.number in GPU_FAULTS for error in result.errors)


def _is_setting(result: DcgmResult) -> bool:
    numbered = [error for error in result.errors if error.number is not None]
    return all(map(_is_about_a_setting, numbered)) if numbered else result.test.startswith(SETTING_TESTS)


def _is_about_a_setting(error: DcgmError) -> bool:
    return error.severity == SETTING_SEVERITY or error.category == SETTING_CATEGORY or error.number in SETTINGS


def _in_words(result: DcgmResult) -> str:
    causes = " ".join(dict.fromkeys(error.text for error in result.errors))[:600].rstrip(".")
    return f"DCGM's test {result.test} says {result.status}{f': {causes}' if causes else ''}."
