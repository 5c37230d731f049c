"""Stand-ins for the GPU drivers, NVML, libibverbs, NCCL and BLAS, compiled against the real headers."""

import atexit
import functools
import importlib.util
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from ..sysfs import link, write

HERE = Path(__file__).parent
WHEELS = ("nccl", "cuda_runtime", "cuda_nvcc", "cuda_cccl", "nvml_dev", "cublas")
HIP_HEADER = Path("/usr/include/hip/hip_runtime_api.h")
# The Makefile puts it there, because one environment holds one version of a wheel.
OLDEST_NCCL = Path(sys.prefix) / "oldest-nccl/nvidia/nccl/lib/libnccl.so.2"
# Where a lab host's linker looks without its cache.
SYSTEM_FOLDER = f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}"
CUDA_LIBRARIES = ("libcuda.so.1", "libnvidia-ml.so.1")
# Each library's sources and flags.
RECIPES = {
    "libcuda.so.1": ["settings.c", "gpu.c", "cuda.c", "cudart.c"],
    "libnvidia-ml.so.1": ["settings.c", "nvml.c"],
    "libibverbs.so.1": ["settings.c", "verbs.c", "-Wl,--version-script=verbs.map"],
    "libnccl.so.2": ["nccl.c", '-DSETTINGS_FILE="/etc/nccl.conf"', "-l:libcuda.so.1"],
    "libcublas.so.12": ["gemm.c", "cublas.c", "-l:libcuda.so.1"],
    "libamdhip64.so": ["settings.c", "gpu.c", "hip.c"],
    "librccl.so.1": ["nccl.c", '-DSETTINGS_FILE="/etc/rccl.conf"', "-l:libamdhip64.so"],
    "librocblas.so.4": ["gemm.c", "rocblas.c", "-l:libamdhip64.so"],
}
ROCM_LIBRARIES = ("libamdhip64.so", "librccl.so.1", "librocblas.so.4")


def wheel_folder(name):
    return Path(importlib.util.find_spec(f"nvidia.{name}").submodule_search_locations[0])


def header_flags():
    # `make demo` does without cuBLAS, which is a gigabyte.
    folders = [wheel_folder(name) for name in WHEELS if importlib.util.find_spec(f"nvidia.{name}")]
    return ["-D_GNU_SOURCE", "-D__HIP_PLATFORM_AMD__", *(f"-isystem{folder}/include" for folder in folders)]


def built():
    """This compiles every library whose headers the machine has, and returns their folder."""
    for name in RECIPES:
        if name not in ROCM_LIBRARIES or HIP_HEADER.exists():
            _library(name)
    return _folder()


def write_settings(folder, gpus, faults):
    """A fault is named after a function, or after a word that the C files pass to fault()."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for name, value in {"gpus": " ".join(gpus), **faults}.items():
        (folder / name).write_text(f"{value}\n")


def plant(host, **faults):
    write_settings(host.path("/etc/lab/native"), host.sysfs.gpus, faults)


def install(host, *names, **faults):
    """Give a lab host these libraries, in place of any that the machine has."""
    for name in names:
        target = host.path(SYSTEM_FOLDER) / name
        target.unlink(missing_ok=True)
        shutil.copy(_library(name), target)
        # Old versions of NCCL ask for the driver by this name.
        if name == "libcuda.so.1":
            link(target.with_name("libcuda.so"), target)
    plant(host, **faults)


def prepare_for_real_nccl(host, **faults):
    """The libraries that it loads, and what it reads of sysfs beyond what the collection does."""
    install(host, *CUDA_LIBRARIES, "libibverbs.so.1", **faults)
    root = host.sysfs.root
    for entry in list((root / "bus/pci/devices").iterdir()):
        device, bus = entry.resolve(), entry.name.rsplit(":", 1)[0]
        (device.parent / "pci_bus" / bus).mkdir(parents=True, exist_ok=True)
        link(root / "class/pci_bus" / bus, device.parent / "pci_bus" / bus)
        link(device / "subsystem", root / "bus/pci")
    write(root, {f"devices/system/node/node{node}/cpumap": "ffffffff" for node in (0, 1)})
    # Versions before 2.23 look only here.
    if (root / "module/nvidia_peermem").exists():
        write(root, {"kernel/mm/memory_peers/nv_mem/version": "1.0"})


@functools.cache
def _folder():
    """The folder of the libraries lasts as long as this process."""
    folder = Path(tempfile.mkdtemp(prefix="gpufabric-libraries-"))
    atexit.register(shutil.rmtree, folder)
    return folder


@functools.cache
def _library(name):
    for word in RECIPES[name]:
        if word.startswith("-l:"):
            _library(word.removeprefix("-l:"))
    _compile(_folder() / name, RECIPES[name])
    return _folder() / name


def _compile(library, recipe):
    flags = ["-shared", "-fPIC", "-O2", "-ftree-vectorize", "-pthread", "-Wall", "-Wno-enum-conversion", "-Werror"]
    linking = [f"-L{library.parent}", f"-Wl,-soname,{library.name},-rpath,$ORIGIN,-Bsymbolic,--no-undefined"]
    subprocess.run(["gcc", *flags, *header_flags(), *linking, "-o", library, *recipe], cwd=HERE, check=True)
