"""Carry the values of the user's variables to a job without putting them on a command line, where `ps` shows them.

They travel together in one environment variable, which acts on no launcher or runtime on the way. Words that lead
into a container may drop it, so there it is also sent on standard input. A shell unpacks it just before the job starts.
"""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from pathlib import PurePath

CARRIER = "GPUFABRIC_JOB_ENVIRONMENT"
LOST = f"fabric_verify_job_environment did not reach the job. The command prefix must pass on {CARRIER} or its input."
UNPACK = (
    f"gpufabric_exports=${{{CARRIER}:-$(cat)}}; unset {CARRIER}; "
    f'[ -n "$gpufabric_exports" ] || {{ echo "{LOST}" >&2; exit 1; }}; '
    'eval "$gpufabric_exports"; exec "$@" </dev/null'
)
UNPACKING_WORDS = ("/bin/sh", "-c", UNPACK, "sh")
# This goes at the end of a shell command.
ON_STANDARD_INPUT = f" <<END\n${CARRIER}\nEND"
ENGINES = ("docker", "podman", "nerdctl")


def packed(variables: Mapping[str, str]) -> dict[str, str]:
    """Return the environment that carries the variables, whose names must be plain."""
    if not variables:
        return {}
    assignments = " ".join(f"{name}={shlex.quote(value)}" for name, value in variables.items())
    return {CARRIER: f"export {assignments}"}


def passing_carrier(words: Sequence[str]) -> list[str]:
    """Make a user's own `docker run` or `docker exec` pass the carrier variable on, since neither does so unasked."""
    has_engine = False
    for place, word in enumerate(words):
        if has_engine and word in ("run", "exec"):
            return [*words[: place + 1], f"--env={CARRIER}", *words[place + 1 :]]
        has_engine = has_engine or PurePath(word).name in ENGINES
    return list(words)
