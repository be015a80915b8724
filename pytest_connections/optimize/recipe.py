"""What a compile is made from."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, Protocol, Self, SupportsFloat

import dspy

from pytest_connections.metrics.scores import Scored, read_scores
from pytest_connections.optimize.split import Split
from pytest_connections.optimize.student import propagate_user_errors
from pytest_connections.runtime.scoring import call_metric
from pytest_connections.task import Task


class Optimizer(Protocol):
    """A DSPy optimizer. It is also given a `valset` if it takes one."""

    def compile(self, student: dspy.Module, *, trainset: list[dspy.Example]) -> dspy.Module:
        """Return the student with better instructions or demos."""


@dataclass(frozen=True)
class Recipe:
    """All that a compile depends on. The `pytest_eval_optimizer` hook makes an optimizer from it.

    Attributes:
        task: The task whose program is compiled.
        split: The examples to train on, to validate on and to hold out.
        lm: The model under test.
        teacher: The model that makes demos, if that is another one.
        prompt_model: The model that proposes instructions.
        judge: The model that the metric runs under.
        auto: The optimizer's budget: light, medium or heavy.
        seed: The seed of the optimizer's random choices.
        threads: How many model calls may be in flight.
    """

    task: Task
    split: Split
    lm: dspy.BaseLM
    teacher: dspy.BaseLM | None
    prompt_model: dspy.BaseLM
    judge: dspy.BaseLM | None
    auto: str
    seed: int
    threads: int

    def metric(
        self, example: dspy.Example, prediction: Any, trace: Any = None, pred_name: Any = None, pred_trace: Any = None
    ) -> Any:
        """The task's metric, to give to an optimizer. Its model calls go to the judge, and its bugs end the compile.

        The arguments and the result pass through unchanged, except for what DSPy would not understand: a dict of
        scores, a `success` field and the task's `pass_mark` are turned into a score.

        Args:
            example: The example that was played.
            prediction: What the program returned.
            trace: The program's steps, when the optimizer looks for demos or asks for feedback.
            pred_name: The predictor that GEPA wants feedback on.
            pred_trace: That predictor's step.
        """
        extra_args: tuple[Any, ...]
        if pred_name is not None:
            extra_args, read = (trace, pred_name, pred_trace), self._as_feedback
        elif trace is not None:
            extra_args, read = (trace,), self._as_verdict_on_demo
        else:
            extra_args, read = (), self._as_score
        # SIMBA asks about a miss too, as None, and scores an exception as 0.
        with nullcontext() if prediction is None else propagate_user_errors():
            return call_metric(self.task, example, prediction, *extra_args, read=read)

    def _as_score(self, answer: Any) -> Any:
        """The metric's answer, for an optimizer that compares candidates."""
        score = read_scores(self.task, answer).scores["score"]
        if _is_read_by_dspy(answer):
            return answer
        objectives = answer.get("objective_scores")
        return dspy.Prediction(score=score, objective_scores=objectives) if objectives else score

    def _as_feedback(self, answer: Any) -> Any:
        """The metric's answer, for GEPA's reflection on one predictor."""
        scored = read_scores(self.task, answer)
        if _is_read_by_dspy(answer):
            return answer
        return dspy.Prediction(score=scored.scores["score"], feedback=scored.feedback or None)

    def _as_verdict_on_demo(self, answer: Any) -> Any:
        """The metric's answer, for an optimizer that asks whether a trace makes a demo.

        DSPy wants only its truth, so here a metric may give anything, such as a regular expression's match or None.
        """
        if isinstance(answer, Mapping | dspy.Example):
            defines_success = not _is_read_by_dspy(answer) or "success" in answer or self.task.pass_mark is not None
        else:
            defines_success = isinstance(answer, SupportsFloat) and self.task.pass_mark is not None
        return _DemoScore(read_scores(self.task, answer)) if defines_success else answer


def _is_read_by_dspy(answer: Any) -> bool:
    """Whether DSPy can take a score from a metric's answer: a plain value, or a `Prediction` with a `score`."""
    return "score" in answer if isinstance(answer, dspy.Prediction) else not isinstance(answer, Mapping | dspy.Example)


class _DemoScore(float):
    """A score that is true if its case succeeded. An optimizer with a threshold reads the number, others its truth."""

    def __new__(cls, scored: Scored) -> Self:
        return super().__new__(cls, scored.scores["score"])

    def __init__(self, scored: Scored) -> None:
        self._is_true = bool(scored.scores["score"]) if scored.success is None else scored.success

    def __bool__(self) -> bool:
        return self._is_true
