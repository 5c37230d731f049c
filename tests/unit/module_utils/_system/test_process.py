import tempfile
from pathlib import Path

from ansible_collections.gpufabric.nccl.plugins.module_utils._system.process import run

# Like many tools, it does not notice that its output is lost.
CARELESS_TOOL = ["sh", "-c", "echo 4242 2>/dev/null; exit 0"]


def test_a_tools_output_comes_back_as_it_was_printed():
    finished = run(CARELESS_TOOL, 30)
    assert (finished.code, finished.stdout, finished.stderr) == (0, "4242\n", "")


def test_a_tool_whose_output_is_lost_on_a_full_disk_has_not_succeeded(monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: Path("/dev/full").open("r+b", buffering=0))  # noqa: SIM115
    finished = run(CARELESS_TOOL, 30)
    assert not finished.ok
    assert finished.message == "The output of sh could not be saved: No space left on device"
