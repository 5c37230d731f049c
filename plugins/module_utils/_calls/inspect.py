"""Read what verification needs, and start the agent that runs the benchmarks."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from .._agent.agent import start_agent
from .._agent.probe_setup import ProbeSetup, set_up_probe
from .._host.containers.container import container_of
from .._host.inspection import inspect
from .._host.launchers import read_launchers
from .._host.tools import find_tools, unpacked_places
from .._model.command_lines import NODE_COMMANDS, CommandLines
from .._model.gpu_vendors import vendor_of
from .._model.job_setup import JobSetup
from .._probe.libnccl import expanded
from .._system.rights import as_user, login_user


def answer(
    *,
    # The node's name in the inventory.
    host: str,
    # The agent's key, which a conductor must know.
    secret: str,
    # The job's user, environment and commands, as JSON. No order to the agent can change them.
    job: str,
    # How long the agent waits for its first call.
    wait_seconds: int,
    # Where the agent listens. Without an address none is started.
    address: str | None = None,
    # The PCI address of the socket interface.
    nic: str | None = None,
    rails: Sequence[str] = (),
    tools: Sequence[str] = (),
    # The folders and files in which the tools are looked for first.
    places: Sequence[str] = (),
    # The words that run a command in the user's container. An image and its runtime may take their place.
    prefix: Sequence[str] = (),
    container_runtime: str | None = None,
    container_image: str | None = None,
    # Whether to prepare the built-in probe, and find the library that it would measure.
    probe: bool = False,
    python_environment: str | None = None,
    nccl_library: str | None = None,
    # A folder with unpacked tools, which goes when the agent does.
    scratch: str | None = None,
) -> dict[str, Any]:
    setup, library = JobSetup(**json.loads(job)), expanded(nccl_library)
    user = setup.user or login_user()
    container = container_of(
        prefix=prefix, runtime=container_runtime, image=container_image, user=user, scratch=scratch
    )
    seen = inspect(user, container.prefix, library, nic, rails=rails)
    unpacked = unpacked_places(scratch) if scratch else []
    toolbox = find_tools(tools, [*places, *unpacked], container)
    vendor, built_in = vendor_of(seen.pcie.gpus), ProbeSetup()
    if probe and seen.pcie.gpus and not toolbox.prefix_error:
        built_in = set_up_probe(vendor, container, user=user, environment=python_environment, named_library=library)
        toolbox = replace(toolbox, tools=toolbox.tools | built_in.tools)
    launchers = read_launchers(toolbox.tools, as_user(user))
    port = None
    if address:
        lines = CommandLines(
            tools=toolbox.tools | NODE_COMMANDS,
            setup=replace(setup, user=user, arguments=setup.arguments | built_in.arguments),
            vendor=vendor,
            mpi=launchers.mpi,
        )
        port = start_agent(
            host=host, address=address, key=secret, lines=lines, wait_seconds=wait_seconds, scratch=scratch
        )
    return {
        "seen": asdict(seen),
        "toolbox": asdict(toolbox),
        "launchers": asdict(launchers),
        "probe": asdict(built_in.facts),
        "port": port,
    }
