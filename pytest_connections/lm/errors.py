"""Why a call gave no reply.

These are not `Exception`s. DSPy's optimizers, and many programs, catch `Exception` and score it as 0,
and a provider's failure must never become a score.
"""


class NoReply(BaseException):
    """No reply could be had, through no fault of the model's."""


class CallFailed(NoReply):
    """This call failed for good, though others may not. Its case is an error."""


class Stopped(NoReply):
    """The run makes no more calls. The message says why, and what to do."""
