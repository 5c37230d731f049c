"""Ask Open MPI and Slurm how they are set up on this node."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from .._model.launchers import Launchers, MpiFacts
from .._model.tools import Tool
from .._system.process import run
from .slurm import read_slurm_node

ANSWER_SECONDS = 30
# HPC-X keeps the libraries that its Open MPI links to in folders beside it.
LIBRARY_FOLDERS = ("lib", "lib64", "../ucx/lib", "../ucc/lib", "../hcoll/lib", "../sharp/lib")


def read_launchers(tools: Mapping[str, Tool], as_user: Sequence[str]) -> Launchers:
    return Launchers(
        mpi=_read_mpi(tools["mpirun"], as_user) if "mpirun" in tools else MpiFacts(),
        slurm=read_slurm_node(str(Path(tools["srun"].path).with_name("scontrol"))) if "srun" in tools else None,
    )


def _read_mpi(mpirun: Tool, as_user: Sequence[str]) -> MpiFacts:
    home = Path(mpirun.path).resolve().parents[1]
    info = [*as_user, str(home / "bin/ompi_info"), "--parsable"]
    is_system = home == Path("/usr")
    libraries = (
        [] if is_system else [str((home / name).resolve()) for name in LIBRARY_FOLDERS if (home / name).is_dir()]
    )
    environment = {"LD_LIBRARY_PATH": ":".join(libraries)} if libraries else {}

    relocated = False
    if not is_system and (home / "share/openmpi").is_dir():
        built_for = re.search(
            r"(?m)^path:prefix:(.+)", run([*info, "--path", "prefix"], ANSWER_SECONDS, environment).stdout
        )
        relocated = built_for is None or Path(built_for[1]).resolve() != home
    if relocated:
        environment["OPAL_PREFIX"] = str(home)

    described = run([*info, "--all"], ANSWER_SECONDS, environment).stdout
    version = re.search(r"(?m)^ompi:version:full:(\d{1,3})\b", described) or re.match(
        r"(\d{1,3})\b", mpirun.version or ""
    )
    major_version = int(version[1]) if version else MpiFacts.major_version
    site_excludes = re.findall(r":param:(btl|oob)_tcp_if_exclude:source:(?!default)", described)
    if major_version >= 5 and _refuses_a_list_to_use([*as_user, mpirun.path], environment):
        site_excludes.append("prte")
    return MpiFacts(
        major_version=major_version,
        home=None if is_system else str(home),
        libraries=libraries,
        relocated=relocated,
        site_excludes=site_excludes,
    )


def _refuses_a_list_to_use(mpirun: Sequence[str], environment: Mapping[str, str]) -> bool:
    """Return whether mpirun refuses a list of interfaces to use, by trying one.

    ompi_info does not show the settings of version 5's launcher.
    """
    trial = [
        *mpirun,
        "--allow-run-as-root",
        "--prtemca",
        "prte_if_include",
        "lo",
        "-H",
        "localhost",
        "-np",
        "1",
        "true",
    ]
    answer = run(trial, ANSWER_SECONDS, environment)
    return "include and exclude" in answer.stdout + answer.stderr
