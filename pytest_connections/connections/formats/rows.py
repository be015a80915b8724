"""From rows, each a word or a group, to drafts.

Rows with one id and date are one puzzle, wherever they stand. If they are too many for one, they are
split only where neighbouring rows make whole boards, because a wrong split could still look playable.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from statistics import mode

from pytest_connections._util.reading import Record
from pytest_connections.connections.formats.drafts import Draft, colors_of, optional_text, tags_of, text, words_of
from pytest_connections.connections.formats.fields import Fields, fields_of
from pytest_connections.connections.puzzle import GROUP_COUNT, GROUP_SIZE, Group, fold

_BOARD_SIZE = GROUP_COUNT * GROUP_SIZE


@dataclass
class _Row:
    """One word, or one group. `position` is its index among the rows, and `place` says where it is in the file."""

    position: int
    place: str
    id: str
    date: str
    name: str
    level: str
    words: tuple[str, ...]
    fields: Fields


def drafts_from_rows(records: list[Record]) -> tuple[list[Draft], list[str]]:
    """The drafts in file order, and the places of the rows that belong to none."""
    rows: list[_Row] = []
    ignored = []
    for place, data in records:
        fields = fields_of(data)
        name, words = text(fields.get("name")), words_of(fields)
        if any(words) or fold(name) not in ("", "total", "totals"):
            id, date, level = (
                optional_text(fields, "id"),
                optional_text(fields, "date"),
                fold(optional_text(fields, "level")),
            )
            rows.append(_Row(len(rows), place, id, date, name, level, words, fields))
        else:
            ignored.append(place)
    _fill_down(rows)
    by_puzzle = defaultdict(list)
    for row in rows:
        by_puzzle[row.id, row.date].append(row)
    drafts = dict(found for alike in by_puzzle.values() for found in _split(alike))
    return [drafts[position] for position in sorted(drafts)], ignored


def _fill_down(rows: list[_Row]) -> None:
    """Copies an id, date or name down into blank cells, as merged cells need. It stops at the end of a board."""
    words = 0
    for above, row in zip([None, *rows], rows, strict=False):
        if above and words < _BOARD_SIZE and row.id in ("", above.id) and row.date in ("", above.date):
            row.id, row.date = above.id, above.date
            if len(row.words) == 1 and not row.name and row.level in ("", above.level):
                row.name, row.level = above.name, above.level
        else:
            words = 0
        words += len(row.words)


def _split(rows: list[_Row]) -> Iterator[tuple[int, Draft]]:
    """The drafts, by position, in rows that share an id and a date."""
    if sum(len(row.words) for row in rows) <= _BOARD_SIZE:
        yield rows[0].position, _draft(rows)
        return
    unclear: list[_Row] = []
    # Rows that follow each other in the file have the same difference between their position and their index here.
    for _, neighbours in groupby(enumerate(rows), key=lambda pair: pair[1].position - pair[0]):
        run = [row for _, row in neighbours]
        size = _BOARD_SIZE if len(run[0].words) == 1 else GROUP_COUNT
        boards = [run[start : start + size] for start in range(0, len(run), size)]
        if all(map(_is_one_board, boards)):
            yield from ((board[0].position, _draft(board)) for board in boards)
        else:
            unclear += run
    if unclear:
        problem = (
            f"not four by four: {sum(len(row.words) for row in unclear)} words in {len(unclear)} rows from "
            f"{unclear[0].place} on. If they are several puzzles, give each its own id"
        )
        yield unclear[0].position, replace(_draft(unclear), problem=problem)


def _is_one_board(rows: list[_Row]) -> bool:
    """Whether rows are four by four, with no fifth name or repeated level to show that they mix two puzzles."""
    groups = _by_group(rows)
    levels = [level for level in _levels(groups) if level not in ("", "-1")]  # -1 stands for unknown
    return (
        [sum(len(row.words) for row in group) for group in groups] == [GROUP_SIZE] * GROUP_COUNT
        and len({fold(row.name) for row in rows}) <= GROUP_COUNT
        and len(set(levels)) == len(levels)
    )


def _draft(rows: list[_Row]) -> Draft:
    groups = _by_group(rows)
    return Draft(
        place=rows[0].place,
        id=rows[0].id,
        date=rows[0].date,
        groups=tuple(
            Group(mode(row.name for row in group), tuple(word for row in group for word in row.words), color)
            for group, color in zip(groups, colors_of(_levels(groups)), strict=True)
        ),
        difficulty=_only({optional_text(row.fields, "difficulty") for row in rows}),
        tags=tags_of(*(row.fields for row in rows)),
    )


def _by_group(rows: list[_Row]) -> list[list[_Row]]:
    if any(len(row.words) > 1 for row in rows):
        return [[row] for row in rows]
    # Levels tell the groups apart where names are missing, mistyped or used twice.
    labels = [fold(row.name) for row in rows]
    if len(set(labels)) != GROUP_COUNT and len({row.level for row in rows}) == GROUP_COUNT:
        labels = [row.level for row in rows]
    groups = defaultdict(list)
    for label, row in zip(labels, rows, strict=True):
        groups[label].append(row)
    return list(groups.values())


def _levels(groups: list[list[_Row]]) -> tuple[str, ...]:
    levels = tuple(_only({row.level for row in group}) for group in groups)
    # A difficulty that differs between the groups is their level, not the puzzle's rating.
    difficulties = tuple(optional_text(group[0].fields, "difficulty") for group in groups)
    return levels if any(levels) or _only(set(difficulties)) else difficulties


def _only(values: set[str]) -> str:
    """The one value that is not empty, or "" if there are several or none."""
    given = values - {""}
    return given.pop() if len(given) == 1 else ""
