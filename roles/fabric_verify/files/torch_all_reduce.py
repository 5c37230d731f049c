"""Time an all-reduce through torch.distributed, with one process for each GPU of this node.

Start it on every node with MASTER_ADDR, MASTER_PORT, NODE_RANK, NNODES and NPROC_PER_NODE set.
"""

import argparse
import datetime
import os
import signal
import sys
import time
import traceback

WARM_UPS, ITERATIONS = 3, 10


def run_rank(local_rank: int, backend: str, mebibytes: int) -> None:
    # CUDA does not survive a fork, so PyTorch is loaded only now.
    import torch
    import torch.distributed as distributed

    per_node = int(os.environ["NPROC_PER_NODE"])
    rank, ranks = int(os.environ["NODE_RANK"]) * per_node + local_rank, int(os.environ["NNODES"]) * per_node
    if backend == "nccl":
        torch.cuda.set_device(local_rank)
    distributed.init_process_group(backend, rank=rank, world_size=ranks, timeout=datetime.timedelta(minutes=5))
    data = torch.ones(mebibytes * 2**18, device="cuda" if backend == "nccl" else "cpu")
    distributed.all_reduce(data)
    if not bool((data == ranks).all()):
        raise ValueError(f"Rank {rank} got wrong sums.")

    def reduce(times: int) -> float:
        start = time.perf_counter()
        for _ in range(times):
            distributed.all_reduce(data, distributed.ReduceOp.MAX)
        # Reading a value waits for the GPU.
        data[0].item()
        return (time.perf_counter() - start) / times

    reduce(WARM_UPS)
    seconds = reduce(ITERATIONS)
    if rank == 0:
        print(f"busbw_gbyte_s={mebibytes * 2**20 / seconds * 2 * (ranks - 1) / ranks / 1e9:.4f}", flush=True)
    distributed.destroy_process_group()


def start_rank(local_rank: int, backend: str, mebibytes: int) -> int:
    if pid := os.fork():
        return pid
    try:
        run_rank(local_rank, backend, mebibytes)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=("nccl", "gloo"), default="nccl", help="gloo needs no GPU")
    parser.add_argument("--mebibytes", type=int, default=1024)
    given = parser.parse_args()
    running = {start_rank(rank, given.backend, given.mebibytes) for rank in range(int(os.environ["NPROC_PER_NODE"]))}
    while running:
        pid, status = os.wait()
        running.remove(pid)
        if status:
            # The others would wait for it until their time-out.
            for other in running:
                os.kill(other, signal.SIGKILL)
            sys.exit(1)


if __name__ == "__main__":
    main()
