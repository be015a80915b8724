"""Fits connections/players/weights.json, and measures both players on what the weights were not fitted on.

    python benchmarks/fit_deduction.py DATA [--write]

DATA holds puzzles/eyefyre.json and games/one_shot_answers.jsonl: see docs/connections.md. Without --write it only
measures. Every game is played by the real solver and game engine. It takes about three minutes.
"""

import argparse
import itertools
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple
from unittest.mock import patch

import dspy
import numpy as np
from dspy.lm15 import Message, Request, Response, Usage
from scipy.optimize import minimize

from pytest_connections import ConnectionsSolver, read_puzzles
from pytest_connections.connections.guesses import GuessReader
from pytest_connections.connections.players import evidence
from pytest_connections.connections.players.belief import Belief, subsets
from pytest_connections.connections.players.deducing import DeducingSolver, usable_groups
from pytest_connections.connections.players.embedding import embedding_player
from pytest_connections.connections.puzzle import Group, Puzzle
from pytest_connections.connections.rules import RULES
from pytest_connections.connections.task import BUNDLED
from pytest_connections.results.stats.fixed import wilson

HELD_OUT = 250  # the archive's first puzzles
FOLDS = 3
SHRINKAGE = 2.0


class Recorded(NamedTuple):
    puzzle: Puzzle
    answers: dict[str, str]  # by model; two of Gemini's are missing, and count as empty replies


class Replay:
    """An engine that gives these answers in turn, and the last one from then on."""

    def __init__(self, answers: Sequence[str]) -> None:
        self.answers = answers
        self.calls = 0

    def complete(self, request: Request) -> Response:
        answer = self.answers[min(self.calls, len(self.answers) - 1)]
        self.calls += 1
        return Response(None, request.model, Message.assistant(f"<guess>{answer}</guess>"), "stop", Usage())


def fit(boards: Iterable[tuple[Puzzle, evidence.Features]]) -> dict[str, float]:
    """The weights under which the true solutions are likeliest."""
    puzzles, tables = [], []
    for puzzle, features in boards:
        puzzles.append(puzzle)
        tables.append(np.array(list(features.values()), dtype=np.float32).T)
    values = np.array(tables)
    values -= values.mean(axis=1, keepdims=True)
    rows = {tuple(group): row for row, group in enumerate(subsets(16))}
    truth = [[rows[tuple(sorted(map(p.words.index, group.words)))] for group in p.groups] for p in puzzles]
    true_values = np.concatenate([table[true] for table, true in zip(values, truth, strict=True)])
    # The features are closely correlated. On axes where they are not, a few dozen steps are enough.
    variances, directions = np.linalg.eigh(np.cov(true_values.T) + np.cov(values[:, ::37].reshape(-1, len(features)).T))
    axes = directions / np.sqrt(variances + 1e-6)

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights = axes @ point
        total, gradient = -true_values.sum(axis=0) @ weights, -true_values.sum(axis=0, dtype=float)
        for puzzle, table in zip(puzzles, values, strict=True):
            belief = Belief(puzzle.words, table @ weights)
            log_total, chances = belief.log_total_and_chances()
            total += log_total
            gradient += chances @ table
        total, gradient = total + SHRINKAGE * point @ point, axes.T @ gradient + 2 * SHRINKAGE * point
        return total / len(puzzles), gradient / len(puzzles)

    best = minimize(loss, np.zeros(len(features)), jac=True, method="L-BFGS-B", options={"ftol": 1e-4}).x
    return {name: round(float(weight), 4) for name, weight in zip(features, axes @ best, strict=True)}


def fit_answers(records: Iterable[Recorded], models: Sequence[str]) -> dict[str, float]:
    return fit(
        (puzzle, evidence.answer_features(puzzle.words, [groups]))
        for puzzle, answers in records
        for model in models
        if (groups := usable_groups(GuessReader(puzzle.words).groups(answers.get(model, "")), puzzle.words))
    )


