"""Keeps Python's cycle collector from going over a run's long-lived objects again and again."""

import gc
import sys

import pytest

_ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000


class FewerCollections:
    """At the default threshold, a large run spends a sixth of its CPU time collecting."""

    def __init__(self) -> None:
        self._thresholds = gc.get_threshold()
        gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS, *self._thresholds[1:])

    @pytest.hookimpl(tryfirst=True)
    def pytest_unconfigure(self, config: pytest.Config) -> None:
        gc.set_threshold(*self._thresholds)
        if list(config.invocation_params.args) == sys.argv[1:]:  # not pytest.main(): the process is about to end
            gc.freeze()
