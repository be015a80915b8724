"""Turns a task and the config into jobs: one for each model, program, example and repeat."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import dspy

from pytest_connections._util.errors import UsageError
from pytest_connections.engine.planning.config import Config
from pytest_connections.engine.planning.project import snapshot_folder
from pytest_connections.engine.planning.reviewed_task import ReviewedTask, prepare_metric
from pytest_connections.lm.providers.models import given_name, make_lm
from pytest_connections.lm.providers.settings import parse_settings
from pytest_connections.lm.secrets import Secrets
from pytest_connections.optimize.recipe import Recipe
from pytest_connections.optimize.split import shuffled, split
from pytest_connections.results.judging.schema import Reviews
from pytest_connections.results.run import ArmId, PlannedCase, Program
from pytest_connections.runtime.call_log import under_test
from pytest_connections.runtime.conversation import user_models_of
from pytest_connections.snapshots.folder import Snapshots, programs_pattern
from pytest_connections.snapshots.program import SavedProgram
from pytest_connections.task import Sample, Task, TaskSource


@dataclass(frozen=True, eq=False)
class Variant:
    """A task, a model and a program, with their live objects. The run file records it as an `Arm`.

    Attributes:
        task: The task, with its accepted judge if it has one.
        snapshots: The task's snapshot files.
        lm: The model under test.
        judge: The model that the metric runs under, if the task names one.
        program: Whether the program is the source or a compiled one.
        samples: The examples that its rates are measured on.
        saved: The prompts to play, if they come from a file.
        recipe: How to compile its program, if that is yet to be done.
        users: The models that play the users in its conversations.
        origin: Where its program comes from, for the report.
        left_out: How many examples are not scored, because a compile has seen them or will.
        stale: The reason, if its program or judge is out of date and must not be played.
        notes: Sentences for the report.
        reviews: People's verdicts on its task's answers.
    """

    task: Task
    snapshots: Snapshots
    lm: dspy.BaseLM
    judge: dspy.BaseLM | None
    program: Program
    samples: list[Sample]
    saved: SavedProgram | None = None
    recipe: Recipe | None = None
    users: tuple[dspy.BaseLM, ...] = ()
    origin: str = ""
    left_out: int = 0
    stale: str | None = None
    notes: tuple[str, ...] = ()
    reviews: Reviews | None = None

    @property
    def id(self) -> ArmId:
        """The id of its arm."""
        return ArmId(self.task.name, given_name(self.lm), self.program)


@dataclass(frozen=True, eq=False)
class Job:
    """One example, to be played once by one variant.

    Attributes:
        variant: Who plays it.
        sample: The example.
        planned: The same job as plain data, which becomes its `Case`.
    """

    variant: Variant
    sample: Sample
    planned: PlannedCase


def build_task(source: TaskSource, config: Config) -> Task:
    """Make a source's task, with the values of the source's own options, and check it."""
    given = {option.name: config.for_tasks[option.name] for option in source.options if option.name in config.for_tasks}
    task = source.build(**given)
    task.check()
    return task


def snapshots_of(task: Task, config: Config, nearest: Path) -> Snapshots:
    """Return a task's snapshots. If it has none yet, they will be kept in the folder `nearest`."""
    return Snapshots(snapshot_folder(config.root, nearest, programs_pattern(task)), task)


def models_of(task: Task, config: Config) -> list[dspy.BaseLM]:
    """Return the models that are to play a task. The list is empty if it needs a model and none is named."""
    if task.model:
        return [_helper_lm(task.model, config)]
    settings = parse_settings(config.lm)
    named = [make_lm(model, settings, config.api_base) for model in dict.fromkeys(config.model)]
    names = [given_name(lm) for lm in named]
    if doubled := next((name for name in names if names.count(name) > 1), None):
        raise UsageError(f"Two models are named {doubled}. Give each its own, as in 'MODEL[name=short]'.")
    if named:
        return named
    if config.api_base and "api_base" in config.typed:
        raise UsageError("--eval-api-base needs a --model to ask the server for.")
    keyless = task.kind.keyless_model()
    if keyless and config.optimize:
        raise UsageError(f"--optimize needs a --model: {keyless.model} reads no instructions.")
    return [keyless] if keyless else []


