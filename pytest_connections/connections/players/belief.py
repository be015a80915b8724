"""An exact belief over the 2,627,625 ways to divide a board into groups.

Each possible group has a weight, and a division is as likely as the product of its groups' weights. A set of words is
a bit mask. The divisions are never listed: the sum for each set of 8 words, then of 12, is built from the smaller ones.
"""

import itertools
from collections.abc import Callable, Iterable, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from pytest_connections.connections.puzzle import GROUP_SIZE

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Words = tuple[str, ...]


class Belief:
    """What a player knows of a board: how likely each group is, given the feedback so far.

    Args:
        words: The board.
        scores: The log weight of each possible group, in the order of `subsets(len(words))`.
    """

    def __init__(self, words: Sequence[str], scores: Floats) -> None:
        self.words = tuple(words)
        self.scores = scores
        self._groups = _masks(len(words), GROUP_SIZE)
        self._possible = np.ones(1 << len(words), dtype=bool)  # whether a set of words can be made of whole groups
        self._unfound = np.ones(len(self._groups), dtype=bool)

    def right(self, guess: Iterable[str]) -> None:
        """Takes in that these words are a group."""
        shared = self._shared_with(guess)
        self._possible &= shared % GROUP_SIZE == 0
        self._unfound &= shared[self._groups] == 0

    def wrong(self, guess: Iterable[str], *, one_away: bool | None) -> None:
        """Takes in that these words are not a group. `one_away` is None under rules that give no such hint."""
        shared = self._shared_with(guess)
        most_shared = 2 if one_away is False else 3
        self._possible[self._groups] &= shared[self._groups] <= most_shared
        if one_away:  # the guess splits three and one exactly when no groups, taken together, hold two of its words
            self._possible &= shared != 2

    def has_a_division(self) -> bool:
        """Whether any division fits the feedback. None does if the feedback contradicts itself."""
        return bool(self._over_divisions(np.maximum.reduce).any())

    def log_total_and_chances(self) -> tuple[float, Floats]:
        """The log of all possible divisions' total weight, and each group's chance of being in the solution."""
        by_group, group_count = self._over_divisions(np.add.reduce), len(self.words) // GROUP_SIZE
        total = by_group.sum() / group_count
        return float(np.log(total) + group_count * self.scores.max()), by_group / total

    def allows(self, groups: Sequence[Words]) -> bool:
        """Whether the feedback lets all these groups, which share no word, be right."""
        masks = list(map(self._mask, groups))
        return bool(self._possible[[first | second for first in masks for second in masks]].all())

    def likeliest_group(self, among: Sequence[Words] = ()) -> tuple[Words, float]:
        """The best guess of the words that are left, or of the groups in `among`, and its chance of being right."""
        chances = self.log_total_and_chances()[1] * self._unfound
        if among:
            chances *= np.isin(self._groups, list(map(self._mask, among)))
        best = _first_largest(chances)
        return self._named(best), float(chances[best])

    def likeliest_division(self) -> list[Words]:
        """The best way to divide the words that are left."""
        rest = Belief(self.words, self.scores)
        rest._possible, rest._unfound = self._possible.copy(), self._unfound.copy()
        division = []
        while rest._unfound.any():
            division.append(rest._named(_first_largest(rest._over_divisions(np.maximum.reduce) * rest._unfound)))
            rest.right(division[-1])
        return division

    def _over_divisions(self, combine: Callable[..., Floats]) -> Floats:
        """For each group, the weights of the divisions that hold it, combined. The heaviest group counts as 1."""
        count = len(self.words)
        weights = np.zeros(1 << count)
        weights[0] = 1.0
        weights[self._groups] = np.exp(self.scores - self.scores.max()) * self._possible[self._groups]
        for size in range(2 * GROUP_SIZE, count, GROUP_SIZE):
            sets, (group, others) = _masks(count, size), _splits(count, size)
            weights[sets] = combine(weights.take(group) * weights.take(others)) * self._possible[sets]
        everything = len(weights) - 1
        return weights.take(self._groups) * weights.take(everything ^ self._groups)

    def _shared_with(self, guess: Iterable[str]) -> NDArray[np.uint8]:
        """For every set of words, how many of the guess's it holds."""
        return _sizes(len(self.words)).take(np.arange(len(self._possible)) & self._mask(guess))

    def _mask(self, words: Iterable[str]) -> int:
        return sum(1 << self.words.index(word) for word in words)

    def _named(self, group: int) -> Words:
        return tuple(self.words[index] for index in subsets(len(self.words))[group])


@cache
def subsets(count: int, size: int = GROUP_SIZE) -> Indices:
    """Every choice of `size` positions out of `count`, a row each."""
    return np.array(list(itertools.combinations(range(count), size)), dtype=np.intp)


@cache
def _masks(count: int, size: int) -> Indices:
    masks: Indices = (1 << subsets(count, size)).sum(axis=1)
    return masks


@cache
def _splits(count: int, size: int) -> tuple[Indices, Indices]:
    """A column for each set of `size` words: every group that holds its first word, and what that group leaves."""
    bits = 1 << subsets(count, size).T
    groups = bits[0] + bits[1:][subsets(size - 1, GROUP_SIZE - 1)].sum(axis=1)
    return groups, _masks(count, size) - groups


@cache
def _sizes(count: int) -> NDArray[np.uint8]:
    return np.array([mask.bit_count() for mask in range(1 << count)], dtype=np.uint8)


def _first_largest(values: Floats) -> int:
    # Rounded, so that a tie is not settled by the last bits of a sum.
    return int(np.argmax(np.round(values / values.max(), 9)))
