"""The ways in which a compile ends without a program, other than the provider's."""


class CompileError(Exception):
    """The compile has no program to offer. The message says what to try."""


class UserCodeError(BaseException):
    """Carries an exception of the user's, as its cause, past the DSPy code that would score it as 0."""
