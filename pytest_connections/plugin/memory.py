"""Keeps Python's cycle collector from going over long-lived objects again and again during a run."""

import atexit
import gc

import pytest

_ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000


def collect_less_often(config: pytest.Config) -> None:
    """A run's objects mostly live to its end. At the default threshold, a fifth of its CPU time goes on them."""
    thresholds = gc.get_threshold()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS, *thresholds[1:])
    config.add_cleanup(lambda: gc.set_threshold(*thresholds))
    atexit.register(gc.freeze)  # no need to look for garbage in a process that is ending
