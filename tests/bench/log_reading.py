"""Time the whole diagnosis playbook on large made-up logs, and take the peak memory of its largest process.

Each log has 1 GB. `python -m tests.bench.log_reading 200` takes logs of 200 MB instead.
"""

import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.lab.lab import ANSIBLE_BIN, REPOSITORY, ansible_environment
from tests.log_lines import watchdog
from tests.tool_output import PREFIXES, info, startup, warn

HOSTS = range(1, 251)
COLLECTIVE = "AllReduce: opCount {:x} sendbuff 0x7f00 recvbuff 0x7f00 count 1048576 datatype 7 op 0 root 0 comm 0x55aa"
COMPLETION = "NET/IB: Got completion from peer 10.0.0.{}<{}> with status=12 opcode=0 len=0 vendor err 129 hca mlx5_0"


def job(step):
    collectives = (info(f"gpu{host}", *map(COLLECTIVE.format, range(step, step + 6))) for host in HOSTS)
    return "".join([*map(startup, HOSTS), *collectives, f"step {step}: loss 0.25, 12.5 it/s\n" * 500])


def prefixed(step):
    return "".join(PREFIXES["ray"] + line for line in job(step).splitlines(keepends=True))


def errors(step):
    return "".join(warn(f"gpu{host}", COMPLETION.format(step % 250, 30000 + step)) for host in HOSTS)


def training(step):
    """Without NCCL_DEBUG. No two lines are alike, even without their digits."""
    chance = random.Random(step)
    lines = []
    for rank in range(5000):
        sample = chance.randbytes(8).hex()
        lines.append(f"[rank{rank}]: 2026-03-01 10:00:00 INFO step {step} | loss 0.25 | shard {sample} | 12.5 it/s\n")
    return "".join(lines)


def timeouts(step):
    return "".join(watchdog(rank=rank, sequence=step) for rank in range(2000))


def one_line(_):
    return "x" * 2**20


def write_log(path, piece, size):
    with path.open("w") as stream:
        for step in itertools.takewhile(lambda _: stream.tell() < size, itertools.count()):
            stream.write(piece(step))


def measure(folder, repository=REPOSITORY):
    command = [ANSIBLE_BIN / "ansible-playbook", repository / "diagnose-nccl-log.yml", "-e", "nccl_log=job.log"]
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    start = time.monotonic()
    with subprocess.Popen(command, cwd=folder, env=ansible_environment(folder), **quiet) as process:
        usage = os.wait4(process.pid, 0)[2]
    seconds, cpu = time.monotonic() - start, usage.ru_utime + usage.ru_stime
    first = json.loads((folder / "reports/diagnose.json").read_text())["findings"][0]
    megabytes = usage.ru_maxrss * 1024 / 1e6
    return f"{seconds:5.1f} s, {cpu:5.1f} CPU s, {megabytes:4.0f} MB, {first['check']} {first['status']}"


def main(megabytes=1000):
    print(f"Logs of {megabytes} MB")
    for piece in (job, prefixed, training, errors, timeouts, one_line):
        with tempfile.TemporaryDirectory() as folder:
            write_log(Path(folder, "job.log"), piece, megabytes * 10**6)
            print(f"{piece.__name__:9} {measure(Path(folder))}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
