import csv
import io
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_connections.results.judging.schema import Review
from pytest_connections.results.judging.texts import answer_text
from pytest_connections.storage.reviews import ReviewRow, append_rows, read_reviews, read_rows

KEY = "1234567890123e45"  # a spreadsheet would take this for a number


def row(number, passed=None, reply="Fine; thanks, é"):
    review = Review(key=KEY, answer_id=f"{number:016}", sample=50, passed=passed)
    return ReviewRow(review, "question: Well?", "", answer_text({"reply": reply}))


def cells_of(path):
    return list(csv.reader(io.StringIO(path.read_text(encoding="utf-8-sig"))))


def save(path, rows, **dialect):
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, **dialect).writerows(rows)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "reviews.csv"


def test_a_file_that_is_missing_or_empty_has_no_reviews(path):
    assert read_reviews(path) == []
    path.touch()
    assert read_reviews(path) == []


@given(st.text() | st.sampled_from(["=1+1", "a\n=1+1", "a\r@b", "-3", "007", "1/2", " x \n\n y "]))
def test_any_answer_comes_back_whole_and_no_line_of_it_can_be_a_formula(tmp_path_factory, reply):
    path = tmp_path_factory.mktemp("sheet") / "reviews.csv"
    append_rows(path, [row(1, reply=reply)])
    assert read_rows(path) == [row(1, reply=reply)]
    lines = [line for cell in cells_of(path)[1] for line in cell.splitlines()]
    assert all(line[0].isalpha() or line.startswith("  ") for line in lines)


def test_a_sheet_as_a_spreadsheet_saves_it_is_read_and_added_to_in_its_own_form(path):
    append_rows(path, [row(number) for number in range(5)])
    header, *rows = cells_of(path)
    for cells, verdict in zip(rows, ["YES", "no", "1", "FALSE", ""], strict=True):
        cells[header.index("pass")] = verdict
    table = [[*map(str.title, header), "Who"], *([*cells, "me"] for cells in reversed(rows))]
    save(path, [cells[::-1] for cells in table], delimiter=";")
    path.write_bytes(before := path.read_bytes().rstrip())

    append_rows(path, [row(5, passed=True)])
    assert path.read_bytes().startswith(before + b"\r\n")
    found = {int(review.answer_id): review.passed for review in read_reviews(path)}
    assert found == {0: True, 1: False, 2: True, 3: False, 4: None, 5: True}


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("pass", "maybe", "line 2: pass is 'maybe'"),
        ("id", "1.23457E+57", "line 2: the id"),
        ("id", "", "line 2: the id"),
    ],
)
def test_a_cell_that_cannot_be_read_is_named(path, column, cell, message):
    append_rows(path, [row(1, passed=True)])
    header, cells = cells_of(path)
    cells[header.index(column)] = cell
    save(path, [header, cells])
    with pytest.raises(ValueError, match=message):
        read_reviews(path)


def test_opposite_verdicts_on_one_answer_are_refused(path):
    append_rows(path, [row(1, passed=True), row(1), row(1, passed=False)])
    with pytest.raises(ValueError, match="line 4: line 2 gives the same answer the opposite verdict"):
        read_reviews(path)


def test_another_kind_of_file_is_not_added_to(path):
    path.write_text("name,stars\nAda,5\n")
    with pytest.raises(ValueError, match="no header names"):
        append_rows(path, [row(1)])
    assert path.read_text() == "name,stars\nAda,5\n"


def test_a_row_is_taken_back_only_while_it_is_the_last(path):
    first, second = append_rows(path, [row(1)]), append_rows(path, [row(2)])
    assert not first.take_back()
    assert second.take_back()
    assert read_rows(path) == [row(1)]


def test_a_cell_is_cut_to_what_a_spreadsheet_holds(path):
    append_rows(path, [replace(row(1), inputs="document: " + "x" * 50_000)])
    assert len(read_rows(path)[0].inputs) < 32_767
