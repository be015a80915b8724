"""Keeps Python's cycle collector from going over a run's long-lived objects again and again."""

import gc
import sys
from collections.abc import Generator
from typing import Any

import pytest

from pytest_connections.engine.process import ALLOCATIONS_BETWEEN_COLLECTIONS


class FewerCollections:
    """A pytest plugin that makes garbage collection rare. It is used only in a run that has nothing but evals."""

    def __init__(self) -> None:
        self._thresholds = gc.get_threshold()

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self) -> Generator[None, Any, Any]:
        """Turn the collector off while tests are collected, and freeze what was made: it lasts until the end."""
        gc.set_threshold(0)
        try:
            return (yield)
        finally:
            gc.freeze()
            gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS)

    @pytest.hookimpl(tryfirst=True)
    def pytest_unconfigure(self, config: pytest.Config) -> None:
        """Restore the collector's settings, or spare a process that is about to exit its last collection."""
        if list(config.invocation_params.args) == sys.argv[1:]:  # not pytest.main(): the process is about to end
            gc.freeze()
        else:
            gc.unfreeze()
        gc.set_threshold(*self._thresholds)
