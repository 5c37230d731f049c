"""Open history.sqlite. A file that is not ours, or that is damaged, is never changed."""

from __future__ import annotations

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from .._core.inputs import InputError

HISTORY_FILE = "history.sqlite"
HISTORY_FORMAT = 1
# This is "GPUF", in the file's header.
APPLICATION_ID = 0x47505546
LOCK_SECONDS = 10
SCHEMA = Path(__file__).with_name("schema.sql")


@contextlib.contextmanager
def opened(directory: Path, *, writes: bool) -> Iterator[sqlite3.Connection]:
    """Open the history for one transaction. Any trouble with the file is an InputError that names its cause."""
    path = directory / HISTORY_FILE
    try:
        if writes:
            directory.mkdir(parents=True, exist_ok=True)
        place = path if writes or path.exists() else ":memory:"
        with contextlib.closing(sqlite3.connect(place, timeout=LOCK_SECONDS, isolation_level=None)) as database:
            database.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
            _require_our_format(database, path)
            yield database
            database.execute("COMMIT" if writes else "ROLLBACK")
    except (sqlite3.Error, OSError) as error:
        raise InputError(f"The history {path} cannot be used: {error}.") from None


def _require_our_format(database: sqlite3.Connection, path: Path) -> None:
    ((application,),) = database.execute("PRAGMA application_id")
    ((version,),) = database.execute("PRAGMA user_version")
    is_empty = not database.execute("SELECT 1 FROM sqlite_master").fetchone()
    if is_empty and not application and not version:
        # `executescript` would end the transaction.
        for statement in SCHEMA.read_text("utf-8").split(";\n"):
            database.execute(statement)
        database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        database.execute(f"PRAGMA user_version = {HISTORY_FORMAT}")
    elif version > HISTORY_FORMAT and application == APPLICATION_ID:
        raise InputError(f"The history {path} has format {version}, from a newer gpufabric.nccl. Upgrade it.")
    elif (application, version) != (APPLICATION_ID, HISTORY_FORMAT):
        raise InputError(f"The history {path} is a database of some other program. Move it away.")
