"""Every use of what Ansible does not promise to plugins. tests/integration/test_ansible_internals.py tries each.

`ActionBase` offers some underscored members to its subclasses, and Ansible's guide to action plugins shows them:
the keywords in `_task`, `_templar` and `_execute_module`. Those are used elsewhere too.
"""

from __future__ import annotations

import contextlib
import subprocess
import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ansible import constants, template
from ansible.plugins.action import ActionBase
from ansible.plugins.loader import connection_loader, lookup_loader

# The types of an inline `!vault` value, before ansible-core 2.19 and since.
VAULT_TYPES = ("AnsibleVaultEncryptedUnicode", "EncryptedString")
VAULT_HEADER = b"$ANSIBLE_VAULT;"


def run_folder() -> Path:
    """Return the controller's private folder for this ansible-playbook, which Ansible removes at its end."""
    return Path(constants.DEFAULT_LOCAL_TMP)  # type: ignore[attr-defined]


def play_id(action: ActionBase) -> str:
    """Return an id that the batches of one play share, and that no other play has."""
    return str(action._task.get_play()._uuid)


def play_strategy(action: ActionBase) -> str:
    return str(action._task.get_play().strategy)


def play_pattern(action: ActionBase) -> Any:
    return action._task.get_play().hosts


def matching_hosts(action: ActionBase, pattern: Any) -> list[str]:
    """Return the hosts that a pattern matches, whatever --limit and serial say."""
    inventory = action._task.get_variable_manager()._inventory
    return [str(host.name) for host in inventory.get_hosts(pattern, ignore_limits=True, ignore_restrictions=True)]


def variables_of(action: ActionBase, host: str) -> dict[str, Any]:
    """Return the variables that the task would have on another host. `hostvars` lacks those of plays and roles."""
    manager = action._task.get_variable_manager()
    return dict(
        manager.get_vars(play=action._task.get_play(), host=manager._inventory.get_host(host), task=action._task)
    )


def has_connection(name: str) -> bool:
    return bool(connection_loader.has_plugin(name))


def is_vaulted(value: Any) -> bool:
    return type(value).__name__ in VAULT_TYPES


def is_from_an_encrypted_file(value: str) -> bool:
    """Return whether Ansible read this text from a file that is encrypted as a whole."""
    if hasattr(template, "trust_as_template"):
        from ansible._internal._datatag._tags import Origin

        origin = Origin.get_tag(value)
        path = origin.path if origin else None
    else:
        path = getattr(value, "ansible_pos", [None])[0]
    if not path or not Path(path).is_file():
        return False
    with open(path, "rb") as file:
        return file.read(len(VAULT_HEADER)) == VAULT_HEADER


def render_template(action: ActionBase, source: str, variables: Mapping[str, Any], values: Mapping[str, Any]) -> str:
    """Find and render a file as the module `template` does. `values` are more variables, and stay plain text."""
    path = action._find_needle("templates", source)
    options = {}
    if not hasattr(template, "trust_as_template"):
        # Before 2.19, text that is not marked is itself taken for a template, and output may be taken for data.
        from ansible.utils.unsafe_proxy import wrap_var

        values, options = wrap_var(dict(values)), {"convert_data": False}
    lookup = lookup_loader.get("ansible.builtin.template", loader=action._loader, templar=action._templar)
    (text,) = lookup.run([path], variables={**variables, **values}, **options)
    return str(text or "")


def run_builtin(action: ActionBase, name: str, arguments: Mapping[str, Any], variables: dict[str, Any]) -> Any:
    """Run one of Ansible's own modules with its action, as `template` runs `copy`."""
    task = action._task.copy()
    task.action = name
    task.args = dict(arguments)
    loader = action._shared_loader_obj.action_loader
    plugin = loader.get(
        name if loader.has_plugin(name) else "ansible.builtin.normal",
        task=task,
        connection=action._connection,
        play_context=action._play_context,
        loader=action._loader,
        templar=action._templar,
        shared_loader_obj=action._shared_loader_obj,
    )
    return plugin.run(task_vars=variables)


@contextlib.contextmanager
def tidy_connection(action: ActionBase) -> Iterator[None]:
    """Remove a call's temporary folder on the node, and end the `ssh` of a call that is interrupted."""
    shell = action._connection._shell
    try:
        yield
        action._remove_tmp_path(shell.tmpdir)
    except BaseException as interruption:
        # The connection plugins leave `ssh` running, and keep no handle to it.
        for frame, _ in traceback.walk_tb(interruption.__traceback__):
            for value in frame.f_locals.values():
                if isinstance(value, subprocess.Popen):
                    value.kill()
        raise
    finally:
        # Ansible would try to remove the folder after the task, and fail that on a lost host.
        shell.tmpdir = None
