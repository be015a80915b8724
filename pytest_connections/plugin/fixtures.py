"""What a case must wait for: the fixtures of its test, and marks that may skip it."""

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

import pytest

from pytest_connections._util.errors import UsageError
from pytest_connections.engine.variants import Job

Fixtures = frozenset[Any]


class Lookahead:
    """Jobs wait in a line for each set of session fixtures. A line opens once those are set up."""

    def __init__(
        self,
        jobs: dict[pytest.Item, Job],
        harmless: Collection[str],
        newly_assigned: Callable[[], Iterable[pytest.Item]],
    ) -> None:
        self._jobs = jobs
        self._newly_assigned = newly_assigned
        self._fixtures = {item: _fixtures_of(item, harmless) for item in jobs}
        self._lines: dict[Fixtures, deque[Job]] = defaultdict(deque)

    def after(self, item: pytest.Item) -> Iterator[Job] | None:
        """The jobs that can start now that this test is set up, or None if its own must be played inside it."""
        return None if self.obstacle(item) else _Line(self, self._fixtures[item])

    def obstacle(self, item: pytest.Item) -> str | None:
        """Why this test's case cannot be played ahead of it."""
        if item.config.getoption("usepdb") or item.config.getoption("trace", False):
            return "the debugger is on"
        if any(map(_may_skip, item.iter_markers())):
            return "a mark may skip them"
        if narrow := sorted(fixture.argname for fixture in self._fixtures[item] if fixture.scope != "session"):
            return (
                f"they wait for the fixture {', '.join(narrow)}. If no case depends on it, "
                f"put this in pytest's config: eval_harmless_fixtures = {_as_list(narrow, item.config)}"
            )
        return None

    def refuse_two_settings(self) -> None:
        """A case is played once, so it must mean the same to every test that shares it."""
        first: dict[Job, pytest.Item] = {}
        for item, job in self._jobs.items():
            if (player := first.setdefault(job, item)) is item:
                continue
            if differing := sorted({name for name, _ in self._setting(item) - self._setting(player)}):
                raise UsageError(
                    f"{player.name} and {item.name} share a case of {job.planned.task}, which is played once, but "
                    f"differ in the fixture {differing[0]}. To measure each, give each a Task with a name of its own. "
                    f"If no case depends on it, set eval_harmless_fixtures = {_as_list(differing, item.config)}."
                )

    def take(self, ready: Fixtures) -> Job | None:
        for item in self._newly_assigned():
            if item in self._jobs and not self.obstacle(item):
                self._lines[self._fixtures[item]].append(self._jobs[item])
        line = self._lines[ready]
        return line.popleft() if line else None

    def _setting(self, item: Any) -> set[tuple[str, object]]:
        return {(each.argname, (each, item.callspec.indices.get(each.argname))) for each in self._fixtures[item]}


class _Line:
    """Unlike a generator, it can go on after it has run dry, when xdist hands out more tests."""

    def __init__(self, lookahead: Lookahead, ready: Fixtures) -> None:
        self._lookahead = lookahead
        self._ready = ready

    def __iter__(self) -> "_Line":
        return self

    def __next__(self) -> Job:
        if job := self._lookahead.take(self._ready):
            return job
        raise StopIteration


def is_ours(metafunc: pytest.Metafunc, name: str) -> bool:
    """Whether the test gets our fixture of this name, and not one of the user's or a parameter."""
    for fixture in reversed(metafunc.definition._fixtureinfo.name2fixturedefs.get(name, ())):
        if fixture.func.__module__ == __package__:
            return True
        if name not in fixture.argnames:
            break
    return False


def _fixtures_of(item: Any, harmless: Collection[str]) -> Fixtures:
    """But for pytest's own and ours, which change nothing by being set up."""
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


def _as_list(names: list[str], config: pytest.Config) -> str:
    is_ini = config.inipath and config.inipath.suffix != ".toml"
    return " ".join(names) if is_ini else "[" + ", ".join(f'"{name}"' for name in names) + "]"
