"""Successive halving over candidates that are made of shared parts. It knows nothing of DSPy."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

Play = tuple[int, int]  # the numbers of a candidate and of an example
PlayAll = Callable[[list[Play]], list[float | None]]
"""Gives the score of each play, on any scale, or None where the candidate cannot play, which puts it out."""

SURVIVING_SHARE = 3 / 4
PLAYS_PER_STARTER = 13
PROBES = 3
# A mean gap this small, in standard deviations of the scores, is a tie. For pass or fail, that is about two points.
TIE = 0.05

# Variances of a score: between candidates, between examples, and what neither explains. Only their ratios matter.
_CANDIDATES, _EXAMPLES, _NOISE = 0.004, 0.08, 0.12
_SHARED = 0.5  # how much of a candidate's skill comes from its parts


@dataclass(frozen=True)
class Entrant:
    """A candidate, as the race sees it.

    Attributes:
        parts: Which option it has of each part, such as (instruction, demo set).
        length: What it costs in use, such as the tokens of its prompt.
    """

    parts: tuple[int, ...]
    length: int


def race(entrants: Sequence[Entrant], examples: int, budget: int, play: PlayAll) -> list[int]:
    """Race the entrants, and return the positions of those that played: the winner first, then the rest by merit.

    The first few entrants start. Any other can enter later, if those that share its parts do well. The winner is the
    leader, unless a shorter finalist did as well as it and as every other finalist. In a tie the first wins.

    Args:
        entrants: The candidates.
        examples: How many examples there are to play.
        budget: The most plays to make.
        play: Makes a list of plays, and returns their scores.
    """
    board = _Scoreboard(entrants, budget, play)
    order = itertools.cycle(range(examples))
    rounds = field_sizes(len(entrants), budget) if examples else []
    field = [0]
    probed, split = 2, 1  # how many examples were probed, and how many split the probes. It starts as a guess
    for done, size in enumerate(rounds):
        field = board.field(size)
        probes = min(PROBES, len(field))
        plays_per_example = probes + (len(field) - probes) * split / probed
        count = round(board.plays_left / (len(rounds) - done) / max(plays_per_example, 1))
        batch = list(itertools.islice(order, min(max(count, 1), examples)))
        # An example that all get right, or all wrong, says nothing about which is best. So only a few entrants probe
        # it, and the others play it only if those disagree.
        turns = itertools.cycle(field)
        first = {example: list(itertools.islice(turns, probes)) for example in batch}
        board.play([(entrant, example) for example in batch for entrant in first[example]])
        telling = [example for example in batch if board.disagree(first[example], example)]
        board.play([(entrant, example) for example in telling for entrant in field])
        probed, split = probed + len(batch), split + len(telling)
    return board.result(finalists=field)


def field_sizes(entrants: int, budget: int) -> list[int]:
    """How many entrants play in each round."""
    sizes = [min(entrants, max(PROBES, round(budget / PLAYS_PER_STARTER)))]
    while sizes[-1] > 2:
        sizes.append(round(sizes[-1] * SURVIVING_SHARE))
    return sizes if entrants > 1 else []


class _Scoreboard:
    """The plays of a race so far, and what follows from them."""

    def __init__(self, entrants: Sequence[Entrant], budget: int, play: PlayAll) -> None:
        self._entrants = entrants
        self._play = play
        self._scores: dict[Play, float] = {}
        self._out: set[int] = set()
        self.plays_left = budget

    def play(self, plays: list[Play]) -> None:
        """Make those of the plays that are new, as far as the budget goes."""
        new = [each for each in dict.fromkeys(plays) if each not in self._scores and each[0] not in self._out]
        new = sorted(new[: self.plays_left])  # one prompt's plays in a row, for a provider that caches prompts
        for (entrant, example), score in zip(new, self._play(new), strict=True):
            if score is None:
                self._out.add(entrant)
            else:
                self._scores[entrant, example] = score
                self.plays_left -= 1

    def disagree(self, entrants: list[int], example: int) -> bool:
        """Whether their scores on the example differ by more than scores usually do."""
        scores = [self._scores[entrant, example] for entrant in entrants if (entrant, example) in self._scores]
        return bool(scores and np.ptp(scores) > self._spread())

    def field(self, size: int) -> list[int]:
        """The best entrants, and the shortest that no other has clearly beaten on any example."""
        ranking, spread = self._ranking(), self._spread()
        best: dict[int, float] = {}
        for (_, example), score in self._scores.items():
            best[example] = max(score, best.get(example, score))
        beaten = {entrant for (entrant, example), score in self._scores.items() if best[example] - score > spread}
        unbeaten = [entrant for entrant in self._played(ranking) if entrant not in beaten]
        shortest = sorted(unbeaten, key=lambda entrant: self._entrants[entrant].length)[:1]
        return list(dict.fromkeys([*ranking[:size], *shortest]))

    def result(self, finalists: list[int]) -> list[int]:
        """The entrants that played and are still in: the winner, and then the others from the best down."""
        ranking = self._played(self._ranking())
        rivals = [each for each in ranking if each == ranking[0] or each in finalists]
        level = [each for each in rivals[1:] if all(self._did_as_well(each, rival) for rival in rivals)]
        winner = sorted([*ranking[:1], *level], key=lambda entrant: self._entrants[entrant].length)[:1]
        return list(dict.fromkeys([*winner, *ranking]))

    def _spread(self) -> float:
        """The standard deviation of the scores so far, which gives their scale."""
        return float(np.std(list(self._scores.values()) or [0.0]))

    def _played(self, entrants: list[int]) -> list[int]:
        played = {entrant for entrant, _ in self._scores}
        return [entrant for entrant in entrants if entrant in played]

    def _did_as_well(self, entrant: int, rival: int) -> bool:
        """Whether it beat or tied with the rival, on the examples that both played."""
        gaps = [
            score - self._scores[rival, example]
            for (who, example), score in self._scores.items()
            if who == entrant and (rival, example) in self._scores
        ]
        return bool(gaps) and round(fmean(gaps) + TIE * self._spread(), 9) >= 0

    def _ranking(self) -> list[int]:
        """Those that are still in, best first."""
        skill = self._estimated_skill() if self._scores else [0.0] * len(self._entrants)
        return sorted(set(range(len(skill))) - self._out, key=lambda entrant: (-skill[entrant], entrant))

    def _estimated_skill(self) -> list[float]:
        """The posterior mean, where a score is the sum of its example's ease, its entrant's skill, and noise.

        Skills are alike as far as entrants share parts, so a play of one is evidence about the others.
        """
        parts = np.array([entrant.parts for entrant in self._entrants])
        alike = _SHARED * (parts[:, None] == parts).mean(axis=2) + (1 - _SHARED) * np.eye(len(parts))
        who, where = np.array(list(self._scores)).T
        values = np.array(list(self._scores.values()))
        with_plays = _CANDIDATES * alike[:, who]
        covariance = with_plays[who] + _EXAMPLES * (where[:, None] == where) + _NOISE * np.eye(len(values))
        skill = with_plays @ np.linalg.solve(covariance, values - values.mean())
        # Rounding errors differ by machine, and must not break a tie.
        return [float(each) for each in skill.round(9)]
