"""The files that a tuning leaves, and its lines for the terminal."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import yaml

from .._tune.options import TuneOptions
from .._tune.tuning import VARIABLES_FILE, settings_text
from .terminal import finding_lines, for_terminal


class _VariablesDumper(yaml.SafeDumper):
    """A dumper that marks text which Ansible would otherwise take for a template."""

    def represent_text(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar("!unsafe", text) if "{" in text else self.represent_str(text)


_VariablesDumper.add_representer(str, _VariablesDumper.represent_text)


def tune_files(report: Mapping[str, Any], options: TuneOptions) -> dict[str, Any]:
    variables = _variables_text(options.configured, report["recommended"]) if report["verdict"] == "pass" else None
    return {VARIABLES_FILE: variables, "tune.json": report}


def _variables_text(configured: Mapping[str, str], recommended: Mapping[str, str]) -> str:
    added = "the recommended ones" if recommended else "nothing to add"
    variables = {"nccl_config_settings": {**configured, **recommended}}
    body = yaml.dump(variables, Dumper=_VariablesDumper, allow_unicode=True, sort_keys=False)
    return f"---\n# From gpufabric.nccl: your nccl_config_settings, with {added}.\n{body}"


def tune_lines(report: Mapping[str, Any], directory: str) -> list[str]:
    trials = [f"{settings_text(arm['settings'])}: {arm['reason']}" for arm in report["trials"] if arm["settings"]]
    conclusion = [
        each["summary"] for each in report["findings"] if each["check"] == "tuning" and each["status"] == "pass"
    ]
    closing = f"Verdict: {report['verdict'].upper()}. Details: {directory}/tune.json"
    return for_terminal([*finding_lines(report["findings"]), *trials, *conclusion, closing])
