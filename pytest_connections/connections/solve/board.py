"""Reads the sixteen words of a board, as they are typed or pasted."""

import re
from collections.abc import Sequence

from pytest_connections._util.errors import UsageError
from pytest_connections.connections.puzzle import GROUP_COUNT, GROUP_SIZE, fold

BOARD_SIZE = GROUP_COUNT * GROUP_SIZE

# A comma before three digits is part of a number, as in 20,000.
_SEPARATOR = re.compile(r"(?<!\d),|,(?!\d{3}\b)|[;|\t，、]")
_COLUMN_GAP = re.compile(r"\s{2,}")
_WORD_OR_QUOTED_PHRASE = re.compile(r'["“][^"“”]+["”]|\S+')
_QUOTED = re.compile(r'["“](.+)["”]')


def words_in_arguments(arguments: Sequence[str]) -> list[str]:
    """The words on a command line: one for each argument, or a list that the shell has cut up at its spaces."""
    if len(arguments) == BOARD_SIZE and not any(argument.endswith(",") for argument in arguments):
        return _tidied(arguments)
    text = " ".join(arguments)
    return words_in_text(text) if len(arguments) == 1 or _SEPARATOR.search(text) else _tidied(arguments)


def words_in_text(text: str) -> list[str]:
    """The words of a pasted board: a line each, or in rows, parted by commas, tabs or spaces."""
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if len(lines) == BOARD_SIZE:
        return _tidied([line.removesuffix(",") for line in lines])
    if len(lines) > GROUP_COUNT or any(map(_SEPARATOR.search, lines)):
        return _tidied([word for line in lines for word in _SEPARATOR.split(line)])
    in_columns = [word for line in lines for word in _COLUMN_GAP.split(line)]
    if len(in_columns) == BOARD_SIZE:
        return _tidied(in_columns)
    return _tidied([word for line in lines for word in _WORD_OR_QUOTED_PHRASE.findall(line)])


def checked_board(words: Sequence[str]) -> tuple[str, ...]:
    """The words in the order that a puzzle has them. Raises `UsageError` unless they are sixteen different ones."""
    if len(words) != BOARD_SIZE:
        advice = (
            'Put quotes around a word with a space, as in "ICE CREAM", or a comma after every word.'
            if len(words) > BOARD_SIZE
            else "Give all of them, even those of groups that you have found: you can enter your own guesses next."
        )
        shown = " | ".join(words[: 2 * BOARD_SIZE])
        raise UsageError(f"A board has {BOARD_SIZE} words, and this has {len(words)}: {shown}\n{advice}")
    folded = [fold(word) for word in words]
    if repeated := next((word for word in words if folded.count(fold(word)) > 1), None):
        raise UsageError(f"{repeated} is on the board twice. A board has {BOARD_SIZE} different words.")
    return tuple(sorted(words))


def _tidied(words: Sequence[str]) -> list[str]:
    """In capitals, as the game shows them, and without quotes or stray spaces."""
    spaced = (" ".join(word.split()).upper() for word in words)
    return [quoted[1] if (quoted := _QUOTED.fullmatch(word)) else word for word in spaced if fold(word)]
