import contextlib
import os
import subprocess
from pathlib import Path

import pytest

from tests.lab.lab import Lab
from tests.lab.layout import load_layout
from tests.lab_first import lab_tests_first

# The tests may run in a pod or a Slurm job themselves, where node code would take itself for a tenant.
for variable in ("KUBERNETES_SERVICE_HOST", "SLURM_JOB_ID"):
    os.environ.pop(variable, None)


# This runs last, when -m has taken out the tests that are not wanted.
@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):
        items[:] = lab_tests_first(items, workers=config.workerinput["workercount"])


@pytest.fixture
def samples():
    """Real output of the tools that we read. It is other people's, so the repository does not hold it."""
    if "GPUFABRIC_SAMPLES" not in os.environ:
        pytest.skip("GPUFABRIC_SAMPLES is not set")
    return Path(os.environ["GPUFABRIC_SAMPLES"])


@pytest.fixture
def start_lab():
    with contextlib.ExitStack() as labs:

        def start(layout, **changes):
            lab = labs.enter_context(Lab(load_layout(layout, **changes)))
            # By default Ansible polls its workers every millisecond, which takes CPU from the tests beside it.
            (lab.directory / "ansible.cfg").write_text("[defaults]\ninternal_poll_interval = 0.02\n")
            return lab

        yield start


class SmallDisk:
    def __init__(self, path):
        self.path = path

    def resize(self, kib):
        subprocess.run(["mount", "-o", f"remount,size={kib}k", self.path], check=True)

    def make_read_only(self):
        subprocess.run(["mount", "-o", "remount,ro", self.path], check=True)


@pytest.fixture
def small_disk(tmp_path):
    """A file system of the test's own, which even root can fill."""
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", tmp_path], check=True)
    yield SmallDisk(tmp_path)
    subprocess.run(["umount", tmp_path], check=True)
