"""The eval folder, which holds stored replies, compiles and runs."""

from pathlib import Path

from pytest_connections.errors import UsageError
from pytest_connections.report.outputs import check_writable


def prepare_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not any(folder.iterdir()):  # a folder with the user's own files must not be hidden from git
            (folder / ".gitignore").write_text("*\n", encoding="utf-8")
    except OSError as error:
        raise UsageError(f"Cannot write to {folder}: {error.strerror}. Choose another --eval-dir.") from None
    check_writable(folder / "runs" / "run.json")
