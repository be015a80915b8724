"""What a user would write without the plugin: a solver on DSPy's defaults, `dspy.Evaluate` and stock MIPROv2.

It shares the game engine and the prompt with the plugin, so that both sides play the very same games.
"""

import json
import os
import sys
from pathlib import Path

import dspy

from pytest_connections import Connections, ConnectionsSolver
from pytest_connections.connections.game import Game
from pytest_connections.connections.players.solver import Guess
from pytest_connections.optimize.split import split

THREADS = int(os.environ["BENCH_THREADS"])


class PlainSolver(dspy.Module):
    def __init__(self, rules):
        super().__init__()
        self.rules = rules
        self.predict = dspy.ChainOfThought(Guess, rationale_field_type=str)

    def forward(self, puzzle):
        game = Game(puzzle, self.rules)
        while not game.finished:
            history = [f"{n}. {move.guess} -> {move.feedback}" for n, move in enumerate(game.moves, start=1)]
            answer = self.predict(
                rules=self.rules.text,
                available_words=", ".join(game.available),
                history_feedback="\n".join(history) or "No guesses yet.",
                guess_index=len(game.moves) + 1,
            )
            game.play(answer.guess)
        return dspy.Prediction(success=game.won)


def won(example, prediction, trace=None):
    return prediction.success


def prepare(solver=PlainSolver):
    """The task, as the environment describes it."""
    dspy.configure(lm=dspy.LM(os.environ["BENCH_MODEL"], "chat", api_base=os.environ["BENCH_URL"], api_key="none"))
    return Connections(solver, os.environ["BENCH_PUZZLES"]).build()


def evaluate(program, entries):
    examples = [entry.example for entry in entries]
    results = dspy.Evaluate(devset=examples, metric=won, num_threads=THREADS)(program).results
    return sorted(example.puzzle.id for example, _, success in results if success)


def optimize():
    """With the plugin's own solver and metric, so that both sides compile the same program."""
    task = prepare(ConnectionsSolver)
    seed = int(os.environ["BENCH_SEED"])
    parts = split(task, seed, None)
    before = evaluate(task.program, parts.held_out)
    compiled = dspy.MIPROv2(
        lambda example, game, trace=None: task.metric(example, game, trace)["success"],
        max_labeled_demos=0,
        num_threads=THREADS,
        seed=seed,
    ).compile(
        task.program,
        trainset=[entry.example for entry in parts.train],
        valset=[entry.example for entry in parts.validation],
    )
    return before + evaluate(compiled, parts.held_out)


if __name__ == "__main__":
    if sys.argv[1] == "optimize":
        wins = optimize()
    else:
        task = prepare()
        wins = evaluate(task.program, task.samples)
    Path("wins.json").write_text(json.dumps(wins))
