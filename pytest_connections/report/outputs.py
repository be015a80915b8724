"""Writes a run's reports. pytest, `evaluate()` and the command line all use it."""

import importlib.util
import os
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from pytest_connections._util.errors import UsageError
from pytest_connections._util.writing import write_whole
from pytest_connections.report import markdown
from pytest_connections.results.run import Run
from pytest_connections.storage.run_file import keep_run, write_run


@dataclass(frozen=True)
class Outputs:
    """The reports that a user asked for.

    Attributes:
        json: The path of the run file.
        html: The path of the HTML page.
        markdown: The path of the Markdown summary.
        mlflow: The URI of an MLflow server or database.
    """

    json: Path | None = None
    html: Path | None = None
    markdown: Path | None = None
    mlflow: str | None = None

    def check(self, baselines: Iterable[Path] = ()) -> None:
        """Raises `UsageError`, before anything is spent, if a report cannot be written or would replace a baseline."""
        paths = [path for path in (self.json, self.html, self.markdown) if path]
        if len({path.resolve() for path in paths}) < len(paths):
            raise UsageError("Two reports have the same path. Give each its own.")
        if {path.resolve() for path in paths} & {path.resolve() for path in baselines}:
            raise UsageError("A report would overwrite the baseline. Give it another path, or use --snapshot-update.")
        for path in paths:
            check_writable(path)
        if self.mlflow and not importlib.util.find_spec("mlflow"):
            raise UsageError("Logging to MLflow needs pytest-connections' [mlflow] extra. Install it.")

    def write(self, run: Run, kept_as: Path | None = None) -> list[str]:
        """Writes every file that can be written, and returns a sentence for each one that could not.

        Args:
            run: The judged run.
            kept_as: Also keep the run at this path in the eval folder.
        """
        writers: list[tuple[Path | None, Callable[[Run, Path], None]]] = [
            (kept_as, keep_run),
            (self.json, write_run),
            (self.markdown, _write_markdown),
            (self.html, _write_html),
        ]
        problems = []
        for path, write in writers:
            try:
                if path:
                    write(run, path)
            except OSError as error:
                problems.append(f"Could not write {path}: {error.strerror}.")
        return problems

    def log(self, run: Run, saved_as: str) -> str | None:
        """Logs the run to MLflow, if that was asked for, and returns a sentence on how it went. It raises nothing.

        Args:
            run: The judged run.
            saved_as: The run's file, which the sentence names for a second attempt.
        """
        if not self.mlflow:
            return None
        from pytest_connections.report.mlflow.runs import LoggingError, log_run

        try:
            return log_run(run, self.mlflow)
        except LoggingError as error:
            return f"{error} Log it later with: pytest-connections report {saved_as} --mlflow URI"


def check_writable(path: Path) -> None:
    """Raises `UsageError` unless a file can be written at the path. It creates the folders on the way."""
    try:
        if path.is_dir() or (path.exists() and not os.access(path, os.W_OK)):
            raise UsageError(f"Cannot write {path}: it is {'a folder' if path.is_dir() else 'read-only'}.")
        if path.is_file() or not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None


def _write_markdown(run: Run, path: Path) -> None:
    write_whole(path, markdown.render(run))


def _write_html(run: Run, path: Path) -> None:
    from pytest_connections.report import html  # Jinja is slow to import

    write_whole(path, html.pieces(run))
