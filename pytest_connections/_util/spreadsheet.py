"""Reads a table as spreadsheets save it: with any common separator, a title above the header, and empty rows."""

import csv
import io
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path

from pytest_connections._util.reading import FormatError, Record, errors_naming, read_text

_SEPARATORS = ",;\t|"
_LINES_SEARCHED_FOR_HEADER = 50


@dataclass(frozen=True)
class Sheet:
    """The header and rows of a table.

    Attributes:
        separator: The character between cells.
        header: The columns' names, as they are written.
        header_line: The number of the header's line, from 1.
        rows: Each row that is not empty. Its data is a list with a cell for every column.
    """

    separator: str
    header: tuple[str, ...]
    header_line: int
    rows: tuple[Record, ...]

    def records(self, names: Collection[str] = ()) -> list[Record]:
        """The rows as dicts. Columns without a name, such as pandas' index, are left out.

        Args:
            names: The keys that the caller expects. A column that matches one, whatever its case and punctuation,
                takes that key. The other columns keep their names as written.
        """
        keys = keys_for_columns(self.header, names, f"line {self.header_line}")
        return [
            Record(place, {key: cell for key, cell in zip(keys, cells, strict=True) if key})
            for place, cells in self.rows
        ]


def keys_for_columns(columns: Sequence[str], names: Collection[str], place: str) -> list[str]:
    """For each column, the one of `names` that it matches but for case and punctuation, or else its own name.

    Raises:
        FormatError: At `place`, if two columns would get the same key.
    """
    absent = {plain_name(name): name for name in names if name not in columns}
    keys = [column if column in names else absent.get(plain_name(column), column) for column in columns]
    if repeated := next((key for key in keys if key and keys.count(key) > 1), None):
        raise FormatError(place, f"two columns are called {repeated!r}. Rename one.")
    return keys


@lru_cache(maxsize=1024)
def plain_name(name: str) -> str:
    """A name without its case, spaces and punctuation, so that `Game ID`, `game_id` and `gameId` are equal."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def read_sheet(path: Path, columns: Collection[str]) -> Sheet:
    """Reads a CSV or TSV file whose header has all of `columns`. Raises a `UsageError` that names file and line."""
    required = set(map(plain_name, columns))
    with errors_naming(path):
        return parse_sheet(
            read_text(path),
            is_header=lambda cells: required <= set(map(plain_name, cells)),
            wanted=f"the column{'s' if len(columns) > 1 else ''} {', '.join(columns)}",
        )


def read_sheet_with_any(path: Path, columns: Collection[str]) -> Sheet:
    """Like `read_sheet`, for a header that needs only one of `columns`."""
    choices = set(map(plain_name, columns))
    with errors_naming(path):
        return parse_sheet(
            read_text(path),
            is_header=lambda cells: not choices.isdisjoint(map(plain_name, cells)),
            wanted=f"a column {' or '.join(columns)}",
        )


def parse_sheet(text: str, *, is_header: Callable[[list[str]], bool], wanted: str, advice: str = "") -> Sheet:
    """Parses a table. The header is the first line that `is_header` accepts, and it settles the separator.

    Args:
        text: The table, with "\\n" line endings.
        is_header: Says whether a line's cells are the columns that the caller needs.
        wanted: Describes those columns, for the error when no line has them.
        advice: More text for the end of that error.
    """
    for number, line in enumerate(islice(io.StringIO(text), _LINES_SEARCHED_FOR_HEADER), start=1):
        for separator in _SEPARATORS:
            if is_header(header := _cells_of_line(line, separator)):
                return Sheet(separator, tuple(header), number, tuple(_rows(text, separator, header, number)))
    start = text.lstrip().partition("\n")[0][:100]
    raise FormatError("line 1", f"no header names {wanted}. The file starts {start!r}.{advice}")


def _cells_of_line(line: str, separator: str) -> list[str]:
    with suppress(csv.Error):
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    return []


def _rows(text: str, separator: str, header: list[str], header_line: int) -> Iterator[Record]:
    # The csv module refuses a cell of over 131,072 characters by default, and a cell may hold a whole document.
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    lines = islice(io.StringIO(text), header_line, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = header_line + 1
    try:
        for row in reader:
            cells = [_without_padding(cell) for cell in row]
            if any(cells[len(header) :]):
                raise FormatError(
                    f"line {line}",
                    f"{len(cells)} cells under {len(header)} column names. "
                    f"Put text that holds {separator!r} in double quotes.",
                )
            cells = cells[: len(header)] + [""] * (len(header) - len(cells))
            if any(cells) and cells != header:  # files that were joined end to end repeat the header
                yield Record(f"line {line}", cells)
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        raise FormatError(
            f"line {line}", f'not valid CSV: {error}. Close each quote, and write a quote inside a cell as "".'
        ) from None


def _without_padding(cell: str) -> str:
    """Strips a cell, unless it has several lines: those may be code, whose indentation matters."""
    stripped = cell.strip()
    return cell if "\n" in stripped else stripped
