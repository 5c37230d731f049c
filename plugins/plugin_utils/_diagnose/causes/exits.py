"""What Slurm, torchrun and mpirun say about processes that ended."""

from __future__ import annotations

from ..._core.checks.logs import LogCheck
from .cause import ENLARGE_SHM, TURN_LOGGING_ON, Blame, Cause, Depth

_HEAP = r"\(\): (?:invalid|corrupted)|double free or|^corrupted "


def _signal(number: int, name: str, description: str) -> str:
    """Return a pattern for a death by this signal, in the words of each launcher."""
    code = rf"(?:[Cc]ode|status)\"?[ =:(]{{1,4}}(?:-{number}|{128 + number})\b"
    return rf"{code}|(?:from|on|by) signal {number}\b|[Ss]ignals?.{name}|{description}"


KILLED = Cause(
    check=LogCheck.RANK_STOPPED,
    depth=Depth.KILLED,
    pattern=_signal(9, "SIGKILL", "Killed"),
    summary="A rank was killed with SIGKILL, and the log does not say by whom.",
    remedy="The kernel does that when memory runs out: the host's dmesg then has `Killed process`, or the pod's status "
    "OOMKilled. A launcher or a server does it after another of its processes has failed: that one's error then comes "
    "first. A scheduler does it at a limit: its record of the job then says so.",
)
CANCELLED = Cause(
    check=LogCheck.JOB_STOPPED,
    depth=Depth.ECHO,
    pattern=r"CANCELLED AT|Job step aborted|death signal",
    summary="The job was cancelled, by a user or because one of its tasks had failed.",
    remedy="If nobody cancelled it, read the output of the task that ended first.",
    blame=Blame.NOBODY,
)
CAUSES = (
    Cause(
        check=LogCheck.NODE_FAILURE,
        depth=Depth.DEVICE,
        pattern=r"Node failure on|DUE TO NODE FAILURE",
        summary="Slurm lost a node of the job: it crashed, rebooted or fell off the network.",
        remedy="Read slurmctld's log, and that node's console and kernel log from before its last boot.",
        layer="platform",
    ),
    Cause(
        check=LogCheck.JOB_LAUNCH,
        depth=Depth.CRASH,
        pattern=r"Task launch for .* failed on node|pyxis: (?:couldn't start container|failed to import)",
        summary="Slurm could not start a task or its container.",
        remedy="Read slurmd's log on that node. If the credential had expired, set the node's clock.",
    ),
    Cause(
        check=LogCheck.HOST_MEMORY,
        depth=Depth.CRASH,
        pattern=r"Out Of Memory|oom.kill|OOMKilled|[Ee]xceeded (?:job |virtual )?memory limit",
        summary="The job ran out of host memory, and a rank was killed. The hardware is not at fault.",
        remedy="Ask for more, with Slurm's --mem or the pod's limit, or use less: fewer data loader workers, or one "
        "copy of the model per host.",
    ),
    Cause(
        check=LogCheck.JOB_STOPPED,
        depth=Depth.STOPPED,
        pattern=r"DUE TO (?:TIME LIMIT|PREEMPTION|JOB REQUEUE)",
        summary="Slurm ended the job, at its time limit or to make room for another. The hardware is not at fault.",
        remedy="Ask for more time or a higher priority, and resume from a checkpoint. If the job had stopped making "
        "progress, diagnose that.",
        blame=Blame.NOBODY,
    ),
    Cause(
        check=LogCheck.JOB_STOPPED,
        depth=Depth.STOPPED,
        pattern=r"Received (?:1|Signals.SIGHUP) death signal",
        summary="The launcher got SIGHUP, as it does when its terminal closes. The hardware is not at fault.",
        remedy="Start it in tmux, with setsid or under a scheduler. torchrun handles SIGHUP itself, so nohup does not "
        "help.",
        blame=Blame.NOBODY,
    ),
    Cause(
        check=LogCheck.SHARED_MEMORY,
        depth=Depth.VAGUE,
        pattern=_signal(7, "SIGBUS", "Bus error"),
        summary="A rank died of a bus error, which usually means that /dev/shm is too small or full.",
        remedy=ENLARGE_SHM,
        layer="nccl",
    ),
    Cause(
        check=LogCheck.JOB_STOPPED,
        depth=Depth.STOPPED,
        pattern=r"PBS: job killed: walltime|TERM_(?:RUNLIMIT|PREEMPT|OWNER|ADMIN)|KeyboardInterrupt",
        summary="The scheduler or a user ended the job. The hardware is not at fault.",
        remedy="Resume from a checkpoint. If the job had stopped making progress, diagnose that.",
        blame=Blame.NOBODY,
    ),
    KILLED,
    Cause(
        check=LogCheck.RANK_STOPPED,
        depth=Depth.KILLED,
        pattern=_signal(11, "SIGSEGV", "Segmentation fault"),
        summary="A rank crashed with a segmentation fault, which is a bug in the program or one of its libraries.",
        remedy="Get its stack with PYTHONFAULTHANDLER=1 or from a core dump. If that ends in NCCL or a plugin, try "
        "a newer version.",
    ),
    Cause(
        check=LogCheck.NCCL_LIBRARY,
        depth=Depth.CRASH,
        pattern=_HEAP,
        before_version=(2, 25),
        host_is=lambda host: host.multi_node_nvlink,
        summary="A rank corrupted its heap on multi-node NVLink, with an NCCL that is too old for it. Versions before "
        "2.25 do not support GB200, and can fail like this in large NVLink domains.",
        remedy="Use NCCL 2.25 or later.",
        blame=Blame.NOBODY,
    ),
    Cause(
        check=LogCheck.RANK_STOPPED,
        depth=Depth.KILLED,
        pattern=_HEAP,
        summary="A rank corrupted its heap and aborted, which is a bug in the program or one of its libraries.",
        remedy="Get its stack from a core dump. If that ends in NCCL or a plugin, try another version.",
    ),
    CANCELLED,
    Cause(
        check=LogCheck.JOB_ERROR,
        depth=Depth.ECHO,
        pattern=r"(?i)(?:code|status)\"?[ =:(]{1,4}-?[1-9]|tasks? [\d,-]+: |signal|\bsig[a-z]{3,4}\b|Fatal Python error"
        r"|abort|non-zero status|terminate called|died|killed|terminat|Illegal instruction|core dumped",
        summary="A rank ended with an error. The cause is not known: the log does not say why.",
        remedy=f"Read that rank's own output, above the launcher's summary. {TURN_LOGGING_ON}",
        blame=Blame.NOBODY,
    ),
)
