"""The collection as users get it: built and installed, documented, and with the names that we have promised."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from ansible_collections.gpufabric.nccl.plugins.plugin_utils._ansible.pyroute2 import REQUIREMENT
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._verify.options import VARIABLES
from tests.lab.lab import ANSIBLE_BIN, REPOSITORY, ansible_environment
from tests.lab.schedulers import slurm_nodes, start_slurm

SURFACE = yaml.safe_load((Path(__file__).parent / "public_surface.yml").read_text())
VERSION = yaml.safe_load((REPOSITORY / "galaxy.yml").read_text())["version"]
SHIPPED = "CHANGELOG.md LICENSE README.md bindep.txt docs meta playbooks plugins requirements.txt roles".split()
QUICK_WORKLOAD = {
    "fabric_verify_layers": "platform",
    "fabric_verify_workload_command": 'echo "${NCCL_MIN_CTAS:-8} steps/s"',
    "fabric_verify_workload_pattern": r"(\d+) steps",
    "fabric_verify_workload_min": 1,
}


def ansible(tool, *arguments, folder, collections=REPOSITORY / "collections"):
    environment = ansible_environment(folder) | {"ANSIBLE_COLLECTIONS_PATH": str(collections)}
    # Galaxy would take a collection on this path as installed already.
    environment.pop("PYTHONPATH", None)
    options = {"env": environment, "cwd": folder, "stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True}
    return subprocess.run([ANSIBLE_BIN / tool, *arguments], check=True, **options).stdout


@pytest.fixture
def source(tmp_path):
    """A repository of the working tree, with what a developer's checkout gathers."""
    copy = tmp_path / "source"
    shutil.copytree(
        REPOSITORY, copy, symlinks=True, ignore=shutil.ignore_patterns(".git", ".venv", ".*_cache", ".ansible")
    )
    for litter in ("reports/verify.json", "gpu-output/x", ".venv/ready", ".mypy_cache/x", "plugins/__pycache__/x.pyc"):
        (copy / litter).parent.mkdir(exist_ok=True)
        (copy / litter).touch()
    for command in ("init -q", "add -A", "-c user.name=test -c user.email=test@example.org commit -qm test"):
        subprocess.run(["git", *command.split()], cwd=copy, check=True)
    return copy


def build(source, folder):
    ansible("ansible-galaxy", "collection", "build", source, folder=folder, collections=folder)
    return folder / f"gpufabric-nccl-{VERSION}.tar.gz"


def install(*origin, source, folder):
    """The installed collection must hold every shipped file of the repository, and no other file."""
    installed = folder / "installed"
    ansible("ansible-galaxy", "collection", "install", *origin, "-p", installed, folder=folder, collections=installed)
    root = installed / "ansible_collections/gpufabric/nccl"
    held = {str(path.relative_to(root)) for path in root.rglob("*") if not path.is_dir()}
    tracked = subprocess.check_output(["git", "ls-files", *SHIPPED], cwd=source, text=True).splitlines()
    assert held == {"FILES.json", "MANIFEST.json", *tracked}
    return installed


def ansible_builder(*arguments, folder):
    return subprocess.check_output([sys.executable, "-m", "ansible_builder", *arguments], cwd=folder, text=True)


def assert_has_the_promised_keys(report, kind):
    promised = SURFACE["reports"]
    assert report.keys() >= set(promised[kind]["top"])
    assert report["hosts"]["gpu01"].keys() >= set(promised[kind]["host"])
    assert report["findings"][0].keys() >= set(promised["finding"])


def run_every_playbook_by_name(start_lab, installed):
    """They run in the lab's folder, which has nothing of the repository."""
    lab = start_lab("every_role")
    ran = set()

    def run(playbook, **variables):
        done = lab.installed(f"gpufabric.nccl.{playbook}", installed, **variables)
        assert "[WARNING]" not in done.output
        # The files that a clone has are not there.
        assert not re.search(r"\w-(gpu-nodes|nccl)\.yml", done.output)
        ran.add(playbook)
        return done

    provisioned = run("provision_gpu_nodes")
    assert provisioned.code == 0
    assert "measure the cluster with gpufabric.nccl.verify_gpu_nodes." in provisioned.output
    assert_has_the_promised_keys(provisioned.report, "provision")

    tuned = run("tune_nccl", nccl_tune_settings={"NCCL_MIN_CTAS": [16]}, nccl_tune_repeats=3, **QUICK_WORKLOAD)
    assert tuned.report["recommended"] == {"NCCL_MIN_CTAS": "16"}

    verified = run("verify_gpu_nodes", fabric_verify_layers="platform,fabric", fabric_verify_seconds=1)
    assert verified.code == 0
    assert verified.report["layers"]["fabric"] == "pass"
    assert verified.report["version"] == VERSION
    assert_has_the_promised_keys(verified.report, "verify")
    assert verified.report["results"][0].keys() >= set(SURFACE["reports"]["result"])

    lab["gpu02"].set_faults(fabric_state="In Progress")
    verified = run("verify_gpu_nodes", fabric_verify_layers="platform")
    assert verified.report["hosts"]["gpu02"]["disposition"] == "faulty"

    start_slurm(lab, "10.1.0")
    assert run("drain_gpu_nodes", node_drain_scheduler="slurm", node_drain_delegate="gpu01").code == 0
    assert slurm_nodes(lab["gpu01"])["gpu02"][0] == "drained"

    assert "The history has 2 runs" in run("gpu_history").output

    log = lab.directory / "job.log"
    log.write_text(lab["gpu02"].nccl_log("NCCL_SOCKET_IFNAME==eth9"))
    assert "NCCL found no network interface" in run("diagnose_nccl_log", nccl_log=str(log)).output

    inspected = run("inspect_gpu_job", job_inspect_seconds=1)
    assert inspected.report["state"] == "absent"
    assert_has_the_promised_keys(inspected.report, "inspect")

    assert sorted(ran) == SURFACE["playbooks"]


