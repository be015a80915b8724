"""Our options in pytest: as flags and config keys, and what `-n` means.

Every pytest run loads this, so it imports nothing slow.
"""

import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pytest

from pytest_connections._util.errors import UsageError
from pytest_connections._util.option import Option
from pytest_connections.engine.planning.config import (
    DEFAULT_CONCURRENCY,
    ONE_PROCESS,
    OPTIONS,
    Config,
    read_config,
    remove_old_run_file,
    root_without_config,
)


class Concurrency(NamedTuple):
    """What is settled from the command line, before anything is collected.

    Attributes:
        slots: How many model calls this process may have in flight.
        only_evals: Whether every path on the command line is in a folder of evals.
        started: When the run started, as a Unix time. All of xdist's workers have their controller's.
    """

    slots: int
    only_evals: bool
    started: float


_CONCURRENCY = pytest.StashKey[Concurrency]()
_SHORT_NAMES_USED = pytest.StashKey[list[str]]()


def add_options(parser: pytest.Parser, options: Iterable[Option]) -> None:
    """Add a flag and a config key for each option. A kind of task with options of its own calls this in a conftest.

    Args:
        parser: The argument of the conftest's `pytest_addoption`.
        options: The options to add, such as `MyGame.options`.
    """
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


def refuse_options_without_evals(config: pytest.Config) -> None:
    """Raise for options that make no sense when no eval was collected.

    A short flag, such as `--model`, was then meant for something else, and a gate would pass with nothing measured.
    """
    if used := config.stash.get(_SHORT_NAMES_USED, None):
        raise pytest.UsageError(f"unrecognized arguments: {' '.join(used)} (no eval was collected)")
    if config.option.eval_gate or config.option.eval_baseline:
        raise pytest.UsageError("There is a gate, but no eval was collected.")


def remove_stale_run_file(config: pytest.Config) -> None:
    """Remove an earlier run's file from the path of `--eval-json`.

    If this run was refused or could not be collected, that file would otherwise be taken for its result.
    """
    here, root = config.invocation_params.dir, _project_root(config)
    typed, chosen = config.option, concurrency_of(config)
    if hasattr(config, "workerinput") or not (typed.eval_json or chosen.only_evals):
        return
    with suppress(OSError, pytest.UsageError):
        path = here / typed.eval_json if typed.eval_json else root / (config.getini("eval_json") or "")
        baselines = [here / each for each in typed.eval_baseline or ()]
        baselines += [root / each for each in config.getini("eval_baseline") or ()]
        remove_old_run_file(path, baselines, chosen.started)


def read_eval_config(config: pytest.Config, task_options: Iterable[Option] = ()) -> Config:
    """Return the run's options, and the values of `task_options`, from pytest's command line and config file."""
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
        root=_project_root(config),
        concurrency=concurrency_of(config).slots,
        started=concurrency_of(config).started,
        snapshot_update=config.getoption("update_snapshots", False),
    )


def refuse_overlooked_config(config: pytest.Config, test_file: Path) -> None:
    """Raise `UsageError` if a config file above this test has eval settings, and pytest did not read it."""
    from pytest_connections.engine.planning.project import CONFIG_FILES, pytest_settings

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


def choose_concurrency(config: pytest.Config) -> None:
    """Decide whether `-n N` means N threads in this process, or N of xdist's workers.

    Waiting for a reply needs no process of its own. So `-n` is taken from xdist if the run has only evals, or has an
    option that needs one process.
    """
    option = config.option
    if "eval_slots" in (worker := getattr(config, "workerinput", {})):
        config.stash[_CONCURRENCY] = Concurrency(worker["eval_slots"], False, worker["eval_started"])
        return
    asked = getattr(option, "numprocesses", None)
    only_evals = bool(config.args) and all(_is_eval_path(config, arg) for arg in config.args)
    wants_threads = only_evals or any(config.getoption(f"eval_{name}") for name in ONE_PROCESS)
    if isinstance(asked, int) and wants_threads and not (option.maxprocesses or option.tx):
        option.numprocesses = 0
    slots = max(asked, 1) if isinstance(asked, int) else DEFAULT_CONCURRENCY
    config.stash[_CONCURRENCY] = Concurrency(slots, only_evals, time.time())


def concurrency_of(config: pytest.Config) -> Concurrency:
    """Return what `choose_concurrency` decided."""
    # A plugin's own tests may configure pytest without running its command line.
    return config.stash.setdefault(_CONCURRENCY, Concurrency(DEFAULT_CONCURRENCY, False, time.time()))


def _project_root(config: pytest.Config) -> Path:
    """Return the project's folder. pytest's rootdir will not do: it moves with the value of `--puzzles`."""
    return config.inipath.parent if config.inipath else root_without_config(config.invocation_params.dir)


def _is_eval_path(config: pytest.Config, arg: str) -> bool:
    """Whether a path on the command line is in a folder of evals."""
    here = config.invocation_params.dir
    path = (here / arg.partition("::")[0]).resolve()
    declared = config.option.eval_folders or config.getini("eval_folders")
    names = declared or ["evals"]
    folders = {(base / name).resolve() for name in names for base in (_project_root(config), here)}
    folders |= {parent for parent in (path, *path.parents[:1]) if parent.name in names}
    around = [folder for folder in folders if path.is_relative_to(folder)]
    if declared or any(config.getoption(option.key) or option.key in config.inicfg for option in OPTIONS):
        return bool(around)
    # No eval option is set, so a folder named evals may have nothing to do with this plugin. Look for the marker.
    return any(
        b"mark.eval" in file.read_bytes() for folder in around for file in folder.rglob("*.py") if file.is_file()
    )
