"""What is settled from the command line alone, before anything is collected."""

import re
import time
from pathlib import Path
from typing import NamedTuple

import pytest

DEFAULT_SLOTS = 8
# How long the calls in flight are waited for after Ctrl-C, and after any other stop.
INTERRUPT_GRACE = 2.0
STOP_GRACE = 600.0
SESSION_PLUGIN = "connections-session"

_SHORT_NAMES = ("--model", "--optimize", "--puzzles")
_CONFIG_FILES = ("pytest.toml", "pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")


class Concurrency(NamedTuple):
    slots: int
    only_evals: bool
    started: float


_CONCURRENCY = pytest.StashKey[Concurrency]()
_SHORT_NAMES_USED = pytest.StashKey[list[str]]()


def expand_short_names(config: pytest.Config, parser: pytest.Parser, args: list[str]) -> None:
    """Turn `--model` into `--eval-model`, unless the suite has a `--model` of its own.

    Registering the short names would break any conftest that defines them, even one loaded during collection.
    """
    used = config.stash[_SHORT_NAMES_USED] = []
    for position, arg in enumerate(args):
        name = arg.partition("=")[0]
        if name in _SHORT_NAMES and name not in parser.optparser._option_string_actions:
            args[position] = f"--eval-{arg.removeprefix('--')}"
            used.append(name)


def refuse_unused_options(config: pytest.Config) -> None:
    """With no eval collected, a short name was meant for something else, and a gate would pass on nothing."""
    if used := config.stash.get(_SHORT_NAMES_USED, None):
        raise pytest.UsageError(f"unrecognized arguments: {' '.join(used)} (no eval was collected)")
    if config.option.eval_gate or config.option.eval_baseline:
        raise pytest.UsageError("There is a gate, but no eval was collected.")


def choose_concurrency(config: pytest.Config) -> None:
    """Take `-n N` from xdist where threads will do: waiting for a reply needs no process."""
    option = config.option
    if "eval_slots" in (worker := getattr(config, "workerinput", {})):
        config.stash[_CONCURRENCY] = Concurrency(worker["eval_slots"], False, worker["eval_started"])
        return
    asked = getattr(option, "numprocesses", None)
    only_evals = bool(config.args) and all(_is_eval_path(config, arg) for arg in config.args)
    wants_threads = only_evals or option.eval_optimize or option.eval_stop_early
    if isinstance(asked, int) and wants_threads and not (option.maxprocesses or option.tx):
        option.numprocesses = 0
    slots = max(asked, 1) if isinstance(asked, int) else DEFAULT_SLOTS
    config.stash[_CONCURRENCY] = Concurrency(slots, only_evals, time.time())


def concurrency_of(config: pytest.Config) -> Concurrency:
    # A plugin's own tests may configure pytest without running its command line.
    return config.stash.setdefault(_CONCURRENCY, Concurrency(DEFAULT_SLOTS, False, time.time()))


def project_folder(config: pytest.Config) -> Path:
    """What relative paths in the config start from. pytest's rootdir moves with the value of `--puzzles`."""
    return config.inipath.parent if config.inipath else config.invocation_params.dir


def default_eval_dir(config: pytest.Config) -> Path:
    """With no config file, a run from inside evals/ shares the stored replies of one from beside it."""
    folder = project_folder(config)
    return (folder.parent if folder.name == "evals" and not config.inipath else folder) / ".evals"


def overlooked_config(config: pytest.Config, test_file: Path) -> Path | None:
    """A file with eval settings, such as gates or a cost cap, that pytest should have read and did not."""
    for folder in () if config.option.inifilename else test_file.parents:
        if config.inipath and folder == config.inipath.parent:
            break
        for file in (folder / name for name in _CONFIG_FILES):
            if file.is_file() and re.search(rb"(?m)^\s*(eval_\w+\s*=|addopts.*--eval-)", file.read_bytes()):
                return file
    return None


def snapshot_folder(config: pytest.Config, test_folder: Path) -> Path:
    return test_folder / getattr(config.option, "snapshot_dirname", "__snapshots__")


def _is_eval_path(config: pytest.Config, arg: str) -> bool:
    here = config.invocation_params.dir
    path = (here / arg.partition("::")[0]).resolve()
    names = config.option.eval_folders or config.getini("eval_folders") or ["evals"]
    folders = {(base / name).resolve() for name in names for base in (project_folder(config), here)}
    folders |= {parent for parent in (path, *path.parents[:1]) if parent.name in names}
    # A folder of that name may have nothing to do with this plugin.
    return any(path.is_relative_to(folder) and _imports_us(folder) for folder in folders)


def _imports_us(folder: Path) -> bool:
    sources = (file.read_bytes() for file in folder.rglob("*.py") if file.is_file())
    return any(re.search(rb"(?:from|import) pytest_connections", source) for source in sources)
