"""Our mark on a node that we took out. The scheduler stores it as text, so it outlasts any folder of reports."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone

from ...module_utils._parsers.json_values import SHAPE_ERRORS
from .._core.vocabulary import LAYERS
from .._verify.clearing.fault import Fault, joined, layers_of, stored_fault
from .._verify.clearing.machine import Machine, stored_machine

TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"
MAX_SUMMARY_CHARACTERS = 200
# The first holds had no record after the sentence.
REASON = re.compile(
    r"gpufabric: (?P<summary>.*) \(failed (?P<layers>[a-z_,]+) at (?P<time>\S+)\)(?: (?P<record>\{\S+))?"
)


@dataclass(frozen=True, kw_only=True)
class Hold:
    # The parts and their checks, for people.
    summary: str
    # Each of these faults must be cleared before the node returns.
    faults: Sequence[Fault]
    # When the last run ended in which the node was faulty.
    time: datetime
    machine: Machine

    @property
    def sentence(self) -> str:
        """Return the hold for people to read. The part comes early, because `sinfo -R` shows only 20 characters."""
        return f"gpufabric: {self.summary} (failed {','.join(layers_of(self.faults))} at {time_text(self.time)})"

    @property
    def reason(self) -> str:
        record = {"faults": [fault.as_stored() for fault in self.faults], "machine": self.machine.as_stored()}
        # Slurm may break a line at any space.
        return f"{self.sentence} " + json.dumps(record, separators=(",", ":")).replace(" ", r"\u0020")


def new_hold(faults: Iterable[Fault], *, time: datetime, machine: Machine) -> Hold:
    """Return a hold for these faults. Part names come from a node, so its summary is cut to one short, plain line."""
    faults = joined(faults)
    summary = " ".join(re.findall(r"[!-~]+", ", ".join(dict.fromkeys(fault.label for fault in faults))))
    if len(summary) > MAX_SUMMARY_CHARACTERS:
        summary = summary[:MAX_SUMMARY_CHARACTERS] + "..."
    return Hold(summary=summary, faults=faults, time=time.replace(microsecond=0), machine=machine)


def parse_hold(reason: str) -> Hold | None:
    """Read a hold, or return None for text that we did not write. Whoever edits a reason takes the node over."""
    found = REASON.fullmatch(reason)
    time = parse_time(found["time"]) if found else None
    if not (found and time):
        return None
    named = found["layers"].split(",")
    faults, machine = [Fault(layer=layer) for layer in LAYERS if layer in named], Machine()
    if found["record"]:
        try:
            record = json.loads(found["record"])
            faults, machine = list(map(stored_fault, record["faults"])), stored_machine(record["machine"])
        except SHAPE_ERRORS:
            return None
    if set(layers_of(faults)) != set(named):
        return None
    return Hold(summary=found["summary"], faults=faults, time=time, machine=machine)


def time_text(time: datetime, time_format: str = TIME_FORMAT) -> str:
    return time.astimezone(timezone.utc).strftime(time_format)


def parse_time(text: str, time_format: str = TIME_FORMAT) -> datetime | None:
    try:
        return datetime.strptime(text, time_format).replace(tzinfo=timezone.utc)
    except ValueError:
        return None
