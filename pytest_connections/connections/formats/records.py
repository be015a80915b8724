"""Plain data with its place in the file, and the errors that name a place."""

from typing import Any, NamedTuple

from pytest_connections._util.errors import UsageError

MAX_BYTES = 50_000_000
MAX_DEPTH = 50

LAYOUTS = """\
The accepted layouts are:
  JSON, JSON Lines or YAML: a puzzle or a list of them, alone or under `puzzles`, each with one of
    groups: [{name, color, words}]       answers: [{level, group, members}]
    groups: {NAME: {level, members}}     answers: [{answerDescription, words}]
    categories: [{title, cards: [{content}]}]
  CSV or TSV with a row per word:  Game ID, Puzzle Date, Word, Group Name, Group Level
  CSV or TSV with a row per group: Game ID, Group Name, Word 1, Word 2, Word 3, Word 4
Ids, dates and levels are optional."""


class Record(NamedTuple):
    place: str
    data: Any


class Located(dict[str, Any]):
    """A mapping that knows where it starts."""

    line: int


class FormatError(UsageError):
    """A fault at a place in a file. The reader adds the file's name."""

    def __init__(self, place: str, problem: str) -> None:
        super().__init__(f"{place}: {problem}")
