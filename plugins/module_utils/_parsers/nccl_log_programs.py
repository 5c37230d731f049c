"""Pick out what frameworks, launchers, Slurm and the kernel print beside NCCL's own lines."""

from __future__ import annotations

import re
from collections import Counter
from enum import Enum, auto

from .launchers import RAY_REPEATS, rank_in, task_in, without_prefix
from .nccl_log_ending import EXCEPTION
from .nccl_log_events import Level, Origin, Sightings
from .nccl_log_ranks import RankReader
from .nccl_log_stacks import STACK_LINE

_LINES_TO_A_QUOTE = 20
_LINES_OF_A_SUMMARY = 2000
_MAX_EXCEPTION_CLASSES = 50
_MAX_TASKS_OF_A_HOST = 256

_NAME = r"[\w.-]{1,100}"
_DIGITS = re.compile(r"\d")
_STACK_FRAME = re.compile(r"frame #\d+: |    raise \w")
_RAY_ADDRESS = re.compile(r"pid=\d+, ip=([\da-fA-F.:]{2,45})\)")
# pdsh, DeepSpeed, Open MPI, kubectl and Docker Compose put a host's name in front in these ways.
_LABEL = re.compile(rf"(?:\[pod/|\[)?({_NAME})(?:: |:\d+\]|/| +\| )")
_KERNEL = re.compile(
    r"NVRM: (?:Xid|GPU .*fallen off|fallen off|API mismatch)|SXid \(|(?:cgroup out|Out) of memory: Kill"
    r"|amdgpu.*(?:GPU reset begin|uncorrectable hardware error)|mlx5_core .*(?:health compromised|Fatal error)"
    r"|AMD-Vi: Event logged \[IO_PAGE_FAULT|DMAR: \[DMA (?:Read|Write)"
)
_SYSLOG_HOST = re.compile(rf"({_NAME}) kernel: ")
_EXIT = re.compile(
    rf"srun: error: (?:(?:Node failure on|Task launch for .{{1,40}} failed on node) ({_NAME})"
    rf"|({_NAME}): tasks? [\d,-]+: )"
    r"|(?:slurmstepd\S*|srun): (?:error: |Job step aborted)|error: (?:\*\*\* (?:JOB|STEP) |Detected \d+ oom.kill)"
    rf"|process rank \d+ with PID \d+ on node ({_NAME}) exited on signal"
    rf"|(?<![\w.-])({_NAME}): rank \d+ (?:died from signal|exited with code [1-9])"
    r"|failed \(exitcode: -?\d+\)|terminated with signal SIG|died with <Signals"
    r"|exits with return code = -?\d"
    r"|Signal: (?:Bus error|Segmentation fault|Aborted)|Caught signal \d+ \(|Fatal Python error: "
    r"|(?:Bus error|Segmentation fault|Aborted) +\(core dumped\)|Received \S{1,20} death signal"
    r"|processes exited with non-zero status|[Rr]eason\"?: +\"?OOMKilled|terminate called after throwing"
)
_HEAP = re.compile(r"(?:free|malloc|realloc)\(\): (?:invalid|corrupted)|double free or corruption|corrupted size vs")
_SUMMARY_FIELD = re.compile(r"\b(time|host|rank|exitcode) +: (\S{1,100})")
_QUOTE = re.compile(r"Last error:(?:\\n)?|Last NCCL warning\(error\) log entry \(may be unrelated\)")
_DIAGNOSTIC = re.compile(rf"({_NAME}):\d+ NCCL DIAG \[INFO\] ")
_TASKS = re.compile(rf"srun: error: ({_NAME}): tasks? ([\d,-]{{1,200}}): ")
_RANGE = re.compile(r"(\d{1,6})(?:-(\d{1,6}))?")
_TEST_FAILURE = re.compile(rf"(?:(?<![\w.-])({_NAME}): )?(Test (?:NCCL|CUDA|HIP) failure)")
_FRAMEWORK = re.compile(
    r"(?:\[Rank \d+\] )?Watchdog caught collective|ProcessGroupNCCL's watchdog got stuck|Heartbeat monitor timed out"
    r"|Received a dump signal|Observed flight recorder dump signal"
    r"|NCCL (?:[Ee]rror(?: in|:| \d)|communicator was aborted|operations have failed|operation .{1,200} failed)"
    r"|nccl[A-Z][A-Za-z]+(?:(?:Error|Usage|Argument):| failed: )|\[\d+\] is setting up NCCL communicator"
    r"|(?:CUDA|HIP|Cuda) (?:(?:driver )?error|failure|out of memory|unknown error|initialization:)"
    r"|CUBLAS_STATUS_ALLOC_FAILED|No (?:CUDA|HIP) GPUs are available|NVIDIA driver on your system|Found no NVIDIA"
    r"|Unexpected error from (?:cuda|hip)GetDeviceCount|Failed to initialize NVML|Memory access fault by GPU"
    r"|\[c10d\]|The (?:client|server) socket|Dist(?:Store|Network|Backend)Error|Rendezvous\w+Error"
    r"|Gloo connectFullMesh|Unable to resolve hostname|gloo/(?:gloo/)?transport|failed to pass monitoredBarrier"
    r"|Detected mismatch between collectives|DDP expects same model|Expected to have finished reduction"
    r"|RLIMIT_MEMLOCK is|FI_EFA_FORK_SAFE=1|Out of bounds values : \d+ FAILED"
    r"|HW Exception by GPU|aborting with error ?: HSA_STATUS_ERROR"
    r"|error while loading shared libraries|(?<=:cq:)\w{1,60}\(\):\d+<warn> .*err: "
    r"|UCX +ERROR|An error occurred in MPI_|unable to complete a TCP connection|Open MPI failed to TCP connect"
    r"|received unexpected process id|unable to reliably start one or more daemons"
)
_WARNING = re.compile(r"(?i:warn)|\[W[ \d]|\bW\d{4} ")
# Programs log these and go on: PyTorch's store, TensorFlow with its GPUs hidden, and a search for a batch size.
_SURVIVED = re.compile(r"\[c10d\]|[Ff]ailed call to cuInit|\b(?:INFO|DEBUG)\b.{0,200} out of memory")


