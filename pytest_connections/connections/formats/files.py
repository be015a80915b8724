"""From a path to plain records: lists, mappings and text."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from pytest_connections._util.errors import UsageError
from pytest_connections.connections.formats.records import LAYOUTS, MAX_BYTES, FormatError, Record
from pytest_connections.connections.formats.tables import parse_table

_NOT_SPACE = re.compile(r"\S")


def puzzle_files(path: Path) -> list[Path]:
    """The file itself, or a folder's puzzle files by name, if they are within the size limit."""
    files = list(_files_under(path)) if path.is_dir() else [path]
    if not files:
        raise UsageError(f"{path}: the folder has no puzzle files ({', '.join(_PARSERS)})")
    if sum(file.stat().st_size for file in files) > MAX_BYTES:
        raise UsageError(f"{path}: over the limit of {MAX_BYTES // 10**6} MB. Split it into smaller sets.")
    return files


def _files_under(folder: Path) -> Iterator[Path]:
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.name.startswith((".", "~$")):  # ~$ marks Excel's lock on an open file
            continue
        if entry.is_dir():
            if not entry.is_symlink():
                yield from _files_under(entry)
        elif entry.suffix.lower() in _PARSERS:
            yield entry


def read_records(file: Path) -> list[Record]:
    # Spreadsheets save tab-separated text as .txt. In a folder that suffix is more often a licence.
    parse = (_PARSERS | {".txt": parse_table}).get(file.suffix.lower())
    if parse is None:
        raise UsageError(
            f"{file}: a puzzle file's name ends in one of {', '.join(_PARSERS)}. "
            f'Save a spreadsheet as "CSV UTF-8".\n{LAYOUTS}'
        )
    try:
        text = file.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FormatError(
            f"line {line}", 'not UTF-8 text. Save the file as UTF-8 (in Excel: Save As, "CSV UTF-8").'
        ) from None
    if not text.strip():
        raise UsageError(f"{file}: the file is empty")
    return list(parse(text.replace("\r\n", "\n").replace("\r", "\n")))


def _parse_json(text: str) -> Iterator[Record]:
    """One value or several in a row, so JSON Lines too. Numbers stay as written."""
    decoder = json.JSONDecoder(
        parse_int=str,
        parse_float=str,
        parse_constant=lambda _: None,  # NaN is what pandas leaves of the word NA
        object_pairs_hook=_mapping,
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
        except KeyError as error:
            raise FormatError(f"from line {line}", str(error.args[0])) from None
        except RecursionError:
            raise FormatError(f"line {line}", "nested too deeply to be puzzles") from None
        yield Record(f"line {line}", value)


def _mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):  # the last value would silently replace the others
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise KeyError(f"the key {key!r} is repeated in the object that starts {dict(pairs[:2])!s:.60}")
    return mapping


def _parse_yaml(text: str) -> Iterator[Record]:
    from pytest_connections.connections.formats.yaml_text import parse_yaml  # PyYAML is slow to import

    return parse_yaml(text)


_PARSERS: dict[str, Callable[[str], Iterator[Record]]] = {
    ".csv": parse_table,
    ".tsv": parse_table,
    ".json": _parse_json,
    ".jsonl": _parse_json,
    ".ndjson": _parse_json,
    ".yaml": _parse_yaml,
    ".yml": _parse_yaml,
}
