"""Every paid reply, in SQLite, kept from the moment that it arrives."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

FORMAT = 1

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS replies (
    key TEXT NOT NULL, created REAL NOT NULL, response TEXT NOT NULL, cost REAL, seconds REAL NOT NULL
);
CREATE INDEX IF NOT EXISTS replies_by_key ON replies (key, created);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_LOCK_PATIENCE = 30.0


class StoreError(Exception):
    pass


class Stored(NamedTuple):
    response: str
    cost: float | None
    seconds: float
    created: float


class ReplyStore:
    """Rows are only ever added, so a reply that is too old for one run is still there for another."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.Lock()
        with self._guard():
            self._db = sqlite3.connect(path, timeout=_LOCK_PATIENCE, isolation_level=None, check_same_thread=False)
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                raise StoreError(f"{path} has format {version}, and this release reads {FORMAT}. Upgrade.")
            self._use_write_ahead_log()
            if version == 0:
                self._db.executescript(_SCHEMA)

    def _use_write_ahead_log(self) -> None:
        """A commit then survives `kill -9` without waiting for the disk, and runs can share the file."""
        deadline = time.monotonic() + _LOCK_PATIENCE
        while True:
            try:
                self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
                return
            except sqlite3.OperationalError as error:
                # SQLite does not wait for this lock, and workers all open a new store at once.
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def newest(self, key: str, since: float) -> Stored | None:
        with self._guard():
            row = self._db.execute(
                "SELECT response, cost, seconds, created FROM replies "
                "WHERE key = ? AND created >= ? ORDER BY created DESC LIMIT 1",
                (key, since),
            ).fetchone()
        return row and Stored(*row)

    def add(self, key: str, reply: Stored) -> None:
        with self._guard():
            self._db.execute(
                "INSERT INTO replies (key, response, cost, seconds, created) VALUES (?, ?, ?, ?, ?)",
                (key, *reply),
            )

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def damaged(self, cause: object) -> StoreError:
        return StoreError(
            f"The reply store {self.path} is damaged ({cause}). Move it away to start a new one; "
            "`sqlite3 FILE .recover` may save its replies."
        )

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.OperationalError as error:
            raise StoreError(
                f"Cannot use the reply store {self.path}: {error}. Free some disk space, or choose "
                "another --eval-dir. The replies stored so far are safe."
            ) from None
        except sqlite3.DatabaseError as error:
            raise self.damaged(error) from None