@pytest.mark.oldest
def test_every_playbook_runs_by_name_from_a_built_archive(start_lab, source, tmp_path):
    run_every_playbook_by_name(start_lab, install(build(source, tmp_path), source=source, folder=tmp_path))


@pytest.mark.long
def test_every_playbook_runs_by_name_from_a_git_url(start_lab, source, tmp_path):
    run_every_playbook_by_name(start_lab, install(f"git+file://{source}", source=source, folder=tmp_path))


def test_ansible_builder_takes_the_example_and_finds_what_the_controller_needs(source, tmp_path):
    build(source, tmp_path)
    shutil.copy(REPOSITORY / "docs/examples/execution-environment.yml", tmp_path)
    ansible_builder("create", "--output-filename=Containerfile", folder=tmp_path)
    recipe = (tmp_path / "context/Containerfile").read_text()
    assert re.search(r"ansible-galaxy collection install .*-r requirements.yml", recipe)

    # Building takes a registry, so this runs the recipe's two steps that concern the collection.
    installed = install("-r", "requirements.yml", source=source, folder=tmp_path / "context/_build")
    needs = yaml.safe_load(ansible_builder("introspect", installed, folder=tmp_path))
    assert [line.split()[0] for line in needs["python"]] == [REQUIREMENT]
    (tmp_path / "bindep.txt").write_text("\n".join(needs["system"]) + "\n")
    listed = subprocess.check_output([sys.executable, "-m", "bindep", "--list_all=newline"], cwd=tmp_path, text=True)
    assert listed.split() == ["openssh-client"]


def test_the_changelog_begins_with_this_version_and_no_plugin_names_a_later_one():
    released = re.findall(r"^## (\S+)", (REPOSITORY / "CHANGELOG.md").read_text(), re.MULTILINE)
    assert released[0] == VERSION
    for plugin in REPOSITORY.glob("plugins/*/*.*"):
        assert set(re.findall(r"version_added: \W?([\d.]+)", plugin.read_text())) <= set(released), plugin


def public(pattern):
    return sorted(path.stem for path in REPOSITORY.glob(pattern) if not path.name.startswith("_"))


def test_the_public_names_are_those_that_are_pinned():
    assert public("playbooks/*") == SURFACE["playbooks"]
    assert public("plugins/modules/*.py") == SURFACE["modules"]
    assert public("plugins/filter/*.py") == SURFACE["filters"]
    assert public("roles/*") == list(SURFACE["roles"])
    assert sorted(VARIABLES) == [f"fabric_verify_{name}" for name in SURFACE["roles"]["fabric_verify"]]


def ansible_doc(kind, names, folder):
    full_names = [f"gpufabric.nccl.{name}" for name in names]
    shown = json.loads(ansible("ansible-doc", "--json", "-t", kind, *full_names, folder=folder))
    assert sorted(shown) == sorted(full_names)
    return shown


@pytest.mark.parametrize("kind", ["module", "filter"])
def test_ansible_doc_shows_every_plugin(tmp_path, kind):
    shown = ansible_doc(kind, SURFACE[f"{kind}s"], tmp_path)
    for name, plugin in shown.items():
        assert plugin["doc"]["description"], name
        assert plugin["examples"], name
        assert plugin["return"], name
    listed = json.loads(ansible("ansible-doc", "--json", "--list", "-t", kind, "gpufabric.nccl", folder=tmp_path))
    assert listed.keys() >= shown.keys()
    assert "UNDOCUMENTED" not in listed.values()


def test_ansible_doc_shows_every_variable_with_its_default(tmp_path):
    shown = ansible_doc("role", SURFACE["roles"], tmp_path)
    for role, names in SURFACE["roles"].items():
        options = shown[f"gpufabric.nccl.{role}"]["entry_points"]["main"]["options"]
        assert sorted(options) == [f"{role}_{name}" for name in names]
        assert all(option["description"] for option in options.values())
        defaults = yaml.safe_load((REPOSITORY / f"roles/{role}/defaults/main.yml").read_text())
        # No scheduler is the right guess, and Ansible would hold a null against the choices.
        assert defaults.keys() == options.keys() - {"node_drain_scheduler"}
        for name, default in defaults.items():
            assert options[name].get("default", default) == default, name
