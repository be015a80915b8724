"""The error for input that the user can put right."""


class UsageError(ValueError):
    """A bad option or file, found before anything is spent. The message names the way out."""
