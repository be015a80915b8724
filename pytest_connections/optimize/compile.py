"""Runs one optimizer on the source program, and returns what it found as a `SavedProgram`."""

import inspect
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, cast

import dspy

from pytest_connections._util.errors import CompileError, UsageError, UserCodeError
from pytest_connections._util.pool import Pool
from pytest_connections.lm.limiter import QueuePlace
from pytest_connections.metrics.scores import Scored, missed
from pytest_connections.optimize.proposals import count_proposals
from pytest_connections.optimize.recipe import Optimizer, Recipe
from pytest_connections.optimize.student import propagate_user_errors, student_of
from pytest_connections.runtime.call_log import CallLog
from pytest_connections.runtime.no_answer import NoAnswer
from pytest_connections.runtime.scoring import score
from pytest_connections.snapshots.predictors import signature_of
from pytest_connections.snapshots.program import SavedProgram
from pytest_connections.task import Task

_NAMES = {"mipro": "MIPROv2", "race": "race", "gepa": "GEPA"}
_ONLY_PROMPTS = (
    "A snapshot holds only instructions and demos. To measure such a program, compile it yourself and give the result "
    "to the Task."
)


def name_of(optimizer: str | Optimizer) -> str:
    """The name that reports give an optimizer, whether it is built in or comes from the hook."""
    return _NAMES[optimizer] if isinstance(optimizer, str) else type(optimizer).__name__


def compile_program(
    recipe: Recipe, optimizer: str | Optimizer, log: CallLog, pool: Pool, on_phase: Callable[[str], None]
) -> SavedProgram:
    """Run the optimizer on the recipe's examples, and return the prompts that it found.

    Args:
        recipe: The task, examples and models.
        optimizer: The name of a built-in optimizer, or one from the hook.
        log: Records the compile's model calls.
        pool: The threads on which the built-in optimizers play examples.
        on_phase: Is told what the optimizer is doing, for the progress line.

    Raises:
        CompileError: No proposal was usable, or a snapshot cannot hold what the optimizer made.
        NoReply: A call failed.
        Exception: The user's own, if the program or the metric has a bug.
    """
    task, split, name = recipe.task, recipe.split, name_of(optimizer)
    if isinstance(optimizer, str):
        optimizer = cast(Optimizer, _built_in(optimizer, recipe, log, pool, on_phase))
    parts = {"trainset": split.train, "valset": split.validation}
    data = {part: [sample.example.copy() for sample in parts[part]] for part in _data_taken_by(optimizer)}
    with compiling(log):
        try:
            compiled = optimizer.compile(student_of(task), **data)
        except Exception:
            count_proposals(log.calls, task).check()  # some optimizers raise at the first proposal that does not parse
            raise
    count_proposals(log.calls, task).check()
    if change := _change_beyond_prompts(task.module, compiled):
        raise CompileError(f"{name} changed {change}. {_ONLY_PROMPTS}")
    return SavedProgram.of(compiled)


@contextmanager
def compiling(log: CallLog) -> Iterator[None]:
    """Record the block's model calls in the log, and raise any failed call or bug in the user's code when it ends."""
    try:
        # The only errors that DSPy gets to see are the model's misses, and no number of those is a reason to give up.
        with log.recording(), dspy.context(max_errors=sys.maxsize):
            yield
            log.raise_any_failure()
    except UserCodeError as error:
        raise error.__cause__ or error from None
    finally:
        log.abandoned.set()  # stops the plays that were started ahead of need


def submit_job(log: CallLog, pool: Pool, job: Callable[[], Any], priority: int) -> Future[Any]:
    """Start a job of a compile. Those of a lower `priority` get free threads, and free slots for calls, first."""

    def at_priority() -> Any:
        with log.part(replace(log.options, place=QueuePlace(priority))), log.gateway.working():
            return job()

    return pool.submit(at_priority, priority)


def play_trial(task: Task, student: dspy.Module, example: dspy.Example) -> Scored:
    """Run a candidate program on an example, and score it."""
    try:
        with dspy.context(trace=[]):
            prediction = student(**example.inputs())
    except NoAnswer:
        return missed(task)
    with propagate_user_errors():
        return score(task, example, prediction)


def check_optimizer(optimizer: Optimizer) -> None:
    """Raise `UsageError` if an optimizer from the hook cannot be called as `compile(student, trainset=…)`."""
    name = name_of(optimizer)
    if not callable(getattr(optimizer, "compile", None)):
        raise UsageError(f"An optimizer needs a compile method, and {name} has none.")
    if isinstance(optimizer, dspy.KNNFewShot):
        raise UsageError(f"{name} chooses new demos for each input. {_ONLY_PROMPTS}")
    try:
        inspect.signature(optimizer.compile).bind(None, **dict.fromkeys(_data_taken_by(optimizer)))
    except TypeError as error:
        raise UsageError(
            f"{name} cannot be called as compile(student, trainset=…): {error}. To give it further arguments, "
            "write optimizer.compile = functools.partial(optimizer.compile, NAME=VALUE)."
        ) from None


def _data_taken_by(optimizer: Optimizer) -> list[str]:
    """The names of the arguments by which the optimizer's `compile` takes examples."""
    return ["trainset", "valset"] if "valset" in inspect.signature(optimizer.compile).parameters else ["trainset"]


def _change_beyond_prompts(source: dspy.Module, compiled: dspy.Module) -> str | None:
    """Name anything that the optimizer changed besides instructions and demos, or return None.

    A snapshot would lose such a change, so the program that we score would not be the one that the optimizer made.
    """
    before, after = ({name: signature_of(each) for name, each in it.named_predictors()} for it in (source, compiled))
    if before != after:
        return "the program's structure"
    forward = _function_of(vars(compiled).get("forward"))
    if forward not in (None, getattr(type(compiled), "forward", None), _function_of(vars(source).get("forward"))):
        return "the program's forward method"
    for (name, old), new in zip(source.named_predictors(), compiled.predictors(), strict=True):
        if (old.config, old.fields) != (new.config, new.fields):
            return f"the settings of the predictor {name}"
        # A missing model is not a change: DSPy's `reset_copy` drops it, and the program that we score keeps it.
        if new.lm and new.lm.model != getattr(old.lm, "model", None):
            return f"the model of the predictor {name}"
    return None


def _function_of(method: Any) -> Any:
    return getattr(method, "__func__", method)


def _built_in(name: str, recipe: Recipe, log: CallLog, pool: Pool, on_phase: Callable[[str], None]) -> Any:
    """Make the built-in optimizer of this name."""
    if name == "gepa":
        return dspy.GEPA(
            recipe.metric,
            auto=recipe.auto,
            reflection_lm=recipe.prompt_model,
            num_threads=recipe.threads,
            seed=recipe.seed,
        )
    from pytest_connections.optimize.optimizers.mipro import ParallelMIPROv2
    from pytest_connections.optimize.optimizers.race import Race  # NumPy is slow to import

    return (Race if name == "race" else ParallelMIPROv2)(
        task=recipe.task,
        play=partial(play_trial, recipe.task),
        submit=partial(submit_job, log, pool),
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
