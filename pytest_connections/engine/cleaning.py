"""`pytest-connections clean`: frees the space of old runs, their transcripts and, if asked, old stored replies."""

import sqlite3
from contextlib import closing
from pathlib import Path

from pytest_connections._util.errors import UsageError
from pytest_connections.lm.store.database import ReplyStore, StoreError
from pytest_connections.results.wording import counted
from pytest_connections.storage.folder_lock import folder_to_itself
from pytest_connections.storage.run_file import kept_paths
from pytest_connections.storage.transcript_store import remove_unused_transcripts

# A file that the user has put in runs/ under another name is theirs, and is never removed.
_NAME_OF_A_KEPT_RUN = f"{'[0-9]' * 8}T{'[0-9]' * 12}-*.json"


def clean(eval_folder: Path, *, keep_runs: int, replies_before: float | None) -> list[str]:
    """Removes all but the last runs, and the transcripts that no remaining run has. Returns the lines to print.

    Args:
        eval_folder: The folder to clean.
        keep_runs: How many of the latest runs to keep.
        replies_before: Also remove the replies that were stored before this Unix time. None keeps them all.

    Raises:
        UsageError: A run is using the folder, or it cannot be changed.
    """
    replies = eval_folder / "replies.sqlite"
    if not (kept_paths(eval_folder) or replies.exists()):
        raise UsageError(f"{eval_folder} has no runs and no stored replies. Name the eval folder with --dir.")
    try:
        with folder_to_itself(eval_folder):
            bytes_before = _size_of(eval_folder)
            runs = [path for path in kept_paths(eval_folder) if path.match(_NAME_OF_A_KEPT_RUN)]
            old = runs[: max(len(runs) - keep_runs, 0)]
            for path in old:
                path.unlink()
            remove_unused_transcripts(eval_folder)
            return [
                f"Removed {counted(len(old), 'run')} and kept {len(runs) - len(old):,}.",
                _remove_replies(replies, replies_before),
                f"{eval_folder} went from {bytes_before / 1e6:,.1f} MB to {_size_of(eval_folder) / 1e6:,.1f} MB.",
            ]
    except (OSError, sqlite3.Error, StoreError) as error:
        raise UsageError(f"Could not finish cleaning {eval_folder}: {error}") from None


def _remove_replies(path: Path, cutoff: float | None) -> str:
    """Returns a sentence on what was removed."""
    if cutoff is None:
        return "Every stored reply is kept. --replies-older-than 30d would remove the old ones."
    with closing(ReplyStore(path)) as store:
        kept = " An open batch stays, with the replies that its run may need." if store.open_batches() else ""
        return f"Stored replies removed: {store.remove_before(cutoff):,}.{kept}"


def _size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
