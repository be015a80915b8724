"""Lets pytest's `--lf` play the cases that were wrong last time.

A wrong answer is a passed test, so pytest would not remember it. This adds those tests to pytest's own list.
"""

from collections.abc import Mapping

import pytest

from pytest_connections.results.failures import failures
from pytest_connections.results.run import PlannedCase, Run

_CACHE_KEY = "cache/lastfailed"


def remember_wrong_cases(config: pytest.Config, run: Run, case_of_test: Mapping[str, PlannedCase]) -> None:
    """Adds the tests of the run's failures to pytest's cache. Call it after pytest has written its own.

    Args:
        config: pytest's config.
        run: The finished run.
        case_of_test: The case that each test plays, by the test's node id.
    """
    if not config.pluginmanager.hasplugin("cacheprovider"):
        return
    by_arm = run.cases_by_arm()
    wrong = set()
    for arm in run.arms:
        # No score says that a graded case is now right, so a rerun keeps them all until the next whole run.
        cases = by_arm[arm.id] if arm.is_graded and arm.is_rerun else failures(by_arm[arm.id])
        wrong |= {case.play for case in cases}
    if tests := {test: True for test, planned in case_of_test.items() if planned.play in wrong}:
        config.cache.set(_CACHE_KEY, config.cache.get(_CACHE_KEY, {}) | tests)
