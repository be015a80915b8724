"""What a compile is made from."""

from dataclasses import dataclass
from typing import Any, Protocol

import dspy

from pytest_connections.optimize.split import Split
from pytest_connections.optimize.student import like_a_case
from pytest_connections.runtime.play import score
from pytest_connections.task import Task


class Optimizer(Protocol):
    def compile(self, student: dspy.Module, *, trainset: list[dspy.Example]) -> dspy.Module: ...


@dataclass(frozen=True)
class Recipe:
    """All that a compile depends on. A custom optimizer is made from this."""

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
        self, example: dspy.Example, prediction: dspy.Prediction, trace: Any = None, *gepa: Any, **named: Any
    ) -> Any:
        """The task's metric as optimizers want it: success when bootstrapping, the score otherwise.

        Asked as GEPA asks, about a predictor, it gives the score with the metric's written feedback.
        """
        is_for_feedback = bool(gepa or named)
        with like_a_case():
            scored = score(self.task, example, prediction, None if is_for_feedback else trace)
        value = scored.scores["score"]
        if is_for_feedback:
            return dspy.Prediction(score=value, feedback=scored.feedback or f"The score was {value:g}.")
        return value if trace is None or scored.success is None else scored.success
