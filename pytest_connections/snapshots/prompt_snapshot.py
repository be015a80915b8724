"""The `prompt` fixture's value, which checks that a program still sends the messages in its snapshot."""

import difflib
from dataclasses import dataclass
from pathlib import Path

from pytest_connections._util.errors import SnapshotError, UsageError
from pytest_connections._util.writing import write_whole
from pytest_connections.lm.providers.settings import label_of
from pytest_connections.lm.secrets import Secrets
from pytest_connections.snapshots import PROMPT_SUFFIX
from pytest_connections.snapshots.export import assert_exported
from pytest_connections.snapshots.folder import Snapshots, stale_message
from pytest_connections.snapshots.messages import HEADING, SECTION
from pytest_connections.snapshots.migration import is_outdated_prompt
from pytest_connections.snapshots.program import read_program


@dataclass(frozen=True, repr=False)
class PromptSnapshot:
    """The messages that each predictor of one program sends. A test gets it as the `prompt` fixture.

    Attributes:
        snapshots: The task's snapshot files.
        program_file: The accepted program's file, or None for the source.
        update: Whether --snapshot-update was given.
    """

    snapshots: Snapshots
    program_file: Path | None
    update: bool

    @property
    def path(self) -> Path:
        """The prompt snapshot's file."""
        return self.snapshots.prompt_file(self.program_file)

    @property
    def name(self) -> str:
        """The file's name without its suffix."""
        return self.path.name.removesuffix(PROMPT_SUFFIX)

    @property
    def messages(self) -> str:
        """What the program sends now. Raises `SnapshotError` if its file is damaged or stale."""
        if self.program_file is None:
            return self.snapshots.messages(None)
        try:
            saved = read_program(self.program_file, self.snapshots.task.module)
        except UsageError as error:
            raise SnapshotError(str(error)) from None
        if self.snapshots.is_stale(saved):
            raise SnapshotError(stale_message(self.program_file))
        return self.snapshots.messages(saved)

    def assert_unchanged(self) -> None:
        """Fail with a diff unless the messages are the snapshot's. With --snapshot-update, write them."""
        messages = self.messages
        if messages == HEADING:
            raise SnapshotError(f"The program of {self.snapshots.task.name} has no predictor among its attributes.")
        if secret := Secrets().found_in(messages):
            raise SnapshotError(
                f"The prompt holds the value of {secret}, which must not go into {self.path.name}. "
                "Take it out of the instructions and demos."
            )
        stored = self.path.read_text(encoding="utf-8-sig", errors="replace") if self.path.exists() else None
        if stored == messages:
            return
        if self.update:
            write_whole(self.path, messages)
        elif stored is None:
            raise SnapshotError(f"There is no snapshot {self.path.name}. Write it with --snapshot-update.")
        else:
            problem = (
                "An older release wrote this snapshot, with an example's inputs where there now are placeholders. "
                "If nothing else differs, write it again with --snapshot-update."
                if is_outdated_prompt(stored)
                else "The prompt has changed. Accept it with --snapshot-update."
            )
            raise SnapshotError(f"{problem}\n{self.path.name} (- snapshot, + now)\n{_line_diff(stored, messages)}")

    def assert_exported(self, path: Path | str, *, model: str | None = None) -> None:
        """Fail unless the JSON file that the application loads is the accepted program. --snapshot-update rewrites it.

        It checks the same thing for each of the task's prompts. If no program is accepted, it checks the source's.

        Args:
            path: The file that `export` wrote.
            model: Whose accepted program it is, if several models have one.
        """
        task, accepted = self.snapshots.task, self.snapshots.accepted_files([label_of(model)] if model else [])
        if model and not accepted:
            raise SnapshotError(f"{task.name} has no accepted program for {model}. Compile one with --optimize.")
        if len(accepted) > 1:
            names = ", ".join(file.name for file in accepted)
            raise SnapshotError(f"{task.name} has several accepted programs ({names}). Say which with model=.")
        assert_exported(Path(path), task.module, accepted[0] if accepted else None, update=self.update)

    def __repr__(self) -> str:
        return f"<prompt {self.name}>"


def _line_diff(before: str, after: str) -> str:
    """Each run of changed lines, under the predictor and message that it is in."""
    old, new = before.split("\n"), after.split("\n")
    lines = []
    for group in difflib.SequenceMatcher(None, old, new, autojunk=False).get_grouped_opcodes(2):
        headings = [line for line in new[: group[0][3]] if line.startswith(SECTION)]
        lines += [f"@ {heading.removeprefix(SECTION)}" for heading in headings[-1:]]
        for operation, old_start, old_end, new_start, new_end in group:
            if operation == "equal":
                lines += [f"  {line}" for line in new[new_start:new_end]]
            else:
                lines += [f"- {line}" for line in old[old_start:old_end]]
                lines += [f"+ {line}" for line in new[new_start:new_end]]
    return "\n".join(lines)
