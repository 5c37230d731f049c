"""Everything that an agent will run, and what an order may add to each. To teach it another tool, add an entry."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from .gpu_vendors import VENDORS
from .job_setup import JobSetup
from .jobs import Command

NUMBER = r"\d+(?:\.\d+)?"
# A name, an address or a list of them. It is neither an option nor a path.
WORD = r"[\w:][\w.,:%@+-]*"
NETWORKS = r"\w[\w.,:@/-]*"
GPU_ORDER = "|".join(name for vendor in VENDORS for name in vendor.order_environment)
FOR_COLLECTIVES = "|".join(name for vendor in VENDORS for name in vendor.collective_environment)
# A setting with one of these endings is refused, because NCCL writes or loads what it names.
NCCL_SETTING = r"[NR]CCL_\w+(?<!FILE)(?<!PATH)(?<!DIR)"
RENDEZVOUS = "(?:PET_)?(?:MASTER_ADDR|MASTER_PORT|NODE_RANK|NNODES|NPROC_PER_NODE)|GLOO_SOCKET_IFNAME|GPUFABRIC_HOSTS"
# On stdout the ranks' log lines would cut through the table.
NCCL_LOGGING = {"NCCL_DEBUG": "INFO", "NCCL_DEBUG_SUBSYS": "INIT,BOOTSTRAP,ENV,NET", "NCCL_DEBUG_FILE": "/dev/stderr"}


class OrderError(Exception):
    """An order asks for something that no known job does."""


@dataclass(frozen=True)
class KnownJob:
    # `nobody` becomes root on a node where the tool could not work otherwise.
    runs_as: Literal["nobody", "job_user", "root"]
    # Patterns. An order's arguments are any sequence of these, and its variables have one of these names.
    arguments: Sequence[str] = ()
    variables: Sequence[str] = ()
    # It is given the user's job environment and, in a container, the node's NCCL settings.
    uses_nccl: bool = False
    # These variables override all others.
    environment: Mapping[str, str] = field(default_factory=dict)
    uses_gpus: bool = False
    uses_rdma: bool = False
    # A launcher's arguments end in the name and the arguments of a job that uses MPI.
    is_launcher: bool = False
    uses_mpi: bool = False


PERFTEST = KnownJob(
    runs_as="nobody",
    arguments=(
        rf"-[ixpsqtuDnIS] {NUMBER}",
        rf"-[dc] {WORD}",
        rf"--(?:tclass|pkey_index|flow_label)[ =]{NUMBER}",
        rf"--use_(?:cuda|cuda_bus_id|rocm)={WORD}",
        "-F|--report_gbits|--ipv6-addr|--use_(?:cuda|rocm)_dmabuf",
        WORD,
    ),
    variables=(GPU_ORDER,),
    uses_gpus=True,
    uses_rdma=True,
)
NCCL_TESTS = KnownJob(
    runs_as="job_user",
    arguments=(rf"-[befgnwc] {NUMBER}",),
    variables=(GPU_ORDER, FOR_COLLECTIVES, NCCL_SETTING),
    uses_nccl=True,
    environment=NCCL_LOGGING,
    uses_mpi=True,
)
KNOWN_JOBS: dict[str, KnownJob] = {
    "ib_write_bw": PERFTEST,
    "ib_write_lat": replace(PERFTEST, uses_gpus=False),
    "ib_send_bw": PERFTEST,
    "ib_send_lat": replace(PERFTEST, uses_gpus=False),
    "iperf3": KnownJob(
        runs_as="nobody",
        arguments=(
            rf"--(?:bind|client) {WORD}",
            rf"--(?:port|cport|time|omit|parallel|connect-timeout) {NUMBER}",
            "--server|--one-off|--json",
        ),
    ),
    "nvbandwidth": KnownJob(runs_as="nobody", arguments=("--json|-t", WORD), variables=(GPU_ORDER,), uses_gpus=True),
    # DCGM's service does the work, so its client needs no rights.
    "dcgmi": KnownJob(runs_as="nobody", arguments=(r"^diag -r [1-4] -j(?= $)",)),
    "all_reduce_perf": NCCL_TESTS,
    "all_gather_perf": NCCL_TESTS,
    "reduce_scatter_perf": NCCL_TESTS,
    "alltoall_perf": NCCL_TESTS,
    "probe": KnownJob(
        runs_as="job_user",
        arguments=(
            "^collective|^copies|^compute",
            rf"--(?:ranks|first-rank|first-bytes|last-bytes|iterations|warm-ups|seconds) {NUMBER}",
            rf"--(?:speed-seconds|repeats|burn-seconds|memory-percent) {NUMBER}",
            rf"--(?:name|gpus|id) {WORD}",
        ),
        variables=(GPU_ORDER, FOR_COLLECTIVES, NCCL_SETTING),
        uses_nccl=True,
        environment=NCCL_LOGGING,
    ),
    "mpirun": KnownJob(
        runs_as="job_user",
        arguments=(
            r"--allow-run-as-root|--map-by slot|--bind-to none",
            rf"-np {NUMBER}",
            rf"-H {WORD}",
            r"--mca (?:pml ob1|btl tcp,self|coll \^hcoll,ucc)",
            rf"--mca (?:btl|oob)_tcp_if_(?:include|exclude) {NETWORKS}",
            rf"--prtemca prte_if_include {NETWORKS}",
        ),
        is_launcher=True,
    ),
    "srun": KnownJob(
        runs_as="job_user",
        arguments=(
            "--mpi=pmix|--kill-on-bad-exit=1|--exclusive|--cpu-bind=none|--job-name=gpufabric",
            rf"--(?:nodelist|partition|gres)={WORD}",
            rf"--(?:nodes|ntasks-per-node|cpus-per-task|immediate|time)={NUMBER}",
        ),
        variables=("OMPI_MCA_(?:pml|btl|coll|btl_tcp_if_include|btl_tcp_if_exclude)",),
        is_launcher=True,
    ),
    # One pattern for all its arguments, since what follows the host is a command.
    "ssh": KnownJob(runs_as="job_user", arguments=(rf"^{WORD} true(?= $)",)),
    # The workload. Its script is in the setup.
    "sh": KnownJob(runs_as="job_user", variables=(RENDEZVOUS, NCCL_SETTING), uses_nccl=True),
    # Questions that the agent answers itself. One without arguments needs no entry.
    "counters": KnownJob(runs_as="root", arguments=(r"^(?:\w[^\s/]*)? (?:\w[^\s/]*)?(?= $)",)),
    **dict.fromkeys(
        ("port_lid", "switch_route", "switch_port"),
        KnownJob(runs_as="root", arguments=(r"^\w[^\s/]*(?: \d{1,5}){1,3}(?= $)",)),
    ),
    "stay": KnownJob(runs_as="root", arguments=(NUMBER,)),
}
PLAIN_QUESTION = KnownJob(runs_as="root")


def split_launch(command: Command) -> tuple[list[str], Command]:
    """Split a launcher's command into its own arguments and the command that it starts."""
    for index, word in enumerate(command.arguments):
        if word in KNOWN_JOBS and KNOWN_JOBS[word].uses_mpi:
            return command.arguments[:index], replace(command, tool=word, arguments=command.arguments[index + 1 :])
    raise OrderError(f"{command.tool} is not told to start a known job")


