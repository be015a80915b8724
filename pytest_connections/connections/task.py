"""Connections as a task: its examples, metric and slices."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import dspy

from pytest_connections._util.errors import UsageError
from pytest_connections._util.option import Option
from pytest_connections.connections.formats import PuzzleSet, read_puzzles
from pytest_connections.connections.game import Verdict
from pytest_connections.connections.guesses import GuessReader
from pytest_connections.connections.options import OPTIONS
from pytest_connections.connections.players.solver import ConnectionsSolver, Turn
from pytest_connections.connections.puzzle import GROUP_SIZE, Color, Puzzle, letters
from pytest_connections.connections.replay import Guesses, guesses_of, replay
from pytest_connections.connections.rules import Rules, rules_named
from pytest_connections.connections.view import COLORS, game_view
from pytest_connections.results.run import Words
from pytest_connections.results.run.view import View
from pytest_connections.task import Task
from pytest_connections.task.kind import Kind

BUNDLED = Path(__file__).with_name("bundled")
COUNTS = ("groups_solved", "attempts", "mistakes", "invalid_responses")
_COLORS = frozenset(Color)
_RIGHT_GUESS = re.compile(rf"^\d+\. (.*) -> {Verdict.CORRECT}", re.MULTILINE)


@dataclass(frozen=True)
class Connections:
    """The Connections task, for `pytest.mark.eval` and `evaluate()`.

    Args:
        solver: Makes the program from the rules.
        puzzles: A puzzle file or folder. If given, it overrides `--puzzles`. The default is the bundled set.
        rules: "classic", "nyt" or "oneshot". If given, it overrides `--eval-rules`.
        name: Names the task in reports, gates and snapshots.
    """

    solver: Callable[[Rules], ConnectionsSolver] = ConnectionsSolver
    puzzles: Path | str | None = None
    rules: str | None = None
    name: str = "connections"

    options: ClassVar[Sequence[Option]] = OPTIONS

    def build(self, **given: Any) -> Task:
        """Reads the puzzles and makes the `Task`. `given` holds the run's `puzzles` and `rules` options, if any."""
        rules = rules_named(self.rules or given.get("rules", "classic"))
        path = Path(self.puzzles or given.get("puzzles", BUNDLED))
        found = read_puzzles(path)
        if not found.puzzles:
            raise UsageError(f"{path} has no playable puzzle.\n{found.describe()}")
        colors = {group.color for puzzle in found.puzzles for group in puzzle.groups}
        solver = self.solver(rules)
        return Task(
            name=self.name,
            program=solver,
            examples=[as_example(puzzle) for puzzle in found.puzzles],
            metric=metric,
            slices=_slices,
            scores=[color.value for color in Color if color in colors],
            counts=COUNTS,
            labeled_demos=0,  # a puzzle is not an example of a guess
            kind=_Game(rules, solver, found),
        )


