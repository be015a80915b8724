"""Chooses among several optimizers' programs by their validation scores, so that the held-out scores stay unbiased."""

from collections.abc import Sequence
from functools import partial
from statistics import fmean

import dspy

from pytest_connections._util.pool import Pool
from pytest_connections.optimize.compile import compiling, play_trial, submit_job
from pytest_connections.optimize.recipe import Recipe
from pytest_connections.optimize.student import student_of
from pytest_connections.results.case_facts import cost_per_case, tokens_per_case
from pytest_connections.results.leaderboard import overall_change
from pytest_connections.results.run import Arm, Case, Compile, RunnerUp, known_sum
from pytest_connections.runtime.call_log import CallLog
from pytest_connections.snapshots.program import SavedProgram
from pytest_connections.snapshots.seen import leak_test


def best_first(recipe: Recipe, programs: Sequence[SavedProgram], logs: Sequence[CallLog], pool: Pool) -> list[int]:
    """The programs' positions in the list, from the best mean validation score down. In a tie the shorter is first.

    Args:
        recipe: Has the task and the validation examples. An example that any program gives away is not played.
        programs: The programs to rank.
        logs: For each program, the log that records its calls.
        pool: The threads on which the examples are played.
    """
    task = recipe.task
    is_leaked = leak_test(task, [prompt for saved in programs for prompt in saved.predictors.values()])
    examples = [sample.example.copy() for sample in recipe.split.validation if not is_leaked(sample.example)]
    scores = [_mean_score(recipe, saved, examples, log, pool) for saved, log in zip(programs, logs, strict=True)]
    return sorted(range(len(programs)), key=lambda position: (-scores[position], programs[position].tokens))


def as_runner_up(record: Compile, arm: Arm, source: list[Case], cases: list[Case]) -> Compile:
    """The record of a compile that was not chosen, with its held-out lift and cost added.

    Args:
        record: The record so far.
        arm: The chosen program's arm, which says how the task is scored.
        source: The source program's held-out cases.
        cases: The runner-up's held-out cases.
    """
    result = RunnerUp(
        lift=overall_change(arm, source, cases),
        tokens_per_case=tokens_per_case(cases),
        cost_per_case=cost_per_case(cases),
        cost_of_cases=known_sum(cost for case in cases for cost in (case.cost, case.metric_cost, case.user_cost)),
    )
    return record.model_copy(update={"runner_up": result})


def _mean_score(recipe: Recipe, saved: SavedProgram, examples: list[dspy.Example], log: CallLog, pool: Pool) -> float:
    with compiling(log):
        student = saved.applied_to(student_of(recipe.task))
        plays = [submit_job(log, pool, partial(play_trial, recipe.task, student, each), 0) for each in examples]
        scores = [play.result().scores["score"] for play in plays]
    return round(fmean(scores or [0.0]), 9)
