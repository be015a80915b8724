"""Every paid reply, in SQLite, kept from the moment that it arrives."""

import json
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

FORMAT = 2

# Format 1 had only `replies`, whose rows stay as they are.
_REPLIES = """
CREATE TABLE IF NOT EXISTS replies (
    key TEXT NOT NULL, created REAL NOT NULL, response TEXT NOT NULL, cost REAL, seconds REAL NOT NULL
);
CREATE INDEX IF NOT EXISTS replies_by_key ON replies (key, created);
"""
_SINCE_FORMAT_2 = """
CREATE TABLE IF NOT EXISTS distrusted (key TEXT PRIMARY KEY, until REAL NOT NULL);
CREATE TABLE IF NOT EXISTS aliases (portable TEXT PRIMARY KEY, key TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS batches (
    label TEXT PRIMARY KEY, id TEXT, route TEXT NOT NULL, created REAL NOT NULL, since REAL NOT NULL, keys TEXT NOT NULL
);
"""
_ADD_REPLY = "INSERT INTO replies (key, response, cost, seconds, created) VALUES (?, ?, ?, ?, ?)"
_LOCK_PATIENCE = 30.0


class StoreError(Exception):
    pass


class Row(NamedTuple):
    key: str
    response: str
    cost: float | None
    seconds: float
    created: float


class OpenBatch(NamedTuple):
    """A batch that is paid for and not yet collected. It has no `id` until the provider has answered.

    `since` is the age limit of the run that submitted it, and `keys` are its requests', in order.
    """

    label: str
    id: str | None
    route: str
    created: float
    since: float
    keys: list[str]


class ReplyStore:
    """Replies are only ever added, so one that is too old for one run is still there for another."""

    def __init__(self, path: Path, *, read_only: bool = False) -> None:
        self.path = path
        self._lock = threading.Lock()
        with self._guard():
            self._db = _connect_read_only(path) if read_only else _connect(str(path))
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                raise StoreError(f"{path} has format {version}, and this release reads {FORMAT}. Upgrade.")
            if read_only and version < FORMAT:
                missing = _SINCE_FORMAT_2 if version else _REPLIES + _SINCE_FORMAT_2
                self._db.executescript(missing.replace("CREATE TABLE", "CREATE TEMP TABLE"))
            elif not read_only:
                self._use_write_ahead_log()
                if version < FORMAT:
                    tables = _REPLIES + _SINCE_FORMAT_2
                    self._db.executescript(f"BEGIN IMMEDIATE; {tables} PRAGMA user_version = {FORMAT}; COMMIT;")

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

    def rows(self, key: str, *, trusted_only: bool) -> list[Row]:
        """Newest first."""
        trusted = "AND created > coalesce((SELECT until FROM distrusted WHERE key = :key), -1)" if trusted_only else ""
        query = f"SELECT key, response, cost, seconds, created FROM replies WHERE key = :key {trusted}"
        with self._guard():
            found = self._db.execute(f"{query} ORDER BY created DESC", {"key": key}).fetchall()
        return [Row(*row) for row in found]

    def add(self, row: Row) -> None:
        with self._guard():
            self._db.execute(_ADD_REPLY, row)

    def distrust(self, key: str) -> None:
        """Mark the rows that a key has so far."""
        with self._guard():
            self._db.execute(
                "REPLACE INTO distrusted SELECT key, max(created) FROM replies WHERE key = ? GROUP BY key", (key,)
            )

    def add_alias(self, portable: str, key: str) -> None:
        with self._guard():
            self._db.execute("REPLACE INTO aliases VALUES (?, ?)", (portable, key))

    def alias(self, portable: str) -> str | None:
        with self._guard():
            row = self._db.execute("SELECT key FROM aliases WHERE portable = ?", (portable,)).fetchone()
        return row[0] if row else None

    def open_batches(self) -> list[OpenBatch]:
        with self._guard():
            rows = self._db.execute("SELECT * FROM batches ORDER BY created").fetchall()
        return [OpenBatch(*row)._replace(keys=json.loads(row[-1])) for row in rows]

    def save_batch(self, batch: OpenBatch) -> None:
        with self._guard():
            self._db.execute("REPLACE INTO batches VALUES (?, ?, ?, ?, ?, ?)", (*batch[:-1], json.dumps(batch.keys)))

    def close_batch(self, label: str, rows: Sequence[Row] = ()) -> bool:
        """Swap a batch for its replies in one step. Returns False if another run has done so."""
        with self._guard(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            was_open = self._db.execute("DELETE FROM batches WHERE label = ?", (label,)).rowcount > 0
            self._db.executemany(_ADD_REPLY, rows if was_open else ())
        return was_open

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


def _connect(address: str, *, uri: bool = False) -> sqlite3.Connection:
    return sqlite3.connect(address, timeout=_LOCK_PATIENCE, isolation_level=None, check_same_thread=False, uri=uri)


def _connect_read_only(path: Path) -> sqlite3.Connection:
    if not path.exists():
        return _connect(":memory:")
    # Even to read, SQLite would make the files of a write-ahead log. Where there is none, no run is writing.
    has_log = path.with_name(f"{path.name}-wal").exists()
    return _connect(f"{path.resolve().as_uri()}?{'mode=ro' if has_log else 'immutable=1'}", uri=True)
