"""A puzzle, and what makes two words or two puzzles the same."""

import datetime
import unicodedata
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property, lru_cache

from pytest_connections._util.hashing import fingerprint

GROUP_SIZE = 4
GROUP_COUNT = 4

_PLAIN_MARKS = str.maketrans("‘’‚ʼ“”„‐‑–—", "''''\"\"\"----", "\ufe0e\ufe0f\u200b\ufeff")


class Color(StrEnum):
    """A group's level, easiest first."""

    YELLOW = "yellow"
    GREEN = "green"
    BLUE = "blue"
    PURPLE = "purple"


class UnplayableError(ValueError):
    """The groups do not make a board. The message says why."""


@lru_cache(maxsize=4096)
def fold(text: str) -> str:
    """Text without the differences that a player does not mean: case, spacing and the style of quotes."""
    return " ".join(unicodedata.normalize("NFKC", text).translate(_PLAIN_MARKS).casefold().split())


def without_accents(text: str) -> str:
    """The text with É as E, and so on."""
    return "".join(c for c in unicodedata.normalize("NFD", text) if not "\u0300" <= c <= "\u036f")


@dataclass(frozen=True)
class Group:
    """Four words that share a theme.

    Attributes:
        name: The theme. It is empty if the file gives none.
        words: The words, as the file spells them.
        color: The group's level, if the file gives it.
    """

    name: str
    words: tuple[str, ...]
    color: Color | None = None


@dataclass(frozen=True, repr=False)
class Puzzle:
    """A board and its answer: four groups of four different words. Anything else raises `UnplayableError`.

    Attributes:
        id: The name that reports show. Different puzzles may share one: see `identity`.
        groups: The answer.
        date: The day it was published, if known.
        difficulty: The file's rating of the whole puzzle, if any.
        tags: The file's tags, by which results are sliced.
    """

    id: str
    groups: tuple[Group, ...]
    date: datetime.date | None = None
    difficulty: str | None = None
    tags: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        sizes = [len(group.words) for group in self.groups]
        if sizes != [GROUP_SIZE] * GROUP_COUNT:
            shape = f"its groups have {', '.join(map(str, sizes))} words" if sizes else "it has no groups"
            raise UnplayableError(f"not four by four: {shape}")
        folded = [fold(word) for word in self.words]
        if "" in folded:
            raise UnplayableError("a card has no text (pictures?)")
        if len(set(folded)) < len(folded):
            repeated = next(word for word in self.words if folded.count(fold(word)) > 1)
            raise UnplayableError(f"the word {repeated!r} is repeated")

    @cached_property
    def words(self) -> tuple[str, ...]:
        """The sixteen words. They are sorted, because a file's order often gives the answer away."""
        return tuple(sorted(word for group in self.groups for word in group.words))

    @cached_property
    def identity(self) -> str:
        """A hash of the groups of words, which is the same whatever the file, id, order or punctuation."""
        return fingerprint(sorted(sorted(map(letters, group.words)) for group in self.groups))

    def __deepcopy__(self, memo: dict[int, object]) -> "Puzzle":
        # Each case gets a copy of its inputs, which is then checked for changes. A puzzle cannot change.
        return self

    def __repr__(self) -> str:
        # MIPROv2 shows this to the model that writes instructions, so it holds no answer.
        return f"Puzzle({', '.join(self.words)})"


def letters(word: str) -> str:
    """A word's letters and digits, without case or accents. A word that has none, such as an emoji, stays whole."""
    folded = fold(word)
    if folded.isascii() and folded.isalnum():
        return folded
    return "".join(filter(str.isalnum, without_accents(folded))) or folded
