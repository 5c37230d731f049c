"""What the pages share: templates that escape all text, one script, and data that the script reads."""

from __future__ import annotations

import base64
import functools
import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from ..._core.words import counted, listing
from .figures import figure, span

TEMPLATES = Path(__file__).parent / "templates"
MARKS = {"fail": "✗", "warn": "!", "pass": "✓", "skipped": ""}
MOST_ROWS = 200
# A browser breaks a line after a hyphen, even within a name.
HYPHENATED_NAME = re.compile(r"((?<!\S)\S*-\S*)")
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False, allow_nan=False).encode


def embedded(data: Mapping[str, Any]) -> Markup:
    """Return the data as JSON with every "<" escaped, so that no text in it can end its script element."""
    try:
        text = _encode(data)
    except ValueError:
        # A browser refuses JSON that holds NaN or Infinity.
        text = _encode(json.loads(json.dumps(data), parse_constant=lambda _: None))
    return Markup(text.replace("<", "\\u003c"))


def _unbroken(text: str) -> Markup:
    pieces = HYPHENATED_NAME.split(text)
    pieces[1::2] = [Markup('<span class="name">{}</span>').format(name) for name in pieces[1::2]]
    return Markup().join(map(escape, pieces))


@functools.cache
def template(name: str, scripts: tuple[str, ...]) -> jinja2.Template:
    """Return a page's template. The scripts are joined in their order into the page's one script."""
    script = "'use strict';\n" + "\n".join((TEMPLATES / f"{each}.js").read_text("utf-8") for each in scripts)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "figure": figure,
        "span": span,
        "listing": listing,
        "counted": counted,
        "unbroken": _unbroken,
    }
    environment.globals |= {
        "marks": MARKS,
        "most_rows": MOST_ROWS,
        "script": Markup(script),
        # The page's policy lets only this script run.
        "script_digest": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }
    return environment.get_template(name)
