"""Judge how a file ends, whoever printed its lines: by their severity, and by what follows them."""

from __future__ import annotations

import re
from collections import deque
from enum import IntEnum
from typing import NamedTuple

from .launchers import MAX_LINE, without_prefix

_TAIL = 2**18
_LINES_OF_CONTEXT = 2
EXCEPTION = re.compile(r"(?<![\w.])[A-Za-z_][\w.]{1,100}(?:Error|Exception|Usage)(?:\(\w+\): |: |$)")
# This stands for the line with which NCCL ends a start-up. Every rank was alive then.
STARTED = "NCCL INFO Init COMPLETE"


class Severity(IntEnum):
    """How grave a line is. The value is how much work must follow the line to show that the job outlived it."""

    # The line has no severity, and only speaks of a failure.
    WORDS = 3
    ERROR = 8
    TRACEBACK = 40
    FATAL = 120


# What a line counts for as work. Any other line that is no part of an error counts for 1.
_STEP = Severity.TRACEBACK
# A progress bar is drawn once more as its program dies.
_BAR = 6
# Another rank may print one more step after the first has died, but not two.
_STEPS_TO_OUTLIVE = 2
_PROGRESS = re.compile(
    r"(?i)\b(?:(?:global_)?step|iter(?:ation)?|epoch)\b['\"]?[ :=#\[]{1,12}\d+|\bloss\b['\"]?[ :=]{1,4}\d[\d.]*"
    r"|(?<![\d.])[1-9][\d.]* ?(?:tokens?|samples|images)/s|\"POST \S+ HTTP/[\d.]+\" 200|(?:Decode|Prefill) batch.*"
)
# Every match of that pattern holds one of these, which are many times quicker to look for.
_PROGRESS_WORDS = ("step", "iter", "epoch", "loss", "/s", "post ", " batch")
_PROGRESS_BAR = re.compile(r"\d ?(?:it/s|s/it)")
_FINISHED = re.compile(
    r"(?i)# Avg bus bandwidth|\btraining (?:is |has )?(?:finished|complete|done)|\bfinished training|shutting down"
    r"|(?:completed|finished) successfully|^OK$"
)
_EXIT = re.compile(
    r"(?i:\bexit(?:ed|ing|s)?[ _]?(?:with )?(?:non-zero )?(?:exit |return |error )?(?:code|status)"
    r"|\breturn ?code)\"?[ =:(]{1,4}-?[1-9]"
    r"|(?i:\b(?:died|killed|terminated|exited|exiting) (?:from|by|with|on|due to) signal)|died unexpectedly"
    r"|\bSIG(?:QUIT|SEGV|ABRT|BUS|ILL|FPE|KILL) received|(?i:\breceived (?:signal )?sig(?:quit|segv|abrt|bus|ill|fpe))"
    r"|(?:^|: line \d+: +\d+ )(?:Killed|Terminated|Aborted|Segmentation fault|Bus error|Illegal instruction)(?:$|  )"
    r"|MPI_ABORT was invoked|MPI_Abort\(|=>> PBS: job killed|TERM_[A-Z]+: job killed|\bKeyboardInterrupt$"
    r"|\(core dumped\)|terminate called|BAD TERMINATION|\*\*\* SIGTERM received|make.{0,5}: \*\*\* .*Error [1-9]"
)
_FATAL = re.compile(
    r"\b(?<!NON-)(?:FATAL|CRITICAL|PANIC)\b|(?:^|[\]:] )(?:[Ff]atal(?: error)?|panic)[:!]|\bF\d{4} \d\d:| F \S+:\d+\]"
    r"|panicked at|Check failed: |Assertion .{0,300}failed|will now abort|\b[Aa]borting\b|unexpectedly failed"
    r"|(?<![Nn]o )(?i:\b(?:unhandled|uncaught) exception)"
)
_ERROR = re.compile(
    r"\bERROR\b(?![\"']?[=,])|\bE\d{4} \d\d:|\[E\d*[ \]]|(?:^|[\]:] |\[)[Ee]rror[:!\]]|level=error"
    r"|\"(?:level|severity)\": ?\"(?i:error)|\bFAILED\b"
)
_FAILURE_WORDS = re.compile(
    r"(?i)\b(?:failed|failure|died|crashed|killed|aborted|timed out|count exceeded|with errors?|out of memory)\b"
    r"|_ERROR_|\bloss (?:is|became) nan\b"
)
# These match counts of zero failures, and a model's own error figures.
_NO_FAILURE = re.compile(
    r"(?i)\b(?:0|no|without) (?:\w+ )?(?:fail|error)|\b(?:fail|error)\w*\W{0,3}[ :=]+(?:0\b|false|none)"
    r"|error(?: rate)?:? +\d+\.\d[\d.e+%-]*$"
)
_TRACEBACK = "Traceback (most recent call last)"
# Python goes on after these, or was leaving anyway.
_NOT_FATAL = re.compile(r"Exception ignored|Exception in thread|Error in atexit|--- Logging error")
_MILD = re.compile(r"\b(?:WARN(?:ING)?|DEBUG)\b|\w*Warning: |\[W[ \d]|\bW\d{4} ")
_FRAME = re.compile(r"frame #\d+|File \".*\", line \d|^\s*(?:[\^~]+$|@ +0x|\[ ?\d+\] )|^\s*wandb:|^\W*$")
# Programs log these as errors and go on: PyTorch's store, TensorFlow with its GPUs hidden or its plugins twice.
_NOISE = re.compile(r"\[c10d\]|[Ff]ailed call to cuInit|Unable to register cu\w+ factory|destroy_process_group")