def read_recorded(path: Path) -> list[Recorded]:
    records = []
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines()):
        record = json.loads(line)
        puzzle = Puzzle(str(number), tuple(Group("", tuple(words)) for words in record["groups"]))
        answers = {model: "\n".join(map(", ".join, groups)) for model, groups in record["answers"].items()}
        records.append(Recorded(puzzle, answers))
    return records


def rate(wins: Sequence[float]) -> str:
    low, high = wilson(wins)
    return f"{fmean(wins):.1%} ({low:.0%} to {high:.0%})"


def measure_player(name: str, puzzles: Sequence[Puzzle]) -> None:
    with dspy.context(lm=embedding_player()):
        rates = {rules: rate([ConnectionsSolver(rules)(puzzle).success for puzzle in puzzles]) for rules in RULES}
    print(f"Embedding player, {name}: {rates}", flush=True)


def replay(solver: ConnectionsSolver, puzzle: Puzzle, answers: Sequence[str]) -> tuple[bool, int]:
    engine = Replay(answers)
    with dspy.context(lm=dspy.LM("replay", engine=engine, cache=False)):
        return solver(puzzle).success, engine.calls


def measure_solver(records: Sequence[Recorded], models: Sequence[str], fitted_on: Sequence[str]) -> None:
    """Each puzzle is played with weights from the other folds' puzzles."""
    once = {rules: DeducingSolver(rules, samples=len(models)) for rules in RULES}
    for solver in once.values():
        solver.most_asks = 1
    games: dict[str, list[tuple[bool, int]]] = {}
    for fold in range(FOLDS):
        fitted = fit_answers((record for n, record in enumerate(records) if n % FOLDS != fold), fitted_on)
        with patch.dict(evidence.weights(), answers=fitted):
            for puzzle, answers in records[fold::FOLDS]:
                given = [answers.get(model, "") for model in models]
                plays = {rules: (solver, given) for rules, solver in once.items()}
                if len(models) == 1:
                    plays["as given"] = ConnectionsSolver("oneshot"), given
                    plays["nyt, answered the same again"] = DeducingSolver("nyt"), given
                    plays["nyt, then another model"] = DeducingSolver("nyt"), [*given, answers.get(fitted_on[0], "")]
                for name, (solver, replies) in plays.items():
                    games.setdefault(name, []).append(replay(solver, puzzle, replies))
    for name, played in games.items():
        wins, calls = zip(*played, strict=True)
        print(f"{' + '.join(models)}, {name}: {rate(wins)} in {fmean(calls):.2f} calls", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--write", action="store_true", help="fit the weights again, and save them")
    options = parser.parse_args()
    dspy.configure(disable_history=True)
    archive = read_puzzles(options.data / "puzzles" / "eyefyre.json").puzzles
    records = read_recorded(options.data / "games" / "one_shot_answers.jsonl")
    models = list(records[0].answers)

    if options.write:
        # Archives spell a few words differently, so a puzzle is known by most of its words.
        tested = [set(puzzle.words) for puzzle in itertools.chain(archive[:HELD_OUT], (r.puzzle for r in records))]
        others = [puzzle for puzzle in archive if all(len(words.intersection(puzzle.words)) < 12 for words in tested)]
        print(f"Fitting on {len(others)} puzzles", flush=True)
        weights = evidence.weights()
        weights["words"] = fit((puzzle, evidence.word_features(puzzle.words)) for puzzle in others)
        weights["answers"] = fit_answers(records, models)
        evidence.WEIGHTS_FILE.write_text(json.dumps(weights, indent=2) + "\n", encoding="utf-8")

    measure_player(f"the archive's first {HELD_OUT}", archive[:HELD_OUT])
    measure_player("bundled", read_puzzles(BUNDLED).puzzles)
    for model in models:
        measure_solver(records, [model], fitted_on=[other for other in models if other != model])
    measure_solver(records, models, fitted_on=models)


if __name__ == "__main__":
    main()
