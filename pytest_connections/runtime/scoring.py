"""Calls a task's metric, for a case or for an optimizer."""

import copy
import inspect
from contextlib import suppress
from typing import Any

import dspy

from pytest_connections._dspy.modules import is_async
from pytest_connections._util.errors import UsageError
from pytest_connections._util.pool import awaited
from pytest_connections.metrics.scores import Scored, read_scores
from pytest_connections.results.calls import Asker
from pytest_connections.runtime.call_log import current_log
from pytest_connections.runtime.runner import input_copies_in
from pytest_connections.task import Task

# A metric that raises one of these has a bug, whatever its judge replied.
_PROGRAMMING_ERRORS = (AttributeError, ImportError, NameError, UsageError)


def score(task: Task, example: dspy.Example, prediction: Any) -> Scored:
    """Score a prediction, as `dspy.Evaluate` would."""
    return call_metric(task, example, prediction)[1]


def call_metric(task: Task, example: dspy.Example, prediction: Any, *more: Any) -> tuple[Any, Scored]:
    """Call the metric under the judge's model, and return its answer both as it came and as scores.

    `more` are an optimizer's further arguments: the trace, or GEPA's three. A metric that cannot take them gets none.
    """
    fewest, most = task.metric_arguments
    arguments = [_as_played(example, prediction), prediction, *(more if 2 + len(more) <= most else ())]
    arguments += [None] * (fewest - len(arguments))
    metric: Any = task.metric
    call = metric.acall if isinstance(metric, dspy.Module) and is_async(metric) else metric
    try:
        with current_log().playing(Asker.METRIC) as log:
            answer = call(*arguments)
            answer = awaited(answer) if inspect.isawaitable(answer) else answer
            scored = read_scores(task, answer)
    except (Exception, BaseExceptionGroup) as error:
        log.raise_any_failure()
        if not isinstance(error, _PROGRAMMING_ERRORS):
            # Otherwise every later run would meet the same reply, and fail in the same way.
            for reply in filter(None, (each.reply for each in log.calls)):
                log.gateway.distrust(reply)
        raise
    log.raise_any_failure()
    return answer, scored


def _as_played(example: dspy.Example, prediction: Any) -> dspy.Example:
    """The example with its inputs as the program left them, and with labels that the metric may change freely."""
    played, copies = example.copy(), input_copies_in(prediction)
    for name, value in example.items(include_dspy=True):
        played[name] = copies[id(value)] if id(value) in copies else _copy_if_equal(value)
    return played


def _copy_if_equal(value: Any) -> Any:
    """A copy, unless it would not equal the original. Then the metric may be comparing by identity."""
    with suppress(Exception):
        if (twin := copy.deepcopy(value)) == value:
            return twin
    return value
