"""The `pytest11` entry point.

Every pytest run loads this, so it imports next to nothing. The rest of the plugin is registered when an
eval test is collected, or when an xdist worker says that it has collected one.
"""

from collections.abc import Generator
from typing import Any

import pytest

from pytest_connections.plugin import hookspecs, invocation, memory, options

PROGRAM_SUFFIX = ".program.yaml"
PROMPT_SUFFIX = ".prompt.txt"


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspecs)
    # We have no assert to rewrite, and pytest would compile all our modules again after every install.
    getattr(pluginmanager.rewrite_hook, "_must_rewrite", set()).discard("pytest_connections")


def pytest_addoption(parser: pytest.Parser) -> None:
    options.register(parser)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None]:
    yield  # the conftests add their own options first
    invocation.expand_short_names(early_config, parser, args)


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, Any, Any]:
    invocation.choose_concurrency(config)  # before xdist turns -n into workers
    return (yield)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "eval(task): give the test each `case`, or each `prompt`, of a task.")
    if invocation.concurrency_of(config).only_evals:
        config.pluginmanager.register(memory.FewerCollections())
    if config.pluginmanager.hasplugin("xdist") and getattr(config.option, "tx", None):
        from pytest_connections.plugin.workers import Workers

        config.pluginmanager.register(Workers(config))


def pytest_report_header(config: pytest.Config) -> str | None:
    concurrency = invocation.concurrency_of(config)
    if not concurrency.only_evals:
        return None
    workers = len(getattr(config.option, "tx", None) or ())
    slots = max(concurrency.slots, workers)  # under -n auto, a worker has at least one
    where = "shared among xdist workers" if workers else "on threads in one process"
    calls = "one model call" if slots == 1 else f"up to {slots} model calls"
    return f"evals: {calls} in flight, {where}; . is a win, L a loss"


def pytest_pycollect_makeitem(collector: pytest.Collector, obj: object) -> None:
    # Given a class, `@pytest.mark.eval(Connections)` marks that class, which then swallows the test.
    marks = vars(type(obj)).get("pytestmark")
    if isinstance(marks, list) and hasattr(type(obj), "build") and any(mark.name == "eval" for mark in marks):
        raise collector.CollectError(f"The eval marker takes an instance: write eval({type(obj).__name__}()).")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    marker = metafunc.definition.get_closest_marker("eval")
    # Other plugins have a marker of this name too.
    if marker and marker.args and hasattr(marker.args[0], "build"):
        from pytest_connections.plugin.session import EvalSession

        EvalSession.of(metafunc.config).parametrize(metafunc, marker.args[0])


@pytest.hookimpl(tryfirst=True)
def pytest_collection_finish(session: pytest.Session) -> None:
    config = session.config
    folders = (invocation.snapshot_folder(config, folder) for folder in {item.path.parent for item in session.items})
    has_snapshots = any(any(folder.glob(f"*{PROMPT_SUFFIX}")) for folder in folders)
    has_evals = config.pluginmanager.hasplugin(invocation.SESSION_PLUGIN)
    if (has_evals or has_snapshots) and (syrupy := getattr(config, "_syrupy", None)):
        # syrupy would call another model's snapshot unused, and then fail on it or delete it.
        ignored = [*(syrupy.ignore_file_extensions or ()), "yaml", "txt"]
        syrupy.ignore_file_extensions = config.option.ignore_file_extensions = ignored
    if not has_evals and not session.testsfailed:
        invocation.refuse_unused_options(config)
