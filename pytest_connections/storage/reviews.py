"""The reviews file: a CSV sheet that people fill in. Rows are only ever added to its end."""

import csv
import io
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_connections._util.errors import UsageError
from pytest_connections._util.reading import FormatError, Record, errors_naming
from pytest_connections._util.spreadsheet import Sheet, keys_for_columns, read_sheet
from pytest_connections.results.judging.schema import Review

COLUMNS = ("inputs", "expected", "answer", "pass", "note", "id")
LONGEST_CELL = 32_000  # Excel holds 32,767 characters, and spills the rest of a longer cell into the next row

# One cell that starts with a letter. By itself, a fingerprint such as 1234567890123e45 would be saved as a number.
_ID = re.compile(r"s(?P<sample>\d{1,9})-(?P<key>.+)-(?P<answer_id>[0-9a-f]{16})")
_VERDICTS = {
    **dict.fromkeys(("yes", "y", "true", "pass", "passed", "1", "1.0"), True),
    **dict.fromkeys(("no", "n", "false", "fail", "failed", "0", "0.0"), False),
    "": None,
}


@dataclass(frozen=True)
class ReviewRow:
    """A review, with the texts that the reviewer reads. They come from `results.judging.texts`."""

    review: Review
    inputs: str
    expected: str
    answer: str


def read_rows(path: Path) -> list[ReviewRow]:
    """The rows of a reviews file, or none if it has not been written yet.

    Raises:
        UsageError: With the line, for a verdict or an id that cannot be read, or for opposite verdicts on one answer.
    """
    if (sheet := _sheet(path)) is None:
        return []
    rows = []
    first_verdicts: dict[tuple[str, str], tuple[str, bool]] = {}
    with errors_naming(path):
        for record in sheet.records(COLUMNS):
            if not (record.data["id"] or record.data["pass"]):  # a remark of the reviewer's own
                continue
            review = _review(record)
            if review.passed is not None:
                place, passed = first_verdicts.setdefault((review.key, review.answer_id), (record.place, review.passed))
                if passed != review.passed:
                    raise FormatError(record.place, f"{place} gives the same answer the opposite verdict. Keep one.")
            rows.append(ReviewRow(review, *(record.data.get(name, "") for name in ("inputs", "expected", "answer"))))
    return rows


def read_reviews(path: Path) -> list[Review]:
    """The reviews in a file, without their texts."""
    return [row.review for row in read_rows(path)]


def _sheet(path: Path) -> Sheet | None:
    return read_sheet(path, ["id", "answer", "pass"]) if path.exists() and path.stat().st_size else None


def _review(record: Record) -> Review:
    cells = record.data
    if not (found := _ID.fullmatch(cells["id"])):
        problem = f"the id {cells['id'][:60]!r} was not written by `pytest-connections review`"
        raise FormatError(record.place, f"{problem}. The id says which answer was reviewed, so restore it.")
    if (verdict := cells["pass"].casefold()) not in _VERDICTS:
        raise FormatError(record.place, f"pass is {cells['pass'][:60]!r}. Write yes or no, or leave it blank.")
    return Review.model_validate(found.groupdict() | {"passed": _VERDICTS[verdict], "note": cells.get("note", "")})


@dataclass(frozen=True)
class Appended:
    """Bytes that were added to the end of a file."""

    path: Path
    data: bytes

    def take_back(self) -> bool:
        """Removes them, unless the file has been changed since. Returns whether it did."""
        content = self.path.read_bytes()
        if is_last := content.endswith(self.data):
            os.truncate(self.path, len(content) - len(self.data))
        return is_last


def append_rows(path: Path, rows: Sequence[ReviewRow]) -> Appended:
    """Adds rows to a reviews file, in the separator, line ending and order of columns that it was last saved with."""
    text = io.StringIO()
    if sheet := _sheet(path):
        content = path.read_bytes()
        separator, ending = sheet.separator, "\r\n" if b"\r\n" in content else "\n"
        columns = keys_for_columns(sheet.header, COLUMNS, f"{path}, line {sheet.header_line}")
        if not content.endswith((b"\n", b"\r")):
            text.write(ending)
    else:
        separator, ending, columns = ",", "\n", list(COLUMNS)
        text.write("\ufeff" + separator.join(columns) + ending)  # without the mark, Excel does not read UTF-8
    writer = csv.writer(text, delimiter=separator, lineterminator=ending, quoting=csv.QUOTE_ALL)
    writer.writerows([cells.get(column, "") for column in columns] for cells in map(_cells, rows))
    data = text.getvalue().encode()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(data)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. If a spreadsheet has it open, close it.") from None
    return Appended(path, data)


def _cells(row: ReviewRow) -> dict[str, str]:
    review = row.review
    texts = {"inputs": row.inputs, "expected": row.expected, "answer": row.answer}
    return {name: _cut_to_cell(text) for name, text in texts.items()} | {
        "pass": {True: "yes", False: "no", None: ""}[review.passed],
        "id": f"s{review.sample}-{review.key}-{review.answer_id}",
    }


def _cut_to_cell(text: str) -> str:
    rest = len(text) - LONGEST_CELL
    return f"{text[:LONGEST_CELL]} [{rest:,} more characters do not fit in a cell]" if rest > 0 else text
