"""Each function of _ansible/internals.py, inside a real ansible-playbook. It needs no lab."""

import json
import subprocess

import pytest

from tests.lab.lab import ANSIBLE_BIN, REPOSITORY, ansible_environment

pytestmark = pytest.mark.oldest

ACTION = """
import json, os, time
from pathlib import Path
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._ansible import internals
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._ansible.action import Action
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._ansible.node import AnsibleNode
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._engine.steps import Call, CallError

class ActionModule(Action):
    def act(self):
        here, node = Path(self.task_vars["playbook_dir"]), AnsibleNode(self, self.host_name)
        seen = {
            "folder": str(internals.run_folder()),
            "folder_mode": internals.run_folder().stat().st_mode & 0o777,
            "play": internals.play_id(self),
            "strategy": internals.play_strategy(self),
            "pattern": internals.play_pattern(self),
            "matching": internals.matching_hosts(self, "nodes"),
            "of_other": self.variables_of("c").get("of_play"),
            "vaulted": self.variables.vaulted_texts("holder"),
            "of_encrypted_files": self.variables.vaulted_texts("settings"),
            "rendered": internals.render_template(self, "own.j2", self.task_vars, {"given": ["{{ 1 + 1 }}"]}),
        }
        if self.arguments.get("calls"):
            node.call(Call("ansible.builtin.copy", {"content": "copied", "dest": str(here / "copy")}, "copy", 200))
            seen["remote_files"] = os.listdir(here / "remote")
            seen["late"] = self.interrupted(here, node)
        (here / f"{self.arguments['name']}-{self.host_name}.json").write_text(json.dumps(seen))

    def interrupted(self, here, node):
        variables = self.task_vars | {"ansible_python_interpreter": str(here / "hangs")}
        self.task_vars = variables
        try:
            node.call(Call("_stop_listeners", {}, "wait", 5))
        except CallError as error:
            children = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
            time.sleep(0.5)
            states = [Path(f"/proc/{pid}/stat").read_text().split()[2] for pid in children]
            return {"summary": error.finding.summary, "running": [state for state in states if state != "Z"]}
"""
PLAYBOOK = """
- hosts: nodes
  gather_facts: false
  serial: 1
  vars:
    of_play: "{{ inventory_hostname }} in the play"
    hidden: VAULT
    holder: {key: "{{ hidden }}"}
    settings: {PROXY: "{{ proxy }}", DSN: "{{ dsn }}", NCCL_ALGO: "{{ algorithm }}", OMP_PROC_BIND: spread}
  tasks:
    - try_internals: {name: first, calls: "{{ inventory_hostname == 'a' }}"}
- hosts: a
  gather_facts: false
  strategy: free
  tasks:
    - try_internals: {name: second}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("internals")
    environment = ansible_environment(folder) | {
        "ANSIBLE_COLLECTIONS_PATH": str(REPOSITORY / "collections"),
        "ANSIBLE_VAULT_PASSWORD_FILE": str(folder / "password"),
        "ANSIBLE_REMOTE_TMP": str(folder / "remote"),
    }

    def run(tool, *arguments):
        options = {"cwd": folder, "env": environment, "stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
        done = subprocess.run([ANSIBLE_BIN / tool, *arguments], text=True, check=False, **options)
        assert done.returncode == 0, done.stdout
        return done.stdout

    files = {
        "password": "lab",
        "group_vars/nodes.yml": "proxy: ann:hush@proxy\ndsn: 'bob:shh@{{ inventory_hostname }}'\nalgorithm: Ring\n",
        "action_plugins/try_internals.py": ACTION,
        "templates/own.j2": "[{{ inventory_hostname | length }}, '{{ given[0] }}']\n",
        "hosts": "[nodes]\na\nb\nc\n[nodes:vars]\nansible_connection=local\n"
        "ansible_python_interpreter=/usr/bin/python3\n",
        "hangs": "#!/bin/sh\nexec sleep 20\n",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    (folder / "hangs").chmod(0o755)
    (folder / "play.yml").write_text(PLAYBOOK.replace("VAULT", run("ansible-vault", "encrypt_string", "s3cr3t")))
    run("ansible-vault", "encrypt", "group_vars/nodes.yml")
    run("ansible-playbook", "-i", "hosts", "play.yml", "--limit", "a,b")
    return folder


def seen(folder, name="first-a"):
    return json.loads((folder / f"{name}.json").read_text())


def test_the_runs_folder_is_private_shared_by_all_tasks_and_removed(folder):
    assert seen(folder)["folder"] == seen(folder, "second-a")["folder"]
    assert seen(folder)["folder_mode"] == 0o700
    assert not (folder / seen(folder)["folder"]).exists()


def test_batches_share_their_plays_id_and_plays_do_not(folder):
    assert seen(folder)["play"] == seen(folder, "first-b")["play"] != seen(folder, "second-a")["play"]


def test_the_strategy_is_the_plays(folder):
    assert [seen(folder, name)["strategy"] for name in ("first-a", "second-a")] == ["linear", "free"]


def test_a_pattern_matches_beyond_the_limit_and_the_batch(folder):
    assert seen(folder)["pattern"] in ("nodes", ["nodes"])
    assert seen(folder)["matching"] == ["a", "b", "c"]


def test_another_host_has_the_plays_variables_with_its_own_values(folder):
    assert seen(folder)["of_other"] == "c in the play"


def test_an_inline_vault_value_is_known_through_a_template(folder):
    assert seen(folder)["vaulted"] == ["s3cr3t"]


def test_a_value_from_an_encrypted_file_is_known_unless_it_is_a_setting_of_nccl(folder):
    assert sorted(seen(folder)["of_encrypted_files"]) == ["ann:hush@proxy", "bob:shh@"]


def test_a_template_gives_text_and_its_values_stay_text(folder):
    assert seen(folder)["rendered"] == "[1, '{{ 1 + 1 }}']\n"


def test_a_builtin_action_runs_and_leaves_no_folder(folder):
    assert (folder / "copy").read_text() == "copied"
    assert seen(folder)["remote_files"] == []


def test_a_call_past_its_deadline_ends_with_its_process(folder):
    late = seen(folder)["late"]
    assert "did not answer within 5 seconds" in late["summary"]
    assert late["running"] == []
