"""NVIDIA's driver API. It comes with the driver, so no CUDA toolkit is needed."""

from __future__ import annotations

from ctypes import POINTER, byref, c_char_p, c_float, c_int, c_size_t, c_uint, c_uint64, c_void_p

from .driver import Driver
from .native import Signature, load_first

# The symbols without _v2 take 32-bit sizes. cuEventElapsedTime_v2 came only with CUDA 12.8.
SIGNATURES = {
    "init": Signature("cuInit", [c_uint]),
    "error_name": Signature("cuGetErrorName", [c_int, POINTER(c_char_p)]),
    "device_at": Signature("cuDeviceGetByPCIBusId", [POINTER(c_int), c_char_p]),
    "retain_context": Signature("cuDevicePrimaryCtxRetain", [POINTER(c_void_p), c_int]),
    "set_context": Signature("cuCtxSetCurrent", [c_void_p]),
    "synchronize": Signature("cuCtxSynchronize", []),
    "can_reach": Signature("cuDeviceCanAccessPeer", [POINTER(c_int), c_int, c_int]),
    "disable_peer": Signature("cuCtxDisablePeerAccess", [c_void_p]),
    "enable_peer": Signature("cuCtxEnablePeerAccess", [c_void_p, c_uint]),
    "memory_info": Signature("cuMemGetInfo_v2", [POINTER(c_size_t), POINTER(c_size_t)]),
    "allocate": Signature("cuMemAlloc_v2", [POINTER(c_uint64), c_size_t]),
    "allocate_pinned": Signature("cuMemHostAlloc", [POINTER(c_void_p), c_size_t, c_uint]),
    "fill": Signature("cuMemsetD32_v2", [c_uint64, c_uint, c_size_t]),
    "copy": Signature("cuMemcpy", [c_uint64, c_uint64, c_size_t]),
    "enqueue_copy": Signature("cuMemcpyAsync", [c_uint64, c_uint64, c_size_t, c_void_p]),
    "new_stream": Signature("cuStreamCreate", [POINTER(c_void_p), c_uint]),
    "query_stream": Signature("cuStreamQuery", [c_void_p]),
    "new_event": Signature("cuEventCreate", [POINTER(c_void_p), c_uint]),
    "record": Signature("cuEventRecord", [c_void_p, c_void_p]),
    "await_event": Signature("cuEventSynchronize", [c_void_p]),
    "elapsed": Signature("cuEventElapsedTime", [POINTER(c_float), c_void_p, c_void_p]),
}


class Cuda(Driver):
    SIGNATURES = SIGNATURES

    def __init__(self, _library: str | None) -> None:
        super().__init__(load_first(["libcuda.so.1"], "no_driver"))
        self._contexts: dict[int, int] = {}

    def select(self, device: int) -> None:
        self._call("set_context", self._context(device))

    def enable_peer(self, peer: int) -> None:
        self._call("enable_peer", self._context(peer), 0)

    def disable_peer(self, peer: int) -> None:
        self._call("disable_peer", self._context(peer))

    def allocate(self, size: int) -> int:
        address = c_uint64()
        self._call("allocate", byref(address), size)
        return address.value

    def copy(self, target: int, source: int, size: int) -> None:
        self._call("copy", target, source, size)

    def enqueue_copy(self, target: int, source: int, size: int, stream: int) -> None:
        self._call("enqueue_copy", target, source, size, stream)

    def error_name(self, code: int) -> str:
        name = c_char_p()
        self._functions["error_name"](code, byref(name))
        return (name.value or b"an unknown error").decode()

    def _context(self, device: int) -> int:
        """Return the GPU's primary context, which is the one that NCCL's CUDA runtime uses."""
        if device not in self._contexts:
            self._contexts[device] = self._create("retain_context", device)
        return self._contexts[device]
