"""Read what earlier runs left on a node, and report a fault that stops a module."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._model.state import STATE_DIRECTORY, STATE_FORMAT

# The calls import this file too, and have none of Ansible's code.
if TYPE_CHECKING:
    from ansible.module_utils.basic import AnsibleModule


class NodeError(Exception):
    """A fault on the node, in words for the operator."""


@contextlib.contextmanager
def failing_clearly(module: AnsibleModule) -> Iterator[None]:
    try:
        yield
    except (NodeError, OSError) as error:
        module.fail_json(msg=str(error))


@contextlib.contextmanager
def exclusively() -> Iterator[None]:
    """Lock out other runs, one of which could save our file as the original. Locking a folder leaves no file behind."""
    descriptor = os.open(STATE_DIRECTORY.parent, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def read_state(path: Path) -> dict[str, Any] | None:
    # A site may close the folder to its users, who then verify as on a node that was never provisioned.
    if not os.access(path, os.R_OK):
        return None
    try:
        state = json.loads(path.read_bytes())
        found = state["format"]
    except (ValueError, KeyError, TypeError) as error:
        raise NodeError(f"{path} is damaged ({error}). Restore it, or delete it to start afresh.") from error
    if found != STATE_FORMAT:
        raise NodeError(f"{path} has format {found}, from a newer gpufabric.nccl. Upgrade the collection.")
    return dict(state)
