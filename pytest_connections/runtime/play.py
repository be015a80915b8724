"""Runs a user's program and metric. Cases and an optimizer's trials both do it this way, inside a `CallLog`."""

import inspect
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import dspy

from pytest_connections._dspy.modules import is_async, parallel_gave_up, predictor_names, react_gave_up
from pytest_connections._util.errors import UsageError
from pytest_connections._util.pool import awaited
from pytest_connections.copies import Copies, copy_of, is_known_by_identity
from pytest_connections.lm.misses import Miss, miss_in, text_of
from pytest_connections.lm.stops import CallFailed
from pytest_connections.metrics.scores import Scored, read_scores
from pytest_connections.runtime.call_log import CallLog, current_log
from pytest_connections.task import Task

MOST_TRIES = 30

_NO_REPLYS_DOING = (AttributeError, ImportError, NameError, UsageError)
_INPUTS_SEEN = "_inputs_seen"


class _GaveUpWaiting(Exception):
    pass


class NoAnswer(dspy.AdapterParseError):
    """The program has no prediction, and that is the model's doing. DSPy's optimizers know it by its base class."""

    def __init__(self, cause: Miss, reply: str) -> None:
        super().__init__("", dspy.Signature, reply, f"The model gave no answer: {cause}.")
        self.cause = cause


def predict(program: dspy.Module, inputs: Mapping[str, Any]) -> Any:
    """Run a copy of the program on a copy of the inputs. The steps in DSPy's trace name the original's predictors.

    Raises `NoReply` if a call failed, whatever the program did about it, and `NoAnswer` for the model's miss.
    """
    first_step = len(dspy.settings.trace or ())
    for _ in range(MOST_TRIES):
        with current_log().part() as log, suppress(_GaveUpWaiting):
            log.uncached = Counter()
            return _predict_once(program, inputs, log)
        del (dspy.settings.trace or [])[first_step:]
    raise CallFailed(f"The program gave up waiting for a reply {MOST_TRIES} times. Try a lower -n.")


def _predict_once(program: dspy.Module, inputs: Mapping[str, Any], log: CallLog) -> Any:
    copies: Copies = {}
    twin = copy_of(program, copies)
    input_copies: Copies = {}
    arguments = {name: copy_of(value, input_copies) for name, value in inputs.items()}
    log.predictor_names = predictor_names(twin)
    try:
        prediction = awaited(twin.acall(**arguments)) if is_async(twin) else twin(**arguments)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        _check_calls(log)
        if miss := _miss_behind(error, log):
            raise miss from error
        raise
    _check_calls(log)
    if prediction is None and _has_unrecovered_reply(log):
        raise _no_answer(log)
    if trace := dspy.settings.trace:
        originals = {id(copies.get(id(each))): each for _, each in program.named_sub_modules()}
        trace[:] = [(originals.get(id(predictor), predictor), *rest) for predictor, *rest in trace]
    if isinstance(prediction, dspy.Prediction):
        setattr(prediction, _INPUTS_SEEN, input_copies)
    return prediction


def _check_calls(log: CallLog) -> None:
    """A timeout of the program's own may have been spent in our queue, and would not recur on stored replies.

    So the replies are waited for, and the program is run again on them.
    """
    log.note_unanswered()
    log.wait_for_unanswered()
    log.raise_any_failure()
    if any(call.was_given_up and call.reply and not call.reply.reused for call in log.calls):
        for call in log.calls:
            call.is_superseded = True
        raise _GaveUpWaiting


def score(task: Task, example: dspy.Example, prediction: Any, trace: list[Any] | None = None) -> Scored:
    """Call the metric, under the judge's model. Its example has the very inputs that the program was given."""
    copies = {id(label): label for label in example.labels().values() if is_known_by_identity(label)}
    copies |= getattr(prediction, _INPUTS_SEEN, {})
    arguments = (copy_of(example, copies), prediction, trace, None, None)[: task.metric_arguments]
    with current_log().judging() as log:
        try:
            is_async_module = isinstance(task.metric, dspy.Module) and is_async(task.metric)
            answer = getattr(task.metric, "acall" if is_async_module else "__call__")(*arguments)
            scored = read_scores(task, awaited(answer) if inspect.isawaitable(answer) else answer)
        except (Exception, BaseExceptionGroup) as error:
            log.raise_any_failure()
            for call in log.calls:  # or every run would meet the same reply, and fail in the same way
                if call.reply and not isinstance(error, _NO_REPLYS_DOING):
                    log.gateway.distrust(call.reply)
            raise
    log.raise_any_failure()
    return scored


def _miss_behind(error: BaseException, log: CallLog) -> NoAnswer | None:
    if isinstance(error, BaseExceptionGroup):
        misses = [_miss_behind(each, log) for each in error.exceptions]
        return misses[0] if all(misses) else None
    if error.__cause__ and (miss := _miss_behind(error.__cause__, log)):
        return miss
    if reason := react_gave_up(error):
        return _no_answer(log, Miss.OUT_OF_TURNS if reason == "max_iters" else Miss.UNREADABLE)
    was_rejected = isinstance(error, dspy.LMError) and any(call.reply and call.reply.rejected for call in log.calls)
    # BestOfN, Refine and Parallel hand a program None in place of a reply that did not parse.
    met_none = isinstance(error, AttributeError | TypeError) and "NoneType" in str(error)
    met_none |= parallel_gave_up(error)
    if isinstance(error, dspy.AdapterParseError) or was_rejected or (met_none and _has_unrecovered_reply(log)):
        miss = _no_answer(log)
        if isinstance(error, dspy.AdapterParseError):  # GEPA tells by these which predictor failed, and how
            miss.__dict__ |= error.__dict__
        return miss
    return None


def _has_unrecovered_reply(log: CallLog) -> bool:
    return sum(call.unparsed for call in log.calls) > sum(call.second_try for call in log.calls)


def _no_answer(log: CallLog, otherwise: Miss = Miss.UNREADABLE) -> NoAnswer:
    replies = [call.reply.response for call in log.calls if call.reply and call.unparsed]
    causes = [miss_in(reply) for reply in reversed(replies)]
    if any(call.reply and call.reply.rejected for call in log.calls):  # the server kept the text, so it was not empty
        causes = [cause for cause in causes if cause is not Miss.EMPTY]
    cause = Miss.CUT_OFF if Miss.CUT_OFF in causes else next(filter(None, causes), otherwise)
    return NoAnswer(cause, text_of(replies[-1]) if replies else "")
