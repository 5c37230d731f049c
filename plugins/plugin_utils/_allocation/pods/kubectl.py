"""Kubernetes, through the user's own kubectl and its current context."""

from __future__ import annotations

import contextlib
import json
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass

from ....module_utils._parsers.json_values import SHAPE_ERRORS
from ..allocation import COMMAND_SECONDS, FIND_PYTHON, ClientError, ask
from .template import Manifest, main_container

# The watchdog deletes twice, because a request to create a pod may still have been under way.
WATCHDOG = 'while kill -0 "$0"; do sleep 1; done; "$@"; sleep 5; "$@"'


@dataclass(frozen=True)
class Kubectl:
    # With None, the namespace of the current context is used.
    namespace: str | None

    def nodes(self) -> list[Manifest] | None:
        """Return the cluster's nodes, or None where the user may not list them."""
        try:
            return self._list(["nodes"], purpose="list the nodes")
        except ClientError as error:
            if "(Forbidden)" in error.cause:
                return None
            raise

    def pods(self, selector: str) -> list[Manifest]:
        return self._list(["pods", f"--selector={selector}"], purpose="list the pods")

    def last_warning(self, pod: str) -> str | None:
        """Return the pod's last warning event, if the user may read it.

        Only that says why a volume or network is not ready.
        """
        with contextlib.suppress(ClientError):
            chosen = f"--field-selector=type=Warning,involvedObject.name={pod}"
            for event in reversed(self._list(["events", chosen], purpose="list the events")):
                return str(event.get("message"))
        return None

    def create(self, pods: Sequence[Manifest]) -> None:
        text = json.dumps({"apiVersion": "v1", "kind": "List", "items": pods})
        command = self._command("create", "--filename=-")
        ask(command, purpose="create the pods", text=text, seconds=COMMAND_SECONDS + len(pods))

    def delete(self, selector: str, *, count: int) -> None:
        """Delete the pods and wait for them to go, so that their GPUs are free.

        A dead node's pods stay until it is back.
        """
        ask(self._deletion(selector), purpose="delete our pods", seconds=COMMAND_SECONDS + count)
        with contextlib.suppress(ClientError):
            ask(self._command("wait", "--for=delete", "pods", f"--selector={selector}"), purpose="wait for our pods")

    def delete_after(self, selector: str, *, owner_pid: int) -> int:
        """Start a process that deletes the pods once the owner has ended, however that comes. Return its id."""
        command = ["/bin/sh", "-c", WATCHDOG, str(owner_pid), *self._deletion(selector)]
        nothing = subprocess.DEVNULL
        return subprocess.Popen(command, stdin=nothing, stdout=nothing, stderr=nothing, start_new_session=True).pid

    def find_python(self, pod: Manifest, pythons: Sequence[str]) -> str:
        name, container = pod["metadata"]["name"], main_container(pod)["name"]
        script = ["/bin/sh", "-c", FIND_PYTHON + 'echo "$python"', "sh", *pythons]
        return ask(self._command("exec", name, f"--container={container}", "--", *script), purpose="enter it").strip()

    def _deletion(self, selector: str) -> list[str]:
        return self._command("delete", "pods", f"--selector={selector}", "--wait=false")

    def _list(self, arguments: Sequence[str], *, purpose: str) -> list[Manifest]:
        listed = ask(self._command("get", *arguments, "--output=json"), purpose=purpose)
        try:
            return [dict(item) for item in json.loads(listed)["items"]]
        except SHAPE_ERRORS as error:
            raise ClientError(purpose, f"kubectl's answer cannot be read: {error}") from None

    def _command(self, *arguments: str) -> list[str]:
        return ["kubectl", *([f"--namespace={self.namespace}"] if self.namespace else []), *arguments]
