"""Fingerprints, and files that are never left half written."""

import hashlib
import json
import uuid
from pathlib import Path


def fingerprint(*parts: object) -> str:
    """A short name for JSON data, the same on every machine."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def encodable(text: str) -> str:
    """Text without lone surrogates, which JSON lets in but no file, database or request can hold."""
    return text.encode(errors="replace").decode()


def write_whole(path: Path, text: str) -> None:
    """Replace a file in one step, so that a crash or a full disk leaves the old one as it was."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists() and not path.is_file():  # /dev/stdout or a pipe, which must not be replaced
        path.write_text(text, encoding="utf-8")
        return
    target = path.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
