"""Made-up output of the tools that we read, and the ways in which real output gets mangled."""

import csv
import random

PREFIXES = {
    "mpirun4": "[1,0]<stdout>:",
    "mpirun5": "[prterun-login-4711@1,0]<stdout>: ",
    "srun": " 0: ",
    "torchrun": "[default0]:[rank0]: ",
    "ray": "\x1b[36m(RayTrainWorker pid=4711, ip=10.0.0.9)\x1b[0m ",
    "kubectl": "[pod/job-worker-0/main] 2026-03-01T10:00:00.123456789Z ",
}


def _each_line(change):
    return lambda text: "".join(f"{change(line)}\n" for line in text.splitlines())


DISGUISES = {
    **{name: _each_line(prefix.__add__) for name, prefix in PREFIXES.items()},
    "colour": _each_line("\x1b[1;32m{}\x1b[0m".format),
    "crlf": _each_line("{}\r".format),
    "bom": "\ufeff{}".format,
    "stray_bytes": _each_line("\x00\ufffd{}\udcff".format),
    "other_lines": _each_line("{}\nepoch 3: loss 0.25, 12 it/s".format),
}


def expected_values(samples, folder):
    """Each sample of a folder as (text, its values in EXPECTED.tsv)."""
    values = {}
    with (samples / "EXPECTED.tsv").open() as table:
        for row in csv.DictReader(table, delimiter="\t"):
            if row["file"].startswith(f"{folder}/"):
                values.setdefault(row["file"], {})[row["key"]] = row["value"]
    assert len(values) == len(list((samples / folder).iterdir()))
    return [((samples / name).read_text(errors="replace"), each) for name, each in values.items()]


def as_listed(found, keys):
    """Values as EXPECTED.tsv spells them."""
    return {key: "none" if found[key] is None else str(found[key]) for key in keys}


def damaged(text, count=400, chance=None):
    """Copies with pieces dropped, repeated, moved or replaced by junk. The same ones on every run."""
    chance = chance or random.Random(text)
    junk = ["\n", " ", "\x1b[", "9" * 5000, "1e999", "nan", "N/A", "-", ":", "[", "{", '"', "\u0663", "\u00b2", "X"]
    for _ in range(count):
        copy = text
        for _ in range(chance.randint(1, 6)):
            start, other = chance.randrange(len(copy) + 1), chance.randrange(len(text))
            piece = chance.choice(["", chance.choice(junk), text[other : other + chance.randrange(120)]])
            copy = copy[:start] + piece + copy[start + chance.choice([0, 1, 5, 60]) :]
        yield copy


def info(host, *messages):
    return "".join(f"{host}:71:80 [0] NCCL INFO {message}\n" for message in messages)


def warn(host, message, time="10:00:00"):
    return f"\n[2026-03-01 {time}] {host}:71:80 [0] misc/socket.cc:50 NCCL WARN {message}\n"


def startup(number, interface="eth0", address=None, version="2.27.7", rdma=True, gpudirect=True, complete=True):
    """The log of host gpuN."""
    endpoint = f"{interface}:{address or f'10.0.0.{number}'}<0>"
    communicator = f"ncclCommInitRank comm 0x55aa rank {number - 1} nranks 4 cudaDev 0 busId 1000 commId 0x77"
    network = "IB" if rdma else "Socket"
    on_rdma = [f"NET/IB : Using [0]mlx5_0:1/RoCE [1]mlx5_1:1/RoCE [RO]; OOB {endpoint}"]
    on_tcp = ["NET/IB : No device found.", f"NET/IB : Using [RO]; OOB {endpoint}", f"NET/Socket : Using [0]{endpoint}"]
    channel = f"Channel 00/0 : 0[0] -> 1[0] [send] via NET/{network}/0{'/GDRDMA' * (rdma and gpudirect)}"
    return info(
        f"gpu{number}",
        f"Bootstrap: Using {endpoint}",
        f"NCCL version {version}+cuda12.9",
        *(on_rdma if rdma else on_tcp),
        f"Using network {network}",
        f"{communicator} - Init START",
        *([channel, f"{communicator} - Init COMPLETE"] if complete else []),
    )


NCCL_TESTS = """\
# Collective test starting: all_reduce_perf
# nThread 1 nGpus 1 minBytes 1024 maxBytes 2048 step: 2(factor) warmup iters: 1 iters: 20 validation: 1
#
# Using devices
#  Rank  0 Group  0 Pid     71 on       gpu1 device  0 [0000:1b:00] NVIDIA H100
#  Rank  1 Group  0 Pid     72 on       2gpu device  0 [0000:1b:00] NVIDIA H100
#
#       size  count   type   redop  root     time   algbw   busbw #wrong     time   algbw   busbw #wrong
        1024    256  float     sum    -1    20.50    1.25    2.50      0    21.00    1.20    2.40      0
        2048    512  float     sum    -1  1.6e+07    3.25    6.50      0    22.00    3.20    6.40    N/A
# Out of bounds values : 0 OK
# Avg bus bandwidth    : 4.45
#
"""

NVBANDWIDTH = """\
nvbandwidth Version: v0.8
Device 0: NVIDIA H100 (00000000:1B:00)
Device 1: NVIDIA H100 (00000001:43:00)

Running device_to_device_memcpy_read_ce.
memcpy CE GPU(row) -> GPU(column) bandwidth (GB/s)
           0         1
 0       N/A    370.10
 1    371.25       N/A

SUM device_to_device_memcpy_read_ce 741.35
"""
