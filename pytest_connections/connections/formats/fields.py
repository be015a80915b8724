"""The names that files give to each field. To accept another source, add its names here."""

import re
from functools import lru_cache
from typing import Any

from pytest_connections._util.spreadsheet import plain_name

# Names are compared as `plain_name` gives them, so "Game ID" is "gameid".
# Where a record has several of a field's names, the first one listed wins.
NAMES = {
    "puzzles": ("puzzles", "games", "connections", "data", "results", "puzzle", "game"),
    "id": ("puzzleid", "gameid", "id", "puzzlenumber", "gamenumber", "puzzleno", "number", "puzzle", "game"),
    "date": ("printdate", "puzzledate", "gamedate", "date"),
    "difficulty": ("difficulty",),
    "tags": ("tags", "tag"),
    "groups": ("groups", "answers", "categories", "solution", "solutions"),
    "name": (
        *("groupname", "categoryname", "answerdescription", "truetopic", "connection", "category", "group"),
        *("topic", "theme", "name", "title", "description", "reason", "label"),
    ),
    "level": ("color", "colour", "groupcolor", "groupcolour", "grouplevel", "level"),
    "words": ("words", "members", "cards", "items"),
    "word": ("word", "content", "text"),
}

_NUMBERED = re.compile(r"(word|member|card|item|tag)\d+")
_LIST_OF = {"word": "words", "member": "words", "card": "words", "item": "words", "tag": "tags"}

Fields = dict[str, Any]


def fields_of(record: object) -> Fields:
    """A record's values under the keys of `NAMES`. `Word 1`, `Word 2`, … are gathered into a list."""
    if not isinstance(record, dict):
        return {}
    single, numbered = _find_keys(tuple(record))
    fields = {field: record[key] for field, key in single}
    for field, keys in numbered:
        fields[field] = [record[key] for key in keys]
    return fields


def is_row(fields: Fields) -> bool:
    """Whether a record holds words and says which group they are in."""
    return ("words" in fields or "word" in fields) and ("name" in fields or "level" in fields)


@lru_cache(maxsize=256)
def _find_keys(keys: tuple[str, ...]) -> tuple[list[tuple[str, str]], list[tuple[str, list[str]]]]:
    """Which of a record's keys holds each field, and which numbered keys together make up each list."""
    written = {plain_name(key): key for key in keys}
    single: dict[str, str] = {}
    for field, names in NAMES.items():
        if name := next((name for name in names if name in written), None):
            single[field] = written[name]
    numbered: dict[str, list[str]] = {}
    for name, key in sorted(written.items()):
        if match := _NUMBERED.fullmatch(name):
            numbered.setdefault(_LIST_OF[match[1]], []).append(key)
    return list(single.items()), list(numbered.items())
