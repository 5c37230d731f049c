"""The module _bundled with the archives that the controller packs, in a Python that has no package installed."""

import base64
import json
import os
import subprocess
import sys

import pytest

from ansible_collections.gpufabric.nccl.plugins.module_utils._model.gpu_vendors import NVIDIA
from ansible_collections.gpufabric.nccl.plugins.module_utils._probe.builtin import probe_arguments
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._ansible import bundles
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._engine.steps import Call

MODULE = (bundles.NODE_CODE.parent / "modules/_bundled.py").read_text()
CALLS = sorted(file.stem for file in (bundles.NODE_CODE / "_calls").glob("[!_]*.py"))
# It stands in the place of a call's own file, so that nothing of this machine is read or started.
TRIAL = b"""
import importlib, sys
from ._system.state import NodeError

def answer(load=(), fault=None, echo=None):
    for name in load:
        importlib.import_module(name)
    if fault:
        raise {"node": NodeError, "system": OSError, "bug": KeyError}[fault]("planted")
    return {"echo": echo, "loaded": [name for name in sys.modules if name.startswith("gpufabric.")]}
"""


def run_module(given, folder):
    script = MODULE.replace("<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>", json.dumps(given))
    environment = {"PATH": os.defpath, "TMPDIR": str(folder)}
    options = {"input": script, "cwd": folder, "env": environment, "capture_output": True, "text": True}
    return subprocess.run([sys.executable, "-S", "-B"], check=False, **options)


def try_with(sources, folder, **arguments):
    archive = bundles.archive_of(sources | {"gpufabric/trial.py": TRIAL})
    call = base64.b64encode(json.dumps(["gpufabric.trial", arguments]).encode()).decode()
    return run_module({"call": call, "archives": [archive]}, folder)


def answer_of(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture
def few_sources():
    return bundles.sources_of_call("_stop_listeners")


@pytest.mark.parametrize("call", CALLS)
def test_every_file_of_a_call_imports_from_its_archive_alone(call, tmp_path):
    sources = bundles.sources_of_call(call)
    names = [path.removesuffix(".py").replace("/", ".") for path in sources if "__init__" not in path]
    assert f"gpufabric._calls.{call}" in answer_of(try_with(sources, tmp_path, load=names))["loaded"]
    assert list(tmp_path.iterdir()) == []


def test_the_probe_is_packed_from_the_archive_as_from_the_files(tmp_path):
    sources = bundles.sources_of_call("inspect")
    sources["gpufabric/print_probe.py"] = (
        b"import sys\nfrom ._model.gpu_vendors import NVIDIA\nfrom ._probe.builtin import probe_arguments\n"
        b"sys.stderr.write(repr(probe_arguments(NVIDIA, None)))"
    )
    assert try_with(sources, tmp_path, load=["gpufabric.print_probe"]).stderr == repr(probe_arguments(NVIDIA, None))


def test_a_node_with_another_python_compiles_the_source(few_sources, tmp_path, monkeypatch):
    monkeypatch.setattr(bundles, "UNCHECKED_PYC_HEADER", b"\0\0\r\n" + bytes(12))
    monkeypatch.setattr(bundles.marshal, "dumps", lambda code: b"unreadable here")
    assert answer_of(try_with(few_sources, tmp_path, echo=1))["echo"] == 1


def test_nothing_is_imported_from_the_current_folder(few_sources, tmp_path):
    for name in ("__future__", "base64", "json", "zipfile", "gpufabric"):
        (tmp_path / f"{name}.py").write_text("raise RuntimeError('planted')")
    assert answer_of(try_with(few_sources, tmp_path, echo=1))["echo"] == 1


@pytest.mark.parametrize("fault", ["node", "system"])
def test_a_fault_of_the_node_is_a_failure_with_its_words(few_sources, tmp_path, fault):
    assert answer_of(try_with(few_sources, tmp_path, fault=fault)) == {"failed": True, "msg": "planted"}


def test_a_bug_gives_its_traceback_and_no_answer(few_sources, tmp_path):
    done = try_with(few_sources, tmp_path, fault="bug")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.endswith("KeyError: 'planted'\n")


def test_arguments_arrive_whole_and_are_not_readable_on_the_way(few_sources, tmp_path, monkeypatch):
    monkeypatch.setattr(bundles, "run_folder", lambda: tmp_path)
    monkeypatch.setattr(bundles, "sources_of_call", lambda _: few_sources | {"gpufabric/_calls/look.py": trial})
    trial = TRIAL.replace(b"from .", b"from ..")
    text = '""" \\" {{ 1 }} syslog.LOG_USER é \udc80'
    given = bundles.bundled_arguments(Call("_look", {"echo": text}, "try", 1))
    assert "LOG_USER" not in json.dumps(given)
    assert answer_of(run_module(given, tmp_path))["echo"] == text


# Each host of each run pays for every file that these load. Raise a bound only for a file that the call needs.
@pytest.mark.parametrize(
    ("call", "most_files"),
    [("survey", 75), ("inspect", 115), ("conduct", 10), ("stop_listeners", 8)],
)
def test_the_calls_that_every_verification_makes_load_few_files(call, most_files, tmp_path):
    sources = bundles.sources_of_call(call)
    loaded = answer_of(try_with(sources, tmp_path, load=[f"gpufabric._calls.{call}"]))["loaded"]
    assert len([name for name in loaded if f"{name.replace('.', '/')}.py" in sources]) <= most_files
    assert not [name for name in loaded if "nccl_log" in name or ".program" in name or name.endswith("_model.live")]
