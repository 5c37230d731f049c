"""The version of this collection."""

from __future__ import annotations

import functools
import json
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[3]


@functools.cache
def collection_version() -> str:
    """Return the version from MANIFEST.json in an installed collection, or from galaxy.yml in a checkout."""
    manifest = ROOT / "MANIFEST.json"
    if manifest.exists():
        return str(json.loads(manifest.read_bytes())["collection_info"]["version"])
    return str(yaml.safe_load((ROOT / "galaxy.yml").read_bytes())["version"])
