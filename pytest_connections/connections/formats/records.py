"""What the puzzle readers share: their limits, and the list of layouts that their errors show."""

from typing import Any

MAX_BYTES = 50_000_000
MAX_DEPTH = 50

LAYOUTS = """\
The accepted layouts are:
  JSON, JSON Lines or YAML: a puzzle or a list of them, alone or under `puzzles`, each with one of
    groups: [{name, color, words}]       answers: [{level, group, members}]
    groups: {NAME: {level, members}}     answers: [{answerDescription, words}]
    categories: [{title, cards: [{content}]}]
    or just themes and their words: {THEME: [WORD, WORD, WORD, WORD], ...}
  CSV or TSV with a row per word:  Game ID, Puzzle Date, Word, Group Name, Group Level
  CSV or TSV with a row per group: Game ID, Group Name, Word 1, Word 2, Word 3, Word 4
Ids, dates and levels are optional."""


class Located(dict[str, Any]):
    """A YAML mapping, with the line of the file on which it starts."""

    line: int