def jobs_of(task: Task, config: Config, snapshots: Snapshots, secrets: Secrets) -> list[Job]:
    """Return a task's jobs in the order of play, or none if it has no model. Raises `UsageError` for bad usage."""
    own = [predictor.lm for predictor in task.module.predictors()]
    if own and all(own) and not task.model:
        raise UsageError(
            f"Every predictor of {task.name} has an LM of its own ({own[0].model}), so --model would not be measured. "
            "Remove it, or name it in the task with model=."
        )
    models = models_of(task, config)
    if not models:
        return []
    reviewed = prepare_metric(task, task.judge and _helper_lm(task.judge, config), config.root, snapshots.folder)
    variants = [each for lm in models for each in _variants(reviewed, under_test(lm), config, snapshots)]
    return [
        Job(variant, sample, _planned(variant, sample, repeat, secrets))
        for variant in variants
        # The required examples come first, so that they are played before a run can stop early.
        for sample in (variant.samples if variant.stale else [*task.required_samples, *variant.samples])
        for repeat in range(config.repeats)
    ]


def in_shard(jobs: list[Job], config: Config) -> list[Job]:
    """Return the jobs of this run's shard. All jobs of one example are in the same shard."""
    index, count = config.shard or (1, 1)
    keys = set(sorted({job.sample.key for job in jobs})[index - 1 :: count])
    return [job for job in jobs if job.sample.key in keys]


def _variants(reviewed: ReviewedTask, lm: dspy.BaseLM, config: Config, snapshots: Snapshots) -> Iterator[Variant]:
    """Yield a model's variant. Under `--optimize` it has two: the source, and the program to be compiled."""
    task = reviewed.task
    optimizes = config.optimize and not task.model
    file = config.program if isinstance(config.program, Path) and not task.model else None
    choice = snapshots.choose(given_name(lm), file, source_only=optimizes or config.program == "baseline")
    stale = choice.stale or reviewed.stale
    variant = Variant(
        task,
        snapshots,
        lm,
        judge=task.judge and _helper_lm(task.judge, config),
        program=Program.COMPILED if choice.is_compiled else Program.BASELINE,
        samples=task.samples[:1] if stale else _chosen(choice.samples, task, config),  # one failed test is enough
        saved=choice.saved,
        users=tuple(_helper_lm(model, config) for model in user_models_of(task.module)),
        origin=choice.origin,
        left_out=choice.left_out,
        stale=stale,
        notes=(*choice.notes, *reviewed.notes),
        reviews=reviewed.reviews,
    )
    if optimizes:
        yield from _source_and_compiled(variant, choice.samples, config)
    else:
        yield variant


def _source_and_compiled(variant: Variant, unseen: list[Sample], config: Config) -> Iterator[Variant]:
    """Yield the two variants of `--optimize`. Both play the held-out examples among those that are `unseen`."""
    task, lm = variant.task, variant.lm
    parts = split(task, config.seed, config.split)
    teacher, proposer = (model and _helper_lm(model, config) for model in (config.teacher, config.prompt_model))
    recipe = Recipe(
        task, parts, lm, teacher, proposer or lm, variant.judge, config.auto, config.seed, config.concurrency
    )
    unseen_keys = {sample.key for sample in unseen}
    held_out = [sample for sample in parts.held_out if sample.key in unseen_keys]
    left_out = len(task.test_samples) - len(held_out) if task.split else len(parts.train) + len(parts.validation)
    variant = replace(variant, program=Program.BASELINE, samples=_chosen(held_out, task, config), left_out=left_out)
    yield variant
    yield replace(variant, program=Program.COMPILED, saved=None, recipe=recipe, origin="")


def helper_settings(config: Config) -> dict[str, Any]:
    """Return the settings for a judge, a teacher or any other model that is not under test.

    `--eval-lm` is about the model under test, so the others get only its settings for the connection.
    """
    shared = ("timeout", "api_key", "api_key_env") if config.api_base else ("timeout",)
    return {key: value for key, value in parse_settings(config.lm).items() if key in shared}


def _helper_lm(model: Any, config: Config) -> dspy.BaseLM:
    return make_lm(model, helper_settings(config), config.api_base)


def _chosen(samples: list[Sample], task: Task, config: Config) -> list[Sample]:
    """The samples to play, after `--eval-limit`. They keep the task's order, unless the run may stop early."""
    chosen = shuffled(samples, config.seed)[: config.limit] if config.limit or config.stop_early else samples
    if config.stop_early:  # the stopping rule needs a random order
        return chosen
    keys = {sample.key for sample in chosen}
    return [sample for sample in task.samples if sample.key in keys]


def _planned(variant: Variant, sample: Sample, repeat: int, secrets: Secrets) -> PlannedCase:
    task = variant.task
    shown = {"id": sample.id, "expected": task.class_of(sample.example), "slices": sample.slices}
    return PlannedCase(
        *variant.id,
        repeat=repeat,
        key=sample.key,
        labels_id=sample.labels_id,
        required=sample.required,
        lacks=tuple(task.kind.lacks(sample.example)),
        **secrets.mask_values(shown),
    )
