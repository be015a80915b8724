"""`pytest-connections export`, for an application that should depend on DSPy alone."""

import pkgutil
import sys
from pathlib import Path

import dspy

from pytest_connections._util.errors import UsageError
from pytest_connections.snapshots.program import export_program


def export_command(snapshot: Path, output: Path, program: str) -> None:
    """`program` is `module:name`: a `dspy.Module`, or a class or function that makes one."""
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
