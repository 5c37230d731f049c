"""Read a verify.json, if it may be acted on."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from .._core.checks.run import RunCheck
from .._core.inputs import InputError
from .._core.playbooks import playbook
from .._core.vocabulary import DISPOSITIONS, LAYERS
from .._verify.baseline import read_verify_report
from .._verify.clearing.found import faults_of
from .._verify.clearing.run_view import HostView, RunView

MAX_AGE_HOURS = 24
# A pipeline may verify on one machine and drain on another.
CLOCK_SKEW = timedelta(minutes=5)
VERIFY_AGAIN = f"Run {playbook('verify_gpu_nodes')} again."


def read_hosts(path: Path, *, now: datetime) -> dict[str, HostView]:
    where = f"The report {path}"
    report = read_verify_report(path, where=where)
    with refusing_damage(path):
        _require_finished(report, where)
        run = RunView(report)
        _require_fresh(now - run.period.ended, where)
        hosts = {name: run.host(name) for name in report["hosts"]}
        for host in hosts.values():
            _require_sound(host)
    return hosts


@contextlib.contextmanager
def refusing_damage(path: Path) -> Iterator[None]:
    """Turn an error in the block into one about a damaged report, whose figures are only read when they are needed."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise InputError(f"The report {path} is damaged: {error!r}.") from None


def _require_finished(report: Mapping[str, Any], where: str) -> None:
    stopped = any(each["check"] == RunCheck.RUN and each["status"] == "fail" for each in report["findings"])
    if stopped or not report["hosts"]:
        raise InputError(f"{where} is from a run that did not finish. {VERIFY_AGAIN}")
    if not any("disposition" in entry for entry in report["hosts"].values()):
        raise InputError(f"{where} is from a release that did not say which hosts are faulty. {VERIFY_AGAIN}")


def _require_fresh(age: timedelta, where: str) -> None:
    if age > timedelta(hours=MAX_AGE_HOURS):
        raise InputError(f"{where} is stale: it is more than {MAX_AGE_HOURS} hours old. {VERIFY_AGAIN}")
    if age < -CLOCK_SKEW:
        raise InputError(f"{where} is dated in the future. Set the clock right. {VERIFY_AGAIN}")


def _require_sound(host: HostView) -> None:
    disposition, faults = host.entry["disposition"], faults_of(host)
    if disposition not in DISPOSITIONS or any(fault.layer not in LAYERS for fault in faults):
        raise ValueError(f"{host.name} has an unknown disposition or layer")
    if disposition == "faulty" and not faults:
        raise ValueError(f"{host.name} is faulty, and no finding says why")