class _Game(Kind):
    """Tells the runner how puzzles are identified, drawn, and kept out of a compiled program's demos."""

    words = Words("won", "lost", "solved")
    colors = COLORS

    def __init__(self, rules: Rules, solver: ConnectionsSolver, found: PuzzleSet) -> None:
        self.rules, self.rules_text = rules.name, rules.text
        self._rules = rules
        self.fixed_inputs = {"rules": rules.text}
        self.skipped = [(skipped.id, skipped.reason) for skipped in found.skipped]
        self._only_guesses = all("guess" in each.signature.output_fields for each in solver.predictors())

    def identify(self, example: dspy.Example) -> tuple[str | None, str]:
        return example.puzzle.id, example.puzzle.identity

    def describe(self, example: dspy.Example, prediction: dspy.Prediction | None) -> dict[str, Any]:
        groups = example.puzzle.groups
        return {
            "turns": [_describe_turn(turn) for turn in prediction.turns] if prediction else [],
            "answer": [{"name": group.name, "color": group.color, "words": list(group.words)} for group in groups],
        }

    def view(self, example: dspy.Example, prediction: dspy.Prediction | None) -> View:
        return game_view(example.puzzle, prediction.turns if prediction else [])

    def compact(self, example: dspy.Example, prediction: dspy.Prediction) -> Guesses | None:
        return guesses_of(prediction, example.puzzle, self._rules)

    def expand(self, example: dspy.Example, compact: Guesses) -> dspy.Prediction:
        return replay(compact, example.puzzle, self._rules)

    def misses(self, prediction: dspy.Prediction) -> Iterable[str]:
        return [turn.flaw for turn in prediction.turns if turn.flaw]

    def lacks(self, example: dspy.Example) -> Collection[str]:
        return _COLORS.difference(group.color for group in example.puzzle.groups)

    def parts(self, example: dspy.Example) -> Iterable[str]:
        return map(letters, example.puzzle.words)  # two archives' copies of a puzzle differ in up to three words

    def answers(self, example: dspy.Example) -> Iterable[frozenset[str]]:
        return [frozenset(map(letters, group.words)) for group in example.puzzle.groups]

    def demo_answers(self, demo: Mapping[str, Any]) -> Iterable[frozenset[str]]:
        """The guess, and the groups that its history shows as found."""
        found = _RIGHT_GUESS.findall(str(demo.get("history_feedback", "")))
        reader, guess = GuessReader(str(demo.get("available_words", "")).split(", ")), str(demo.get("guess", ""))
        guessed = [[named.text for named in group] for group in (reader.words(guess), *reader.groups(guess))]
        groups = [*guessed, *(words.split(", ") for words in found)]
        return {frozenset(map(letters, words)) for words in groups if len(words) == GROUP_SIZE}

    def keyless_model(self) -> dspy.BaseLM | None:
        from pytest_connections.connections.players.embedding import embedding_player  # NumPy is slow to import

        return embedding_player() if self._only_guesses else None  # it can answer nothing else


def as_example(puzzle: Puzzle) -> dspy.Example:
    """Wraps a puzzle as the `dspy.Example` that the solvers and the metric take."""
    return dspy.Example(puzzle=puzzle).with_inputs("puzzle")


def metric(example: dspy.Example, game: dspy.Prediction, trace: list[Any] | None = None) -> dict[str, Any]:
    """Scores a game. When compiling, it also cuts the trace down to the right guesses.

    DSPy makes its demos from the very list that it passes as `trace`.
    """
    if trace is not None:
        right = [turn for turn in game.turns if all(move.verdict is Verdict.CORRECT for move in turn.moves)]
        trace[:] = [trace[step] for turn in right for step in turn.trace_steps]
    found = [move.group for turn in game.turns for move in turn.moves if move.group]
    groups = example.puzzle.groups
    missed = [f"{group.name} ({', '.join(group.words)})" for group in groups if group not in found]
    outcome = f"Lost, missing {'; '.join(missed)}." if missed else "Solved."
    return {
        "success": game.success and (trace is None or bool(trace)),  # a win with no right reply makes no demo
        **{group.color.value: group in found for group in groups if group.color},
        **{name: game[name] for name in COUNTS},
        "feedback": f"{outcome} Mistakes: {game.mistakes}. Invalid replies: {game.invalid_responses}.",
    }


def _slices(example: dspy.Example) -> dict[str, Any]:
    puzzle: Puzzle = example.puzzle
    # Ratings such as 4.2 are banded, or each slice would hold a puzzle or two.
    difficulty = puzzle.difficulty and re.sub(r"^(\d+)[.,]\d+$", r"\1", puzzle.difficulty)
    return {"year": puzzle.date and puzzle.date.year, "difficulty": difficulty, "tag": puzzle.tags}


def _describe_turn(turn: Turn) -> dict[str, Any]:
    return {
        **({"forced": True} if turn.forced else {"reasoning": turn.reasoning, "reply": turn.reply}),
        "moves": [
            {"words": list(move.words), "verdict": move.verdict.name.lower(), "feedback": move.feedback}
            for move in turn.moves
        ],
    }