def check_order(command: Command, setup: JobSetup) -> None:
    job = KNOWN_JOBS.get(command.tool, PLAIN_QUESTION)
    arguments, variables = command.arguments, list(job.variables)
    if job.is_launcher:
        arguments, rank = split_launch(command)
        _check_arguments(rank.tool, rank.arguments, KNOWN_JOBS[rank.tool])
        variables += KNOWN_JOBS[rank.tool].variables
    _check_arguments(command.tool, arguments, job)

    for name, value in command.environment.items():
        if (job.uses_nccl or job.is_launcher) and value in setup.trials.get(name, ()):
            continue
        # Open MPI's lists of interfaces may hold subnets.
        is_path = "/" in value and not name.startswith("OMPI_MCA_btl_tcp_if_")
        if is_path or not any(re.fullmatch(pattern, name, re.ASCII) for pattern in variables):
            raise OrderError(f"an order may not set {name} so for {command.tool}")


def _check_arguments(tool: str, arguments: Sequence[str], job: KnownJob) -> None:
    if not arguments:
        return
    line = "".join(f"{word} " for word in arguments)
    words_are_whole = line.count(" ") == len(arguments)
    if not words_are_whole or not re.fullmatch(f"(?:(?:{'|'.join(job.arguments)}) )*", line, re.ASCII):
        raise OrderError(f"an order may not give {tool} the arguments: {line.strip()[:200]}")
