"""Holds the JSON file that an application loads to the program that the evals play."""

import json
from pathlib import Path
from typing import Any

import dspy

from pytest_connections._util.errors import SnapshotError, UsageError
from pytest_connections.snapshots.program import export_program, exported_data


def assert_exported(path: Path, program: dspy.Module, snapshot: Path | None, *, update: bool) -> None:
    """Raise `SnapshotError` unless a file holds what `export` would write now.

    Args:
        path: The exported file.
        program: The task's program.
        snapshot: The accepted program's file, or None for the program as it is in the source.
        update: Whether to write the file instead of failing.
    """
    if path.suffix != ".json":
        raise SnapshotError(f"An exported program is a .json file, which {path} is not.")
    try:
        wanted = _without_versions(exported_data(program, snapshot))
    except UsageError as error:
        raise SnapshotError(str(error)) from None
    found = _read(path)
    if found == wanted:
        return
    if update:
        export_program(program, path, snapshot=snapshot)
    elif not path.exists():
        raise SnapshotError(f"There is no exported program {path}. Write it with --snapshot-update.")
    else:
        tested = snapshot.name if snapshot else "the program in the source"
        parts = [name for name in wanted | found if wanted.get(name) != found.get(name)]
        raise SnapshotError(
            f"{path} is not what was tested: it differs from {tested} in {', '.join(parts)}. "
            "Export it again with --snapshot-update."
        )


def _read(path: Path) -> dict[str, Any]:
    """The file's data, or none if it is missing or damaged."""
    try:
        return _without_versions(json.loads(path.read_bytes()))
    except (AttributeError, OSError, TypeError, ValueError):
        return {}


def _without_versions(data: dict[str, Any]) -> dict[str, Any]:
    """Another version of Python or DSPy does not make it another program."""
    return data | {"metadata": data.get("metadata", {}).get("pytest_connections")}
