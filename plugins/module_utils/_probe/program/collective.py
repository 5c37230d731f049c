"""One rank of a collective run. It is timed as nccl-tests does: enqueue all iterations, wait once, read the clock."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..._model.probe import Timing
from .driver import WORD_BYTES, Driver
from .nccl import Communicator, Nccl
from .values import Layout, bytes_in, check_blocks, clear, layout_of, write_blocks
from .workers import Progress

OPERATIONS = {
    "all_reduce": Communicator.all_reduce,
    "all_gather": Communicator.all_gather,
    "reduce_scatter": Communicator.reduce_scatter,
    "alltoall": Communicator.alltoall,
}
# A longer wait sleeps between polls, for so small a share of the time so far that the figure hardly changes.
SPIN_SECONDS = 0.02
SLEEP_SHARE = 0.002
LONGEST_SLEEP_SECONDS = 0.005


@dataclass(frozen=True)
class Run:
    collective: str
    ranks: int
    # The message sizes, in rising order.
    sizes: Sequence[int]
    iterations: int
    warm_ups: int


def run_rank(
    progress: Progress,
    *,
    run: Run,
    rank: int,
    gpu: str,
    library: str,
    load_driver: Callable[[], Driver],
    unique_id: bytes | None,
) -> None:
    """Run one rank. The rank that is given no unique id makes one."""
    nccl = Nccl(library)
    driver = load_driver()
    if unique_id is None:
        unique_id = nccl.new_id()
        progress.announce_id(unique_id)

    progress.update(stage="open")
    driver.start()
    device = driver.device_at(gpu)
    driver.select(device)
    stream = driver.new_stream()
    layouts = [layout_of(run.collective, size, rank=rank, ranks=run.ranks) for size in run.sizes]
    buffers = _Buffers(
        send=driver.allocate(bytes_in(layouts[-1].send)),
        receive=driver.allocate(bytes_in(layouts[-1].receive)),
        barrier=driver.allocate(WORD_BYTES),
    )

    progress.update(stage="join", device=device)
    communicator = Communicator(nccl, unique_id=unique_id, rank=rank, ranks=run.ranks, stream=stream)
    bench = _Bench(run, progress, driver, communicator, stream, buffers)
    timings = [bench.measure(layout) for layout in layouts]
    # No rank leaves while another still needs its connections.
    bench.barrier()
    progress.update(stage="done", timings=timings)
    communicator.close()


@dataclass(frozen=True)
class _Buffers:
    send: int
    receive: int
    barrier: int


@dataclass(frozen=True)
class _Bench:
    run: Run
    progress: Progress
    driver: Driver
    communicator: Communicator
    stream: int
    buffers: _Buffers

    def measure(self, layout: Layout) -> Timing:
        self.progress.update(stage="prepare")
        write_blocks(self.driver, self.buffers.send, layout.send)
        self._repeat(layout, self.run.warm_ups)

        # So that the check sees the timed operations' result, and not the warm-up's.
        self.progress.update(stage="prepare")
        clear(self.driver, self.buffers.receive, bytes_in(layout.receive))
        self.barrier()
        seconds = self._repeat(layout, self.run.iterations)

        self.progress.update(stage="check")
        check_blocks(self.driver, self.buffers.receive, layout.receive, self.progress.beat)
        return Timing(layout.size_bytes, seconds / self.run.iterations)

    def barrier(self) -> None:
        self.progress.update(stage="enqueue")
        self.communicator.all_reduce(self.buffers.barrier, self.buffers.barrier, 1)
        self._wait()

    def _repeat(self, layout: Layout, times: int) -> float:
        operation = OPERATIONS[self.run.collective]
        self.progress.update(stage="enqueue")
        start = time.perf_counter()
        for _ in range(times):
            operation(self.communicator, self.buffers.send, self.buffers.receive, layout.count)
        self._wait()
        return time.perf_counter() - start

    def _wait(self) -> None:
        self.progress.update(stage="wait")
        start = time.perf_counter()
        while not self.driver.is_idle(self.stream):
            self.communicator.check()
            self.progress.beat()
            waited = time.perf_counter() - start
            if waited < SPIN_SECONDS:
                os.sched_yield()
            else:
                time.sleep(min(waited * SLEEP_SHARE, LONGEST_SLEEP_SECONDS))
        self.communicator.check()