class Outcome(Enum):
    """What a line was, and so what another is worth that differs from it only in digits."""

    NOTHING = auto()
    MESSAGE = auto()  # Many ranks print the same.
    OTHER = auto()  # Its numbers matter, or it announces more lines.


class ProgramReader:
    def __init__(self, sightings: Sightings, ranks: RankReader) -> None:
        self._sightings = sightings
        self._ranks = ranks
        # How many of the next lines matter, whatever they hold.
        self.lines_wanted = 0
        # Where srun says that its tasks ran.
        self.hosts_by_task: dict[int, str] = {}
        # Ranks write at the same time, so each one's "Last error:" waits for that rank's next line.
        self._awaiting_quote: Counter[Origin] = Counter()
        # What a logger had put in front of it, and will put in front of the next line too.
        self._quote_prefix = ""
        # The fields so far of an entry in torchrun's closing summary. None outside one.
        self._entry: dict[str, str] | None = None
        self._is_root_cause = False
        self._exception_classes: set[str] = set()
        # The last exception whose line names no rank. torchrun's summary may tell whose it was.
        self._unclaimed: str | None = None
        # glibc's message names no host. The report of the abort that follows it does.
        self._heap_message: str | None = None

    def read(self, line: str) -> Outcome:
        if _STACK_FRAME.search(line):
            return Outcome.NOTHING
        origin = origin_of(line)
        if "Root Cause (first observed" in line or line.rstrip().endswith("Failures:"):
            self._entry = {}
            self._is_root_cause = "Root Cause" in line
            self.lines_wanted = _LINES_OF_A_SUMMARY
        elif diagnostic := _DIAGNOSTIC.search(line):
            text = line[diagnostic.end() :]
            # Their numbers tell them apart.
            self._sightings.add(Origin(label=diagnostic[1]), "DIAG", head="", text=text, kind=text[:160])
        elif kernel := _KERNEL.search(line):
            self._read_kernel(line, kernel.start(), origin)
        elif ending := _EXIT.search(line):
            self._read_exit(line, ending, origin)
        elif heap := _HEAP.search(line):
            self._heap_message = line[heap.start() :]
            self._add(origin, "EXIT", line, heap.start())
        elif line.startswith("NCCL WARN "):
            # People paste such a line without the host in front.
            self._add(origin, "WARN", line, len("NCCL WARN "))
        elif quote := _QUOTE.search(line):
            self._read_framework(line[: quote.start()], origin)
            self._read_quote(line, quote, origin)
        else:
            return self._read_framework(line, origin)
        return Outcome.OTHER

    def read_continuation(self, line: str) -> bool:
        """Read one of the `lines_wanted`, and return whether there is nothing more to read in it."""
        self.lines_wanted -= 1
        origin = origin_of(line)
        if origin not in self._awaiting_quote:
            # NCCL's message can begin like a label, as in "socketProgress: Connection closed".
            origin = origin._replace(label=None)
        is_quote = False
        if origin in self._awaiting_quote and not _QUOTE.search(line):
            self._awaiting_quote -= Counter([origin])
            is_quote = not EXCEPTION.search(line) and not _EXIT.search(line)
        if is_quote:
            self._sightings.add(origin, "QUOTE", head="", text=self._quoted_text(line, origin))
        if self._entry is not None:
            self._read_summary(line, self._entry)
        if not self.lines_wanted or not (self._awaiting_quote or self._entry is not None):
            self.lines_wanted = 0
            self._awaiting_quote.clear()
            self._entry = None
        return is_quote

    def _quoted_text(self, line: str, origin: Origin) -> str:
        text = without_prefix(line)
        length = len(self._quote_prefix)
        if _DIGITS.sub("", text[:length]) == _DIGITS.sub("", self._quote_prefix):
            return text[length:]
        return without_prefix(text.removeprefix(f"{origin.label}: "))

    def _read_summary(self, line: str, entry: dict[str, str]) -> None:
        field = _SUMMARY_FIELD.search(line)
        if not field:
            return
        entry[field[1]] = field[2]
        if field[1] != "exitcode":
            return
        host = entry.get("host", "").partition(".")[0]
        origin = Origin()
        if host != "localhost" and re.fullmatch(_NAME, host) and re.fullmatch(r"[0-9]{1,9}", entry.get("rank", "")):
            origin = Origin(host=host, rank=int(entry["rank"]))
            self._ranks.note_host(rank=int(entry["rank"]), host=host)
        if self._is_root_cause:
            if self._unclaimed and field[2] == "1":
                self._sightings.add(origin, "UNCAUGHT", head=entry.get("time", ""), text=self._unclaimed)
            self._unclaimed = None
            self._sightings.add(origin, "EXIT", head=entry.get("time", ""), text=f"exitcode: {field[2]}")
            self._entry = None

    def _read_exit(self, line: str, ending: re.Match[str], origin: Origin) -> None:
        origin = Origin(host=ending[1] or ending[2] or ending[3] or ending[4] or origin.host, label=origin.label)
        if tasks := _TASKS.search(line):
            for first, last in _RANGE.findall(tasks[2]):
                numbers = range(int(first), int(last or first) + 1)[:_MAX_TASKS_OF_A_HOST]
                self.hosts_by_task.update(dict.fromkeys(numbers, tasks[1]))
        if self._heap_message and "Aborted" in line:
            self._sightings.add(origin, "EXIT", head="", text=self._heap_message)
            self._heap_message = None
        self._add(origin, "EXIT", line, ending.start())

    def _read_kernel(self, line: str, start: int, origin: Origin) -> None:
        syslog = _SYSLOG_HOST.search(line, 0, start)
        origin = Origin(host=syslog[1] if syslog else None, label=origin.label)
        # An Xid's address and number tell it from another, and its later fields do not.
        kind = line[start:].partition(",")[0][:50] if "Xid (" in line else None
        self._sightings.add(origin, "KERNEL", head=line[:start], text=line[start:], kind=kind)

    def _read_framework(self, line: str, origin: Origin) -> Outcome:
        if test := _TEST_FAILURE.search(line):
            self._add(Origin(host=test[1], rank=origin.rank), "ERROR", line, test.start(2))
            return Outcome.MESSAGE
        if stack := STACK_LINE.search(line):
            self._add(origin, "STACK", line, stack.start())
            return Outcome.MESSAGE
        message = _FRAMEWORK.search(line)
        exception = EXCEPTION.search(line)
        if exception and "ChildFailedError" not in line and not _WARNING.search(line, 0, exception.start()):
            self._unclaimed = line[exception.start() :] if origin.rank is None else None
        # PyTorch puts the rank in front of a traceback only when nothing caught the exception.
        if exception and line.endswith(f"[rank{origin.rank}]: ", 0, exception.start()):
            self._add(origin, "UNCAUGHT", line, exception.start())
        elif message:
            start = min(message.start(), exception.start()) if exception else message.start()
            is_note = _WARNING.search(line, 0, start) or (not exception and _SURVIVED.search(line))
            self._add(origin, "NOTE" if is_note else "ERROR", line, start)
        elif exception and not _WARNING.search(line, 0, exception.start()):
            self._read_exception(line, exception, origin)
        else:
            return Outcome.NOTHING
        return Outcome.MESSAGE

    def _read_exception(self, line: str, exception: re.Match[str], origin: Origin) -> None:
        """Note an exception. A healthy job can print any number of them, so only one of each class is kept."""
        name = exception.group()
        if len(self._exception_classes) < _MAX_EXCEPTION_CLASSES:
            self._exception_classes.add(name)
        if name in self._exception_classes:
            start = exception.start()
            self._sightings.add(origin, "EXCEPTION", head=line[:start], text=line[start:], kind=name)

    def _read_quote(self, line: str, quote: re.Match[str], origin: Origin) -> None:
        start = quote.end()
        if RAY_REPEATS.sub("", line[start:]).strip():
            self._sightings.add(origin, "QUOTE", head=line[:start], text=line[start:].strip(" '"))
        else:
            self._awaiting_quote[origin] += 1
            self._quote_prefix = without_prefix(line[: quote.start()])
            self.lines_wanted = max(self.lines_wanted, _LINES_TO_A_QUOTE)

    def _add(self, origin: Origin, level: Level, line: str, start: int) -> None:
        self._sightings.add(origin, level, head=line[:start], text=line[start:])


def origin_of(line: str) -> Origin:
    address = _RAY_ADDRESS.search(line)
    label = _LABEL.match(line if line.startswith("[pod/") else without_prefix(line))
    return Origin(
        host=address[1] if address else None,
        label=label[1] if label else None,
        rank=rank_in(line),
        task=task_in(line),
    )
