"""What is known of a board whose answer is not: its words, and what the game said of each guess."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple, Self

import numpy as np

from pytest_connections.connections.game import Game
from pytest_connections.connections.players.belief import Belief, Floats, Words, subsets
from pytest_connections.connections.puzzle import Group, Puzzle
from pytest_connections.connections.rules import RULES

NYT_RULES = RULES["nyt"]


class Feedback(StrEnum):
    """What the game says of a guess."""

    RIGHT = "right"
    ONE_AWAY = "one away"
    WRONG = "wrong"


class PlayedGuess(NamedTuple):
    """Four words that were played, and the feedback on them."""

    words: Words
    feedback: Feedback


@dataclass(frozen=True)
class Position:
    """A board's words, and the guesses played on it so far."""

    words: Words
    guesses: tuple[PlayedGuess, ...] = ()

    @property
    def found(self) -> list[Words]:
        """The groups that were guessed right."""
        return [guess.words for guess in self.guesses if guess.feedback is Feedback.RIGHT]

    @property
    def available(self) -> Words:
        """The words that are still on the board."""
        return tuple(word for word in self.words if not any(word in group for group in self.found))

    @property
    def mistakes_left(self) -> int:
        """How many more wrong guesses end the game."""
        return NYT_RULES.max_mistakes - (len(self.guesses) - len(self.found))

    def after(self, guess: PlayedGuess) -> Self:
        """The position with one more guess."""
        return replace(self, guesses=(*self.guesses, guess))

    def before_last_guess(self) -> Self:
        """The position with the last guess taken back."""
        return replace(self, guesses=self.guesses[:-1])

    def belief(self, scores: Floats | None = None) -> Belief:
        """The ways to divide the board that fit the feedback. Without `scores`, all of them are equally likely."""
        belief = Belief(self.words, np.zeros(len(subsets(len(self.words)))) if scores is None else scores)
        for words, feedback in self.guesses:
            if feedback is Feedback.RIGHT:
                belief.right(words)
            else:
                belief.wrong(words, one_away=feedback is Feedback.ONE_AWAY)
        return belief

    def as_game(self) -> Game:
        """A `Game` with these guesses and this feedback, for a solver to continue.

        A game needs an answer. Any that fits the feedback will do, since it gives the same moves as the real one,
        and a solver sees only the moves.
        """
        groups = [*self.found, *self.belief().likeliest_division()]
        game = Game(Puzzle("unsolved", tuple(Group("", words) for words in groups)), NYT_RULES)
        for guess in self.guesses:
            game.judge(guess.words)
        return game
