"""Tells a miss, where the model gave the program nothing to answer with, from a bug in the program."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import dspy

from pytest_connections._dspy.modules import parallel_gave_up, react_gave_up
from pytest_connections.lm.misses import miss_in, text_of
from pytest_connections.lm.stops import CallFailed
from pytest_connections.results.run.calls import Asker, Miss
from pytest_connections.runtime.call_log import CallLog


class NoAnswer(dspy.AdapterParseError):
    """Raised when the program has no prediction through the model's fault, which is called a miss.

    DSPy's optimizers take it for a reply that did not parse.

    Args:
        cause: What was wrong with the reply.
        reply: The reply's text.
    """

    def __init__(self, cause: Miss, reply: str) -> None:
        super().__init__("", dspy.Signature, reply, f"The model gave no answer: {cause}.")
        self.cause = cause


@contextmanager
def answer_expected(play: AbstractContextManager[CallLog]) -> Iterator[CallLog]:
    """Enter a play, and replace an exception that ends it with its true cause: a failed call, or `NoAnswer`."""
    try:
        with play as log:
            yield log
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        log.raise_any_failure()
        if miss := _miss_behind(error, log):
            raise miss from error
        raise


def check_for_answer(prediction: Any, log: CallLog) -> None:
    """Raise if a play that ended normally hides a failed call, or returned None because no reply could be read."""
    log.raise_any_failure()
    if prediction is None and _has_unreadable_reply(log):
        raise _no_answer(log)


def _miss_behind(error: BaseException, log: CallLog) -> NoAnswer | None:
    """The miss that caused an exception, or None if the exception is a bug in the program."""
    if isinstance(error, BaseExceptionGroup):
        misses = [_miss_behind(each, log) for each in error.exceptions]
        return misses[0] if all(misses) else None
    if error.__cause__ and (miss := _miss_behind(error.__cause__, log)):
        return miss
    if reason := react_gave_up(error):
        return _no_answer(log, Miss.OUT_OF_TURNS if reason == "max_iters" else Miss.UNREADABLE)
    if isinstance(error, dspy.AdapterParseError):
        miss = _no_answer(log)
        miss.__dict__ |= error.__dict__  # GEPA tells by these which predictor failed, and how
        return miss
    was_rejected = isinstance(error, dspy.LMError) and any(call.reply and call.reply.rejected for call in log.calls)
    # BestOfN, Refine and Parallel hand a program None in place of a reply that did not parse.
    met_none = (isinstance(error, AttributeError | TypeError) and "NoneType" in str(error)) or parallel_gave_up(error)
    return _no_answer(log) if was_rejected or (met_none and _has_unreadable_reply(log)) else None


def _has_unreadable_reply(log: CallLog) -> bool:
    """Whether some reply did not parse, and no second try made up for it."""
    return sum(call.unparsed for call in log.calls) > sum(call.second_try for call in log.calls)


def _no_answer(log: CallLog, otherwise: Miss = Miss.UNREADABLE) -> NoAnswer:
    """Name the model's miss. Raises `CallFailed` if a reply ended in a way that may have been the provider's doing."""
    calls = [call for call in log.calls if call.asker is not Asker.USER]
    for call in calls:
        if call.reply and call.reply.unknown_ending and (call.unparsed or call is calls[-1]):
            raise CallFailed(
                f"The program got no answer from a reply of {call.model} that ended with "
                f"{call.reply.unknown_ending!r}. That ending is unknown, so either the model or its provider may have "
                "failed. The reply is stored, and only --eval-replies fresh asks again."
            )
    replies = [call.reply.response for call in calls if call.reply and call.unparsed]
    causes = [miss_in(reply) for reply in reversed(replies)]
    if any(call.reply and call.reply.rejected for call in calls):  # the server kept the text, so it was not empty
        causes = [cause for cause in causes if cause is not Miss.EMPTY]
    cause = Miss.CUT_OFF if Miss.CUT_OFF in causes else next(filter(None, causes), otherwise)
    return NoAnswer(cause, text_of(replies[-1]) if replies else "")
