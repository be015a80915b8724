"""Connections as a task: its examples, metric and slices."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dspy

from pytest_connections.connections.formats import read_puzzles
from pytest_connections.connections.game import Verdict
from pytest_connections.connections.puzzle import Color, Group, Puzzle, letters
from pytest_connections.connections.rules import Rules, rules_named
from pytest_connections.connections.solver import ConnectionsSolver, Turn
from pytest_connections.errors import UsageError
from pytest_connections.task import Task, TaskOptions

BUNDLED = Path(__file__).with_name("bundled")
COUNTS = ("groups_solved", "attempts", "mistakes", "invalid_responses")
_COLORS = frozenset(Color)

# The board of the prompt snapshots, which must not change with --puzzles.
FIXED_BOARD = Puzzle(
    "fixed",
    (
        Group("Knots", ("BOWLINE", "CLOVE", "GRANNY", "REEF")),
        Group("Spices", ("CARAWAY", "CUMIN", "MACE", "SUMAC")),
        Group("Medieval weapons", ("FLAIL", "HALBERD", "LANCE", "PIKE")),
        Group("River fish", ("BREAM", "CHUB", "ROACH", "TENCH")),
    ),
)


@dataclass(frozen=True)
class Connections:
    """The Connections task. `puzzles` and `rules`, where given, hold whatever the options say."""

    solver: Callable[[Rules], ConnectionsSolver] = ConnectionsSolver
    puzzles: Path | str | None = None
    rules: str | None = None
    name: str = "connections"

    def build(self, options: TaskOptions) -> Task:
        rules = rules_named(self.rules or options.rules or "classic")
        path = Path(self.puzzles or options.data or BUNDLED)
        found = read_puzzles(path)
        if not found.puzzles:
            raise UsageError(f"{path} has no playable puzzle.\n{found.describe()}")
        colors = {group.color for puzzle in found.puzzles for group in puzzle.groups}
        solver = self.solver(rules)
        only_guesses = all("guess" in each.signature.output_fields for each in solver.predictors())
        return Task(
            name=self.name,
            program=solver,
            examples=[as_example(puzzle) for puzzle in found.puzzles],
            metric=metric,
            slices=_slices,
            scores=[color.value for color in Color if color in colors],
            counts=COUNTS,
            rules=rules.name,
            rules_text=rules.text,
            identify=lambda example: (example.puzzle.id, example.puzzle.identity),
            parts=lambda example: map(letters, example.puzzle.words),  # archives differ in up to three
            describe=_describe,
            lacks=lambda example: _COLORS.difference(group.color for group in example.puzzle.groups),
            misses=lambda game: [turn.flaw for turn in game.turns if turn.flaw],
            skipped=[(skipped.id, skipped.reason) for skipped in found.skipped],
            prompt_example=as_example(FIXED_BOARD),
            labeled_demos=0,  # a puzzle is not an example of a guess
            keyless_model=_embedding_player if only_guesses else None,  # it can answer nothing else
        )


def as_example(puzzle: Puzzle) -> dspy.Example:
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
        "success": game.success,
        **{group.color.value: group in found for group in groups if group.color},
        **{name: game[name] for name in COUNTS},
        "feedback": f"{outcome} Mistakes: {game.mistakes}. Invalid replies: {game.invalid_responses}.",
    }


def _slices(example: dspy.Example) -> dict[str, Any]:
    puzzle: Puzzle = example.puzzle
    # Ratings such as 4.2 are banded, or each slice would hold a puzzle or two.
    difficulty = puzzle.difficulty and re.sub(r"^(\d+)[.,]\d+$", r"\1", puzzle.difficulty)
    return {"year": puzzle.date and puzzle.date.year, "difficulty": difficulty, "tag": puzzle.tags}


def _describe(example: dspy.Example, game: dspy.Prediction | None) -> dict[str, Any]:
    return {
        "turns": [_describe_turn(turn) for turn in game.turns] if game else [],
        "answer": [
            {"name": group.name, "color": group.color, "words": list(group.words)} for group in example.puzzle.groups
        ],
    }


def _describe_turn(turn: Turn) -> dict[str, Any]:
    return {
        **({"forced": True} if turn.forced else {"reasoning": turn.reasoning, "reply": turn.reply}),
        "moves": [
            {"words": list(move.words), "verdict": move.verdict.name.lower(), "feedback": move.feedback}
            for move in turn.moves
        ],
    }


def _embedding_player() -> dspy.LM:
    from pytest_connections.connections.embedding import embedding_player  # NumPy is slow to import

    return embedding_player()
