"""A puzzle as its file gives it, and the reading of single values."""

import ast
import re
from dataclasses import dataclass
from functools import lru_cache

from pytest_connections._util.spreadsheet import plain_name
from pytest_connections.connections.formats.fields import Fields, fields_of
from pytest_connections.connections.puzzle import GROUP_COUNT, Color, Group, fold

_NO_VALUE = {"null", "~", "none", "nan", "n/a", "#n/a"}
_LIST_SEPARATORS = ("\n", "|", ";", ", ", ",", "，", "、")
_COLORS = tuple(Color)


@dataclass(frozen=True)
class Draft:
    """A puzzle as its file gives it: not yet checked, and with its date as written.

    Empty text means that the file gives no such value. `place` says where it is in the file, such as "line 12".
    `problem` says why it cannot be played, if that is known.
    """

    place: str
    id: str = ""
    date: str = ""
    groups: tuple[Group, ...] = ()
    difficulty: str = ""
    tags: tuple[str, ...] = ()
    problem: str = ""


def text(value: object) -> str:
    """A single value as stripped text. Anything else, such as a list or null, gives empty text."""
    if isinstance(value, str):
        # JSON can spell half of an emoji, which could be neither printed nor sent.
        return value.strip() if value.isascii() else value.encode(errors="backslashreplace").decode().strip()
    return str(value).lower() if isinstance(value, bool) else ""


def optional_text(fields: Fields, name: str) -> str:
    """An optional field as text, where `null`, `n/a` and the like mean none. Not for words: NONE can be one."""
    value = text(fields.get(name))
    return "" if value.lower() in _NO_VALUE else value


def words_of(fields: Fields) -> tuple[str, ...]:
    """The words of a group, or the one word of a row."""
    if "words" not in fields and "word" in fields:
        return (text(fields["word"]),)
    cards = _as_list(fields.get("words"))
    return tuple(text(fields_of(card).get("word") if isinstance(card, dict) else card) for card in cards)


def tags_of(*records: Fields) -> tuple[str, ...]:
    """The tags of all these records, sorted and each once."""
    tags = {text(tag) for fields in records if "tags" in fields for tag in _as_list(fields["tags"])}
    return tuple(sorted(tag for tag in tags if tag and tag.lower() not in _NO_VALUE))


def _as_list(value: object) -> list[object]:
    """A list, also where one cell holds it: `A, B, C, D`, or `['A', 'B', 'C', 'D']` as pandas writes it."""
    if isinstance(value, list):
        return value
    cell = text(value)
    if cell.startswith(("['", '["')):
        try:
            return list(ast.literal_eval(cell))
        except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            return [cell]
    if cell.startswith("[") and cell.endswith("]"):
        cell = cell[1:-1]
    separator = next((separator for separator in _LIST_SEPARATORS if separator in cell), ",")
    return [*cell.split(separator)] if cell else []


@lru_cache(maxsize=256)
def colors_of(levels: tuple[str, ...]) -> tuple[Color | None, ...]:
    """The colour of each of one puzzle's groups, from its level, which is a colour's name or a number.

    Some files number the levels 0-3 and others 1-4. So numbers give colours only if they are all different, and there
    is a 0 or a 4 among them, but not both.
    """
    numbers = [_level_number(level) for level in levels]
    known = [number for number in numbers if number is not None]
    scale: dict[int | None, Color] = {}
    if len(set(known)) == len(known) and (0 in known) != (GROUP_COUNT in known):
        scale = dict(enumerate(_COLORS, start=0 if 0 in known else 1))
    named = {color.value: color for color in Color}
    return tuple(named.get(plain_name(level), scale.get(n)) for level, n in zip(levels, numbers, strict=True))


def _level_number(level: str) -> int | None:
    match = re.fullmatch(r"(?:level )?([0-9])(?:[.,]0+)?(?:e\+?0+)?", fold(level))
    return int(match[1]) if match else None
