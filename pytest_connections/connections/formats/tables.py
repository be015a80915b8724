"""CSV and its relatives: a record for each row below the header."""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, zip_longest

from pytest_connections.connections.formats.fields import fields_of, is_row, plain_name
from pytest_connections.connections.formats.records import LAYOUTS, FormatError, Record

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50  # lines


def parse_table(text: str) -> Iterator[Record]:
    header_line, separator, header = _find_header(text)
    columns = _distinct_columns(header, f"line {header_line}")
    lines = islice(io.StringIO(text), header_line, None)
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = header_line + 1
    try:
        for row in rows:
            cells = [cell.strip() for cell in row]
            if any(cells[len(columns) :]):
                raise FormatError(
                    f"line {line}",
                    f"{len(cells)} cells under {len(columns)} column names. "
                    f"Put text that holds {separator!r} in double quotes.",
                )
            if any(cells) and cells != header:  # files joined end to end repeat the header
                yield Record(f"line {line}", dict(zip_longest(columns, cells[: len(columns)], fillvalue="")))
            line = header_line + rows.line_num + 1
    except csv.Error as error:
        raise FormatError(
            f"line {line}",
            f'not valid CSV: {error}. Close each quote, and write a quote inside a cell as "".',
        ) from None


def _find_header(text: str) -> tuple[int, str, list[str]]:
    """The first line that names a word and a group. It also settles the separator."""
    for number, line in enumerate(islice(io.StringIO(text), _HEADER_WITHIN), 1):
        for separator in _SEPARATORS:
            with suppress(csv.Error):
                row = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                header = [cell.strip() for cell in row]
                if is_row(fields_of(dict.fromkeys(header))):
                    return number, separator, header
    start = text.lstrip().partition("\n")[0][:100]
    raise FormatError(
        "line 1",
        f"no header names both a word column and a group column. The file starts {start!r}.\n{LAYOUTS}",
    )


def _distinct_columns(header: list[str], place: str) -> list[str]:
    """Number the columns if several are called `Word` or `Tag`. Any other field twice is ambiguous."""
    names = [plain_name(column) for column in header]
    repeated = {name for name in set(names) if fields_of({name: ""}) and names.count(name) > 1}
    if ambiguous := repeated - {"word", "tag"}:
        raise FormatError(place, f"two columns are called {header[names.index(min(ambiguous))]!r}. Rename one.")
    return [f"{name}{index}" if name in repeated else name for index, name in enumerate(names)]
