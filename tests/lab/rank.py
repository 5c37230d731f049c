"""One rank of a job on the real libnccl, which runs in a lab host. No kernel runs, but RAS counts the launches.

Its arguments are the job's size, its GPU and, for all but rank 0, the ID that rank 0 has printed. It launches an
all-reduce ten times a second until its count reaches the number in /tmp/stop-at-RANK.
"""

import contextlib
import ctypes
import os
import sys
import time
from pathlib import Path

FLOAT32, SUM = 7, 0


class UniqueId(ctypes.Structure):
    _fields_ = [("bytes", ctypes.c_ubyte * 128)]


def limit(rank):
    with contextlib.suppress(OSError, ValueError):
        return int(Path(f"/tmp/stop-at-{rank}").read_text())
    return float("inf")


def check(code):
    if code:
        sys.exit(f"Rank {os.environ['RANK']} ends, because a call returned the error {code}.")


def main(size, gpu, known_id=None):
    rank = int(os.environ["RANK"])
    # Ranks on different transports cannot connect, so this one only shows in the environment of the process.
    os.environ.pop("NCCL_IB_DISABLE", None)
    nccl = ctypes.CDLL("/usr/local/lib/libnccl.so.2")
    # The stand-in takes over the runtime of a libnccl that is loaded already.
    cuda = ctypes.CDLL("libcuda.so.1")
    context, buffer, communicator = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    check(cuda.cuInit(0))
    check(cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), int(gpu)))
    check(cuda.cuCtxSetCurrent(context))
    check(cuda.cuMemAlloc_v2(ctypes.byref(buffer), ctypes.c_size_t(4096)))
    unique_id = UniqueId.from_buffer_copy(bytes.fromhex(known_id)) if known_id else UniqueId()
    if not known_id:
        check(nccl.ncclGetUniqueId(ctypes.byref(unique_id)))
    print(os.getpid(), bytes(unique_id).hex(), flush=True)
    check(nccl.ncclCommInitRank(ctypes.byref(communicator), int(size), unique_id, rank))
    launched = 0
    while True:
        if launched < limit(rank):
            check(nccl.ncclAllReduce(buffer, buffer, ctypes.c_size_t(16), FLOAT32, SUM, communicator, None))
            launched += 1
            if launched == 1:
                print("running", flush=True)
        time.sleep(0.1)


if __name__ == "__main__":
    main(*sys.argv[1:])
