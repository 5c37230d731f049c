"""Find the benchmark tools, on the node or inside the user's container, and ask each what it can do."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

from .._model.gpu_vendors import VENDORS
from .._model.tools import Tool, Toolbox
from .._system.process import Finished, find_tool
from .containers.container import QUESTION_SECONDS, START_SECONDS, Container
from .slurm import SLURM_FOLDERS

# Cloud and vendor images put the tools in these places.
USUAL_PLACES = (
    *("/usr/local/bin", "/usr/bin", "/usr/local/sbin", "/usr/sbin", "/opt/perftest/bin"),
    *(folder for vendor in VENDORS for folder in vendor.tests_folders),
    *("/usr/local/cuda-*/efa/test-cuda-*", "/opt/nvidia/nvbandwidth"),
    # Azure links nccl-tests against the rebuilt Open MPI.
    *("/opt/hpcx/hpcx-rebuild/bin", "/opt/hpcx-*/hpcx-rebuild/bin"),
    *("/opt/hpcx/ompi/bin", "/opt/hpcx-*/ompi/bin", "/opt/amazon/openmpi/bin", "/usr/local/mpi/bin"),
    *("/usr/mpi/gcc/openmpi-*/bin", "/usr/lib64/openmpi/bin"),
    *SLURM_FOLDERS,
)
# A shell script, because it must also run in an image that has no Python. Only the _mpi build of a pair spans nodes.
SEARCH = """
for name; do
    for place in {named} $(echo "$PATH" | tr : ' ') {usual}; do
        case ${{place##*/}} in "$name" | "$name"[-_.]*) own=$place ;; *) own= ;; esac
        for file in "$own" "$place/${{name}}_mpi" "$place/$name"; do
            if [ -f "$file" ] && [ -x "$file" ]; then echo "found $name $file"; continue 3; fi
        done
    done
done
"""
FOUND = re.compile(r"^found (\S+) (.*?)\r?$", re.MULTILINE)
VERSION = re.compile(r"(?:Version:|iperf|\((?:Open MPI|OpenRTE)\)) (\d[\w.]*)")
LAUNCHERS = ("mpirun", "srun")
# These tools measure the node, so its own copy will do when the image has none.
NODE_TOOLS = ("ib_write_bw", "ib_write_lat", "ib_send_bw", "ib_send_lat", "iperf3", "nvbandwidth", "dcgmi")
WITH_A_VERSION = ("ib_write_bw", "iperf3", "mpirun")
# Where there is dnf, yum is another name for it.
PACKAGE_MANAGERS = ("apt-get", "dnf", "tdnf", "yum", "zypper")
THE_NODE = Container()


def find_tools(names: Sequence[str], places: Sequence[str], container: Container) -> Toolbox:
    package_manager = next(filter(find_tool, PACKAGE_MANAGERS), None)
    if not container.prefix:
        return Toolbox(_tools(_search(names, places, THE_NODE), THE_NODE), package_manager=package_manager)

    on_node = _search([name for name in names if name in (*LAUNCHERS, *NODE_TOOLS)], places, THE_NODE)
    inside = _search([name for name in names if name not in LAUNCHERS], places, container)
    tools = _tools(on_node, THE_NODE) | _tools(inside, container)
    if inside.ok:
        return Toolbox(tools, package_manager=package_manager)
    return Toolbox(
        tools,
        prefix_error=inside.message,
        missing_runtime=container.missing_runtime(),
        missing_image=container.missing_image(),
        package_manager=package_manager,
    )


def unpacked_places(directory: str) -> list[str]:
    return sorted(folder for folder, _, files in os.walk(directory) if files)


def _search(names: Sequence[str], places: Sequence[str], container: Container) -> Finished:
    named = shlex.join(place.rstrip("/") for place in places)
    script = SEARCH.format(named=named, usual=" ".join(USUAL_PLACES))
    # Every benchmark runs under `timeout`, so this also shows that the image has it.
    return container.run(["timeout", str(START_SECONDS), "sh", "-c", script, "sh", *names], START_SECONDS)


def _tools(search: Finished, container: Container) -> dict[str, Tool]:
    return {name: _described(name, path, container) for name, path in FOUND.findall(search.stdout)}


def _described(name: str, path: str, container: Container) -> Tool:
    version = None
    if name in WITH_A_VERSION and (stated := VERSION.search(_ask(path, "--version", container))):
        version = stated[1]
    options = []
    if name == "ib_write_bw":
        options = sorted(set(re.findall(r"--\w[\w-]+", _ask(path, "--help", container))))
    return replace(container.tool(path), version=version, options=options)


def _ask(path: str, flag: str, container: Container) -> str:
    # perftest exits 1 after either flag.
    answer = container.run([path, flag], QUESTION_SECONDS)
    return "" if answer.code is None else answer.stdout + answer.stderr
