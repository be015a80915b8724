"""Turns records into drafts, whether a record is a puzzle, a list of puzzles or one row of a puzzle."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pytest_connections._util.reading import FormatError, Record
from pytest_connections.connections.formats.dates import looks_like_date
from pytest_connections.connections.formats.drafts import Draft, colors_of, optional_text, tags_of, text, words_of
from pytest_connections.connections.formats.fields import Fields, fields_of, is_row
from pytest_connections.connections.formats.records import LAYOUTS, Located
from pytest_connections.connections.formats.rows import drafts_from_rows
from pytest_connections.connections.puzzle import GROUP_COUNT, GROUP_SIZE, Group


def find_drafts(documents: list[Record]) -> tuple[list[Draft], list[str]]:
    """A file's drafts, and the places (such as "line 12") of the rows that belong to no puzzle."""
    entries = [entry for document in documents for entry in _entries(document, alone=len(documents) == 1)]
    records = [record for _, record in entries]
    if any(_holds_groups(record.data) for record in records):
        return [_draft(record, key) for key, record in entries], []
    if any(is_row(fields_of(record.data)) for record in records):
        return drafts_from_rows(records)
    if not records:
        return [], []
    place, data = records[0]
    keys = f" Its fields are {list(data)[:10]}." if isinstance(data, dict) else ""
    raise FormatError(place, f"unknown layout: no groups of words.{keys}\n{LAYOUTS}")


def _entries(document: Record, alone: bool) -> Iterator[tuple[str, Record]]:
    """The records in a document, each with the id or date that it is filed under, or else with "".

    Args:
        document: One row, JSON value or YAML document.
        alone: Whether it is the file's only one. A list is then always taken apart, even if it is a list of groups.
    """
    data = document.data
    # Take off any wrappers, as in {"data": {"puzzles": […]}}.
    while not _holds_groups(data) and isinstance(inner := fields_of(data).get("puzzles"), list | dict):
        if isinstance(inner, dict) and _holds_groups(inner):  # its id and date may be on the wrapper
            inner = {key: value for key, value in data.items() if value is not inner} | inner
        data = inner
    items: list[tuple[str, Any]]
    if isinstance(data, list) and (alone or not _holds_groups(data)):
        items = [("", item) for item in data]
    elif _is_keyed(data):
        items = list(data.items())
    else:
        yield "", Record(document.place, data)
        return
    for number, (key, item) in enumerate(items, 1):
        place = f"record {number}" if alone else f"{document.place}, record {number}"
        yield key, Record(f"line {item.line}" if isinstance(item, Located) else place, item)


def _is_keyed(data: Any) -> bool:
    """Whether a record is a dict of puzzles, filed by id or date."""
    return (
        isinstance(data, dict)
        and "groups" not in fields_of(data)
        and not _is_themes_to_words(data)
        and any(map(_holds_groups, data.values()))
        and not any(value and isinstance(value, str) for value in data.values())
    )


def _holds_groups(data: Any) -> bool:
    """Whether a record is a whole puzzle."""
    if isinstance(data, list):  # a bare list of groups, and not of puzzles that also list their board
        return any("words" in fields and "groups" not in fields for fields in map(fields_of, data))
    return any("words" in group for group in _groups(_puzzle_fields(data).get("groups")))


def _puzzle_fields(data: Any) -> Fields:
    """A puzzle's fields, also where the record is nothing but its groups."""
    if isinstance(data, list):
        return {"groups": data}
    if _is_themes_to_words(data):
        themes = {key: value for key, value in data.items() if isinstance(value, list)}
        if len(themes) > GROUP_COUNT:  # a theme may be called Tags, but a fifth list of that name is the puzzle's tags
            themes = {key: words for key, words in themes.items() if "tags" not in fields_of({key: words})}
        return fields_of({key: value for key, value in data.items() if key not in themes}) | {"groups": themes}
    return fields_of(data)


def _is_themes_to_words(data: Any) -> bool:
    """Whether a record is like `{"FISH": ["COD", …], …}`: its lists hold only words, and most have four.

    Three lists of four are enough, so that a puzzle with one faulty group is reported as such.
    """
    if not isinstance(data, dict) or isinstance(fields_of(data).get("groups"), dict):
        return False
    lists = [value for value in data.values() if isinstance(value, list)]
    holds_only_words = not any(isinstance(item, list | dict) for items in lists for item in items)
    return holds_only_words and sum(len(items) == GROUP_SIZE for items in lists) >= GROUP_COUNT - 1


def _groups(value: Any) -> list[Fields]:
    """The fields of each of a puzzle's groups, whether they come as a list or as a dict by name."""
    if isinstance(value, dict) and len(value) == 1:  # solution: {groups: […]}
        value = fields_of(value).get("groups", value)
    if isinstance(value, dict):
        return [_named_group(name, group) for name, group in value.items()]
    return [_group(group) for group in value] if isinstance(value, list) else []


def _group(value: Any) -> Fields:
    return {"words": value} if isinstance(value, list) else fields_of(value)


def _named_group(key: str, value: Any) -> Fields:
    """A group that is filed under a key. The key is its name, or its level if it has a name of its own."""
    group = {"words": value} if isinstance(value, str) else _group(value)
    return ({"level": key} if "name" in group else {"name": key}) | group


def _draft(record: Record, key: str) -> Draft:
    fields = _puzzle_fields(record.data)
    groups = _groups(fields.get("groups"))
    levels = [optional_text(group, "level") or optional_text(group, "difficulty") for group in groups]
    if not any(levels) and _is_in_level_order(record.data):
        levels = [str(position) for position in range(len(groups))]
    draft = Draft(
        place=record.place,
        id=optional_text(fields, "id"),
        date=optional_text(fields, "date"),
        groups=tuple(
            Group(text(group.get("name")), words_of(group), color)
            for group, color in zip(groups, colors_of(tuple(levels)), strict=True)
        ),
        difficulty=optional_text(fields, "difficulty"),
        tags=tags_of(fields, *groups),
    )
    if not key:
        return draft
    return replace(draft, date=draft.date or key) if looks_like_date(key) else replace(draft, id=draft.id or key)


def _is_in_level_order(data: Any) -> bool:
    """Whether the groups go from yellow to purple. Only the NYT's current format promises that."""
    categories = data.get("categories") if isinstance(data, dict) else None
    return isinstance(categories, list) and all(isinstance(c, dict) and "cards" in c for c in categories)
