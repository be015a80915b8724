"""One compile, from the source program to a `SavedProgram`."""

import inspect
import sys
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

import dspy

from pytest_connections._util.errors import CompileError, UserCodeError
from pytest_connections._util.pool import Pool
from pytest_connections.lm.limiter import Turn
from pytest_connections.metrics.scores import Scored, missed
from pytest_connections.optimize.recipe import Optimizer, Recipe
from pytest_connections.optimize.student import propagate_user_errors, student_of
from pytest_connections.runtime.call_log import CallLog
from pytest_connections.runtime.no_answer import NoAnswer
from pytest_connections.runtime.scoring import score
from pytest_connections.snapshots.program import SavedProgram

_NAMES = {"mipro": "MIPROv2", "race": "race", "gepa": "GEPA"}


def name_of(optimizer: str | Optimizer) -> str:
    return _NAMES[optimizer] if isinstance(optimizer, str) else type(optimizer).__name__


def compile_program(
    recipe: Recipe, optimizer: str | Optimizer, log: CallLog, pool: Pool, on_phase: Callable[[str], None]
) -> SavedProgram:
    """Raises `NoReply` if any call failed, and the user's own exception if the program or the metric has a bug."""
    task, split, name = recipe.task, recipe.split, name_of(optimizer)
    if isinstance(optimizer, str):
        optimizer = _built_in(optimizer, recipe, log, pool, on_phase)
    data = {"trainset": [sample.example.copy() for sample in split.train]}
    if "valset" in inspect.signature(optimizer.compile).parameters:
        data["valset"] = [sample.example.copy() for sample in split.validation]
    try:
        # The only errors that DSPy gets to see are the model's misses, and no number of those is a reason to give up.
        with log.recording(), dspy.context(max_errors=sys.maxsize):
            compiled = optimizer.compile(student_of(task), **data)
            log.raise_any_failure()
    except UserCodeError as error:
        raise error.__cause__ or error from None
    finally:
        log.abandoned.set()  # plays that were started ahead and are no longer wanted
    saved = SavedProgram.of(compiled)
    if _signatures(saved) != _signatures(SavedProgram.of(task.module)):
        raise CompileError(f"{name} changed the program's structure. A snapshot holds instructions and demos only.")
    return saved


def _signatures(saved: SavedProgram) -> dict[str, str]:
    return {name: prompt.signature for name, prompt in saved.predictors.items()}


def _built_in(name: str, recipe: Recipe, log: CallLog, pool: Pool, on_phase: Callable[[str], None]) -> Any:
    if name == "gepa":
        return dspy.GEPA(
            recipe.metric,
            auto=recipe.auto,
            reflection_lm=recipe.prompt_model,
            num_threads=recipe.threads,
            seed=recipe.seed,
        )
    from pytest_connections.optimize.mipro import ParallelMIPROv2
    from pytest_connections.optimize.race import Race  # NumPy is slow to import

    def submit(job: Callable[[], Any], priority: int) -> Future[Any]:
        def at_priority() -> Any:
            with log.part(replace(log.options, turn=Turn(priority))), log.gateway.working():
                return job()

        return pool.submit(at_priority, priority)

    def play(student: dspy.Module, example: dspy.Example) -> Scored:
        try:
            with dspy.context(trace=[]):
                prediction = student(**example.inputs())
        except NoAnswer:
            return missed(recipe.task)
        with propagate_user_errors():
            return score(recipe.task, example, prediction)

    return (Race if name == "race" else ParallelMIPROv2)(
        task=recipe.task,
        play=play,
        submit=submit,
        on_phase=on_phase,
        metric=recipe.metric,
        task_model=recipe.lm,
        prompt_model=recipe.prompt_model,
        teacher_settings={"lm": recipe.teacher} if recipe.teacher else None,
        max_labeled_demos=recipe.task.labeled_demos,
        auto=recipe.auto,
        seed=recipe.seed,
        track_stats=False,
    )
