"""Matrix products through cuBLAS or rocBLAS. The probe has no kernel of its own."""

from __future__ import annotations

import ctypes
from abc import ABC, abstractmethod
from collections.abc import Mapping
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint, c_void_p
from dataclasses import dataclass
from typing import Any, ClassVar

from ...._model.compute import PrecisionName
from ..native import ProbeError, Signature, declare, load_first
from .precisions import NumberType

SCALARS: dict[NumberType, Any] = {"fp32": ctypes.c_float, "fp64": ctypes.c_double, "int32": ctypes.c_int32}
# The handle, two operations, m, n and k. Then alpha, A and B, beta and C, each matrix with its type and stride.
MATRIX = [c_void_p, c_int, c_int]
GEMM_ARGUMENTS = [c_void_p, *[c_int] * 5, c_void_p, *MATRIX, *MATRIX, c_void_p, *MATRIX]


class UnsupportedError(ProbeError):
    """The GPU or its library lacks the precision."""


@dataclass(frozen=True)
class Product:
    """C = alpha A'B + beta C, in column-major order. C is square, and A and B have `length` rows."""

    precision: PrecisionName
    inputs: NumberType
    sums: NumberType
    output: NumberType
    side: int
    length: int
    a: int
    b: int
    c: int
    alpha: int = 1
    beta: int = 0

    @property
    def operations(self) -> int:
        return 2 * self.side**2 * self.length


class Blas(ABC):
    SIGNATURES: ClassVar[Mapping[str, Signature]]
    TYPES: ClassVar[Mapping[NumberType, int]]
    STATUSES: ClassVar[Mapping[int, str]]
    UNSUPPORTED: ClassVar[tuple[int, ...]]
    PLAIN: ClassVar[int]
    TRANSPOSED: ClassVar[int]

    def __init__(self, path: str) -> None:
        self._functions = declare(load_first([path], "no_library"), self.SIGNATURES, "old_library")
        self._handle = c_void_p()

    @abstractmethod
    def version(self) -> str: ...

    @abstractmethod
    def _last_arguments(self, product: Product) -> list[int]:
        """Return the arguments that follow those of the matrix C."""

    def open(self, stream: int) -> None:
        """Open the library on the selected GPU. Results repeat bit for bit only while a handle keeps to one stream."""
        self._call("create", byref(self._handle))
        self._call("set_stream", self._handle, stream)

    def enqueue(self, product: Product, times: int = 1) -> None:
        scalar, inputs = SCALARS[product.sums], self.TYPES[product.inputs]
        arguments = [self._handle, self.TRANSPOSED, self.PLAIN, product.side, product.side, product.length]
        arguments += [byref(scalar(product.alpha)), product.a, inputs, product.length]
        arguments += [product.b, inputs, product.length]
        arguments += [byref(scalar(product.beta)), product.c, self.TYPES[product.output], product.side]
        arguments += self._last_arguments(product)
        for _ in range(times):
            self._call("gemm", *arguments)

    def _call(self, name: str, *arguments: Any) -> None:
        status = self._functions[name](*arguments)
        if status:
            text = f"{self.SIGNATURES[name].symbol} gave {self.STATUSES.get(status, 'an unknown status')} ({status})"
            error = UnsupportedError if name == "gemm" and status in self.UNSUPPORTED else ProbeError
            raise error("blas", text, status)


class Cublas(Blas):
    # The names without _v2 belong to the legacy interface.
    SIGNATURES: ClassVar = {
        "create": Signature("cublasCreate_v2", [POINTER(c_void_p)]),
        "set_stream": Signature("cublasSetStream_v2", [c_void_p, c_void_p]),
        "property": Signature("cublasGetProperty", [c_int, POINTER(c_int)]),
        "gemm": Signature("cublasGemmEx", [*GEMM_ARGUMENTS, c_int, c_int]),
    }
    TYPES: ClassVar = {"fp32": 0, "fp64": 1, "fp16": 2, "int8": 3, "int32": 10, "bf16": 14}
    COMPUTE_TYPES: ClassVar = {"bf16": 68, "fp16": 68, "tf32": 77, "fp32": 68, "fp64": 70, "int8": 72}
    STATUSES: ClassVar = {
        1: "CUBLAS_STATUS_NOT_INITIALIZED",
        3: "CUBLAS_STATUS_ALLOC_FAILED",
        7: "CUBLAS_STATUS_INVALID_VALUE",
        8: "CUBLAS_STATUS_ARCH_MISMATCH",
        13: "CUBLAS_STATUS_EXECUTION_FAILED",
        14: "CUBLAS_STATUS_INTERNAL_ERROR",
        15: "CUBLAS_STATUS_NOT_SUPPORTED",
    }
    UNSUPPORTED = (8, 15)
    PLAIN, TRANSPOSED = 0, 1
    DEFAULT_ALGORITHM = -1
    VERSION_PARTS = (0, 1, 2)

    def version(self) -> str:
        parts = []
        for part in self.VERSION_PARTS:
            number = c_int()
            self._call("property", part, byref(number))
            parts.append(str(number.value))
        return ".".join(parts)

    def _last_arguments(self, product: Product) -> list[int]:
        return [self.COMPUTE_TYPES[product.precision], self.DEFAULT_ALGORITHM]


class Rocblas(Blas):
    SIGNATURES: ClassVar = {
        "create": Signature("rocblas_create_handle", [POINTER(c_void_p)]),
        "set_stream": Signature("rocblas_set_stream", [c_void_p, c_void_p]),
        "set_atomics": Signature("rocblas_set_atomics_mode", [c_void_p, c_int]),
        "version": Signature("rocblas_get_version_string", [c_char_p, c_size_t]),
        "gemm": Signature("rocblas_gemm_ex", [*GEMM_ARGUMENTS, *MATRIX, c_int, c_int, c_int, c_uint]),
    }
    TYPES: ClassVar = {"fp16": 150, "fp32": 151, "fp64": 152, "int8": 160, "int32": 162, "bf16": 168}
    STATUSES: ClassVar = {
        1: "rocblas_status_invalid_handle",
        2: "rocblas_status_not_implemented",
        3: "rocblas_status_invalid_pointer",
        4: "rocblas_status_invalid_size",
        5: "rocblas_status_memory_error",
        6: "rocblas_status_internal_error",
        11: "rocblas_status_invalid_value",
        14: "rocblas_status_excluded_from_build",
        15: "rocblas_status_arch_mismatch",
    }
    UNSUPPORTED = (2, 14, 15)
    PLAIN, TRANSPOSED = 111, 112
    NO_ATOMICS = STANDARD_ALGORITHM = DEFAULT_SOLUTION = NO_FLAGS = 0
    VERSION_BYTES = 256

    def version(self) -> str:
        text = ctypes.create_string_buffer(self.VERSION_BYTES)
        self._call("version", text, self.VERSION_BYTES)
        return text.value.decode(errors="replace")

    def open(self, stream: int) -> None:
        super().open(stream)
        # Atomic sums come in any order, and so differ between runs.
        self._call("set_atomics", self._handle, self.NO_ATOMICS)

    def _last_arguments(self, product: Product) -> list[int]:
        if product.precision == "tf32":
            raise UnsupportedError("blas", "rocblas_gemm_ex has no such compute type")
        # rocBLAS writes to a fourth matrix, D, which may be C itself.
        in_place = [product.c, self.TYPES[product.output], product.side]
        return [*in_place, self.TYPES[product.sums], self.STANDARD_ALGORITHM, self.DEFAULT_SOLUTION, self.NO_FLAGS]
