"""Finds the puzzle files at a path, and parses each into plain lists, dicts and text."""

from collections.abc import Callable, Iterator
from pathlib import Path

from pytest_connections._util.errors import UsageError
from pytest_connections._util.reading import Record, parse_json, read_text
from pytest_connections.connections.formats.records import LAYOUTS, MAX_BYTES
from pytest_connections.connections.formats.tables import parse_table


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
    """Parses a file by its suffix, into a record for each row, JSON value or YAML document."""
    # Spreadsheets save tab-separated text as .txt. In a folder that suffix is more often a licence.
    parse = (_PARSERS | {".txt": parse_table}).get(file.suffix.lower())
    if parse is None:
        raise UsageError(
            f"{file}: a puzzle file's name ends in one of {', '.join(_PARSERS)}. "
            f'Save a spreadsheet as "CSV UTF-8".\n{LAYOUTS}'
        )
    return list(parse(read_text(file)))


def _parse_json(text: str) -> Iterator[Record]:
    return parse_json(text, numbers_as_text=True)  # 1.50 and 2001 are words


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
