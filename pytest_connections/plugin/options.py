"""Options as pytest's flags and config keys, and back."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import pytest

from pytest_connections._util.errors import UsageError
from pytest_connections._util.option import Option
from pytest_connections.engine.config import OPTIONS, Config, read_config, remove_old_run_file
from pytest_connections.plugin import concurrency

_SHORT_NAMES_USED = pytest.StashKey[list[str]]()


def add_options(parser: pytest.Parser, options: Iterable[Option]) -> None:
    """Call it from a conftest's `pytest_addoption`, with the options of a kind of task."""
    group = parser.getgroup("evals", "evals (pytest-connections)")
    for option in options:
        help_text = (f"Also --{option.name}. " if option.short else "") + option.help.replace("%", "%%")
        if option.metavar:
            action, kind = ("append", "linelist") if option.many else ("store", str | int | float)
            group.addoption(option.flag, action=action, metavar=option.metavar, help=help_text)
            parser.addini(option.key, f"As {option.flag}", type=kind, default=None)  # type: ignore[arg-type]
        else:
            group.addoption(option.flag, action="store_true", default=None, help=help_text)
            if option.in_config:
                parser.addini(option.key, f"As {option.flag}", type="bool", default=None)


def expand_short_names(config: pytest.Config, parser: pytest.Parser, args: list[str], options: list[Option]) -> None:
    """Turn `--model` into `--eval-model`, unless the suite has a `--model` of its own.

    Registering the short names would break any conftest that defines them, even one loaded during collection.
    """
    short_names = {f"--{option.name}" for option in options if option.short}
    used = config.stash[_SHORT_NAMES_USED] = []
    for position, arg in enumerate(args):
        name = arg.partition("=")[0]
        if name in short_names and name not in parser.optparser._option_string_actions:
            args[position] = f"--eval-{arg.removeprefix('--')}"
            used.append(name)


def refuse_unused(config: pytest.Config) -> None:
    """With no eval collected, a short name was meant for something else, and a gate would pass on nothing."""
    if used := config.stash.get(_SHORT_NAMES_USED, None):
        raise pytest.UsageError(f"unrecognized arguments: {' '.join(used)} (no eval was collected)")
    if config.option.eval_gate or config.option.eval_baseline:
        raise pytest.UsageError("There is a gate, but no eval was collected.")


def remove_old_verdict(config: pytest.Config) -> None:
    """After a run that was refused or could not be collected, an earlier run file must not pass for its result."""
    here, root = config.invocation_params.dir, concurrency.project_root(config)
    typed, chosen = config.option, concurrency.of(config)
    if hasattr(config, "workerinput") or not (typed.eval_json or chosen.only_evals):
        return
    with suppress(OSError, pytest.UsageError):
        name = here / typed.eval_json if typed.eval_json else root / (config.getini("eval_json") or "")
        baselines = [here / each for each in typed.eval_baseline or ()]
        baselines += [root / each for each in config.getini("eval_baseline") or ()]
        remove_old_run_file(name, baselines, chosen.started)


def eval_config(config: pytest.Config, task_options: Iterable[Option] = ()) -> Config:
    options = [*OPTIONS, *task_options]
    try:
        configured = {option.name: config.getini(option.key) for option in options if option.in_config}
    except pytest.UsageError as error:
        raise UsageError(str(error)) from None
    except ValueError as error:
        raise UsageError(f"{error}. A task's own options need add_options() in a conftest.") from None
    return read_config(
        {option.name: config.getoption(option.key) for option in options},
        configured,
        task_options,
        config.invocation_params.dir,
        root=concurrency.project_root(config),
        concurrency=concurrency.of(config).slots,
        started=concurrency.of(config).started,
        snapshot_update=config.getoption("update_snapshots", False),
    )


def refuse_overlooked_config(config: pytest.Config, test_file: Path) -> None:
    """A file with eval settings, such as gates or a cost cap, that pytest should have read and did not."""
    from pytest_connections.engine.project import CONFIG_FILES, pytest_settings

    for folder in () if config.option.inifilename else test_file.parents:
        if config.inipath and folder == config.inipath.parent:
            return
        for file in (folder / name for name in CONFIG_FILES if (folder / name).is_file()):
            settings = pytest_settings(file) or {}
            if any(key.startswith("eval_") for key in settings) or "--eval-" in str(settings.get("addopts")):
                raise UsageError(
                    f"pytest did not read {file}, so its eval settings would be ignored. It takes the path after "
                    "an option for a test path: write --option=PATH, name the evals' folder, or pass -c."
                )
