"""The transcripts of the runs in an eval folder, each stored once under its hash.

A repeated run adds only its scores. No run file depends on another, so any of them may be deleted.
"""

import hashlib
import re
import sqlite3
import zlib
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import Any, Self

from pydantic_core import from_json, to_json

from pytest_connections.results.run import Case
from pytest_connections.results.run.calls import Message

# A value of this size is stored apart, so that a new reply does not store a long input again.
_LARGE_BYTES = 4096
WAIT_SECONDS = 60  # for another run that is writing

_STORE_FILE = "transcripts.sqlite"
_CREATE_TABLE = "CREATE TABLE IF NOT EXISTS texts (id TEXT PRIMARY KEY, zlib_json BLOB NOT NULL)"
_ROW_ID = re.compile(rb'"([0-9a-f]{24})"')


def store_path(kept_run: Path) -> Path:
    """The store of the eval folder that holds this run file."""
    return kept_run.resolve().parent.parent / _STORE_FILE


def remove_unused_transcripts(eval_folder: Path) -> None:
    """Removes the rows that no run file refers to, and shrinks the store. No run may be writing to the folder.

    Any text that looks like a row's id counts as a reference, in a file or in a row that is kept. That needs no
    knowledge of a run's format, so it is also safe for a damaged run, or one that a later release wrote.
    """
    if not (path := eval_folder / _STORE_FILE).exists():
        return
    used: set[bytes] = set()
    unread = {id for file in eval_folder.glob("*/*.json") for id in _ROW_ID.findall(file.read_bytes())}
    with closing(sqlite3.connect(path, timeout=WAIT_SECONDS, isolation_level=None)) as db:
        db.execute(_CREATE_TABLE)
        while unread:
            used.add(id := unread.pop())
            for (data,) in db.execute("SELECT zlib_json FROM texts WHERE id = ?", (id.decode(),)).fetchall():
                with suppress(zlib.error):  # a damaged row cannot lead a reader to any other
                    unread |= set(_ROW_ID.findall(zlib.decompress(data))) - used
        db.create_function("is_used", 1, lambda id: id.encode() in used)
        db.execute("DELETE FROM texts WHERE NOT is_used(id)")
        db.execute("VACUUM")


class TranscriptStore:
    """The SQLite file that holds the transcripts. Use it as a context manager, whose block is one transaction.

    Each row is compressed JSON. A bare string in the place of a message or a field is the id of the row that holds it.

    Args:
        path: The file, from `store_path`.
        read_only: Whether to open it only for reading. Otherwise it is created if need be.
    """

    def __init__(self, path: Path, *, read_only: bool = False) -> None:
        address = f"{path.as_uri()}?mode={'ro' if read_only else 'rwc'}"
        self._db = sqlite3.connect(address, timeout=WAIT_SECONDS, uri=True)
        self._message_ids: dict[Message, str] = {}
        self._get_shared = cache(self._get)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        try:
            if error_type is None:
                self._db.commit()
        finally:
            self._db.close()

    def put(self, case: Case) -> dict[str, Any]:
        """Store a case's detail, view, calls and answer. Returns its other fields, with the ids of the stored rows."""
        rest = dict(vars(case))
        detail, view, calls = rest.pop("detail"), rest.pop("view"), rest.pop("calls")
        written = [call.as_json(self._put_message) for call in calls]
        reused = [position for position, call in enumerate(written) if call.pop("reused", False)]
        fields = {name: self._put_field(value) for name, value in detail.items()}
        if (answer := rest.pop("answer")) is not None:
            rest["kept_answer"] = self._put(to_json(answer))
        return rest | {"transcript": self._put(to_json([fields, view, written])), "reused": reused}

    def restore(self, case: dict[str, Any]) -> bool:
        """Put the stored parts back into what `put` returned, in place. Returns whether the store had them all."""
        try:
            fields, view, calls = self._get(case["transcript"])
            detail = {name: self._value_of(value)[0] for name, value in fields.items()}
            for position, call in enumerate(calls):
                call["reused"] = position in case["reused"]
                for side in ("request", "reply"):
                    call[side] = [self._value_of(message) for message in call.get(side, ())]
            answer = self._get(case["kept_answer"]) if "kept_answer" in case else None
        except (KeyError, zlib.error):
            return False
        case.update(detail=detail, view=view, calls=calls, answer=answer)
        return True

    def _put_field(self, value: object) -> object:
        data = to_json([value])
        return self._put(data) if len(data) >= _LARGE_BYTES else [value]

    def _put_message(self, message: Message, is_last: bool) -> object:
        """Store a message and return its id, or return the message itself if it is short and the last of its side.

        The messages before the last are instructions and demos, which many calls share.
        """
        if is_last and len(message[1]) < _LARGE_BYTES:
            return message
        if message not in self._message_ids:
            self._message_ids[message] = self._put(to_json(message))
        return self._message_ids[message]

    def _put(self, data: bytes) -> str:
        if not self._db.in_transaction:
            self._db.execute("BEGIN IMMEDIATE")
            self._db.execute(_CREATE_TABLE)
        id = hashlib.sha256(data).hexdigest()[:24]
        if not self._db.execute("SELECT 1 FROM texts WHERE id = ?", (id,)).fetchone():
            self._db.execute("INSERT INTO texts VALUES (?, ?)", (id, zlib.compress(data, 1)))
        return id

    def _value_of(self, value: Any) -> Any:
        return self._get_shared(value) if isinstance(value, str) else value

    def _get(self, id: str) -> Any:
        row = self._db.execute("SELECT zlib_json FROM texts WHERE id = ?", (id,)).fetchone()
        if row is None:
            raise KeyError(id)
        return from_json(zlib.decompress(row[0]))
