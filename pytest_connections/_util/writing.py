"""Text that any file can hold, and files that are never left half written."""

import uuid
from collections.abc import Iterable
from pathlib import Path


def encodable(text: str) -> str:
    """Replace the lone surrogates in a text. JSON can carry them, but a file, database or request cannot."""
    if text.isascii():
        return text
    clean = text.encode(errors="replace").decode()
    return text if clean == text else clean  # not a copy, since texts can be long


def write_whole(path: Path, text: str | Iterable[str]) -> None:
    """Replace a file in one step, so that a crash or a full disk leaves the old one as it was."""
    path.parent.mkdir(parents=True, exist_ok=True)
    pieces = [text] if isinstance(text, str) else text
    if path.exists() and not path.is_file():  # /dev/stdout or a pipe, which must not be replaced
        _write(path, pieces)
        return
    target = path.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        _write(draft, pieces)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _write(path: Path, pieces: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
        file.writelines(pieces)
