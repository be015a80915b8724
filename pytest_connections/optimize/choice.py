"""Chooses among several optimizers' programs by their validation scores, so that the held-out scores stay unbiased."""

from collections.abc import Sequence
from functools import partial

import dspy

from pytest_connections._util.pool import Pool
from pytest_connections.optimize.compile import compiling, play_trial, submit_job
from pytest_connections.optimize.recipe import Recipe
from pytest_connections.optimize.student import student_of
from pytest_connections.results.case_facts import cost_per_case, tokens_per_case
from pytest_connections.results.leaderboard import overall_change
from pytest_connections.results.run import (
    ArmId,
    Case,
    Check,
    CheckKind,
    Compile,
    EvalVerdict,
    Program,
    Run,
    RunnerUp,
    known_sum,
)
from pytest_connections.results.wording import counted
from pytest_connections.runtime.call_log import CallLog
from pytest_connections.snapshots.program import SavedProgram, not_given_away


def best_first(recipe: Recipe, programs: Sequence[SavedProgram], logs: Sequence[CallLog], pool: Pool) -> list[int]:
    """The programs' positions in the list, from the best on validation down. In a tie the shorter is first.

    Args:
        recipe: Has the task and the validation examples. An example that any program gives away is not played.
        programs: The programs to rank.
        logs: For each program, the log that records its calls.
        pool: The threads on which the examples are played.
    """
    examples = not_given_away(recipe.task, programs, [sample.example.copy() for sample in recipe.split.validation])
    merits = [_merit(recipe, saved, examples, log, pool) for saved, log in zip(programs, logs, strict=True)]
    return sorted(range(len(programs)), key=lambda position: merits[position], reverse=True)


def with_runner_up(run: Run, chosen: ArmId, record: Compile, cases: list[Case]) -> Run:
    """The run with the record of a compile that was not chosen, and how its program did on the held-out examples.

    If any of those cases had an error, the program has no lift, and the run is incomplete.

    Args:
        run: The run so far.
        chosen: The arm of the program that was chosen.
        record: The record of the other compile.
        cases: Its held-out cases.
    """
    source = run.cases_by_arm().get(chosen._replace(program=Program.BASELINE), [])
    errors = errors_in(cases)
    result = RunnerUp(
        lift=None if errors else overall_change(run.arm(chosen), source, cases),
        tokens_per_case=tokens_per_case(cases),
        cost_per_case=cost_per_case(cases),
        cost_of_cases=known_sum(cost for case in cases for cost in (case.cost, case.metric_cost, case.user_cost)),
    )
    checks = list(run.snapshots)
    if errors:
        checks.append(
            Check(
                kind=CheckKind.SNAPSHOT,
                name=record.optimizer,
                task=chosen.task,
                model=chosen.model,
                verdict=EvalVerdict.INCOMPLETE,
                summary=f"its program had {errors}",
            )
        )
    compiles = [*run.compiles, record.model_copy(update={"runner_up": result})]
    return run.model_copy(update={"compiles": compiles, "snapshots": checks})


def errors_in(cases: Sequence[Case]) -> str | None:
    """Describe the errors among cases that are not in the run, where no other part of the report would show them."""
    errors = [case.error for case in cases if case.error is not None]
    return f"an error in {len(errors):,} of {counted(len(cases), 'case')}: {errors[0]}" if errors else None


def _merit(
    recipe: Recipe, saved: SavedProgram, examples: list[dspy.Example], log: CallLog, pool: Pool
) -> tuple[int, float, int]:
    """What ranks a program: its successes if the task has any, as in the report, then its score, then its brevity."""
    with compiling(log):
        student = saved.applied_to(student_of(recipe.task))
        started = [submit_job(log, pool, partial(play_trial, recipe.task, student, each), 0) for each in examples]
        plays = [play.result() for play in started]
    successes, score = sum(bool(play.success) for play in plays), sum(play.scores["score"] for play in plays)
    return successes, round(score, 9), -saved.tokens
