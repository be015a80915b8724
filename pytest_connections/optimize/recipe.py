"""What a compile is made from."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, Protocol, Self

import dspy

from pytest_connections.metrics.scores import Scored
from pytest_connections.optimize.split import Split
from pytest_connections.optimize.student import propagate_user_errors
from pytest_connections.runtime.scoring import call_metric
from pytest_connections.task import Task


class Optimizer(Protocol):
    """A DSPy optimizer. It is also given a `valset` if it takes one."""

    def compile(self, student: dspy.Module, *, trainset: list[dspy.Example]) -> dspy.Module: ...


@dataclass(frozen=True)
class Recipe:
    """All that a compile depends on. The `pytest_eval_optimizer` hook makes an optimizer from it.

    Attributes:
        split: The examples to train on, to validate on and to hold out.
        lm: The model under test.
        teacher: The model that makes demos, if that is another one.
        prompt_model: The model that proposes instructions.
        judge: The model that the metric runs under.
        auto: The optimizer's budget: light, medium or heavy.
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

        It passes on what the optimizer passes, and hands back what the metric returns. Only what DSPy has no notion of
        is translated: a dict, a `success` field, and a `pass_mark`.
        """
        is_for_feedback = pred_name is not None
        more = (trace, pred_name, pred_trace) if is_for_feedback else () if trace is None else (trace,)
        # SIMBA asks about a miss too, as None, and scores an exception as 0.
        with nullcontext() if prediction is None else propagate_user_errors():
            answer, scored = call_metric(self.task, example, prediction, *more)
        has_fields = isinstance(answer, Mapping | dspy.Example)
        is_dspys = not has_fields or (isinstance(answer, dspy.Prediction) and "score" in answer)
        if trace is not None and not is_for_feedback:
            has_own_verdict = self.task.pass_mark is not None or (has_fields and "success" in answer)
            return answer if is_dspys and not has_own_verdict else _DemoScore(scored)
        if is_dspys:
            return answer
        if not is_for_feedback:
            return scored.scores["score"]
        return dspy.Prediction(score=scored.scores["score"], feedback=scored.feedback or None)


class _DemoScore(float):
    """A score that is true if its case succeeded. An optimizer with a threshold reads the number, others its truth."""

    def __new__(cls, scored: Scored) -> Self:
        return super().__new__(cls, scored.scores["score"])

    def __init__(self, scored: Scored) -> None:
        self._is_true = bool(scored.scores["score"]) if scored.success is None else scored.success

    def __bool__(self) -> bool:
        return self._is_true
