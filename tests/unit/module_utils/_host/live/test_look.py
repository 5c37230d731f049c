"""Real processes and sockets of the test's own, on loopback."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import threading
from dataclasses import asdict
from pathlib import Path

import pytest

from ansible_collections.gpufabric.nccl.plugins.module_utils._host.live import ras_client
from ansible_collections.gpufabric.nccl.plugins.module_utils._host.live.dumps import read_dumps
from ansible_collections.gpufabric.nccl.plugins.module_utils._host.live.processes import find_ranks
from ansible_collections.gpufabric.nccl.plugins.module_utils._host.live.ras_client import Endpoint, ask_ras
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.gpu_vendors import NVIDIA
from ansible_collections.gpufabric.nccl.plugins.module_utils._parsers.nvidia_smi_activity import parse_activity
from tests.dumps import dump, entry, ras_json

IN_TEXT = """\
Job summary
===========

Errors
======

INCOMPLETE
  Missing communicator data from 1 job process
  Process 71 on node 10.0.0.2 managing GPU 0 (NVML 3)

#0-0 (27a079b828ff1a75) INCOMPLETE
  Missing communicator data from 1 rank
  Rank 5 -- GPU 0 (NVML 3) managed by process 71 on node 10.0.0.2

Warnings
========
"""


@pytest.fixture
def start_rank(tmp_path):
    """Gives the rank as it is found in a /proc that has no other process."""
    with contextlib.ExitStack() as stack:

        def start(work="pass", **environment):
            command = [sys.executable, "-c", f"{work}; print(flush=True); input()"]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            process = stack.enter_context(subprocess.Popen(command, env=environment, cwd=tmp_path, **pipes))
            process.stdout.readline()
            proc = tmp_path / f"proc{process.pid}"
            proc.mkdir()
            (proc / str(process.pid)).symlink_to(f"/proc/{process.pid}")
            (rank,) = find_ranks(proc, NVIDIA, computing=[process.pid])
            return rank

        yield start


def test_only_nccls_variables_and_the_rank_leave_the_node(start_rank, tmp_path):
    (tmp_path / ".nccl.conf").write_text("NCCL_ALGO=Ring\nNCCL_PROTO=Simple\nAWS_SECRET=hush\n")
    secrets = {"HF_TOKEN": "hush", "NCCL_SITE_TOKEN": "hush", "TORCH_NCCL_OWN": "hush"}
    rank = start_rank(HOME=str(tmp_path), RANK="5", SLURM_PROCID="0", NCCL_PROTO="LL", NCCL_IB_PKEY="1", **secrets)
    assert rank.process.settings.items() >= {"NCCL_ALGO": "Ring", "NCCL_PROTO": "LL", "NCCL_IB_PKEY": "1"}.items()
    assert rank.process.rank == 5
    assert "127.0.0.1" in rank.process.addresses
    assert "hush" not in json.dumps(asdict(rank.process))


def test_a_ranks_work_is_counted_and_its_job_is_marked(start_rank):
    resting = start_rank(SLURM_JOB_ID="7", RANK="0").process
    saving = start_rank("open('saved', 'wb').write(bytes(10**7))", SLURM_JOB_ID="7", RANK="1").process
    computing = start_rank("[str(number) for number in range(400_000)]", SLURM_JOB_ID="8", RANK="0").process
    assert saving.file_bytes - resting.file_bytes == pytest.approx(10**7, rel=0.1)
    assert computing.page_faults - resting.page_faults > 2000
    assert resting.job_mark == saving.job_mark != computing.job_mark


def test_a_pipe_in_the_place_of_a_file_is_not_opened(start_rank, tmp_path):
    for name in ("conf", "trace_0"):
        os.mkfifo(tmp_path / name)
    rank = start_rank(NCCL_CONF_FILE="conf", TORCH_FR_DUMP_TEMP_FILE="trace_")
    assert read_dumps([rank], {})[0] == []


def test_only_dumps_that_are_younger_than_the_job_are_used(start_rank, tmp_path):
    rank = start_rank(XDG_CACHE_HOME=str(tmp_path))
    (tmp_path / "torch").mkdir()
    for number in (0, 1):
        (tmp_path / f"torch/comm_lib_trace_rank_{number}").write_bytes(dump([entry("0", 7)], groups={"0": [0, 1]}))
    os.utime(tmp_path / "torch/comm_lib_trace_rank_1", (0, 0))
    dumps, unused = read_dumps([rank], {})
    assert [each.rank for each in dumps] == [0]
    assert unused == ["rank 1's: it is older than the job"]


@contextlib.contextmanager
def serving(report, *, silent_connections=0, greeting=b"SERVER PROTOCOL 2\n"):
    with socket.create_server(("127.0.0.1", 0)) as server, contextlib.ExitStack() as silent:

        def serve():
            for _ in range(silent_connections):
                silent.enter_context(server.accept()[0])
            with server.accept()[0] as connection, connection.makefile("rb") as commands:
                commands.readline()
                connection.sendall(greeting)
                for command in commands:
                    if b"STATUS" in command:
                        connection.sendall(report.encode())
                        return

        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        yield Endpoint(*server.getsockname())
        thread.join(10)


def test_a_stopped_rank_on_the_shared_port_is_passed_over(monkeypatch):
    monkeypatch.setattr(ras_client, "GREETING_SECONDS", 0.3)
    with serving("OK\nOK\n" + ras_json({0: 4, 1: 3}), silent_connections=2) as endpoint:
        (report,) = ask_ras([endpoint]).reports
    assert report.communicators[0].furthest == {"AllReduce": 4}


def test_an_older_nccl_answers_in_text():
    with serving(f"OK\nERROR: Unknown command SET FORMAT json\n{IN_TEXT}") as endpoint:
        (report,) = ask_ras([endpoint]).reports
    silent = report.communicators[0].ranks[0]
    assert (silent.node, silent.pid, silent.gpu, silent.state) == ("10.0.0.2", 71, 3, "unresponsive")
    assert not report.lists_every_rank


@pytest.mark.parametrize(
    ("report", "greeting", "reason"),
    [
        (ras_json({0: 4})[:300], b"SERVER PROTOCOL 2\n", "cut off"),
        (IN_TEXT[:30], b"SERVER PROTOCOL 2\n", "cut off"),
        ("", b"HTTP/1.1 400 Bad Request\n", "not NCCL's RAS"),
    ],
)
def test_an_answer_that_cannot_be_read_is_no_report(report, greeting, reason):
    with serving(report, greeting=greeting) as endpoint:
        answer = ask_ras([endpoint])
    assert answer.reports == []
    assert reason in answer.errors[0]


def test_every_real_driver_tells_how_hard_its_gpus_work(samples):
    paths = [path for folder in ("nvidia-smi-xml", "nvidia-smi-xml-newer") for path in Path(samples / folder).iterdir()]
    first_gpus = [gpus[0] for path in paths if (gpus := parse_activity(path.read_text()))]
    assert len(first_gpus) > 5
    assert all(0 < gpu.clock_mhz < 3000 for gpu in first_gpus if gpu.clock_mhz)
    for figure in ("use_percent", "clock_mhz", "power_w", "power_limit_w"):
        assert sum(getattr(gpu, figure) is not None for gpu in first_gpus) > len(first_gpus) / 2, figure
