"""Why a call gave no reply.

These are not `Exception`s. DSPy's optimizers, and many programs, catch `Exception` and score it as 0,
and a provider's failure must never become a score.
"""

from enum import StrEnum, auto


class StopCause(StrEnum):
    INTERRUPTED = auto()
    COST_CAP = auto()
    PROVIDER = auto()
    STORE = auto()
    NOT_STORED = auto()
    TESTS_FAILED = auto()
    NOT_NEEDED = auto()
    UNMEASURABLE = auto()
    ENDED = auto()


class NoReply(BaseException):
    """No reply could be had, through no fault of the model's."""


class CallFailed(NoReply):
    """This call failed for good, though others may not. Its case is an error."""


class Stopped(NoReply):
    """The run, or one of its models, makes no more calls. The message says why, and what to do."""

    def __init__(self, cause: StopCause, message: str) -> None:
        super().__init__(cause, message)
        self.cause = cause
        self.message = message

    def __str__(self) -> str:
        return self.message

    def again(self) -> "Stopped":
        """A copy to raise, since threads that raise one object would share its traceback."""
        return Stopped(self.cause, self.message)
