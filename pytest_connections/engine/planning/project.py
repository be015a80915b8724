"""The user's project: its root, its config, its commit, and where a task's snapshots are."""

import configparser
import os
import subprocess
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pytest_connections._util.errors import UsageError
from pytest_connections.engine.planning.config import root_without_config

SNAPSHOT_FOLDER = "__snapshots__"
# In the order in which pytest looks for them, each with the places that its settings can be in.
CONFIG_FILES = {
    "pytest.toml": ["pytest"],
    ".pytest.toml": ["pytest"],
    "pytest.ini": ["pytest"],
    ".pytest.ini": ["pytest"],
    "pyproject.toml": ["tool.pytest.ini_options", "tool.pytest"],
    "tox.ini": ["pytest"],
    "setup.cfg": ["tool:pytest"],
}

_DEEPEST_SEARCH = 4
_FOLDERS_NOT_SEARCHED = {"node_modules", "site-packages", "build", "dist", "__pycache__"}


def find_project(here: Path) -> tuple[Path, dict[str, Any]]:
    """The root that pytest would choose from here, and the `eval_` keys of its config without that prefix."""
    folders = [here, *here.parents]
    for file in (folder / name for folder in folders for name in CONFIG_FILES):
        if file.is_file() and (settings := pytest_settings(file)) is not None:
            ours = {key.removeprefix("eval_"): value for key, value in settings.items() if key.startswith("eval_")}
            return file.parent, ours
    packaged = (folder for folder in folders if (folder / "pyproject.toml").is_file())
    return next(packaged, root_without_config(here)), {}


def pytest_settings(file: Path) -> dict[str, Any] | None:
    """Return pytest's settings in one of `CONFIG_FILES`, or None if the file has no section for pytest."""
    try:
        text = file.read_text(encoding="utf-8-sig")
        sections = _toml_tables(text) if file.suffix == ".toml" else _ini_sections(text)
    except (ValueError, configparser.Error) as error:
        raise UsageError(f"Cannot read {file}: {error}") from None
    found = next((sections[name] for name in CONFIG_FILES[file.name] if name in sections), None)
    is_only_for_pytest = "pytest." in file.name  # such a file is pytest's config even if it is empty
    return (found or {}) if is_only_for_pytest else found


def _toml_tables(text: str) -> dict[str, dict[str, Any]]:
    """Every table of a TOML file, by its dotted name."""

    def tables(path: str, table: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
        for name, value in table.items():
            if isinstance(value, dict):
                yield path + name, value
                yield from tables(f"{path}{name}.", value)

    return dict(tables("", tomllib.loads(text)))


def _ini_sections(text: str) -> dict[str, dict[str, Any]]:
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(text)
    return {
        name: {key: value.strip().splitlines() if "\n" in value else value for key, value in section.items()}
        for name, section in parser.items()
    }


def git_state(root: Path) -> dict[str, str]:
    """The commit and the branch, if there are any."""
    try:
        command = ["git", "rev-parse", "HEAD", "--abbrev-ref", "HEAD"]
        commit, branch = subprocess.run(command, cwd=root, capture_output=True, text=True, check=True).stdout.split()
    except (OSError, subprocess.CalledProcessError):
        return {}
    return {"commit": commit, "branch": os.environ.get("GITHUB_HEAD_REF", "") if branch == "HEAD" else branch}


def snapshot_folder(root: Path, nearest: Path, pattern: str) -> Path:
    """Return the folder of a task's snapshots. Raises `UsageError` if two folders hold them.

    The whole project is searched, so that a task plays the same program from any test or script.

    Args:
        root: The project's folder.
        nearest: The folder to look in first, and to use if the task has no snapshots yet.
        pattern: Matches the names of the task's program files.
    """
    if any(nearest.glob(pattern)):
        return nearest
    holders = [folder for folder in _folders_named(nearest.name, root, _DEEPEST_SEARCH) if any(folder.glob(pattern))]
    if len(holders) > 1:
        raise UsageError(
            f"Both {holders[0]} and {holders[1]} hold {pattern}. Keep one, or give each task its own name."
        )
    return holders[0] if holders else nearest


def _folders_named(name: str, folder: Path, depth: int) -> Iterator[Path]:
    """Yield the folders of this name, down to `depth` levels, but not those inside another project."""
    _, children, _ = next(os.walk(folder), ("", [], []))
    for child in (folder / each for each in sorted(children) if each[0] != "." and each not in _FOLDERS_NOT_SEARCHED):
        is_another_project = any(os.path.lexists(child / file) for file in ("pyvenv.cfg", ".git", "pyproject.toml"))
        if child.name == name:
            yield child
        elif depth and not is_another_project:
            yield from _folders_named(name, child, depth - 1)
