"""Keeps what DSPy logs for every case from flooding the terminal."""

import logging
from functools import partial

import pytest


def log_each_kind_once(config: pytest.Config) -> None:
    """Cases are played outside pytest's capture, and a module such as ReAct logs a traceback per bad reply."""
    shown: set[tuple[str, int]] = set()

    def is_new(record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        place = (record.pathname, record.lineno)
        is_first = place not in shown
        shown.add(place)
        return is_first

    for handler in logging.getLogger("dspy").handlers:
        if handler.name == "dspy_handler":  # the one that writes to the terminal
            handler.addFilter(is_new)
            config.add_cleanup(partial(handler.removeFilter, is_new))
