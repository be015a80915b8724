"""The pytest plugin. This module is its `pytest11` entry point.

Every pytest run loads it, even one with no evals, so it imports next to nothing. The rest is registered when needed:

- `Collection`, at the first test with an `eval` marker, makes a test of each case.
- `Player`, once pytest has chosen its tests, plays each case when its test is set up.
- `Recorder`, at the same time, records how the tests went and shows the judged run.
- `Controller`, under xdist, passes the workers' results to one `Recorder`.

In this folder `config` and `session` are always pytest's. Ours are `eval_config` and `eval_session`.
"""

from collections.abc import Generator
from importlib import import_module
from typing import Any

import pytest

from pytest_connections.connections.options import OPTIONS as CONNECTIONS_OPTIONS
from pytest_connections.engine.planning.config import OPTIONS
from pytest_connections.plugin import hookspecs, options
from pytest_connections.plugin.options import add_options as add_options

COLLECTION_PLUGIN = "connections-collection"
GUARD_PLUGIN = "connections-snapshots"


@pytest.fixture(name="case")
def _case(request: pytest.FixtureRequest) -> Any:
    """One played example of the task in the test's `eval` marker.

    Its members are `example`, `id`, `model`, `prediction`, `success`, `scores` and `transcript`.
    """
    return _parameter(request)


@pytest.fixture(name="prompt")
def _prompt(request: pytest.FixtureRequest) -> Any:
    """The prompt of one program of the task in the test's `eval` marker.

    `messages` is what its predictors send, and `assert_unchanged()` compares that with the snapshot.
    """
    return _parameter(request)


def _parameter(request: pytest.FixtureRequest) -> Any:
    """Return the value with which `Collection` has parametrized one of our fixtures."""
    if not hasattr(request, "param"):
        pytest.fail(f"The fixture {request.fixturename!r} needs a test marked with pytest.mark.eval(task).", False)
    return request.param


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    """Add the hooks that a conftest can implement."""
    pluginmanager.add_hookspecs(hookspecs)
    # Turn off assert rewriting for this package. It gains nothing, and recompiles every module after each install.
    getattr(pluginmanager.rewrite_hook, "_must_rewrite", set()).discard("pytest_connections")


def pytest_addoption(parser: pytest.Parser) -> None:
    """Add the flags and config keys of a run, and those of the Connections task."""
    add_options(parser, [*OPTIONS, *CONNECTIONS_OPTIONS])


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None]:
    """Turn short flags, such as `--model`, into their full names before pytest parses them."""
    yield  # the conftests add their own options first
    options.expand_short_names(early_config, parser, args, [*OPTIONS, *CONNECTIONS_OPTIONS])


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, Any, Any]:
    """Decide what `-n` means, and after a failure remove an earlier run's file from `--eval-json`."""
    options.choose_concurrency(config)  # before xdist turns -n into workers
    status = pytest.ExitCode.USAGE_ERROR
    try:
        status = yield
        return status
    finally:
        if status not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            options.remove_stale_run_file(config)


def pytest_configure(config: pytest.Config) -> None:
    """Register the `eval` marker, and the parts of the plugin that are needed before collection."""
    config.addinivalue_line("markers", "eval(task): give the test each `case`, or each `prompt`, of a task.")
    if not config.pluginmanager.hasplugin(GUARD_PLUGIN):  # as when plugins are named one by one with -p
        config.pluginmanager.register(import_module(f"{__name__}.guard"), GUARD_PLUGIN)
    if options.concurrency_of(config).only_evals:
        from pytest_connections.plugin.memory import FewerCollections

        config.pluginmanager.register(FewerCollections())
    if config.pluginmanager.hasplugin("xdist") and getattr(config.option, "tx", None):
        from pytest_connections.plugin.workers import Controller

        config.pluginmanager.register(Controller(config))


def pytest_pycollect_makeitem(collector: pytest.Collector, obj: object) -> None:
    """Refuse an `eval` marker that was given a class in place of an instance."""
    # `@pytest.mark.eval(Connections)` marks the class and then calls it on the test, which would silently vanish.
    marks = vars(type(obj)).get("pytestmark")
    if isinstance(marks, list) and hasattr(type(obj), "build") and any(mark.name == "eval" for mark in marks):
        raise collector.CollectError(f"The eval marker takes an instance: write eval({type(obj).__name__}()).")


@pytest.hookimpl(trylast=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """Parametrize a test that has an `eval` marker with its task's cases or prompts."""
    marker = metafunc.definition.get_closest_marker("eval")
    source = marker and next(iter(marker.args), marker.kwargs.get("task"))
    if hasattr(source, "build"):  # other plugins have a marker of this name too
        from pytest_connections.plugin.collection import Collection

        plugins = metafunc.config.pluginmanager
        if not plugins.hasplugin(COLLECTION_PLUGIN):
            plugins.register(Collection(metafunc.config), COLLECTION_PLUGIN)
        collection: Any = plugins.get_plugin(COLLECTION_PLUGIN)
        collection.parametrize(metafunc, source)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_finish(session: pytest.Session) -> None:
    """Refuse eval options in a run that has collected no eval."""
    if not session.config.pluginmanager.hasplugin(COLLECTION_PLUGIN) and not session.testsfailed:
        options.refuse_options_without_evals(session.config)
