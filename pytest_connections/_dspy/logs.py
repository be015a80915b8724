"""DSPy's own logging."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def each_warning_once(scrub: Callable[[str], str]) -> Iterator[None]:
    """Show each kind of DSPy's warnings once, without secrets. ReAct, for one, logs a traceback for each bad reply."""
    shown: set[tuple[str, int]] = set()

    def is_new(record: logging.LogRecord) -> bool:
        record.msg, record.args = scrub(record.getMessage()), ()
        place = (record.pathname, record.lineno)
        is_first = place not in shown
        shown.add(place)
        return is_first or record.levelno < logging.WARNING

    with ExitStack() as filters:
        for handler in logging.getLogger("dspy").handlers:
            if handler.name == "dspy_handler":  # the one that writes to the terminal
                handler.addFilter(is_new)
                filters.callback(handler.removeFilter, is_new)
        yield
