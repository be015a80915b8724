"""Proposes the next group to a person who plays a board with the `solve` command, with or without a language model."""

from collections.abc import Callable
from typing import NamedTuple

from pytest_connections.connections.players.belief import Words
from pytest_connections.connections.players.evidence import strongest_evidence, word_scores
from pytest_connections.connections.puzzle import GROUP_SIZE
from pytest_connections.connections.solve.position import Feedback, Position
from pytest_connections.lm.stops import NoReply


class Advice(NamedTuple):
    """Four words to play, and why."""

    words: Words
    reason: str


Adviser = Callable[[Position], Advice]
"""Proposes a group, given the board and the guesses so far."""


def advise_from_words(position: Position) -> Advice:
    """The likeliest group, judged by the feedback and how alike the words are. It calls no language model."""
    group, chance = position.belief(word_scores(position.words)).likeliest_group()
    reasons = [f"The likeliest group, at {chance:.0%}.", strongest_evidence(position.words, group)]
    for number, guess in enumerate(position.guesses, start=1):
        if guess.feedback is Feedback.ONE_AWAY and len(set(group) & set(guess.words)) == GROUP_SIZE - 1:
            reasons.append(f"It keeps three words of guess {number}, which was one away.")
    return Advice(group, " ".join(filter(None, reasons)))


class ModelAdviser:
    """Asks DSPy's current model, as `DeducingSolver` does. If that fails, says so and goes on without it."""

    def __init__(self) -> None:
        from pytest_connections.connections.players.deducing import AdvisingSolver  # DSPy is slow to import

        self._solver = AdvisingSolver()

    def __call__(self, position: Position) -> Advice:
        game = position.as_game()
        if self._solver.will_ask(game):
            print("Asking the model…", flush=True)  # a reasoning model may take a minute
        try:
            if advice := self._solver.advise(game):
                return Advice(*advice)
            problem = "The model's reply had no usable group."
        except NoReply as failure:  # ending here would lose the game that the person has entered
            problem = f"The model gave no reply: {failure}"
        words, reason = advise_from_words(position)
        return Advice(words, f"{problem}\nThis guess is made without it. {reason}")
