"""How much work a compile will be, before it is begun."""

import math
from dataclasses import dataclass

from pytest_connections._dspy.optimizers import AUTO_RUN_SETTINGS, MIN_MINIBATCH_SIZE
from pytest_connections.optimize.mipro import RANDOM_TRIALS, SUMMARY_BATCH, ParallelMIPROv2
from pytest_connections.optimize.recipe import Optimizer, Recipe

RACE_SHARE = 0.5  # of the plays that MIPROv2's trials would make

# MIPROv2's defaults.
_MOST_DEMOS = 4
_MINIBATCH = 35
_TRIALS_PER_FULL_RUN = 5
_MOST_SUMMARY_BATCHES = 10
_CALLS_PER_PROPOSAL = 3

# Once Optuna looks at scores, it finds a new program about this often, compared with a random draw.
_NEW_SHARE = 0.8


@dataclass(frozen=True)
class Phase:
    """`plays` are runs of the program and its metric, with a mean of `demos_in_prompt` for each predictor."""

    name: str
    plays: float = 0.0
    demos_in_prompt: float = 0.0
    proposer_calls: float = 0.0
    by_teacher: bool = False


def forecast(recipe: Recipe, optimizer: str | Optimizer, success_rate: float) -> list[Phase] | None:
    """The expected work of each phase, or None for an optimizer whose course depends on what it finds.

    `success_rate` is that of the model that makes the demos.
    """
    if optimizer not in ("mipro", "race"):
        return None
    predictors, train, labeled = (
        len(recipe.task.program.predictors()),
        len(recipe.split.train),
        recipe.task.labeled_demos,
    )
    sets = AUTO_RUN_SETTINGS[recipe.auto]["n"]
    validation = min(len(recipe.split.validation), AUTO_RUN_SETTINGS[recipe.auto]["val_size"])
    # One set has no demos, one has labelled ones only, one wants the most wins, and the others want 1 to 4.
    drawn = sets - (3 if labeled else 2)
    expected_wins = 1.0 if optimizer == "race" else ParallelMIPROv2.expected_wins
    lengths = [min(train, _plays_for(wins, success_rate, expected_wins)) for wins in range(1, _MOST_DEMOS + 1)]
    if labeled:
        demo_plays = lengths[-1] + drawn * sum(lengths) / len(lengths)
    else:  # every set plays the same prompt, so an example that two of them draw is paid for once
        demo_plays = train * (1 - (1 - lengths[-1] / train) * (1 - sum(lengths) / len(lengths) / train) ** drawn)
    per_set = min(train, max(labeled, (_MOST_DEMOS + drawn * (1 + _MOST_DEMOS) / 2) / (1 + drawn)))
    summary = min(math.ceil(train / SUMMARY_BATCH), _MOST_SUMMARY_BATCHES) + 1
    trial_plays = (race_plays if optimizer == "race" else mipro_plays)(predictors, recipe.auto, validation)
    return [
        Phase("demos", demo_plays, min(labeled, train), by_teacher=recipe.teacher is not None),
        Phase("instructions", proposer_calls=summary + predictors * (sets // 2 - 1) * _CALLS_PER_PROPOSAL),
        Phase("trials", trial_plays, per_set * (1 - 1.5 / sets)),
    ]


def mipro_plays(predictors: int, auto: str, validation: int) -> float:
    """A program that is tried again on the same example costs nothing."""
    sets: int = AUTO_RUN_SETTINGS[auto]["n"]
    trials = int(max(4 * predictors * math.log2(sets), 1.5 * sets))
    grid: int = (sets * (sets // 2)) ** predictors
    distinct = grid * -math.expm1(RANDOM_TRIALS * math.log1p(-1 / grid))
    distinct += (trials + 1 - RANDOM_TRIALS) * _NEW_SHARE * (1 - distinct / grid)
    if validation <= MIN_MINIBATCH_SIZE:
        return distinct * validation
    full_runs = 1 + math.ceil(trials / _TRIALS_PER_FULL_RUN)
    repeats = (trials + 1 - distinct) * (1 - _MINIBATCH / validation) / 2
    return full_runs * validation + (distinct + repeats - full_runs) * _MINIBATCH


def race_plays(predictors: int, auto: str, validation: int) -> float:
    return RACE_SHARE * mipro_plays(predictors, auto, validation)


def _plays_for(wins: int, success_rate: float, expected_wins: float) -> float:
    """Until that many are won, with the plays that were started ahead of the last win."""
    needed = wins / max(success_rate, 1e-9)
    return max(needed + math.ceil(1 / expected_wins) - 1, math.ceil(wins / expected_wins))
