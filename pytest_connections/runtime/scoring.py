"""Calls a task's metric, for a case or for an optimizer."""

import copy
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

import dspy

from pytest_connections._dspy.modules import is_async
from pytest_connections._util.errors import UsageError
from pytest_connections._util.pool import awaited
from pytest_connections.metrics.preference import Preferrer
from pytest_connections.metrics.scores import Scored, missed, read_scores
from pytest_connections.results.judging.schema import Preference
from pytest_connections.results.run.calls import Asker
from pytest_connections.results.run.transcript import Transcript
from pytest_connections.runtime.call_log import current_log
from pytest_connections.runtime.runner import input_copies_in, transcript_in
from pytest_connections.task import Task

T = TypeVar("T")

# A metric that raises one of these has a bug, whatever its judge replied.
_PROGRAMMING_ERRORS = (AttributeError, ImportError, NameError, UsageError)


def score(
    task: Task,
    example: dspy.Example,
    prediction: Any,
    transcript: Transcript | None = None,
    input_copies: Mapping[int, Any] | None = None,
) -> Scored:
    """Score a prediction, as `dspy.Evaluate` would. The last two arguments are as for `call_metric`."""
    read = partial(read_scores, task)
    return call_metric(task, example, prediction, read=read, transcript=transcript, input_copies=input_copies)


def score_miss(
    task: Task, example: dspy.Example, transcript: Transcript, input_copies: Mapping[int, Any] | None = None
) -> Scored:
    """Score a play in which the model gave no answer.

    The case fails. A metric that takes `transcript` is still called, with the prediction None, for its other numbers.
    """
    if not task.metric_arguments.takes_transcript:
        return missed(task)
    try:
        return missed(task, score(task, example, None, transcript, input_copies))
    except (AttributeError, TypeError) as error:
        raise UsageError(
            f"The model gave no answer, and the metric of {task.name} then failed ({error}). A metric that takes "
            "`transcript` is called on a miss too, with the prediction None."
        ) from error


def call_metric(
    task: Task,
    example: dspy.Example,
    prediction: Any,
    *more: Any,
    read: Callable[[Any], T],
    transcript: Transcript | None = None,
    input_copies: Mapping[int, Any] | None = None,
) -> T:
    """Call the metric under the judge's model, and return what `read` makes of its answer.

    Args:
        task: The task whose metric is called.
        example: The example that was played.
        prediction: What the program returned, or None after a miss.
        more: An optimizer's further arguments: the trace, or GEPA's three. A metric that cannot take them gets none.
        read: Turns the metric's answer into the result. If it raises, the judge's replies are not reused.
        transcript: What the program did. Default: the one that the prediction carries.
        input_copies: The inputs as the program left them, as in `Play`. Default: those that the prediction carries.
    """
    fewest, most, transcript_position = task.metric_arguments
    played = _example_for_metric(example, input_copies or input_copies_in(prediction))
    arguments = [played, prediction, *(more if 2 + len(more) <= most else ())]
    arguments += [None] * (fewest - len(arguments))
    keywords = {}
    if transcript_position is not None:
        transcript = transcript or transcript_in(prediction)
        if transcript is None and prediction is None:  # an optimizer asks about a miss, and wants only its score
            return read(0.0)
        if transcript is None:
            raise UsageError(
                f"The metric of {task.name} takes `transcript`, which under an optimizer comes with the prediction. "
                f"Have the program return a dspy.Prediction, and not a {type(prediction).__name__}."
            )
        transcript = transcript.model_copy(deep=True)  # the metric may change a call's arguments, as by popping one
        if transcript_position < len(arguments):
            arguments.insert(transcript_position, transcript)
        else:
            keywords["transcript"] = transcript
    metric: Any = task.metric
    call = metric.acall if isinstance(metric, dspy.Module) and is_async(metric) else metric
    with _under_judge():
        answer = call(*arguments, **keywords)
        answer = awaited(answer) if inspect.isawaitable(answer) else answer
        return read(answer)


def prefer(criterion: str, example: dspy.Example, old: Any, new: Any) -> Preference:
    """Ask the judge's model which of two predictions is better. None stands for no answer."""
    with _under_judge():
        preference: Preference = Preferrer(criterion)(example, old, new)
        return preference


@contextmanager
def _under_judge() -> Iterator[None]:
    """Makes the block's calls under the judge's model. Raises if one failed, whatever the block did about it."""
    try:
        with current_log().playing(Asker.METRIC) as log:
            yield
    except (Exception, BaseExceptionGroup) as error:
        log.raise_any_failure()
        if not isinstance(error, _PROGRAMMING_ERRORS):
            # Otherwise every later run would meet the same reply, and fail in the same way.
            for reply in filter(None, (each.reply for each in log.calls)):
                log.gateway.distrust(reply)
        raise
    log.raise_any_failure()


def _example_for_metric(example: dspy.Example, copies: Mapping[int, Any]) -> dspy.Example:
    """The example with its inputs as the program left them, and with labels that the metric may change freely."""
    played = example.copy()
    for name, value in example.items(include_dspy=True):
        played[name] = copies[id(value)] if id(value) in copies else _copy_if_equal(value)
    return played


def _copy_if_equal(value: Any) -> Any:
    """A copy, unless it would not equal the original. Then the metric may be comparing by identity."""
    with suppress(Exception):
        if (copied := copy.deepcopy(value)) == value:
            return copied
    return value
