"""The errors that a user can put right. Those of a provider are in lm/stops.py."""


class UsageError(ValueError):
    """A bad option or file, found before anything is spent. The message names the way out."""


class CompileError(Exception):
    """The compile has no program to offer. The message says what to try."""


class SnapshotError(AssertionError):
    """A snapshot is missing, stale or different. The message says how to accept the change."""


class UserCodeError(BaseException):
    """Carries an exception of the user's, as its cause, past the DSPy code that would score it as 0."""
