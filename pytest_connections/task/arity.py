"""Reads from a metric's signature which arguments to call it with."""

import inspect
import sys
from functools import partial
from typing import Any, NamedTuple

import dspy

# Most metrics take (example, prediction, trace). One in GEPA's form also takes a predictor's name and trace.
MOST_ARGUMENTS = 5


class Arity(NamedTuple):
    """Which arguments a metric takes.

    Attributes:
        fewest: How many positional arguments it needs, not counting `transcript`.
        most: How many it can take, not counting `transcript`.
        transcript_position: The place of its parameter named `transcript`, or None if it has none.
    """

    fewest: int
    most: int
    transcript_position: int | None

    @property
    def takes_transcript(self) -> bool:
        """Whether it has a parameter named `transcript`."""
        return self.transcript_position is not None


def arity_of(metric: Any) -> Arity:
    """Return which arguments a metric takes. For a `dspy.Module`, they are those of its `forward` or `aforward`."""
    kind = type(metric)
    if isinstance(metric, dspy.Module) and kind.__call__ is dspy.Module.__call__:
        metric = partial(kind.forward if hasattr(kind, "forward") else kind.aforward, metric)
    parameters = inspect.signature(metric).parameters
    others = [each for name, each in parameters.items() if name != "transcript"]
    positional = [each for each in others if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    takes_any = any(each.kind is each.VAR_POSITIONAL for each in others)
    position = None
    if transcript := parameters.get("transcript"):
        is_by_name = transcript.kind is transcript.KEYWORD_ONLY
        position = sys.maxsize if is_by_name else list(parameters).index("transcript")
    fewest = sum(each.default is each.empty for each in positional)
    return Arity(fewest, MOST_ARGUMENTS if takes_any else len(positional), position)
