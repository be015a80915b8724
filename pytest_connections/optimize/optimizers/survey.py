"""Plays a training example before the race, to find calls of the program that can serve as demos."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import dspy

Demos = list[dspy.Example]

_Step = tuple[dspy.Predict, dict[str, Any], dspy.Prediction]


@dataclass(frozen=True)
class Attempt:
    """One play of a training example.

    Attributes:
        example: The training example.
        score: The metric's score, on its own scale.
        is_won: Whether the metric lets the play serve as a demo.
        steps: For each of the program's predictors, its calls in this play, as demos.
    """

    example: dspy.Example
    score: float
    is_won: bool
    steps: Sequence[Demos]


def attempt(program: dspy.Module, example: dspy.Example, metric: Callable[..., Any]) -> Attempt:
    """Play the example on a copy of the program, and score it with an optimizer's metric."""
    player = program.deepcopy()
    with dspy.context(trace=_Trace()):
        try:
            prediction = player(**example.inputs())
        except dspy.AdapterParseError:
            return Attempt(example, 0.0, is_won=False, steps=[])
        trace = list(dspy.settings.trace)
        score = float(metric(example, prediction))
        verdict = metric(example, prediction, trace)  # which may cut steps out of the trace
    # A metric may give a Prediction, which is true even if its score is 0.
    is_won = bool(verdict.score if isinstance(verdict, dspy.Prediction) else verdict)
    steps = [
        [dspy.Example(augmented=True, **inputs, **outputs) for caller, inputs, outputs in trace if caller is each]
        for each in player.predictors()
    ]
    return Attempt(example, score, is_won, steps)


class _Trace(list[_Step]):
    """A DSPy trace that keeps each step's inputs as they were when the step was made.

    An agent such as `dspy.ReAct` goes on adding to one history. In a plain trace every step would end up with the whole
    of it, so that a demo's question would already hold its answer.
    """

    def append(self, step: _Step) -> None:
        """Record a step."""
        predictor, inputs, outputs = step
        super().append((predictor, {name: _as_it_is_now(value) for name, value in inputs.items()}, outputs))


def _as_it_is_now(value: Any) -> Any:
    """A copy that later additions do not reach. It is shallow, since an input may hold tools and their clients."""
    if isinstance(value, dspy.History):
        return value.model_copy(update={"messages": list(value.messages)})
    return copy.copy(value) if isinstance(value, list | dict | set) else value
