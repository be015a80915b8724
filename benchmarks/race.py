"""`--eval-optimizer race` against MIPROv2: what each finds, and for how many calls.

    python -m benchmarks.race scores FOLDER [--seeds N]    on real models' results, example by example
    python -m benchmarks.race compile [--seeds N]          whole compiles of Connections, on the simulated provider

FOLDER holds text files with a line per model and a character per example, 1 where the model was right.
"""

import argparse
import contextlib
import itertools
import tempfile
from pathlib import Path

import numpy as np
import optuna
import yaml
from tabulate import tabulate

from pytest_connections.optimize.optimizers.halving import Entrant, race
from pytest_connections.optimize.optimizers.workload import race_plays, survey_plays

INSTRUCTIONS, DEMO_SETS, TRIALS, PROPOSER_CALLS = 3, 6, 10, 13  # auto="light", for one predictor
TRAIN, VALIDATION = 60, 40
FIT_CHECKS = 2  # the race's plays that only show that the source and the longest candidate fit in the context
GRID = list(itertools.product(range(INSTRUCTIONS), range(DEMO_SETS)))


def draw_candidates(models, rng, shared):
    """18 models that are neighbours in skill stand in for the candidates. The first is the source."""
    skill = models.mean(axis=1)
    width = rng.choice([len(GRID), 2 * len(GRID)])
    start = rng.integers(len(models) - width + 1)
    rows = rng.choice(np.argsort(skill)[start : start + width], len(GRID), replace=False)
    if shared:  # an instruction, a demo set and the pair itself each add to a candidate's rank
        instruction, demos = rng.normal(size=INSTRUCTIONS), rng.normal(size=DEMO_SETS)
        merit = [instruction[i] + demos[d] + rng.normal() for i, d in GRID]
        rows = rows[np.argsort(skill[rows])][np.argsort(np.argsort(merit))]
    return models[rows][:, rng.permutation(models.shape[1])]


def find_demos(source, rng):
    """The plays of MIPROv2's four bootstrapped sets."""
    plays = 0
    for wanted in (4, *rng.integers(1, 5, size=3)):
        order = rng.permutation(TRAIN)
        plays += len(order[: np.searchsorted(source[order].cumsum(), wanted) + 1])
    return plays


def mipro(scores, seed):
    """MIPROv2's search, with its sampler and settings. A program that is tried twice is paid for once."""
    tried = {0: scores[0].mean()}

    def objective(trial):
        choice = trial.suggest_categorical("i", range(INSTRUCTIONS)), trial.suggest_categorical("d", range(DEMO_SETS))
        return tried.setdefault(GRID.index(choice), scores[GRID.index(choice)].mean())

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed, multivariate=True))
    sizes = {"i": INSTRUCTIONS, "d": DEMO_SETS}
    distributions = {name: optuna.distributions.CategoricalDistribution(range(size)) for name, size in sizes.items()}
    study.add_trial(optuna.trial.create_trial(params={"i": 0, "d": 0}, distributions=distributions, value=tried[0]))
    study.optimize(objective, n_trials=TRIALS)
    return max(tried, key=tried.get), len(tried) * VALIDATION


def raced(scores, order, *, weighs_length):
    """The winner and its plays. Length follows the demo set, and has nothing to do with skill."""
    entrants = [Entrant(GRID[n], 1 + weighs_length * (GRID[n][0] + INSTRUCTIONS * GRID[n][1])) for n in order]
    played = []

    def play(plays):
        played.extend(plays)
        return [scores[order[who], where] for who, where in plays]

    winner, *_ = race(entrants, scores.shape[1], round(race_plays(1, "light", VALIDATION)), play)
    return order[winner], len(played)


SEARCHES = ["mipro", "race", "race, all of one length", "race, no spare training examples"]


