"""Find a job's ranks among the node's processes. Of their environments only NCCL's variables and the rank are kept."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import stat
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from ..._model.gpu_vendors import GpuVendor
from ..._model.live import ProcessState, RankProcess
from ..._system.sysfs import children, read_bytes, read_text
from .sockets import RAS_PORT, Listener, addresses_of, listeners_of

COMPUTE_DEVICES = {"/dev/nvidia-uvm", "/dev/kfd"}
# torchrun's variable comes first, because its ranks inherit the others from the launcher's one task.
RANK_VARIABLES = ("RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID")
JOB_VARIABLES = (
    *("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"),
    *("PMIX_NAMESPACE", "TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT"),
)
MAX_RANKS = 256
MAX_SETTINGS = 200
MAX_VALUE_CHARACTERS = 1023
MAX_FILE_BYTES = 2**20
_SETTING = re.compile(r"[NR]CCL_\w{1,60}", re.ASCII)
# NCCL has no such variable, but a site's own may borrow the prefix.
_SECRET = re.compile(r"TOKEN|SECRET|PASSW|CREDENTIAL|_KEY(?:_|$)")
_STATES: dict[str, ProcessState] = {"T": "stopped", "t": "stopped", "D": "blocked"}


@dataclass(frozen=True)
class Rank:
    """A rank as the node sees it. Only `process` may leave the node."""

    process: RankProcess
    folder: Path
    environment: dict[str, str]
    # The sockets of NCCL's RAS that it holds.
    listeners: list[Listener]


def find_ranks(proc: Path, vendor: GpuVendor, *, computing: Collection[int]) -> list[Rank]:
    """Return the processes that compute on a GPU or listen for NCCL's RAS.

    `computing` are those that the driver lists.
    """
    ras_sockets = {listener.socket for listener in listeners_of(proc / "self") if listener.port == RAS_PORT}
    found: dict[int, tuple[Path, set[str]]] = {}
    for folder in children(proc):
        if folder.name.isdigit():
            files = _open_files(folder)
            # In a pod the driver's list has the host's process IDs, so the open devices have to tell.
            holds_a_gpu = files & COMPUTE_DEVICES and _is_of_a_job(folder)
            if int(folder.name) in computing or holds_a_gpu or files & ras_sockets:
                found[int(folder.name)] = folder, files
    ranks = []
    for pid, (folder, files) in found.items():
        status = dict(re.findall(r"^(\w+):\s*(.*)", read_text(folder / "status") or "", re.MULTILINE))
        is_alive = status.get("State", "Z")[0] not in "ZX"
        parent = int(status.get("PPid", 0))
        # A data loader's workers are forks, with the files of the rank that made them.
        is_fork = parent in found and read_bytes(folder / "cmdline") == read_bytes(found[parent][0] / "cmdline")
        if is_alive and (pid in computing or not is_fork):
            ranks.append(_rank(folder, status, files, vendor))
    return ranks[:MAX_RANKS]


def read_settings(path: Path) -> dict[str, str]:
    """Return NCCL's variables in one of its files, where the first line for a name wins."""
    lines = read_regular_file(path, MAX_FILE_BYTES).decode(errors="replace").split("\n")
    return _nccl_only(_assignments(lines))


def read_regular_file(path: Path, limit: int) -> bytes:
    """Read a file if it is a regular one. A job names these files, and a pipe or a device must not be opened."""
    with contextlib.suppress(OSError):
        if stat.S_ISREG(path.stat().st_mode):
            with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
                return file.read(limit)
    return b""


def as_seen_by(folder: Path, path: str) -> Path:
    """Return the path to a file as the process sees it, in its container and from its working directory."""
    return folder / "root" / path.lstrip("/") if path.startswith("/") else folder / "cwd" / path


def _rank(folder: Path, status: dict[str, str], files: set[str], vendor: GpuVendor) -> Rank:
    environment = _environment(folder)
    settings = _settings(folder, environment, vendor) if environment else None
    numbers = [environment[name] for name in RANK_VARIABLES if name in environment]
    process = RankProcess(
        pid=int(folder.name),
        own_pid=int(status.get("NSpid", folder.name).split()[-1]),
        state=_STATES.get(status["State"][0], "running"),
        rank=int(numbers[0]) if numbers and re.fullmatch(r"[0-9]{1,6}", numbers[0]) else None,
        settings=settings,
        addresses=addresses_of(folder),
        job_mark=_job_mark(environment),
        file_bytes=_file_bytes(folder),
        page_faults=_page_faults(folder),
    )
    ras_port = (settings or {}).get("NCCL_RAS_ADDR", str(RAS_PORT)).rpartition(":")[2]
    listeners = [each for each in listeners_of(folder) if str(each.port) == ras_port and each.socket in files]
    return Rank(process, folder, environment, listeners)


def _job_mark(environment: dict[str, str]) -> str | None:
    named = [f"{name}={environment[name]}" for name in JOB_VARIABLES if name in environment]
    return hashlib.sha256("\0".join(named).encode()).hexdigest()[:16] if named else None


def _file_bytes(folder: Path) -> int | None:
    """Count what the process has read and written. Unlike the counts of disk blocks, these cover every file system."""
    counts = re.findall(r"^[rw]char: (\d+)", read_text(folder / "io") or "", re.MULTILINE)
    return sum(map(int, counts)) if counts else None


def _page_faults(folder: Path) -> int | None:
    # The name of the process stands in brackets, and may hold spaces.
    fields = (read_text(folder / "stat") or "").rpartition(")")[2].split()
    if len(fields) < 10:
        return None
    minor, major = int(fields[7]), int(fields[9])
    return minor + major


def _environment(folder: Path) -> dict[str, str]:
    return _assignments(read_bytes(folder / "environ").decode(errors="replace").split("\0"))


def _is_of_a_job(folder: Path) -> bool:
    """Return whether a process has a job's variables. Monitors and the driver's own services hold the devices too."""
    return any(name in RANK_VARIABLES or _SETTING.fullmatch(name) for name in _environment(folder))


def _settings(folder: Path, environment: dict[str, str], vendor: GpuVendor) -> dict[str, str]:
    own_file = environment.get("NCCL_CONF_FILE") or f"{environment.get('HOME', '')}/{vendor.user_settings_file}"
    settings = read_settings(as_seen_by(folder, vendor.settings_file))
    return settings | read_settings(as_seen_by(folder, own_file)) | _nccl_only(environment)


def _assignments(entries: list[str]) -> dict[str, str]:
    values: dict[str, str] = {}
    for entry in entries:
        name, equals, value = entry.partition("=")
        if equals:
            values.setdefault(name, value)
    return values


def _nccl_only(variables: dict[str, str]) -> dict[str, str]:
    names = [name for name in variables if _SETTING.fullmatch(name) and not _SECRET.search(name)]
    return {name: variables[name][:MAX_VALUE_CHARACTERS] for name in names[:MAX_SETTINGS]}


def _open_files(folder: Path) -> set[str]:
    files = set()
    with contextlib.suppress(OSError):
        for descriptor in (folder / "fd").iterdir():
            with contextlib.suppress(OSError):
                files.add(os.readlink(descriptor))
    return files
