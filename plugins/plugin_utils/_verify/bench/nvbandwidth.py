"""nvbandwidth's command line, and its matrices as rates for each of a host's GPUs."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace

from ....module_utils._model.jobs import Command, Output
from ....module_utils._parsers.nvbandwidth import Nvbandwidth
from ....module_utils._parsers.probe import mismatch_in
from ..._core.evidence import FIGURE, UNKNOWN
from ..._core.records import load
from ..fleet import Host
from ..run.session import Session, trouble_with
from .copier import Copier, Rates
from .fault import CANNOT_START, Fault
from .gpu_errors import explained

TOOL = "nvbandwidth"
SECONDS = 600
HOST_TESTS = ("host_to_device_memcpy_ce", "device_to_host_memcpy_ce")
PEER_TESTS = ("device_to_device_memcpy_read_ce", "device_to_device_memcpy_write_ce")
# Releases before 0.5 have no --json.
REFUSES_ARGUMENTS = re.compile("Invalid Arguments|unrecogni[sz]ed option|Testcase .* not found")
# TOO_MANY_PEERS comes where a GPU has more peers than CUDA allows at a time.
CANNOT_OPEN_GPUS = re.compile(r"in expression cuInit|TOO_MANY_PEERS")
WRONG_VALUE = "Invalid value when checking"
Matrix = Sequence[Sequence["float | None"]]


class NvbandwidthCopier(Copier):
    tool = needs = TOOL

    def command(self, host: Host) -> Command:
        tests = [*HOST_TESTS, *PEER_TESTS] if len(host.gpu.gpus) > 1 else HOST_TESTS
        environment = dict(host.gpu.vendor.order_environment)
        return Command(host.name, TOOL, ["--json", "-t", *tests], SECONDS, "nvbandwidth", environment=environment)

    def read(self, host: Host, output: Output) -> Rates | Fault:
        result = load(Nvbandwidth, output.parsed) if output.parsed else None
        trouble = trouble_with(self.command(host), output)
        if result and result.error and not output.timed_out:
            # The end of its output may be only its help text.
            trouble = f"{TOOL} {result.version or ''}".strip() + f" on {host.name} failed: {result.error.strip()}"
        if trouble or result is None:
            return _fault(trouble or f"{TOOL} printed nothing", output)
        try:
            return _rates(host, result)
        except ValueError as error:
            return Fault(error=f"{error} (version {result.version or 'unknown'})")

    def repetition(self, session: Session, host: Host) -> str:
        return session.command_text(self.command(host))


def _fault(error: str, output: Output) -> Fault:
    if output.code in CANNOT_START or mismatch_in([error]):
        remedy = "Give it its libraries, or build it for this GPU and this driver's CUDA."
        return Fault(error=error, remedy=remedy, unusable=True)
    if REFUSES_ARGUMENTS.search(error):
        return Fault(error=error, remedy="Install nvbandwidth 0.5 or later, or remove it.", unusable=True)
    if WRONG_VALUE in error:
        remedy = "Data is being corrupted. Run the GPUs' diagnostics before any job."
        return Fault(error=error, remedy=remedy, fault_kind="hardware", evidence=FIGURE)
    if output.timed_out:
        return Fault(error=error, remedy="Look for the GPUs' errors in the kernel's log.", evidence=FIGURE)
    fault = explained(Fault(error=error), [error])
    if CANNOT_OPEN_GPUS.search(error) and fault.evidence.kind not in ("read", "device"):
        return replace(fault, unusable=True, fault_kind=None, evidence=UNKNOWN)
    return fault


def _rates(host: Host, result: Nvbandwidth) -> Rates:
    """Return the host's rates from nvbandwidth's matrices. Raise ValueError if they do not cover a GPU."""
    indexes = _indexes(host, result)
    count = len(indexes)
    to_gpu, to_host = (_matrix(result, name, rows=1, columns=count)[0] for name in HOST_TESTS)
    with_host = [min(to_gpu[index] or 0, to_host[index] or 0) for index in indexes]
    matrices = [_matrix(result, name, rows=count, columns=count) for name in PEER_TESTS if count > 1]
    with_peer = {}
    for one, other in itertools.permutations(range(count), 2):
        row, column = indexes[one], indexes[other]
        read, write = matrices[0][row][column], matrices[1][row][column]
        with_peer[one, other] = None if read is None or write is None else min(read, write)
    return Rates(with_host, with_peer)


def _indexes(host: Host, result: Nvbandwidth) -> list[int]:
    """Return each GPU's row and column number in the matrices."""
    by_slot = {device.bus_id: device.index for device in result.devices if device.bus_id}
    indexes = []
    for gpu in host.gpu.gpus:
        # Old versions print no addresses, and number the GPUs as CUDA was told to.
        index = by_slot.get(gpu.pci.address.rpartition(".")[0]) if by_slot else host.gpu.index_of(gpu)
        if index is None or index >= len(host.gpu.gpus):
            raise ValueError(f"nvbandwidth does not list the GPU {gpu.pci.address}")
        indexes.append(index)
    return indexes


def _matrix(result: Nvbandwidth, name: str, *, rows: int, columns: int) -> Matrix:
    test = result.tests.get(name)
    if test is None:
        raise ValueError(f"nvbandwidth's {name} is missing")
    if rows > 1 and test.status == "Waived":
        return [[None] * columns] * rows
    if test.status != "Passed":
        raise ValueError(f"nvbandwidth's {name} is {test.status}")
    if [len(row) for row in test.matrix] != [columns] * rows:
        raise ValueError(f"nvbandwidth's {name} does not cover every GPU")
    return test.matrix
