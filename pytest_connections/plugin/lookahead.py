"""Decides which cases may be played ahead of their tests.

pytest runs one test at a time, so calls are in flight together only if cases are started early. But a case may depend
on its test's fixtures, and a test that a mark skips must not be paid for.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

import pytest

from pytest_connections._util.errors import UsageError
from pytest_connections.engine.planning.variants import Job

Fixtures = frozenset[Any]


class Lookahead:
    """Keeps a queue of jobs for each set of session fixtures. A queue's jobs may start once those are set up.

    Args:
        jobs: The job of each test.
        harmless: The names of the fixtures that, by the user's word, no case depends on.
        newly_assigned: Returns the tests that this process has been given since the last call.
    """

    def __init__(
        self,
        jobs: dict[pytest.Item, Job],
        harmless: Collection[str],
        newly_assigned: Callable[[], Iterable[pytest.Item]],
    ) -> None:
        self._jobs = jobs
        self._newly_assigned = newly_assigned
        self._fixtures = {item: _fixtures_of(item, harmless) for item in jobs}
        self._queues: dict[Fixtures, deque[Job]] = defaultdict(deque)

    def after(self, item: pytest.Item) -> Iterator[Job] | None:
        """The jobs that can start now that this test is set up, or None if its own must be played inside it."""
        return None if self.obstacle(item) else _UpcomingJobs(self, self._fixtures[item])

    def obstacle(self, item: pytest.Item) -> str | None:
        """Say why this test's case cannot be played ahead of it, or return None if it can."""
        if item.config.getoption("usepdb") or item.config.getoption("trace", False):
            return "the debugger is on"
        if any(map(_may_skip, item.iter_markers())):
            return "a mark may skip them"
        if narrow := sorted(fixture.argname for fixture in self._fixtures[item] if fixture.scope != "session"):
            return (
                f"they wait for the fixture {', '.join(narrow)}. If no case depends on it, "
                f"put this in pytest's config: eval_harmless_fixtures = {_as_config_list(narrow, item.config)}"
            )
        return None

    def refuse_differing_fixtures(self) -> None:
        """Raise `UsageError` if two tests share a case, which is played only once, but have different fixtures."""
        first: dict[Job, pytest.Item] = {}
        for item, job in self._jobs.items():
            if (first_test := first.setdefault(job, item)) is item:
                continue
            if differing := sorted({name for name, _ in self._fixture_values(item) - self._fixture_values(first_test)}):
                raise UsageError(
                    f"{first_test.name} and {item.name} share a case of {job.planned.task}, which is played once, but "
                    f"differ in the fixture {differing[0]}. To measure each, give each a Task with a name of its own. "
                    "If no case depends on it, "
                    f"set eval_harmless_fixtures = {_as_config_list(differing, item.config)}."
                )

    def take(self, ready: Fixtures) -> Job | None:
        """Remove and return the next job that needs just these fixtures, or return None if there is none."""
        for item in self._newly_assigned():
            if item in self._jobs and not self.obstacle(item):
                self._queues[self._fixtures[item]].append(self._jobs[item])
        queue = self._queues[ready]
        return queue.popleft() if queue else None

    def _fixture_values(self, item: Any) -> set[tuple[str, object]]:
        """The name of each fixture of a test, with its definition and the index of its parameter."""
        return {(each.argname, (each, item.callspec.indices.get(each.argname))) for each in self._fixtures[item]}


class _UpcomingJobs:
    """An iterator over one queue. Unlike a generator, it can go on after it has ended, when xdist sends more tests."""

    def __init__(self, lookahead: Lookahead, ready: Fixtures) -> None:
        self._lookahead = lookahead
        self._ready = ready

    def __iter__(self) -> "_UpcomingJobs":
        return self

    def __next__(self) -> Job:
        if job := self._lookahead.take(self._ready):
            return job
        raise StopIteration


def uses_our_fixture(metafunc: pytest.Metafunc, name: str) -> bool:
    """Whether the test gets our fixture of this name, and not one of the user's or a parameter."""
    for fixture in reversed(metafunc.definition._fixtureinfo.name2fixturedefs.get(name, ())):
        if fixture.func.__module__ == __package__:
            return True
        if name not in fixture.argnames:
            break
    return False


def _fixtures_of(item: Any, harmless: Collection[str]) -> Fixtures:
    """The fixtures of a test that its case may depend on. pytest's own and ours change nothing by being set up."""
    return frozenset(
        fixture
        for name, overrides in item._fixtureinfo.name2fixturedefs.items()
        for fixture in overrides
        if name not in harmless and _runs_other_code(name, fixture)
    )


def _runs_other_code(name: str, fixture: Any) -> bool:
    wraps_a_setup_method = name.startswith(("_xunit_", "_unittest_"))
    return wraps_a_setup_method or not fixture.func.__module__.startswith(("_pytest.", "xdist.", __package__))


def _may_skip(mark: pytest.Mark) -> bool:
    if mark.name == "skipif":  # a condition that is already False cannot skip; a string is evaluated later, and might
        return bool(any(mark.args) or mark.kwargs.get("condition"))
    return mark.name == "skip" or (mark.name == "xfail" and not mark.kwargs.get("run", True))


def _as_config_list(names: list[str], config: pytest.Config) -> str:
    """Write names as a list in the syntax of the project's config file."""
    is_ini = config.inipath and config.inipath.suffix != ".toml"
    return " ".join(names) if is_ini else "[" + ", ".join(f'"{name}"' for name in names) + "]"
