"""Start the built-in probe. Its source travels as an argument, so it needs no file on the node or in a container."""

from __future__ import annotations

import base64
import functools
import json
import re
import sys
import zlib
from collections.abc import Sequence

from .._model.compute import BlasFacts
from .._model.gpu_vendors import GpuVendor
from .._model.probe import REPORT_MARK, OtherLibrary, ProbeFacts
from .._parsers.json_values import SHAPE_ERRORS, as_record
from .._system.bundle import IMPORTER, sources_of
from .._system.process import run
from .._system.rights import is_in_pod
from .library_search import root_identity
from .program import main

# A container's first start may have to unpack its image.
FIND_SECONDS = 240
LOADER = f"""
import sys
if sys.version_info < (3, 9):
    sys.exit("the probe needs Python 3.9, and this is " + sys.version.split()[0])
import base64, json, zlib
sources = json.loads(zlib.decompress(base64.b64decode(sys.argv[1])))
{IMPORTER}
from gpufabric._probe.program.main import main
sys.exit(main(sys.argv[2:]))
"""


def python_for(prefix: Sequence[str]) -> str:
    return "python3" if prefix else sys.executable


def probe_arguments(vendor: GpuVendor, library: str | None, blas: str | None = None) -> list[str]:
    """Return the arguments that Python gets before the probe's command."""
    # Isolated, and without site-packages: nothing of a user's Python environment runs.
    words = ["-I", "-S", "-c", LOADER, _packed_sources(), f"--vendor={vendor.name}"]
    if library:
        words.append(f"--library={library}")
    if blas:
        words.append(f"--blas={blas}")
    return words


def find_probe(
    vendor: GpuVendor,
    *,
    as_user: Sequence[str],
    prefix: Sequence[str],
    environment: str | None,
    named_library: str | None,
) -> ProbeFacts:
    """Ask the probe what it finds. `as_user` and `prefix` lead to the job's user and into its container."""
    command = [*as_user, *prefix, python_for(prefix), *probe_arguments(vendor, named_library), "find"]
    if environment:
        command.append(f"--environment={environment}")
    # A prefix need not lead into a container. A pod's root is its image, and not the node's.
    command.append(f"--node-root={'' if is_in_pod() else root_identity()}")
    answer = run(command, FIND_SECONDS)
    report = re.search(rf"^{REPORT_MARK} (.*)", answer.stdout, re.MULTILINE)
    if report is None:
        return ProbeFacts(error=answer.message)
    try:
        fields = json.loads(report[1])
        fields["others"] = [as_record(OtherLibrary, each) for each in fields["others"]]
        fields["blas"] = as_record(BlasFacts, fields["blas"])
        return as_record(ProbeFacts, fields)
    except SHAPE_ERRORS as error:
        return ProbeFacts(error=f"its answer is cut off or damaged: {error}")


@functools.cache
def _packed_sources() -> str:
    return base64.b64encode(zlib.compress(json.dumps(sources_of(main)).encode(), 9)).decode()
