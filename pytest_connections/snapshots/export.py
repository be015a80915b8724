"""Exports a program as the JSON that DSPy's own `load()` reads, so that an application can depend on DSPy alone."""

import json
import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import dspy

from pytest_connections._dspy.formatting import get_dependency_versions
from pytest_connections._util.errors import SnapshotError, UsageError
from pytest_connections._util.plain import plain
from pytest_connections._util.writing import write_whole
from pytest_connections.snapshots.migration import FORMAT
from pytest_connections.snapshots.program import M, SavedProgram, instance_of, read_unless_stale
from pytest_connections.snapshots.source import seen_by


def export_program(program: M | Callable[[], M], path: Path | str, *, snapshot: Path | str | None = None) -> None:
    """Write a program as the JSON that DSPy's `program.load()` reads.

    Unlike DSPy's `save()`, it keeps the record of the examples seen, and never holds a model or its endpoint.

    Args:
        program: The source, as a `Task` takes it.
        path: The JSON file to write.
        snapshot: The snapshot whose instructions and demos to export. Without one, the program is exported as it is.

    Raises:
        ValueError: The snapshot is damaged, or the source has changed since it was compiled.
    """
    data = _exported_data(instance_of(program), Path(snapshot) if snapshot else None)
    write_whole(Path(path), json.dumps(data, indent=2) + "\n")


def export_command(snapshot: Path, output: Path, program: str) -> None:
    """Run `pytest-connections export`.

    Args:
        snapshot: The accepted program's file.
        output: The JSON file to write.
        program: The source as `module:name`, which names a `dspy.Module`, or a class or function that makes one.
    """
    sys.path.insert(0, str(Path.cwd()))  # as `python -m` would
    try:
        found = pkgutil.resolve_name(program)
        module = found if isinstance(found, dspy.Module) else found()
    except (AttributeError, ImportError, TypeError, ValueError) as error:
        raise UsageError(f"Cannot make the program {program}: {error}. Name it as in app.qa:Answerer.") from None
    finally:
        sys.path.remove(str(Path.cwd()))
    if not isinstance(module, dspy.Module):
        raise UsageError(f"{program} gives a {type(module).__name__}, not a dspy.Module.")
    if output.resolve() == snapshot.resolve():
        raise UsageError(f"The output would replace {snapshot}. Name another file.")
    try:
        export_program(module, output, snapshot=snapshot)
    except OSError as error:
        raise UsageError(f"Cannot write {output}: {error.strerror}.") from None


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
        wanted = _without_versions(_exported_data(program, snapshot))
    except UsageError as error:
        raise SnapshotError(str(error)) from None
    found = _read_exported(path)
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


def _exported_data(program: dspy.Module, snapshot: Path | None) -> dict[str, Any]:
    """What `export_program` writes, as JSON data."""
    saved = read_unless_stale(snapshot, program) if snapshot else SavedProgram.of(program)
    loaded = saved.applied_to(program)
    loaded.set_lm(None)
    facts = {"format": FORMAT} | saved.having_seen(seen_by(program)).model_dump(exclude={"predictors"})
    metadata = {"dependency_versions": get_dependency_versions(), "pytest_connections": facts}
    return {**plain(loaded.dump_state()), "metadata": metadata}


def _read_exported(path: Path) -> dict[str, Any]:
    """The file's data, or none if it is missing or damaged."""
    try:
        return _without_versions(json.loads(path.read_bytes()))
    except (AttributeError, OSError, TypeError, ValueError):
        return {}


def _without_versions(data: dict[str, Any]) -> dict[str, Any]:
    """The data without the versions of Python and DSPy, since an upgrade does not make it another program."""
    return data | {"metadata": data.get("metadata", {}).get("pytest_connections")}