def one_search(models, seed, shared):
    """For each of SEARCHES: the winner's held-out lift over the source, and the compile's calls."""
    rng = np.random.default_rng(seed)
    validation, train, held_out = np.split(draw_candidates(models, rng, shared), [VALIDATION, VALIDATION + TRAIN], 1)
    demo_plays, surveyed = find_demos(train[0], rng), survey_plays(VALIDATION)
    before_race = surveyed + FIT_CHECKS
    order, with_spare = [0, *1 + rng.permutation(len(GRID) - 1)], np.hstack([validation, train[:, surveyed:]])
    results = [
        (demo_plays, *mipro(validation, seed)),
        (before_race, *raced(with_spare, order, weighs_length=True)),
        (before_race, *raced(with_spare, order, weighs_length=False)),
        (before_race, *raced(validation, order, weighs_length=True)),  # as when a listing shows them all
    ]
    truth = 100 * held_out.mean(axis=1)
    return [(truth[winner] - truth[0], before + PROPOSER_CALLS + plays) for before, winner, plays in results]


def with_interval(values, digits=2):
    return f"{np.mean(values):+.{digits}f} ± {1.96 * np.std(values, ddof=1) / len(values) ** 0.5:.{digits}f}"


def on_scores(folder, seeds):
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    paths = sorted(path for path in folder.glob("*.txt") if path.stem != "LICENSE")
    data = [np.array([list(map(int, line)) for line in path.read_text().split()], float) for path in paths]
    rows = []
    for shared, world in ((False, "unrelated"), (True, "share parts")):
        runs = np.array([one_search(data[seed % len(data)], seed, shared) for seed in range(seeds)])
        lifts, calls = runs[..., 0].T, runs[..., 1].mean(axis=0)
        for name, lift, mean_calls in zip(SEARCHES, lifts, calls, strict=True):
            against = with_interval(lift - lifts[0]) if name != "mipro" else ""
            rows.append(
                [world, name, with_interval(lift), against, f"{mean_calls:.0f}", f"{mean_calls / calls[0]:.0%}"]
            )
    print(tabulate(rows, ["candidates", "search", "lift, points", "against mipro", "calls", "share"], "github"))
    print(f"\n{seeds} seeds a row, with 95% intervals. The program makes one call per example.")


def on_the_simulated_provider(seeds):
    """Its scores are no model's, so they are not shown. Each demo makes it better, so the best candidate has four."""
    from pytest_connections import Connections, evaluate, read_puzzles
    from tests.simulated import Player, Provider
    from tests.simulated.player import BUNDLED

    paid = {"mipro": [], "race": []}
    with Provider(Player(read_puzzles(BUNDLED).puzzles, demo_bonus=0.03), cost_per_call=None) as provider:
        for optimizer, seed in itertools.product(paid, range(seeds)):
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                options = {"optimizer": optimizer, "seed": seed, "price": "sim=1,4", "split": (TRAIN, VALIDATION, 1)}
                run = evaluate(Connections(), model="sim", api_base=provider.url, optimize=True, **options)
            usage, prompt = run.compiles[0].usage, yaml.safe_load(run.arms[1].prompt)
            paid[optimizer].append((usage.calls, usage.cost, len(prompt["predict.predict"]["demos"])))
    stock = np.mean(paid["mipro"], axis=0)
    rows = []
    for optimizer, figures in paid.items():
        calls, dollars, demos = np.array(figures).T
        shares = [f"{share:.0%}" for share in np.mean(figures, axis=0) / stock]
        rows.append([optimizer, with_interval(calls, 0)[1:], shares[0], with_interval(dollars)[1:], shares[1]])
        rows[-1].append(with_interval(demos, 1)[1:])
    print(tabulate(rows, ["optimizer", "calls", "share", "dollars", "share", "the winner's demos"], "github"))
    print(f"\n{seeds} seeds a row, with 95% intervals, at $1 and $4 a million tokens in and out.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["scores", "compile"])
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--seeds", type=int)
    arguments = parser.parse_args()
    if arguments.what == "compile":
        on_the_simulated_provider(arguments.seeds or 8)
    elif arguments.folder:
        on_scores(arguments.folder, arguments.seeds or 3000)
    else:
        parser.error("scores needs a FOLDER")
