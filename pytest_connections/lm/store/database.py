"""The reply store's SQLite file, which holds every paid reply from the moment that it arrives."""

import json
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from pytest_connections.lm.providers.served_model import Reading
from pytest_connections.lm.store.migration import FORMAT, add_missing_tables

_ADD_REPLY = "INSERT INTO replies (key, response, cost, seconds, created) VALUES (?, ?, ?, ?, ?)"
_LOCK_PATIENCE = 30.0


class StoreError(Exception):
    """The store cannot be read or written. The message tells the user what to do."""


class ReplyRow(NamedTuple):
    """One stored reply.

    Attributes:
        key: The hash of its request.
        response: A `StoredReply` as JSON, with any secret replaced by its name.
        cost: What it cost in dollars, if that is known.
        seconds: How long it took.
        created: When it arrived, in epoch seconds.
    """

    key: str
    response: str
    cost: float | None
    seconds: float
    created: float


class OpenBatch(NamedTuple):
    """A batch that is paid for and not yet collected.

    Attributes:
        label: Our own name for it, which is sent with it.
        id: The provider's name for it, or None until the provider has answered.
        route: Its model and endpoint.
        created: When it was submitted, in epoch seconds.
        since: The time from which the run that submitted it reused replies.
        keys: The keys of its requests, in order.
    """

    label: str
    id: str | None
    route: str
    created: float
    since: float
    keys: list[str]


class Probe(NamedTuple):
    """A reading of a server's weights, the fingerprint that replies of those weights carry, and when it was seen."""

    reading: Reading
    weights: str
    seen: float


