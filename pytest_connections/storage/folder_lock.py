"""Keeps `pytest-connections clean` away from an eval folder while any run is using it.

The lock is SQLite's own, on an empty database: runs share it as readers, and `clean` takes it as a writer. Unlike
`fcntl`, that works on every system and between threads. The system frees it however its holder ends.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from pytest_connections._util.errors import UsageError

_LOCK_FILE = "in-use.lock"
_SECONDS_TO_WAIT_FOR_CLEAN = 3600


@contextmanager
def folder_in_use(eval_folder: Path) -> Iterator[None]:
    """Marks the folder as in use by a run. If it is being cleaned, waits for that to finish."""
    with ExitStack() as held:
        with suppress(sqlite3.Error):  # a replay may use a read-only folder, which cannot be cleaned either
            lock = held.enter_context(closing(_connect(eval_folder, _SECONDS_TO_WAIT_FOR_CLEAN)))
            lock.executescript("BEGIN; SELECT count(*) FROM sqlite_master;")
        yield


@contextmanager
def folder_to_itself(eval_folder: Path) -> Iterator[None]:
    """Keeps runs from starting in the folder. Raises `UsageError` if one is going on."""
    with ExitStack() as held:
        try:
            held.enter_context(closing(_connect(eval_folder, 0))).execute("BEGIN EXCLUSIVE")
        except sqlite3.Error as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise UsageError(f"A run is using {eval_folder}. Try again when it has finished.") from None
            raise UsageError(f"Cannot write to {eval_folder}: {error}.") from None
        yield


def _connect(eval_folder: Path, timeout: float) -> sqlite3.Connection:
    return sqlite3.connect(eval_folder / _LOCK_FILE, timeout=timeout, isolation_level=None, check_same_thread=False)
