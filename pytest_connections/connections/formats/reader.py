"""Reads the puzzles at a path."""

import datetime
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pytest_connections._util.errors import UsageError
from pytest_connections._util.reading import FormatError, errors_naming
from pytest_connections.connections.formats.dates import Dates, date_in_name
from pytest_connections.connections.formats.drafts import Draft
from pytest_connections.connections.formats.files import puzzle_files, read_records
from pytest_connections.connections.formats.layouts import find_drafts
from pytest_connections.connections.formats.puzzle_set import PuzzleSet, Skipped
from pytest_connections.connections.formats.records import LAYOUTS
from pytest_connections.connections.puzzle import Puzzle, UnplayableError, fold


def read_puzzles(path: Path | str) -> PuzzleSet:
    """Reads a puzzle file, or a folder's files in order of name. Raises `UsageError` for what cannot be read."""
    found: list[Puzzle | Skipped] = []
    ignored_rows = []
    path = Path(path)
    with errors_naming(path):
        files = puzzle_files(path)
    for file in files:
        with errors_naming(file):
            drafts, ignored = find_drafts(read_records(file))
            if not drafts:
                raise UsageError(f"{file}: the file holds no puzzles.\n{LAYOUTS}")
            found += _puzzles(drafts, file, first_position=len(found) + 1)
            ignored_rows += [place if file == path else f"{file.name} {place}" for place in ignored]

    firsts: dict[str, Puzzle] = {}
    skipped, duplicates = [], []
    for entry in found:
        if isinstance(entry, Skipped):
            skipped.append(entry)
        elif (first := firsts.setdefault(entry.identity, entry)) is not entry:
            duplicates.append(Skipped(entry.id, f"the same puzzle as {first.id}"))
            firsts[entry.identity] = _completed(first, entry)
    return PuzzleSet(_with_tags_spelled_alike(list(firsts.values())), skipped, duplicates, ignored_rows)


def _completed(first: Puzzle, later: Puzzle) -> Puzzle:
    """The first copy of a puzzle, with any colours, date, difficulty or tags that only a later copy has."""
    keeps_its_groups = any(group.color for group in first.groups) or not any(group.color for group in later.groups)
    return Puzzle(
        first.id,
        first.groups if keeps_its_groups else later.groups,
        first.date or later.date,
        first.difficulty or later.difficulty,
        first.tags or later.tags,
    )


def _puzzles(drafts: list[Draft], file: Path, first_position: int) -> Iterator[Puzzle | Skipped]:
    """Checks a file's drafts. One with no id is named by its date, else its file if it is alone, else its position."""
    if all(re.fullmatch(r"(\d+\.0)?", draft.id) for draft in drafts):  # whole numbers, as pandas saves them
        drafts = [replace(draft, id=draft.id.removesuffix(".0")) for draft in drafts]
    dates = Dates(draft.date for draft in drafts)
    stem = file.stem if len(drafts) == 1 else ""
    for position, draft in enumerate(drafts, first_position):
        fallback_id = stem or str(position)
        try:
            date = dates.read(draft.date, draft.place) if draft.date else date_in_name(stem)
        except FormatError:
            if isinstance(_puzzle(draft, None, fallback_id), Puzzle):
                raise
            date = None  # a junk row's date is no reason to refuse the file
        yield _puzzle(draft, date, fallback_id)


def _puzzle(draft: Draft, date: datetime.date | None, fallback_id: str) -> Puzzle | Skipped:
    id = draft.id or (date.isoformat() if date else fallback_id)
    if draft.problem:
        return Skipped(id, draft.problem)
    try:
        return Puzzle(id, draft.groups, date, draft.difficulty or None, draft.tags)
    except UnplayableError as error:
        return Skipped(id, str(error))


def _with_tags_spelled_alike(puzzles: list[Puzzle]) -> list[Puzzle]:
    """Gives each tag its commonest spelling, so that `Sport`, `SPORT` and `Sport.` are one slice of the results."""
    usual: dict[str, str] = {}
    uses = Counter(tag for puzzle in puzzles for tag in puzzle.tags)
    spelling = {tag: usual.setdefault(fold(tag).rstrip("."), tag) for tag, _ in uses.most_common()}
    if len(usual) == len(spelling):
        return puzzles
    return [replace(puzzle, tags=tuple(sorted({spelling[tag] for tag in puzzle.tags}))) for puzzle in puzzles]