class ReplyStore:
    """The database. A run only ever adds replies, so one that is too old for it is still there for another.

    Threads may share it, and every method may raise `StoreError`.

    Args:
        path: The file, which is made if it is missing.
        read_only: Whether to leave the file, and its folder, exactly as they are.
    """

    def __init__(self, path: Path, *, read_only: bool = False) -> None:
        self.path = path
        self._lock = threading.Lock()
        with self._access():
            self._db = _connect_read_only(path) if read_only else _connect(str(path))
            # A run that is refused after opening the store never closes it, and Python 3.13 warns about that. At
            # exit it is left open, since a call in flight may still be writing.
            weakref.finalize(self, self._db.close).atexit = False
            self._prepare(read_only)

    def rows(self, key: str, *, trusted_only: bool) -> list[ReplyRow]:
        """Return a request's replies, newest first. `trusted_only` leaves out those that `distrust` has marked."""
        query = "SELECT key, response, cost, seconds, created FROM replies WHERE key = :key"
        if trusted_only:
            query += " AND created > coalesce((SELECT until FROM distrusted WHERE key = :key), -1)"
        with self._access():
            found = self._db.execute(f"{query} ORDER BY created DESC", {"key": key}).fetchall()
        return [ReplyRow(*row) for row in found]

    def add(self, row: ReplyRow) -> None:
        """Store a reply."""
        with self._access():
            self._db.execute(_ADD_REPLY, row)

    def distrust(self, key: str) -> None:
        """Mark the replies that a request has so far, so that later runs ask again."""
        with self._access():
            self._db.execute(
                "REPLACE INTO distrusted SELECT key, max(created) FROM replies WHERE key = ? GROUP BY key", (key,)
            )

    def add_alias(self, portable: str, key: str) -> None:
        """Record that a request's portable key stands for its exact one. See `RequestKey`."""
        with self._access():
            self._db.execute("REPLACE INTO aliases VALUES (?, ?)", (portable, key))

    def alias(self, portable: str) -> str | None:
        """Return the exact key that a portable one stands for."""
        with self._access():
            row = self._db.execute("SELECT key FROM aliases WHERE portable = ?", (portable,)).fetchone()
        return row[0] if row else None

    def probes(self, endpoint: str, listing: str) -> list[Probe]:
        """Return the readings of a model, newest first. `listing` is the fingerprint of its entry in `/models`."""
        query = "SELECT reading, weights, seen FROM probes WHERE endpoint = ? AND listing = ? ORDER BY seen DESC"
        with self._access():
            rows = self._db.execute(query, (endpoint, listing)).fetchall()
        return [Probe(tuple(json.loads(reading)), weights, seen) for reading, weights, seen in rows]

    def save_probe(self, endpoint: str, listing: str, probe: Probe) -> None:
        """Store a reading, or the time at which it was seen again."""
        row = (endpoint, listing, json.dumps(probe.reading), probe.weights, probe.seen)
        with self._access():
            self._db.execute("REPLACE INTO probes VALUES (?, ?, ?, ?, ?)", row)

    def open_batches(self) -> list[OpenBatch]:
        """Return the batches that await collection, oldest first."""
        with self._access():
            rows = self._db.execute("SELECT * FROM batches ORDER BY created").fetchall()
        return [OpenBatch(*row)._replace(keys=json.loads(row[-1])) for row in rows]

    def save_batch(self, batch: OpenBatch) -> None:
        """Record an open batch, or update the one with its label."""
        row = (*batch[:-1], json.dumps(batch.keys))
        with self._access():
            self._db.execute("REPLACE INTO batches VALUES (?, ?, ?, ?, ?, ?)", row)

    def close_batch(self, label: str, rows: Sequence[ReplyRow] = ()) -> bool:
        """Replace a batch's record with its replies, in one transaction. Returns False if another run has done so."""
        with self._access(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            was_open = self._db.execute("DELETE FROM batches WHERE label = ?", (label,)).rowcount > 0
            self._db.executemany(_ADD_REPLY, rows if was_open else ())
        return was_open

    def remove_before(self, cutoff: float) -> int:
        """Remove the replies that arrived before `cutoff`, shrink the file, and return how many there were.

        The replies that an open batch's run may have used are kept, since resuming it needs them. Shrinking locks the
        file for a long time, so no run may be using the store.
        """
        cutoff = min([cutoff, *(batch.since for batch in self.open_batches())])
        with self._access():
            removed = self._db.execute("DELETE FROM replies WHERE created < ?", (cutoff,)).rowcount
            self._db.executescript("""
                DELETE FROM distrusted WHERE key NOT IN (SELECT key FROM replies);
                DELETE FROM aliases WHERE key NOT IN (SELECT key FROM replies) AND NOT EXISTS (SELECT 1 FROM batches);
                VACUUM;
            """)
        return removed

    def close(self) -> None:
        """Close the file."""
        with self._lock:
            self._db.close()

    def damaged(self, cause: object) -> StoreError:
        """Return the error to raise for a file that cannot be read."""
        return StoreError(
            f"The reply store {self.path} is damaged ({cause}). Move it away to start a new one; "
            "`sqlite3 FILE .recover` may save its replies."
        )

    def _prepare(self, read_only: bool) -> None:
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise StoreError(f"{self.path} has format {version}, and this release reads {FORMAT}. Upgrade.")
        if not read_only:
            self._use_write_ahead_log()
        add_missing_tables(self._db, version, read_only=read_only)

    def _use_write_ahead_log(self) -> None:
        """With this log, a commit survives `kill -9` without waiting for the disk, and runs can share the file."""
        deadline = time.monotonic() + _LOCK_PATIENCE
        while True:
            try:
                self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
                return
            except sqlite3.OperationalError as error:
                # SQLite does not wait for this lock, and all workers open a new store at once.
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    @contextmanager
    def _access(self) -> Iterator[None]:
        """Hold the connection, and turn SQLite's errors into a `StoreError`."""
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
    # Even to read, SQLite would create a write-ahead log. If there is none, no run is writing, so it can be skipped.
    has_log = path.with_name(f"{path.name}-wal").exists()
    return _connect(f"{path.resolve().as_uri()}?{'mode=ro' if has_log else 'immutable=1'}", uri=True)
