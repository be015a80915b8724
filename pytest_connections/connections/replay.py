"""A game as a baseline stores it: only the guesses, from which the game engine works out the rest again."""

import dspy

from pytest_connections.connections.game import Game, Verdict
from pytest_connections.connections.players.solver import Turn
from pytest_connections.connections.puzzle import Puzzle, letters
from pytest_connections.connections.rules import Rules

Guesses = list[list[str]]
"""The words of each move in order. An invalid reply has none."""


def guesses_of(prediction: dspy.Prediction, puzzle: Puzzle, rules: Rules) -> Guesses | None:
    """The guesses of a played game, or None if replaying them would not give its result."""
    guesses = [sorted(move.words) for turn in prediction.turns for move in turn.moves]
    result = replay(guesses, puzzle, rules).without("turns")
    return guesses if all(prediction.get(name) == value for name, value in result.items()) else None


def replay(guesses: Guesses, puzzle: Puzzle, rules: Rules) -> dspy.Prediction:
    """The game with these guesses, without the model's reasoning or the time that it took.

    Raises `KeyError` for a word that is not on the board.
    """
    game = Game(puzzle, rules)
    # Two files may punctuate the words of one puzzle differently.
    spelling = {letters(word): word for word in puzzle.words}
    for words in guesses:
        if words:
            game.judge([word if word in puzzle.words else spelling[letters(word)] for word in words])
        else:
            game.reject("", "the reply held no valid guess")
    return dspy.Prediction(
        success=game.won,
        attempts=sum(move.verdict is not Verdict.INVALID for move in game.moves),
        mistakes=game.mistakes,
        invalid_responses=game.invalid_responses,
        groups_solved=len(game.found),
        finished=game.finished,
        turns=[Turn((move,)) for move in game.moves],
    )
