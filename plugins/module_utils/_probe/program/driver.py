"""What the probe asks of a GPU driver. CUDA and HIP differ in their names, and in the abstract methods."""

from __future__ import annotations

import ctypes
from abc import ABC, abstractmethod
from collections.abc import Mapping
from ctypes import byref, c_float, c_int, c_size_t, c_void_p
from typing import Any, ClassVar

from .native import ProbeError, Signature, declare

# This code is the same in CUDA and HIP.
OUT_OF_MEMORY = 2
NOT_READY = 600
STREAM_NON_BLOCKING = 1
WORD_BYTES = 4


class Driver(ABC):
    """A GPU driver. Addresses and handles are plain integers, and a call applies to the GPU that was selected last."""

    SIGNATURES: ClassVar[Mapping[str, Signature]]

    def __init__(self, library: ctypes.CDLL) -> None:
        self._functions = declare(library, self.SIGNATURES, "no_driver")

    @abstractmethod
    def select(self, device: int) -> None: ...

    @abstractmethod
    def enable_peer(self, peer: int) -> None: ...

    @abstractmethod
    def disable_peer(self, peer: int) -> None: ...

    @abstractmethod
    def allocate(self, size: int) -> int: ...

    @abstractmethod
    def copy(self, target: int, source: int, size: int) -> None: ...

    @abstractmethod
    def enqueue_copy(self, target: int, source: int, size: int, stream: int) -> None: ...

    @abstractmethod
    def error_name(self, code: int) -> str: ...

    def start(self) -> None:
        self._call("init", 0)

    def device_at(self, address: str) -> int:
        device = c_int()
        self._call("device_at", byref(device), address.encode())
        return device.value

    def can_reach(self, device: int, peer: int) -> bool:
        answer = c_int()
        self._call("can_reach", byref(answer), device, peer)
        return bool(answer.value)

    def allocate_pinned(self, size: int) -> int:
        return self._create("allocate_pinned", size, 0)

    def fill(self, address: int, word: int, count: int) -> None:
        """Fill GPU memory with a word. Only `synchronize` makes sure that it has happened."""
        self._call("fill", address, word, count)

    def read(self, address: int, size: int) -> bytearray:
        data = bytearray(size)
        self.read_into(memoryview(data), address)
        return data

    def read_into(self, buffer: memoryview, address: int) -> None:
        self.copy(ctypes.addressof(ctypes.c_char.from_buffer(buffer)), address, len(buffer))

    def write(self, address: int, data: bytes) -> None:
        """Write bytes to GPU memory. Only `synchronize` makes sure that it has happened."""
        self.copy(address, ctypes.cast(ctypes.c_char_p(data), c_void_p).value or 0, len(data))

    def memory_info(self) -> tuple[int, int]:
        """Return the GPU's free and total memory, in bytes."""
        free, total = c_size_t(), c_size_t()
        self._call("memory_info", byref(free), byref(total))
        return free.value, total.value

    def synchronize(self) -> None:
        self._call("synchronize")

    def new_stream(self) -> int:
        return self._create("new_stream", STREAM_NON_BLOCKING)

    def is_idle(self, stream: int) -> bool:
        code = self._functions["query_stream"](stream)
        if code != NOT_READY:
            self._check("query_stream", code)
        return bool(code != NOT_READY)

    def new_event(self) -> int:
        return self._create("new_event", 0)

    def record(self, event: int, stream: int) -> None:
        self._call("record", event, stream)

    def seconds_between(self, start: int, end: int) -> float:
        self._call("await_event", end)
        milliseconds = c_float()
        self._call("elapsed", byref(milliseconds), start, end)
        return milliseconds.value / 1000

    def _create(self, name: str, *arguments: Any) -> int:
        handle = c_void_p()
        self._call(name, byref(handle), *arguments)
        return handle.value or 0

    def _call(self, name: str, *arguments: Any) -> None:
        self._check(name, self._functions[name](*arguments))

    def _check(self, name: str, code: int) -> None:
        if code:
            raise ProbeError("driver", f"{self.SIGNATURES[name].symbol} gave {self.error_name(code)} ({code})", code)
