"""Prepares a task's metric for a run: reads its reviews, and loads the judge that was accepted for it."""

import copy
import os
from dataclasses import dataclass, replace
from pathlib import Path

import dspy

from pytest_connections._util.errors import UsageError
from pytest_connections.engine.planning.project import snapshot_folder
from pytest_connections.lm.providers.models import given_name
from pytest_connections.metrics.judge import Judge
from pytest_connections.metrics.judge_task import ReviewedAnswers, judge_task
from pytest_connections.results.judging.schema import Reviews
from pytest_connections.snapshots.folder import Snapshots, programs_pattern
from pytest_connections.snapshots.program import SavedProgram, read_program, why_stale
from pytest_connections.storage.reviews import read_reviews
from pytest_connections.task import Task


@dataclass(frozen=True)
class ReviewedTask:
    """A task as a run plays it.

    Attributes:
        task: The task, with the accepted judge as its metric if there is one, and the judge's criteria as scores.
        reviews: What the run file is to hold of its reviews.
        notes: Sentences for the report on which judge is used.
        stale: The reason, if the accepted judge is out of date and must not be used.
    """

    task: Task
    reviews: Reviews | None = None
    notes: tuple[str, ...] = ()
    stale: str | None = None


def prepare_metric(task: Task, judge_lm: dspy.BaseLM | None, root: Path, nearest: Path) -> ReviewedTask:
    """Reads a task's reviews before anything is spent, so that a damaged file is refused in time.

    Args:
        task: The task as the user wrote it.
        judge_lm: The model that it names as its `judge`.
        root: The project's root.
        nearest: The snapshot folder in which to look first for an accepted judge.
    """
    judge = task.metric
    if isinstance(judge, Judge):
        task = replace(task, scores=list(dict.fromkeys([*task.scores, *judge.names])))
    if task.reviews is None:
        return ReviewedTask(task)
    path = Path(task.reviews)
    reviews = Reviews(path=Path(os.path.relpath(path, root)).as_posix(), rows=read_reviews(path))
    if not isinstance(judge, Judge):
        return ReviewedTask(task, reviews)

    own_task = judge_task(task)
    snapshots = Snapshots(snapshot_folder(root, nearest, programs_pattern(own_task)), own_task)
    saved, notes = snapshots.source, []
    if accepted := snapshots.accepted_files([]):
        if judge_lm is None:
            raise UsageError(f"{accepted[0].name} is a judge for one model. Name it in {task.name}, with judge=.")
        if (file := snapshots.program_file(given_name(judge_lm))) in accepted:
            saved = read_program(file, judge.grader)
            if snapshots.is_stale(saved):
                advice = f"Run --optimize on {own_task.name} again, or delete the file."
                return ReviewedTask(task, reviews, stale=f"{why_stale(file)} {advice}")
            compiled = copy.copy(judge)
            compiled.grader = saved.applied_to(judge.grader)
            task = replace(task, metric=compiled)
            notes.append(f"The judge of {task.name} is the accepted snapshot {file.name}.")
        else:
            notes.append(f"{accepted[0].name} is not used, since the judge of {task.name} is {given_name(judge_lm)}.")
    of_judge = {"criteria": list(judge.criteria), "trained_on": _trained_on(saved, own_task)}
    return ReviewedTask(task, reviews.model_copy(update=of_judge), tuple(notes))


def _trained_on(saved: SavedProgram, own_task: Task) -> list[str]:
    """The keys of the examples whose reviews the judge has seen, in a compile or as demos."""
    assert isinstance(own_task.kind, ReviewedAnswers)
    unseen = {sample.id for sample in saved.unseen(own_task, own_task.samples)}
    return sorted({key for name, (key, _) in own_task.kind.reviews.items() if name not in unseen})
