"""Why a call gave no reply.

These are not `Exception`s. DSPy's optimizers, and many programs, catch `Exception` and score it as 0,
and a provider's failure must never become a score.
"""

from enum import StrEnum, auto


class StopCause(StrEnum):
    """Why a run, or one of its models, stopped making calls."""

    INTERRUPTED = auto()  # Ctrl-C or a signal
    COST_CAP = auto()  # The cap was reached, or cannot be kept.
    PROVIDER = auto()  # One model's provider refuses its calls, or is down.
    STORE = auto()  # The reply store cannot be used.
    NOT_STORED = auto()  # A replay met a request that has no stored reply.
    TESTS_FAILED = auto()  # pytest is stopping, as with -x.
    NOT_NEEDED = auto()  # The run has its result without this call.
    UNMEASURABLE = auto()  # The program does something that would make its score wrong.
    ENDED = auto()  # The run is over.


class NoReply(BaseException):
    """No reply could be had, through no fault of the model's."""


class CallFailed(NoReply):
    """This call failed for good, though others may not. Its case is an error."""


class PromptTooLong(CallFailed):
    """The request does not fit in the model's context. A search can go on without the prompt that caused it."""


class Stopped(NoReply):
    """The run, or one of its models, makes no more calls. The message says why, and what to do."""

    def __init__(self, cause: StopCause, message: str) -> None:
        super().__init__(cause, message)
        self.cause = cause
        self.message = message

    def __str__(self) -> str:
        return self.message

    def again(self) -> "Stopped":
        """Return a copy to raise, since threads that raise one object would share its traceback."""
        return Stopped(self.cause, self.message)
