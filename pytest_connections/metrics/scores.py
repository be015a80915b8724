"""From whatever a metric returns to named scores."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import dspy

from pytest_connections._util.errors import UsageError
from pytest_connections.task import Task


@dataclass(frozen=True)
class Scored:
    """A metric's answer in one form. `scores` always holds `success` and `score`."""

    scores: dict[str, float]
    feedback: str = ""

    @property
    def success(self) -> bool:
        return self.scores["success"] == 1


def read_scores(task: Task, answer: Any) -> Scored:
    """A metric gives a bool, a number from 0 to 1, or named scores."""
    named = dict(answer.items()) if isinstance(answer, Mapping | dspy.Example) else {"score": answer}
    feedback = str(named.pop("feedback", None) or "")
    scores = {name: _checked(task, name, value) for name, value in named.items()}
    rates = [scores[name] for name in task.scores if name in scores]
    deciding = next(([scores[name]] for name in ("score", "success") if name in scores), rates)
    if not deciding:
        raise ValueError(f"The metric of {task.name} gave no score to judge by: {answer!r}.")
    success = scores.get("success", min(deciding)) >= task.pass_mark
    return Scored(scores | {"success": float(success), "score": sum(deciding) / len(deciding)}, feedback)


def missed(task: Task) -> Scored:
    """The scores of a case in which the model gave no answer."""
    return Scored(dict.fromkeys(["success", "score", *task.scores], 0.0))


def _checked(task: Task, name: str, value: Any) -> float:
    if name not in ("success", "score") and name not in task.scores and name not in task.counts:
        raise UsageError(f"The metric of {task.name} gave {name!r}. Declare it in the task's scores or counts.")
    number = value.item() if hasattr(value, "item") else value  # NumPy's bool is not a Real
    if not isinstance(number, Real) or not math.isfinite(number):
        raise TypeError(f"The metric of {task.name} gave {value!r} as {name}, which is not a number.")
    if name not in task.counts and not 0 <= float(number) <= 1:
        raise ValueError(f"The metric of {task.name} gave {value} as {name}. Only counts can be outside 0 to 1.")
    return float(number)
