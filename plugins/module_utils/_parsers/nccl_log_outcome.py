"""Apply each file's ending to its errors: which of them the job outlived, and which line it ended on."""

from __future__ import annotations

from .launchers import without_prefix
from .nccl_log_ending import EXCEPTION, Alarm, Severity, Tail
from .nccl_log_events import BadEnding, Sighting, Sightings
from .nccl_log_origins import Origins
from .nccl_log_programs import origin_of
from .output import printable

_MAX_ENDINGS = 1000
_MAX_EXCEPTIONS = 5
_MAX_QUOTE = 300
# This much of a line is enough to find it again.
_KEY_LENGTH = 80


class Endings:
    def __init__(self, sightings: Sightings) -> None:
        self.tail = Tail()
        # These are indexes into the sightings.
        self.outlived: set[int] = set()
        self._sightings = sightings
        self._start_of_file = 0
        self._bad: list[tuple[Alarm, list[str], str | None]] = []

    def end_file(self) -> None:
        ending = self.tail.ending()
        self.tail = Tail()
        if ending.after_work is not None:
            self._mark_outlived(ending.after_work)
        if ending.alarms:
            self._note_alarms(ending.alarms)
            if len(self._bad) < _MAX_ENDINGS:
                self._bad.append((ending.alarms[0], ending.context, self._sightings.file))
        self._start_of_file = len(self._sightings.kept)

    def finished(self, origins: Origins) -> list[BadEnding]:
        endings = []
        for alarm, context, file in self._bad:
            origin = origin_of(alarm.line)
            text = _quotable(without_prefix(alarm.line))
            sighting = Sighting(origin, file, "EXIT" if alarm.is_exit else "ERROR", text, None, None, None)
            ending = BadEnding(
                text=text,
                context=[_quotable(line) for line in context],
                is_grave=alarm.severity > Severity.ERROR and not alarm.is_exit,
                host=origins.host_of(sighting),
                rank=origin.rank,
                file=file,
            )
            endings.append(ending)
        return endings

    def _mark_outlived(self, after_work: str) -> None:
        kept = self._sightings.kept
        for at in reversed(range(self._start_of_file, len(kept))):
            if kept[at].text[:_KEY_LENGTH] in after_work:
                continue
            if kept[at].level == "EXIT":
                # A process ended here, so the work that follows is another's.
                return
            if kept[at].level in ("EXCEPTION", "ERROR", "STACK"):
                self.outlived.add(at)

    def _note_alarms(self, alarms: list[Alarm]) -> None:
        """Add a file's last exceptions and its exit to the sightings.

        The sightings may lack them, as repeats of lines that the job outlived or as words that nobody knows.
        """
        for alarm in [each for each in alarms if each.severity is Severity.TRACEBACK][:_MAX_EXCEPTIONS]:
            exception = EXCEPTION.search(alarm.line)
            if exception and "ChildFailedError" not in alarm.line:
                head, text = alarm.line[: exception.start()], alarm.line[exception.start() :]
                self._sightings.add(origin_of(alarm.line), "EXCEPTION", head=head, text=text, kind=f"last {text[:40]}")
        has_exit = any(each.level == "EXIT" for each in self._sightings.kept[self._start_of_file :])
        first_exit = next((alarm for alarm in alarms if alarm.is_exit), None)
        if first_exit and not has_exit:
            self._sightings.add(origin_of(first_exit.line), "EXIT", head="", text=without_prefix(first_exit.line))


def _quotable(line: str) -> str:
    return printable(line.strip()[:_MAX_QUOTE])
