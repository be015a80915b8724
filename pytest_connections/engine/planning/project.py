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
_NOT_THE_PROJECTS = {"node_modules", "site-packages", "build", "dist", "__pycache__"}


def find_project(here: Path) -> tuple[Path, dict[str, Any]]:
    """The root that pytest would choose from here, and the `eval_` keys of its config without that prefix."""
    folders = [here, *here.parents]
    for file in (folder / name for folder in folders for name in CONFIG_FILES):
        if file.is_file() and (settings := pytest_settings(file)) is not None:
            return file.parent, {key.removeprefix("eval_"): settings[key] for key in settings if key[:5] == "eval_"}
    packaged = (folder for folder in folders if (folder / "pyproject.toml").is_file())
    return next(packaged, root_without_config(here)), {}


def pytest_settings(file: Path) -> dict[str, Any] | None:
    try:
        text = file.read_text(encoding="utf-8-sig")
        sections = _toml_tables(text) if file.suffix == ".toml" else _ini_sections(text)
    except (ValueError, configparser.Error) as error:
        raise UsageError(f"Cannot read {file}: {error}") from None
    found = next((sections[name] for name in CONFIG_FILES[file.name] if name in sections), None)
    return found or {} if "pytest." in file.name else found


def _toml_tables(text: str) -> dict[str, dict[str, Any]]:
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
    """Where the task's programs already are, so that it plays the same one from any test or script, else `nearest`."""
    if any(nearest.glob(pattern)):
        return nearest
    homes = [folder for folder in _folders_named(nearest.name, root, _DEEPEST_SEARCH) if any(folder.glob(pattern))]
    if len(homes) > 1:
        raise UsageError(f"Both {homes[0]} and {homes[1]} hold {pattern}. Keep one, or give each task its own name.")
    return homes[0] if homes else nearest


def _folders_named(name: str, folder: Path, depth: int) -> Iterator[Path]:
    _, children, _ = next(os.walk(folder), ("", [], []))
    for child in (folder / each for each in sorted(children) if each[0] != "." and each not in _NOT_THE_PROJECTS):
        is_another_project = any(os.path.lexists(child / file) for file in ("pyvenv.cfg", ".git", "pyproject.toml"))
        if child.name == name:
            yield child
        elif depth and not is_another_project:
            yield from _folders_named(name, child, depth - 1)


def prepare_eval_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not any(folder.iterdir()):  # a folder with the user's own files must not be hidden from git
            (folder / ".gitignore").write_text("*\n", encoding="utf-8")
    except OSError as error:
        raise UsageError(f"Cannot write to {folder}: {error.strerror}. Choose another --eval-dir.") from None
