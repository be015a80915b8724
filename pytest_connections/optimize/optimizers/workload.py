"""How much work a compile will be, before it is begun."""

import math
from dataclasses import dataclass
from statistics import fmean

from pytest_connections._dspy.optimizers import AUTO_RUN_SETTINGS, MIN_MINIBATCH_SIZE
from pytest_connections.optimize.optimizers import candidates
from pytest_connections.optimize.optimizers.mipro import RANDOM_TRIALS, SUMMARY_BATCH, ParallelMIPROv2
from pytest_connections.optimize.recipe import Optimizer, Recipe

# Of the plays that MIPROv2's trials would make. With the survey and the proposals, that is about half of its calls.
RACE_SHARE = 0.44

# The mean prompt in a race, in demos: some traces, a share of the largest labelled set, and in some plays a listing.
_TRACES_IN_A_RACE = 3.0
_SHARE_OF_THE_MOST = 0.25
_SHARE_LISTING = 0.5
_LINE_PER_DEMO = 0.6  # a line has none of a demo's tags

_DEMOS_WHEN_COMPILED = 3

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
    """The expected work in one phase of a compile.

    Attributes:
        name: What the estimate calls the phase.
        plays: How many times the program and its metric run.
        demos_in_prompt: The mean number of demos in each predictor's prompt during those plays.
        proposer_calls: How many calls go to the model that proposes instructions.
        by_teacher: Whether the teacher model makes the plays.
    """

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
    predictors, train = len(recipe.task.module.predictors()), len(recipe.split.train)
    sets = AUTO_RUN_SETTINGS[recipe.auto]["n"]
    validation = min(len(recipe.split.validation), AUTO_RUN_SETTINGS[recipe.auto]["val_size"])
    demos, trials = (_race_phases if optimizer == "race" else _mipro_phases)(recipe, validation, success_rate)
    summary = min(math.ceil(train / SUMMARY_BATCH), _MOST_SUMMARY_BATCHES) + 1
    proposals = Phase("instructions", proposer_calls=summary + predictors * (sets // 2 - 1) * _CALLS_PER_PROPOSAL)
    return [demos, proposals, trials]


def demos_when_compiled(recipe: Recipe, optimizer: str | Optimizer) -> float:
    """How many demos' worth of text each predictor is expected to gain. The race's winner is like its mean entrant."""
    if optimizer != "race":
        return _DEMOS_WHEN_COMPILED
    _, trials = _race_phases(recipe, len(recipe.split.validation), success_rate=1.0)
    return trials.demos_in_prompt


def _mipro_phases(recipe: Recipe, validation: int, success_rate: float) -> tuple[Phase, Phase]:
    """Its search for demos, and its trials."""
    train, labeled = len(recipe.split.train), recipe.task.labeled_demos
    sets = AUTO_RUN_SETTINGS[recipe.auto]["n"]
    # One set has no demos, one has labelled ones only, one wants the most wins, and the others want 1 to 4.
    drawn = sets - (3 if labeled else 2)
    lengths = [min(train, _plays_for(wins, success_rate)) for wins in range(1, _MOST_DEMOS + 1)]
    if labeled:
        demo_plays = lengths[-1] + drawn * sum(lengths) / len(lengths)
    else:  # every set plays the same prompt, so an example that two of them draw is paid for once
        demo_plays = train * (1 - (1 - lengths[-1] / train) * (1 - sum(lengths) / len(lengths) / train) ** drawn)
    per_set = min(train, max(labeled, (_MOST_DEMOS + drawn * (1 + _MOST_DEMOS) / 2) / (1 + drawn)))
    trial_plays = mipro_plays(len(recipe.task.module.predictors()), recipe.auto, validation)
    return (
        Phase("demos", demo_plays, min(labeled, train), by_teacher=recipe.teacher is not None),
        Phase("trials", trial_plays, per_set * (1 - 1.5 / sets)),
    )


def _race_phases(recipe: Recipe, validation: int, success_rate: float) -> tuple[Phase, Phase]:
    """Its survey of the training examples, and the race itself."""
    task, train = recipe.task, [sample.example for sample in recipe.split.train]
    predictors = task.module.predictors()
    demos, has_labels = [], False
    for signature in (predictor.signature for predictor in predictors):
        labelled = candidates.labelled_for(signature, train if task.labeled_demos else [])
        most = len(candidates.within_length(signature, labelled[: candidates.MANY]))
        listed = len(candidates.listable(signature, labelled, task.label))
        demos.append(_TRACES_IN_A_RACE + _SHARE_OF_THE_MOST * most + _SHARE_LISTING * _LINE_PER_DEMO * listed)
        has_labels |= bool(labelled)
    surveyed = max(survey_plays(validation), wins_wanted(has_labels=has_labels) / max(success_rate, 1e-9))
    return (
        Phase("demos", min(len(train), surveyed), by_teacher=recipe.teacher is not None),
        Phase("trials", race_plays(len(predictors), recipe.auto, validation), fmean(demos)),
    )


def survey_plays(validation: int) -> int:
    """How many training examples the race plays before its search, at the least."""
    return math.ceil(validation / 2)


def wins_wanted(*, has_labels: bool) -> int:
    """How many wins that survey goes on for. It needs few where labelled examples can be demos too."""
    return 2 if has_labels else 8


def mipro_plays(predictors: int, auto: str, validation: int) -> float:
    """The expected plays of MIPROv2's trials. A program that is tried again on the same example costs nothing."""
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
    """The most plays that the race may make, which is a share of those that MIPROv2's trials would make."""
    return RACE_SHARE * mipro_plays(predictors, auto, validation)


def _plays_for(wins: int, success_rate: float) -> float:
    """MIPROv2's plays until that many are won, with those that were started ahead of the last win."""
    expected_wins = ParallelMIPROv2.expected_wins
    needed = wins / max(success_rate, 1e-9)
    return max(needed + math.ceil(1 / expected_wins) - 1, math.ceil(wins / expected_wins))
