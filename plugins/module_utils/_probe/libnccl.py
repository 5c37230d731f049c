"""Find the node's libnccl and ask it questions. Neither needs a GPU."""

from __future__ import annotations

import os
import re
import sys

from .._host.gpu.devices import find_gpus
from .._model.gpu_vendors import vendor_of
from .._model.nccl import NcclChoice, NcclFacts, version_text
from .._system.process import Finished, run
from .._system.rights import is_in_pod
from .library_search import find_file, in_system, unsafe_for_root

LIBRARY_ARGUMENT = {"nccl_library": {"type": "path"}}

OFI_PLUGINS = ("libnccl-net-ofi.so", "libnccl-net-aws-ofi.so", "libnccl-net.so")
OFI_DIRECTORIES = (
    *("/opt/amazon/ofi-nccl/lib*", "/opt/amazon/ofi-nccl/lib/*", "/opt/aws-ofi-nccl/lib", "/usr/local/lib"),
    # Amazon's older Deep Learning images, and NVIDIA's containers.
    *("/usr/local/cuda/efa/lib", "/opt/amazon/aws-ofi-nccl/lib"),
)
ANSWER_SECONDS = 60
NOBODY = 65534

# NCCL reads its settings once, so each question gets a new process.
PREAMBLE = """
import ctypes, os, sys
if sys.argv[2:]:
    os.setgroups([])
    os.setgid(int(sys.argv[3]))
    os.setuid(int(sys.argv[2]))
"""
PRINT_VERSION = """
code = ctypes.c_int()
ctypes.CDLL(sys.argv[1]).ncclGetVersion(ctypes.byref(code))
print(code.value)
"""
START_BOOTSTRAP = """
result = ctypes.CDLL(sys.argv[1]).ncclGetUniqueId(ctypes.create_string_buffer(128))
ctypes.CDLL(None).fflush(None)
os._exit(result)
"""
LOG_TO_STDOUT = {"NCCL_DEBUG": "INFO", "NCCL_DEBUG_SUBSYS": "INIT,BOOTSTRAP,ENV,NET", "NCCL_DEBUG_FILE": "/dev/stdout"}
# An alias has a colon and digits in its name; an IPv6 address then follows the first colon.
BOOTSTRAP_LINE = re.compile(r"Bootstrap ?: Using (?:(\S+):(\d+\.\d+\.\d+\.\d+)|([^:\s]+):(\S+?))(?:%\S+)?<\d+>")


def expanded(named: str | None) -> str | None:
    """Expand `~` and the node's variables in the user's path to a library, as any module of Ansible would."""
    return os.path.expanduser(os.path.expandvars(named)) if named else None


def find_library(named: str | None) -> str | None:
    return named or in_system(vendor_of(find_gpus()))


def read_nccl(named: str | None) -> NcclFacts:
    plugin = find_file(OFI_PLUGINS, OFI_DIRECTORIES)
    library = find_library(named)
    if library is None:
        return NcclFacts(ofi_plugin=plugin)
    answer = _ask(PRINT_VERSION, library)
    if not answer.ok or not answer.stdout.strip().isdigit():
        return NcclFacts(library, error=_last_line(answer), ofi_plugin=plugin)
    return NcclFacts(library, version_text(int(answer.stdout)), ofi_plugin=plugin)


def ask_interface(library: str) -> NcclChoice:
    answer = _ask(START_BOOTSTRAP, library, LOG_TO_STDOUT)
    chosen = parse_bootstrap(answer.stdout)
    if answer.ok and chosen:
        return NcclChoice(library, *chosen)
    warnings = re.findall(r"NCCL WARN (.*)", answer.stdout)
    return NcclChoice(library, error=warnings[0] if warnings else _last_line(answer))


def parse_bootstrap(log: str) -> tuple[str, str] | None:
    match = BOOTSTRAP_LINE.search(log)
    return (match[1] or match[3], match[2] or match[4]) if match else None


def _ask(program: str, library: str, environment: dict[str, str] | None = None) -> Finished:
    command = [sys.executable, "-I", "-S", "-c", PREAMBLE + program, library, *_unprivileged_ids(library)]
    return run(command, ANSWER_SECONDS, environment)


def _unprivileged_ids(library: str) -> list[str]:
    """Return the user and group that load a library instead of root, when someone else could have written it."""
    path = unsafe_for_root(library) if os.geteuid() == 0 and not is_in_pod() else None
    if path is None:
        return []
    # Its owner can read it in a closed home, and gains nothing by it.
    return [str(path.stat().st_uid or NOBODY), str(NOBODY)]


def _last_line(answer: Finished) -> str:
    return answer.stderr.strip().rpartition("\n")[2] or answer.message
