"""Reads the text and JSON of a user's data file, with errors that name the file and the line."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from pytest_connections._util.errors import UsageError

_NOT_SPACE = re.compile(r"\S")


class Record(NamedTuple):
    """Plain data from a file, and the place where it starts, such as "line 7"."""

    place: str
    data: Any


class FormatError(UsageError):
    """A fault at a place in a file. `errors_naming` adds the file's name."""

    def __init__(self, place: str, problem: str) -> None:
        super().__init__(f"{place}: {problem}")


class _RepeatedKeyError(Exception):
    """A JSON object has one key twice."""


@contextmanager
def errors_naming(path: Path) -> Iterator[None]:
    """Turns a `FormatError` or an `OSError` in the block into a `UsageError` that names the file."""
    try:
        yield
    except FormatError as error:
        raise UsageError(f"{path}, {error}") from None
    except OSError as error:
        raise UsageError(f"{error.filename or path}: cannot be read: {error.strerror}") from None


def read_text(path: Path) -> str:
    """The text of a UTF-8 file, without its byte order mark and with "\\n" line endings. Refuses an empty file."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FormatError(
            f"line {line}", 'not UTF-8 text. Save the file as UTF-8 (in Excel: Save As, "CSV UTF-8").'
        ) from None
    if not text.strip():
        raise UsageError(f"{path}: the file is empty")
    return text


def parse_json(text: str, *, numbers_as_text: bool = False) -> Iterator[Record]:
    """Yields each JSON value in the text, so it reads JSON Lines too. NaN, pandas' missing value, becomes None.

    Args:
        text: One JSON value, or several in a row.
        numbers_as_text: Keep each number as it was written, so that `1.50` is "1.50".
    """
    decoder = json.JSONDecoder(
        parse_int=str if numbers_as_text else None,
        parse_float=str if numbers_as_text else None,
        parse_constant=lambda name: None if numbers_as_text or name == "NaN" else float(name),
        object_pairs_hook=_mapping_without_repeats,
    )
    line, start, end = 1, 0, 0
    while found := _NOT_SPACE.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            near = text[max(error.pos - 20, 0) : error.pos + 20]
            raise FormatError(
                f"line {error.lineno}, column {error.colno}",
                f"not valid JSON near {near!r}: {error.msg}. "
                "JSON has no comments, code fences or trailing commas, and its quotes are straight and double.",
            ) from None
        except (_RepeatedKeyError, ValueError) as error:  # Python refuses an integer of thousands of digits
            raise FormatError(f"from line {line}", str(error)) from None
        except RecursionError:
            raise FormatError(f"line {line}", "nested too deeply") from None
        yield Record(f"line {line}", value)


def _mapping_without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Refuses a repeated key, because its last value would silently replace the others."""
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise _RepeatedKeyError(f"the key {key!r} is repeated in the object that starts {dict(pairs[:2])!s:.60}")
    return mapping
