"""Which cases may be played before their tests run."""

import sysconfig
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pytest

from pytest_connections.plugin.cases import EvalCase, case_of

_LIBRARIES = (sysconfig.get_path("purelib"), sysconfig.get_path("platlib"))


class Lookahead:
    """Cases wait in a line per set of the user's session fixtures. A line opens once those are set up."""

    def __init__(self, newly_assigned: Callable[[], Iterable[pytest.Item]]) -> None:
        self._newly_assigned = newly_assigned
        self._lines: dict[object, deque[EvalCase]] = defaultdict(deque)

    def take(self, ready: object) -> Iterator[EvalCase]:
        """The cases that need just these session fixtures, in the order of their tests."""
        for item in self._newly_assigned():
            if (case := case_of(item)) and (needs := session_needs(item)) is not None:
                self._lines[needs].append(case)
        line = self._lines[ready]
        while line:
            yield line.popleft()


def session_needs(item: pytest.Item) -> frozenset[object] | None:
    """The user's session fixtures that a test needs, or None if its case must be played inside it."""
    if item.config.getoption("usepdb") or item.config.getoption("trace", False) or _may_not_run(item):
        return None
    definitions = item._fixtureinfo.name2fixturedefs.values()  # type: ignore[attr-defined]
    own = [fixture for overrides in definitions for fixture in overrides if _is_users(fixture)]
    if any(fixture.scope != "session" or fixture.params for fixture in own):
        return None
    return frozenset(own)


def _may_not_run(item: pytest.Item) -> bool:
    for mark in item.iter_markers():
        # A condition that is already False cannot skip. A string is evaluated later, and might.
        if mark.name == "skipif" and (any(mark.args) or mark.kwargs.get("condition")):
            return True
        if mark.name == "skip" or (mark.name == "xfail" and not mark.kwargs.get("run", True)):
            return True
    return False


def _is_users(fixture: Any) -> bool:
    code = getattr(fixture.func, "__code__", None)
    is_pytests = fixture.func.__module__.startswith("_pytest.")
    return not is_pytests and (code is None or not code.co_filename.startswith(_LIBRARIES))
