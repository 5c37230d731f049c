import os
import pwd
import shutil
import tempfile
from pathlib import Path

import pytest

from ansible_collections.gpufabric.nccl.plugins.module_utils._model.gpu_vendors import AMD, NVIDIA
from ansible_collections.gpufabric.nccl.plugins.module_utils._probe.builtin import find_probe
from ansible_collections.gpufabric.nccl.plugins.module_utils._probe.libnccl import _ask
from ansible_collections.gpufabric.nccl.plugins.module_utils._probe.library_search import (
    in_environment,
    unsafe_for_root,
)
from ansible_collections.gpufabric.nccl.plugins.module_utils._probe.python_environments import (
    environment_folder,
    in_usual_environments,
)
from tests.lab import native

WHEEL = "lib/python3.12/site-packages/nvidia/nccl/lib/libnccl.so.2"
DAEMON = pwd.getpwnam("daemon").pw_uid
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="It is about root")


def touch(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    return path


def find(environment, prefix=(), vendor=NVIDIA):
    return find_probe(vendor, as_user=[], prefix=prefix, environment=environment, named_library=None)


@pytest.fixture
def open_folder():
    """Unlike pytest's own, other users can enter it."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.mark.parametrize(
    ("vendor", "file"),
    [
        (NVIDIA, WHEEL),
        (NVIDIA, "lib64/python3.9/site-packages/nvidia/nccl/lib/libnccl.so.2"),
        (NVIDIA, "local/lib/python3.10/dist-packages/nvidia/nccl/lib/libnccl.so.2"),
        (NVIDIA, "lib/libnccl.so.2"),
        (NVIDIA, "nvidia/nccl/lib/libnccl.so.2"),
        (AMD, "lib/python3.12/site-packages/torch/lib/librccl.so"),
    ],
)
def test_the_places_of_wheels_and_of_conda(tmp_path, vendor, file):
    folder = tmp_path / "my [own] env"
    touch(folder / file)
    assert in_environment(vendor, folder) == str(folder / file)


def test_a_wheel_comes_before_condas_package(tmp_path):
    touch(tmp_path / "lib/libnccl.so.2")
    touch(tmp_path / WHEEL)
    assert in_environment(NVIDIA, tmp_path) == str(tmp_path / WHEEL)


@pytest.mark.parametrize("typed", ["~/env", "~/env/", "~/env/bin", "~/env/bin/python3", "~/env/bin/activate"])
def test_an_environment_as_people_name_it(tmp_path, monkeypatch, typed):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert environment_folder(typed) == tmp_path / "env"


def test_the_users_environments_are_listed_without_loading_them(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    folder = tmp_path / "miniconda3/envs/train"
    library = touch(folder / WHEEL)
    (library.parents[3] / "nvidia_nccl_cu12-2.21.5.dist-info").mkdir()
    (other,) = [each for each in in_usual_environments(NVIDIA) if each.path == str(library)]
    assert other.environment == str(folder)
    assert other.version == "2.21.5"


@pytest.mark.parametrize(
    ("environment", "words"),
    [("train", "train is not a full path"), ("/no/such", "/no/such is not a folder"), ("/etc", "has no libnccl.so.2")],
)
def test_a_wrong_environment_is_not_replaced_by_the_systems_library(environment, words):
    facts = find(environment)
    assert facts.library is None
    assert words in facts.library_error


def test_a_prefix_that_does_not_work_gives_its_own_words():
    assert "no such image" in find(None, prefix=["sh", "-c", "echo no such image >&2; exit 125"]).error


def test_a_file_that_is_no_library(tmp_path):
    touch(tmp_path / WHEEL)
    assert "file too short" in find(str(tmp_path)).library_error


@as_root
@pytest.mark.parametrize("part", [WHEEL, "lib/python3.12/site-packages/nvidia/nccl/lib", "lib", "."])
@pytest.mark.parametrize("change", ["owner", "group", "everyone"])
def test_whatever_another_user_can_write_is_unsafe(open_folder, part, change):
    library, path = touch(open_folder / WHEEL), open_folder / part
    assert unsafe_for_root(str(library)) is None
    os.chown(path, DAEMON if change == "owner" else 0, DAEMON)
    os.chmod(path, {"owner": 0o755, "group": 0o775, "everyone": 0o757}[change])
    assert unsafe_for_root(str(library)) == path


@as_root
def test_a_link_is_as_unsafe_as_either_end(open_folder):
    target = touch(open_folder / "real/libnccl.so.2.21.5")
    link = open_folder / "links/libnccl.so.2"
    link.parent.mkdir()
    link.symlink_to(target)
    for folder in (link.parent, target.parent):
        os.chown(folder, DAEMON, 0)
        assert unsafe_for_root(str(link)) == folder
        os.chown(folder, 0, 0)


@as_root
@pytest.mark.slow
def test_root_does_not_load_a_users_library(open_folder):
    library = touch(open_folder / WHEEL)
    for name in ("libnccl.so.2", "libcuda.so.1"):
        shutil.copy(native.built() / name, library.parent)
    assert find(str(open_folder)).version.startswith("2.")

    os.chown(library, DAEMON, 0)
    for prefix in ([], ["env"]):
        facts = find(str(open_folder), prefix)
        assert facts.version is None
        assert facts.unsafe_path == str(library)
    assert _ask("print(os.getuid())", str(library)).stdout == f"{DAEMON}\n"


@pytest.mark.parametrize(
    ("vendor", "file"),
    [
        (NVIDIA, "lib/python3.12/site-packages/nvidia/cublas/lib/libcublas.so.12"),
        (NVIDIA, "lib/python3.12/site-packages/nvidia/cu13/lib/libcublas.so.13"),
        (NVIDIA, "lib/libcublas.so.11"),
        (AMD, "lib/python3.12/site-packages/torch/lib/librocblas.so"),
    ],
)
def test_an_environments_blas_library_is_found_though_it_has_no_collective_library(open_folder, vendor, file):
    library = touch(open_folder / file)
    assert find(str(open_folder), vendor=vendor).blas.library == str(library)


@as_root
def test_root_loads_no_blas_library_that_another_user_could_replace(open_folder):
    library = touch(open_folder / "lib/libcublas.so.12")
    os.chown(library.parent, DAEMON, -1)
    blas = find(str(open_folder)).blas
    assert blas.library is None
    assert blas.error.endswith(f"another user can write to {library.parent}")
