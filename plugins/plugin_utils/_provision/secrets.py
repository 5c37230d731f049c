"""Keep secrets out of NCCL's files, which every user of a node can read."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from .._core.inputs import InputError

# These match HF_TOKEN, PGPASSWORD and WANDB_API_KEY, but not MAX_TOKENS or NCCL_IB_PKEY.
SECRET_ENDINGS = ("TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "APIKEY", "_KEY", "_PASS", "_PAT")
SECRET_WORDS = frozenset(("SECRET", "SECRETS", "PASSWORD", "CREDENTIAL", "CREDENTIALS"))
# These say where a secret is, or whether one is used.
HARMLESS_LAST_WORDS = frozenset(("FILE", "PATH", "DIR"))
HARMLESS_WORDS = frozenset(("DISABLE", "ENABLE", "USE", "PER", "PKEY"))
WHY = "but every user of a node can read these files, and the report and the ConfigMap repeat them"
INSTEAD = "Give it to the job through its scheduler or a Kubernetes Secret."


def is_secret_name(name: str) -> bool:
    words = name.upper().split("_")
    if words[0] == "NCCL" and words[-1] in ("KEY", "PAT", "PASS"):
        return False
    if words[-1] in HARMLESS_LAST_WORDS or not HARMLESS_WORDS.isdisjoint(words):
        return False
    return name.upper().endswith(SECRET_ENDINGS) or not SECRET_WORDS.isdisjoint(words)


def refuse_secrets(where: str, settings: Mapping[str, str], *, vaulted: Collection[str] = ()) -> None:
    """Raise InputError for a setting that looks like a secret. No message shows a value.

    `vaulted` has the plain text of the vault values that went into the settings.
    """
    secrets = [text.strip() for text in vaulted if text.strip()]
    for name, value in settings.items():
        if is_secret_name(name):
            raise InputError(f"{name} in {where} has the name of a secret, {WHY}. {INSTEAD}")
        if any(secret in value for secret in secrets):
            raise InputError(f"{name} in {where} comes from a vault, {WHY}. {INSTEAD}")
