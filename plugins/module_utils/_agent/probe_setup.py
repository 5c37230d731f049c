"""Make the built-in probe one of an agent's tools."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._host.containers.container import Container
from .._model.compute import BLAS
from .._model.gpu_vendors import GpuVendor
from .._model.probe import LIBRARY, PROBE, ProbeFacts
from .._model.tools import Tool
from .._system.rights import as_user


@dataclass(frozen=True)
class ProbeSetup:
    facts: ProbeFacts = field(default_factory=ProbeFacts)
    # These are added to the host's tools, and to the arguments that are fixed when the agent starts.
    tools: dict[str, Tool] = field(default_factory=dict)
    arguments: dict[str, list[str]] = field(default_factory=dict)


def set_up_probe(
    vendor: GpuVendor, container: Container, *, user: str, environment: str | None, named_library: str | None
) -> ProbeSetup:
    # This loads the whole probe, which only the layers that put load on the GPUs need.
    from .._probe.builtin import find_probe, probe_arguments, python_for

    facts = find_probe(
        vendor,
        as_user=as_user(None if user == "root" else user),
        prefix=container.prefix,
        environment=environment,
        named_library=named_library,
    )
    # The library has a version only once it has been loaded, which shows that it is safe and whole.
    library = facts.library if facts.version else None
    tools = {}
    if not facts.error and not facts.driver_error:
        tools[PROBE] = container.tool(python_for(container.prefix))
    if library:
        tools[LIBRARY] = Tool(library)
    if facts.blas.library:
        tools[BLAS] = Tool(facts.blas.library)
    return ProbeSetup(facts, tools, {PROBE: probe_arguments(vendor, library, facts.blas.library)})
