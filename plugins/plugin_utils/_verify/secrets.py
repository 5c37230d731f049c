"""Find the secrets in the command lines that the user gives us, so that no report or kept output repeats them."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ...module_utils._model.job_setup import HIDDEN
from .._provision.secrets import is_secret_name
from .options import Options

# As in HF_TOKEN=x, --env=HF_TOKEN=x, --export=ALL,HF_TOKEN=x and --password=x. The matches may overlap.
ASSIGNMENT = re.compile(r"""(?<![\w-])(?=([\w-]+)=("[^"]+"|'[^']+'|[^\s,]+))""")
# The password of ann:x@ in a URL.
URL_PASSWORD = re.compile(r"://[^/@\s:]*:([^/@\s]+)@")
# Podman's option for a registry's user and password.
CREDENTIALS_OPTION = "creds"


def secrets_of(options: Options) -> list[str]:
    """Return the values, longest first, so that one which contains another is hidden whole."""
    lines = [options.command_prefix, options.launcher_arguments, options.ssh_arguments]
    if options.workload_command:
        lines.append(_words_of(options.workload_command))
    found = {secret for words in lines for secret in _secrets_in(words)}
    return sorted(found, key=lambda secret: (-len(secret), secret))


def shown_options(options: Options) -> Options:
    """Return the options with dots in place of the secrets in the arguments for the launcher and for SSH."""
    if not options.launcher_arguments and not options.ssh_arguments:
        return options
    return replace(
        options,
        launcher_arguments=without_secrets(options.launcher_arguments),
        ssh_arguments=without_secrets(options.ssh_arguments),
    )


def without_secrets(words: Sequence[str]) -> list[str]:
    """Return one command line with dots in place of its secrets."""
    shown = []
    for previous, word in zip(["", *words], words):
        if _is_secret_option(previous, followed_by=word):
            shown.append(HIDDEN)
            continue
        text = word
        for start, end in sorted(_spans(word), reverse=True):
            text = text[:start] + HIDDEN + text[end:]
        shown.append(text)
    return shown


def _secrets_in(words: Sequence[str]) -> Iterator[str]:
    for previous, word in zip(["", *words], words):
        if _is_secret_option(previous, followed_by=word):
            yield word
        else:
            yield from (word[start:end].strip("\"'") for start, end in _spans(word))


def _spans(word: str) -> Iterable[tuple[int, int]]:
    """Return where the secrets stand in one word. The places do not overlap."""
    spans = [match.span(1) for match in URL_PASSWORD.finditer(word)]
    for match in ASSIGNMENT.finditer(word):
        if _names_a_secret(match[1]):
            # A word that is one assignment may have commas and spaces in its value.
            spans.append((match.start(2), len(word) if match.start() == 0 else match.end(2)))
    apart: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if not apart or start >= apart[-1][1]:
            apart.append((start, end))
    return apart


def _is_secret_option(word: str, *, followed_by: str) -> bool:
    return word.startswith("--") and "=" not in word and not followed_by.startswith("--") and _names_a_secret(word)


def _names_a_secret(name: str) -> bool:
    plain = name.lstrip("-").replace("-", "_")
    return plain == CREDENTIALS_OPTION or is_secret_name(plain)


def _words_of(script: str) -> list[str]:
    try:
        return shlex.split(script)
    except ValueError:
        # A script may have an apostrophe in a comment or a here-document.
        return script.split()
