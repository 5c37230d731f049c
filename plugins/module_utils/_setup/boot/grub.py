"""GRUB on Debian and Ubuntu: a drop-in, then update-grub."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..._model.changes import WantedFile
from ..._system.process import run
from ..._system.state import NodeError
from .kernel_arguments import BootEntry, grub_words, options_of

CONFIG = Path("/boot/grub/grub.cfg")
# Later files win, and cloud images bring some of their own.
DROP_IN = "/etc/default/grub.d/zz-gpufabric.cfg"
UPDATE_SECONDS = 600
# The files are shell, and this is how grub-mkconfig reads them.
PRINT_SITE_ARGUMENTS = """
for file in /etc/default/grub /etc/default/grub.d/*.cfg; do
    if [ -e "$file" ] && [ "$file" != "$0" ]; then . "$file" >&2; fi
done
printf '%s\\n%s' "$GRUB_CMDLINE_LINUX" "$GRUB_CMDLINE_LINUX_DEFAULT"
"""
OWN_SYSTEM = re.compile(r"### BEGIN /etc/grub\.d/10_linux.*?### END", re.DOTALL)
KERNEL_LINE = re.compile(r"^[ \t]*linux(?:16|efi)?[ \t]+(\S.*)", re.MULTILINE)


class Grub:
    name = "update-grub"

    def entries(self) -> list[BootEntry]:
        text = CONFIG.read_text(errors="replace")
        # Other sections start other systems and memory testers.
        lines = map(grub_words, KERNEL_LINE.findall("\n".join(OWN_SYSTEM.findall(text)) or text))
        return [BootEntry(words[0], words[1:]) for words in lines if words]

    def site_options(self, entries: Sequence[BootEntry], _ours: Mapping[str, list[str]]) -> dict[str, list[str]]:
        answer = run(["sh", "-ec", PRINT_SITE_ARGUMENTS, DROP_IN], 60)
        if not answer.ok:
            raise NodeError(f"The GRUB settings in /etc/default cannot be read: {answer.message}")
        return {entry.kernel: options_of(grub_words(answer.stdout)) for entry in entries}

    def own_files(self, added: Sequence[str]) -> list[WantedFile]:
        # One backslash is for the shell, and the other keeps GRUB from ending the line at the semicolon.
        arguments = " ".join(added).replace(";", "\\\\;")
        text = f'# Managed by Ansible (gpufabric.nccl).\nGRUB_CMDLINE_LINUX="$GRUB_CMDLINE_LINUX {arguments}"\n'
        return [WantedFile(DROP_IN, text)] if added else []

    def generated_files(self) -> list[Path]:
        return [CONFIG, CONFIG.with_suffix(".cfg.new")]

    def update(self, _entries: Sequence[BootEntry], _wanted: Mapping[str, list[str]]) -> None:
        answer = run(["update-grub"], UPDATE_SECONDS)
        if not answer.ok:
            raise NodeError(f"update-grub failed: {answer.message}")
