"""Reads a CSV or TSV file of puzzles, as a record for each row below the header."""

from collections.abc import Iterator, Sequence

from pytest_connections._util.reading import FormatError, Record
from pytest_connections._util.spreadsheet import parse_sheet, plain_name
from pytest_connections.connections.formats.fields import fields_of, is_row
from pytest_connections.connections.formats.records import LAYOUTS


def parse_table(text: str) -> Iterator[Record]:
    """Yields each row as a dict. The header is the first line that names a word and a group."""
    sheet = parse_sheet(
        text,
        is_header=lambda cells: is_row(fields_of(dict.fromkeys(cells))),
        wanted="both a word column and a group column",
        advice=f"\n{LAYOUTS}",
    )
    columns = _distinct_columns(sheet.header, f"line {sheet.header_line}")
    for place, cells in sheet.rows:
        yield Record(place, dict(zip(columns, cells, strict=True)))


def _distinct_columns(header: Sequence[str], place: str) -> list[str]:
    """Numbers the columns if several are called `Word` or `Tag`. Any other field twice is ambiguous."""
    names = [plain_name(column) for column in header]
    repeated = {name for name in set(names) if fields_of({name: ""}) and names.count(name) > 1}
    if ambiguous := repeated - {"word", "tag"}:
        raise FormatError(place, f"two columns are called {header[names.index(min(ambiguous))]!r}. Rename one.")
    return [f"{name}{index}" if name in repeated else name for index, name in enumerate(names)]
