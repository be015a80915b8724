"""The DSPy program that plays a game."""

import time
from dataclasses import dataclass

import dspy

from pytest_connections.connections.game import Game, Move, Verdict
from pytest_connections.connections.players.adapter import GuessAdapter, NoGuessError
from pytest_connections.connections.puzzle import GROUP_SIZE, Puzzle
from pytest_connections.connections.rules import Rules, rules_named
from pytest_connections.results.run.calls import Miss

_ADAPTER = GuessAdapter()


class Guess(dspy.Signature):
    """Play the word game Connections by the rules given, and make your next guess."""

    rules: str = dspy.InputField()
    available_words: str = dspy.InputField()
    history_feedback: str = dspy.InputField()
    guess_index: int = dspy.InputField()
    guess: str = dspy.OutputField()


@dataclass(frozen=True)
class Turn:
    """One reply of the model, and how the game judged it.

    Attributes:
        moves: The judged guesses: one, or one for each group under one-shot rules.
        reasoning: The reasoning that came with the guess.
        reply: The guess as the model wrote it.
        flaw: Why the reply had no guess, if it had none.
        forced: Whether this is the last group, which is played without asking the model.
        trace_steps: The positions in DSPy's trace of the calls that an optimizer may turn into demos.
    """

    moves: tuple[Move, ...]
    reasoning: str = ""
    reply: str = ""
    flaw: Miss | None = None
    forced: bool = False
    trace_steps: range = range(0)


class ConnectionsSolver(dspy.Module):
    """Plays one puzzle. To change how it guesses, subclass it and replace `predict` or override `guess`."""

    def __init__(self, rules: Rules | str = "classic") -> None:
        super().__init__()
        self.rules = rules_named(rules) if isinstance(rules, str) else rules
        # With any other rationale type, DSPy changes the prompt and the settings by model.
        self.predict = dspy.ChainOfThought(Guess, rationale_field_type=str)

    def guess(self, **board: str | int) -> dspy.Prediction:
        """Given the input fields of `Guess`, return a prediction with a `guess`."""
        return self.predict(**board)

    def forward(self, puzzle: Puzzle) -> dspy.Prediction:
        started = time.perf_counter()
        game = Game(puzzle, self.rules)
        turns: list[Turn] = []
        with dspy.context(adapter=_ADAPTER):
            while not game.finished:
                if len(game.available) == GROUP_SIZE:
                    turns.append(Turn((game.play_last_group(),), forced=True))
                else:
                    turns.append(self._take_turn(game))
        return dspy.Prediction(
            puzzle_id=puzzle.id,
            puzzle_date=puzzle.date,
            success=game.won,
            attempts=sum(move.verdict is not Verdict.INVALID for move in game.moves),
            mistakes=game.mistakes,
            invalid_responses=game.invalid_responses,
            groups_solved=len(game.found),
            duration=time.perf_counter() - started,
            finished=game.finished,
            turns=turns,
        )

    def _take_turn(self, game: Game) -> Turn:
        history = [f"{n}. {move.guess} -> {move.feedback}" for n, move in enumerate(game.moves, start=1)]
        first_step = len(dspy.settings.trace or ())
        try:
            answer = self.guess(
                rules=self.rules.text,
                available_words=", ".join(game.available),
                history_feedback="\n".join(history) or "No guesses yet.",
                guess_index=len(game.moves) + 1,
            )
        except NoGuessError as error:
            return Turn((game.reject(error.reply, str(error)),), reply=error.reply, flaw=error.flaw)
        guess = ", ".join(answer.guess) if isinstance(answer.guess, list) else answer.guess
        steps = range(first_step, len(dspy.settings.trace or ()))
        return Turn(tuple(game.play(guess)), str(answer.get("reasoning") or ""), guess, trace_steps=steps)


# Prompt snapshots read this. It is set outside the class because MIPROv2's requests quote the class's source: any
# change to that text would make users pay again for the replies that they have stored.
ConnectionsSolver.adapter = _ADAPTER