class Alarm(NamedTuple):
    # The line as it was printed, with its launcher's prefix.
    line: str
    severity: Severity
    is_exit: bool
    # Its place among the file's last lines.
    at: int


class FileEnding(NamedTuple):
    # The lines that the job did not outlive, in the order of the file.
    alarms: list[Alarm]
    # The lines just before the first of them.
    context: list[str]
    # All that follows the job's last steps of work. None if the end of the file shows no such steps.
    after_work: str | None


class Tail:
    """The end of a file, without NCCL's own lines."""

    def __init__(self) -> None:
        self._blocks: deque[str] = deque()
        self._size = 0

    def add(self, text: str) -> None:
        self._blocks.append(text[-_TAIL:])
        self._size += len(self._blocks[-1]) + 1
        while self._size - len(self._blocks[0]) > _TAIL:
            self._size -= len(self._blocks.popleft()) + 1

    def ending(self) -> FileEnding:
        lines = [line[-MAX_LINE:] for line in "\n".join(self._blocks).split("\n") if line.strip()]
        alarms = _last_alarms(lines)
        context = []
        if alarms:
            before = [without_prefix(line).strip() for line in lines[: alarms[0].at][-50:]]
            context = [line for line in before if line != STARTED and not _FRAME.search(line)][-_LINES_OF_CONTEXT:]
        return FileEnding(alarms, context, _after_work(lines))


def _last_alarms(lines: list[str]) -> list[Alarm]:
    """Return the alarming lines at a file's end that the job did not outlive.

    The file is read backwards, until so much work follows that no earlier line can have ended the job.
    """
    alarms: list[Alarm] = []
    work = 0
    for at in reversed(range(len(lines))):
        text = without_prefix(lines[at])
        severity = _severity(text, lines, at)
        if severity and work < severity:
            is_exit = bool(_EXIT.search(text)) and not EXCEPTION.search(text)
            alarms.append(Alarm(lines[at], severity, is_exit, at))
            work = 0
        elif _FINISHED.search(text) and not severity:
            # What a job logs as it cleans up is not its failure.
            alarms = alarms if any(alarm.severity > Severity.ERROR for alarm in alarms) else []
            work += 1
        elif not severity:
            work += _work(text)
        if work >= Severity.FATAL:
            break
    # Mere words count only where no line has a severity, or as the context of one that has.
    severe = [alarm for alarm in alarms if alarm.severity > Severity.WORDS and not alarm.is_exit]
    return [alarm for alarm in reversed(alarms) if alarm.severity > Severity.WORDS or not severe]


def _severity(text: str, lines: list[str], at: int) -> Severity | None:
    if _NOISE.search(text) or _FRAME.search(text) or text.startswith("    "):
        return None
    if _EXIT.search(text) and not EXCEPTION.search(text):
        return Severity.ERROR if _MILD.search(text) else Severity.FATAL
    if _MILD.search(text):
        return None
    if _FATAL.search(text):
        return Severity.FATAL
    if _NO_FAILURE.search(text) and _traceback_before(lines, at) is None:
        return None
    if exception := EXCEPTION.search(text):
        heading = _traceback_before(lines, at)
        if heading is not None:
            return None if heading and _NOT_FATAL.search(lines[heading - 1]) else Severity.TRACEBACK
        if not exception.start() or text.endswith(": ", 0, exception.start()):
            return Severity.ERROR
    if _ERROR.search(text):
        return Severity.ERROR
    return Severity.WORDS if _FAILURE_WORDS.search(text) and not re.search(r"\bINFO\b", text) else None


def _traceback_before(lines: list[str], at: int) -> int | None:
    """Return the index of the heading of the traceback that this line closes, or None if it closes none."""
    if not any('File "' in line for line in lines[max(0, at - 8) : at]):
        return None
    earlier = range(at - 1, max(-1, at - 400), -1)
    return next((each for each in earlier if _TRACEBACK in lines[each]), at)


def _work(text: str) -> int:
    if _FRAME.search(text) or _TRACEBACK in text or text.startswith("    "):
        return 0
    if _PROGRESS_BAR.search(text):
        return _BAR
    return _STEP if text == STARTED or _step_in(text) else 1


def _step_in(line: str) -> str | None:
    """Return the words with which the line reports a step of work, such as "step 12"."""
    folded = line.casefold()
    if not any(word in folded for word in _PROGRESS_WORDS):
        return None
    step = _PROGRESS.search(line)
    return step.group() if step else None


def _after_work(lines: list[str]) -> str | None:
    steps = set()
    for at in reversed(range(len(lines))):
        step = _step_in(lines[at])
        if not step or step in steps or _ERROR.search(lines[at]) or EXCEPTION.search(lines[at]):
            continue
        text = without_prefix(lines[at])
        if _work(text):
            steps.add(step)
        if len(steps) == _STEPS_TO_OUTLIVE:
            return "\n".join(lines[at:])
    return None
