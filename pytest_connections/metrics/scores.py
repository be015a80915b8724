"""Reads whatever a metric returns into one form."""

import math
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from enum import Enum
from numbers import Real
from statistics import fmean
from typing import Any

import dspy

from pytest_connections._util.writing import encodable
from pytest_connections.metrics.ratio import Ratio
from pytest_connections.task import Task


@dataclass(frozen=True)
class Scored:
    """What a metric said about one case.

    Attributes:
        scores: Every number, by name. It always has `score`, and has `success` unless the case is graded.
        feedback: The metric's `feedback` field, which is written for an optimizer or a person to read.
        texts: Its other fields that are not numbers, such as `reasoning`.
        ratios: The numerator and denominator of each `Ratio`. A declared one is in `scores` too, if it has a value.
    """

    scores: dict[str, float]
    feedback: str = ""
    texts: dict[str, str] = field(default_factory=dict)
    ratios: dict[str, tuple[float, float]] = field(default_factory=dict)

    @property
    def success(self) -> bool | None:
        """Whether the case succeeded, or None if it is graded: it has a score, and nothing says what is enough."""
        return self.scores["success"] == 1 if "success" in self.scores else None

    @property
    def case_fields(self) -> dict[str, Any]:
        """The fields of a `Case` that come from the metric, apart from the feedback."""
        return {"success": self.success, "scores": self.scores, "texts": self.texts, "ratios": self.ratios}


def read_scores(task: Task, answer: Any) -> Scored:
    """Read a metric's answer: a bool, a number on any scale, or a dict or `Prediction` of named values.

    The case's score is the `score` field. Without one it is `success`, and without that the mean of the task's
    declared scores.

    Raises:
        TypeError: A value that must be a number is not one.
        ValueError: The answer lacks what the score is taken from.
    """
    declared = ("score", "success", *task.scores, *task.counts)
    given = dict(_flattened(answer if _has_fields(answer) else {"score": answer}, whole=(*declared, "feedback")))
    feedback = str(given.pop("feedback", None) or "")
    ratios = _take_ratios(task, given)
    for name in declared:
        if name in given and not _is_number(given[name]):
            raise TypeError(f"The metric of {task.name} gave {given[name]!r} as {name}, which is not a number.")
    given |= {name: above / below for name, (above, below) in ratios.items() if below and name in declared}
    # If the only scores are ratios with nothing to divide by, there was nothing to get wrong.
    deciding = _deciding_values(task, given) or [1.0 for name in task.scores if name in ratios]
    if not deciding:
        raise ValueError(f"The metric of {task.name} gave no score to judge by: {answer!r}. Add a `score` field.")
    _check_rates_are_whole(task, given, ratios)

    scores = {name: float(value) for name, value in given.items() if _is_number(value)}
    texts = {name: encodable(str(value)) for name, value in given.items() if name not in scores and value is not None}
    scores["score"] = fmean(map(float, deciding))
    if (success := _success(task, given, deciding)) is not None:
        scores["success"] = float(success)
    return Scored(scores, feedback, texts, ratios)


def missed(task: Task, scored: Scored | None = None) -> Scored:
    """The scores of a case in which the model gave no answer. It scores 0, as it does in `dspy.Evaluate`.

    Args:
        task: Declares the other scores, which are 0 too unless the metric gave them.
        scored: What the metric made of the miss, if it was asked. Its named values are kept, as is a score below 0.
    """
    scored = scored or Scored({})
    lacking = {name: 0.0 for name in task.scores if name not in scored.ratios}
    score = min(0.0, scored.scores.get("score", 0.0))
    return replace(scored, scores=lacking | scored.scores | {"success": 0.0, "score": score})


def _take_ratios(task: Task, given: dict[str, Any]) -> dict[str, tuple[float, float]]:
    """Remove each `Ratio` from the metric's fields, and return them."""
    ratios = {name: given.pop(name) for name, value in list(given.items()) if isinstance(value, Ratio)}
    if ratios.keys() & {"score", "success"}:
        raise TypeError(
            f"The metric of {task.name} gave a Ratio as a case's own score. Give it another name, as in "
            '{"recall": Ratio(found, expected)}, and add that name to the task\'s scores.'
        )
    return {name: (float(ratio.numerator), float(ratio.denominator)) for name, ratio in ratios.items()}


def _deciding_values(task: Task, given: Mapping[str, Any]) -> list[Any]:
    """The values whose mean is the case's score."""
    for name in ("score", "success"):
        if name in given:
            return [given[name]]
    return [given[name] for name in task.scores if name in given]


def _check_rates_are_whole(task: Task, given: Mapping[str, Any], ratios: Container[str]) -> None:
    """Raise `ValueError` if a case would earn its score from only some of its rates, as when a name is misspelt."""
    lacking = [name for name in task.scores if name not in given and name not in ratios]
    if lacking and not given.keys() & {"score", "success"} and any(given.get(name) for name in task.scores):
        raise ValueError(
            f"The task {task.name} has {lacking[0]} in its scores, and its metric gave only {', '.join(given)}. "
            "Correct the name or, if that rate does not apply to every example, add a `success` or `score` field."
        )


def _success(task: Task, given: Mapping[str, Any], deciding: list[Any]) -> bool | None:
    """Whether the case succeeded, or None if it is graded.

    That depends on the type of the values and never on their size: a graded metric may well give exactly 1.0 or 0.0.
    """
    values = [given["success"]] if "success" in given else deciding
    if all(isinstance(value, bool) for value in values):
        return all(values)
    if task.pass_mark is not None:
        return all(float(value) >= task.pass_mark for value in values)
    return float(given["success"]) >= 1 if "success" in given else None


def _has_fields(value: Any) -> bool:
    return isinstance(value, Mapping | dspy.Example)


def _flattened(fields: Any, whole: Container[str], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each field with its name. Those of a nested dict get names such as `objective_scores.brevity`.

    The fields named in `whole` are not taken apart.
    """
    for name, value in fields.items():
        if _has_fields(value) and name not in whole:
            yield from _flattened(value, whole, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", _native(value)


def _native(value: Any) -> Any:
    """Python's own value for an enum member, or for a scalar of NumPy or PyTorch."""
    if isinstance(value, Enum):
        return value.value
    is_scalar = hasattr(value, "item") and math.prod(getattr(value, "shape", ())) == 1
    return value.item() if is_scalar else value


def _is_number(value: Any) -> bool:
    return isinstance(value, Real | Decimal) and math.isfinite(value)
