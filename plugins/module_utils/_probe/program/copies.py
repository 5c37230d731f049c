"""Copies by the GPUs' copy engines, one at a time and in nvbandwidth's size: with host memory, and between GPUs."""

from __future__ import annotations

import itertools
import os
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..._model.jobs import cpu_set
from ..._model.probe import CopyRate
from ..._system.sysfs import SYS, read_text
from .driver import WORD_BYTES, Driver
from .values import Block, check_blocks, clear, write_blocks
from .workers import Progress

COPY_BYTES = 64 * 2**20
COPIES_IN_A_SAMPLE = 16
SAMPLES = 3
CONTENT = (Block(1, COPY_BYTES // WORD_BYTES // 2), Block(2, COPY_BYTES // WORD_BYTES // 2))


@dataclass(frozen=True)
class _Gpu:
    address: str
    device: int
    # `source` holds CONTENT throughout.
    source: int
    target: int
    stream: int
    start: int
    end: int


def run_copies(progress: Progress, *, addresses: Sequence[str], load_driver: Callable[[], Driver]) -> None:
    driver = load_driver()
    progress.update(stage="open")
    driver.start()
    copier = _Copier(driver, progress)
    gpus = [copier.open(address) for address in addresses]
    rates = [copier.with_host(gpu) for gpu in gpus]
    for one, other in itertools.combinations(gpus, 2):
        rates += copier.between(one, other)
    progress.update(stage="done", copies=rates)


class _Copier:
    def __init__(self, driver: Driver, progress: Progress) -> None:
        self._driver, self._progress = driver, progress
        self._allowed_cpus = os.sched_getaffinity(0)

    def open(self, address: str) -> _Gpu:
        driver = self._driver
        self._progress.update(stage="open", gpu=address)
        device = driver.device_at(address)
        driver.select(device)
        gpu = _Gpu(
            address=address,
            device=device,
            source=driver.allocate(COPY_BYTES),
            target=driver.allocate(COPY_BYTES),
            stream=driver.new_stream(),
            start=driver.new_event(),
            end=driver.new_event(),
        )
        write_blocks(driver, gpu.source, CONTENT)
        return gpu

    def with_host(self, gpu: _Gpu) -> CopyRate:
        self._progress.update(stage="copy", gpu=gpu.address, peer=None)
        self._driver.select(gpu.device)
        # Memory is taken from the CPU's own socket, and a copy to the other socket is slower.
        near = cpu_set(read_text(SYS / "bus/pci/devices" / gpu.address / "local_cpulist") or "")
        os.sched_setaffinity(0, near & self._allowed_cpus or self._allowed_cpus)
        pinned = self._driver.allocate_pinned(COPY_BYTES)
        to_host = self._time(gpu, target=pinned, source=gpu.source)
        check_blocks(self._driver, pinned, CONTENT, self._progress.beat)
        from_host = self._time_and_check(gpu, receiver=gpu, source=pinned)
        return CopyRate(gpu.address, None, min(to_host, from_host))

    def between(self, one: _Gpu, other: _Gpu) -> list[CopyRate]:
        """Time the copies between two GPUs, and then give up their peer access.

        Without NVSwitches a GPU may have only eight peers at a time.
        """
        ways = [(one, other), (other, one)]
        self._progress.update(stage="copy", gpu=one.address, peer=other.address)
        if not all(self._driver.can_reach(gpu.device, peer.device) for gpu, peer in ways):
            return [CopyRate(gpu.address, peer.address, None) for gpu, peer in ways]
        for gpu, peer in ways:
            self._driver.select(gpu.device)
            self._driver.enable_peer(peer.device)
        rates = [self._with_peer(gpu, peer) for gpu, peer in ways]
        for gpu, peer in ways:
            self._driver.select(gpu.device)
            self._driver.disable_peer(peer.device)
        return rates

    def _with_peer(self, gpu: _Gpu, peer: _Gpu) -> CopyRate:
        self._progress.update(stage="copy", gpu=gpu.address, peer=peer.address)
        reading = self._time_and_check(gpu, receiver=gpu, source=peer.source)
        writing = self._time_and_check(gpu, receiver=peer, source=gpu.source)
        return CopyRate(gpu.address, peer.address, min(reading, writing))

    def _time_and_check(self, engine: _Gpu, *, receiver: _Gpu, source: int) -> float:
        self._driver.select(receiver.device)
        clear(self._driver, receiver.target, COPY_BYTES)
        gbyte_s = self._time(engine, target=receiver.target, source=source)
        self._driver.select(receiver.device)
        check_blocks(self._driver, receiver.target, CONTENT, self._progress.beat)
        return gbyte_s

    def _time(self, engine: _Gpu, *, target: int, source: int) -> float:
        """Return a copy's speed in GB/s, by the GPU's own clock."""
        driver = self._driver
        driver.select(engine.device)
        samples = []
        for _ in range(SAMPLES):
            # While this one runs the others are enqueued, so the clock does not wait for Python.
            driver.enqueue_copy(target, source, COPY_BYTES, engine.stream)
            driver.record(engine.start, engine.stream)
            for _ in range(COPIES_IN_A_SAMPLE):
                driver.enqueue_copy(target, source, COPY_BYTES, engine.stream)
            driver.record(engine.end, engine.stream)
            samples.append(driver.seconds_between(engine.start, engine.end))
        return COPIES_IN_A_SAMPLE * COPY_BYTES / statistics.median(samples) / 1e9
