"""NCCL's calls. RCCL has the same names."""

from __future__ import annotations

from ctypes import POINTER, Structure, byref, c_byte, c_char_p, c_int, c_size_t, c_void_p
from typing import Any

from ..._model.nccl import version_text
from .driver import WORD_BYTES
from .native import ProbeError, Signature, declare, load_first

UNIQUE_ID_BYTES = 128
FLOAT32 = 7
SUM = 0


class UniqueId(Structure):
    """NCCL's unique id, which is passed by value.

    A bare array would go as a pointer, and characters would stop at the first zero.
    """

    _fields_ = (("internal", c_byte * UNIQUE_ID_BYTES),)


SIGNATURES = {
    signature.symbol: signature
    for signature in (
        Signature("ncclGetVersion", [POINTER(c_int)]),
        Signature("ncclGetErrorString", [c_int], c_char_p),
        Signature("ncclGetUniqueId", [POINTER(UniqueId)]),
        Signature("ncclCommInitRank", [POINTER(c_void_p), c_int, UniqueId, c_int]),
        Signature("ncclCommGetAsyncError", [c_void_p, POINTER(c_int)]),
        Signature("ncclCommDestroy", [c_void_p]),
        Signature("ncclAllReduce", [c_void_p, c_void_p, c_size_t, c_int, c_int, c_void_p, c_void_p]),
        Signature("ncclReduceScatter", [c_void_p, c_void_p, c_size_t, c_int, c_int, c_void_p, c_void_p]),
        Signature("ncclAllGather", [c_void_p, c_void_p, c_size_t, c_int, c_void_p, c_void_p]),
        Signature("ncclSend", [c_void_p, c_size_t, c_int, c_int, c_void_p, c_void_p]),
        Signature("ncclRecv", [c_void_p, c_size_t, c_int, c_int, c_void_p, c_void_p]),
        Signature("ncclGroupStart", []),
        Signature("ncclGroupEnd", []),
    )
}


class Nccl:
    def __init__(self, path: str) -> None:
        self._functions = declare(load_first([path], "no_library"), SIGNATURES, "old_library")

    def version(self) -> str:
        code = c_int()
        self.call("ncclGetVersion", byref(code))
        return version_text(code.value)

    def new_id(self) -> bytes:
        """Make a unique id. This process then listens for the other ranks, so it has to be one of them."""
        unique_id = UniqueId()
        self.call("ncclGetUniqueId", byref(unique_id))
        return bytes(unique_id)

    def call(self, symbol: str, *arguments: Any) -> None:
        self.check(symbol, self._functions[symbol](*arguments))

    def check(self, what: str, code: int) -> None:
        if code:
            words = self._functions["ncclGetErrorString"](code).decode(errors="replace")
            # What follows is advice to turn on the log, which is on.
            meaning = words.partition(" (")[0].partition(" - ")[0]
            raise ProbeError("library", f"{what} gave {meaning} ({code})", code)


class Communicator:
    """An NCCL communicator on one stream. Counts are of 32-bit floats, and mean what they do in NCCL."""

    def __init__(self, nccl: Nccl, *, unique_id: bytes, rank: int, ranks: int, stream: int) -> None:
        self._nccl, self._ranks, self._stream = nccl, ranks, stream
        self._handle = c_void_p()
        nccl.call("ncclCommInitRank", byref(self._handle), ranks, UniqueId.from_buffer_copy(unique_id), rank)

    def all_reduce(self, send: int, receive: int, count: int) -> None:
        self._enqueue("ncclAllReduce", send, receive, count, FLOAT32, SUM)

    def reduce_scatter(self, send: int, receive: int, count: int) -> None:
        self._enqueue("ncclReduceScatter", send, receive, count, FLOAT32, SUM)

    def all_gather(self, send: int, receive: int, count: int) -> None:
        self._enqueue("ncclAllGather", send, receive, count, FLOAT32)

    def alltoall(self, send: int, receive: int, count: int) -> None:
        self._nccl.call("ncclGroupStart")
        for peer in range(self._ranks):
            offset = peer * count * WORD_BYTES
            self._enqueue("ncclSend", send + offset, count, FLOAT32, peer)
            self._enqueue("ncclRecv", receive + offset, count, FLOAT32, peer)
        self._nccl.call("ncclGroupEnd")

    def check(self) -> None:
        """Raise NCCL's asynchronous error, if it has one.

        A network error shows only here: the stream would wait for ever.
        """
        code = c_int()
        self._nccl.call("ncclCommGetAsyncError", self._handle, byref(code))
        self._nccl.check("the collective", code.value)

    def close(self) -> None:
        self._nccl.call("ncclCommDestroy", self._handle)

    def _enqueue(self, symbol: str, *arguments: int) -> None:
        self._nccl.call(symbol, *arguments, self._handle, self._stream)
