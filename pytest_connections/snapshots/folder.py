"""A task's files in `__snapshots__`: each accepted program, and the messages that each program sends."""

import difflib
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from pytest_connections._util.errors import SnapshotError, UsageError
from pytest_connections._util.hashing import fingerprint
from pytest_connections._util.writing import write_whole
from pytest_connections.lm.providers.settings import label_of
from pytest_connections.lm.secrets import Secrets
from pytest_connections.snapshots import PROGRAM_SUFFIX, PROMPT_SUFFIX
from pytest_connections.snapshots.exported import assert_exported
from pytest_connections.snapshots.messages import HEADING, SECTION, matches_format_1, messages_sent
from pytest_connections.snapshots.program import SavedProgram, read_program, staleness
from pytest_connections.snapshots.source import source_id
from pytest_connections.task import Sample, Task

_LONGEST_FILE_NAME = 255


@dataclass(frozen=True)
class Choice:
    """The program that a run without --optimize plays, and the samples that it may be scored on.

    `left_out` counts the others. `stale` says why the program must not be played at all.
    """

    saved: SavedProgram
    is_compiled: bool
    origin: str
    samples: list[Sample]
    left_out: int
    notes: list[str]
    stale: str | None = None


@dataclass(frozen=True)
class Snapshots:
    folder: Path
    task: Task

    def program_file(self, model: str) -> Path:
        name = quote(model.replace("/", "--"), safe="@+")
        if len(self._file(name + PROGRAM_SUFFIX).name.encode()) > _LONGEST_FILE_NAME:
            name = f"{name[-80:]}-{fingerprint(model)}"
        return self._file(name + PROGRAM_SUFFIX)

    def accepted_files(self, models: list[str]) -> list[Path]:
        """Those of these models, or of every model if none is named."""
        if not models:
            return sorted(self.folder.glob(programs_pattern(self.task)))
        return [path for path in map(self.program_file, models) if path.exists()]

    def prompt_file(self, program_file: Path | None) -> Path:
        if program_file is None:
            return self._file(f"baseline{PROMPT_SUFFIX}")
        return program_file.with_name(program_file.name.removesuffix(PROGRAM_SUFFIX) + PROMPT_SUFFIX)

    def prompt(self, program_file: Path | None, update: bool) -> "PromptSnapshot":
        return PromptSnapshot(self, program_file, update)

    def messages(self, saved: SavedProgram | None) -> str:
        program = saved.applied_to(self.task.module) if saved else self.task.module
        return messages_sent(program, self.task.kind.fixed_inputs)

    def is_stale(self, saved: SavedProgram) -> bool:
        return saved.is_stale(self.task.module, self.task.kind.rules_text)

    @cached_property
    def source(self) -> SavedProgram:
        """The task's program as it is, into which the application may have loaded a compiled one."""
        return self._with_its_record(SavedProgram.of(self.task.module))

    def choose(self, model: str, file: Path | None, *, source_only: bool) -> Choice:
        """`file` if one is given, else the model's accepted program if it has one, else the source."""
        samples = self.task.test_samples
        path = None if source_only else file or next(iter(self.accepted_files([model])), None)
        if path is None:
            unseen = self.source.unseen(self.task, samples)
            if samples and not unseen:
                raise UsageError(f"The program of {self.task.name} has seen all these examples. Use others.")
            return Choice(self.source, False, "", unseen, len(samples) - len(unseen), [])

        saved = read_program(path, self.task.module)
        origin = f"{'the file' if file else 'the accepted snapshot'} {path.name}"
        is_stale = self.is_stale(saved)
        if file or not is_stale:
            saved.check_fits(self.task.module)
        if is_stale:
            return Choice(saved, True, origin, samples[:1], 0, [], _stale_message(path))  # one failing case says it
        saved = self._with_its_record(saved)
        notes = []
        if saved.seen is None:
            notes.append(f"{path.name} does not say which examples it was compiled on, so only its demos are left out.")
        unseen = saved.unseen(self.task, samples)
        if not unseen:
            raise UsageError(f"{path.name} was compiled on all these examples. Use others, or --eval-program baseline.")
        return Choice(saved, True, origin, unseen, len(samples) - len(unseen), notes)

    def _with_its_record(self, saved: SavedProgram) -> SavedProgram:
        """DSPy's own save() and load() lose which examples a program was compiled on, but its snapshot has them."""
        if saved.seen is None:
            program = self.task.module
            source = source_id(program, self.task.kind.rules_text)
            for path in self.accepted_files([]):
                with suppress(UsageError):  # another model's damaged file is for that model's run to refuse
                    accepted = read_program(path, program)
                    # A snapshot of format 1 can be the source itself, which has seen nothing.
                    is_the_source = accepted.source == source and accepted.id == SavedProgram.of(program).id
                    if accepted.id == saved.id and not is_the_source:
                        saved = saved.having_seen(accepted.examples_seen)
        return saved

    def _file(self, ending: str) -> Path:
        return self.folder / _file_name(self.task, ending)


def programs_pattern(task: Task) -> str:
    """The glob for a task's accepted programs."""
    return _file_name(task, f"*{PROGRAM_SUFFIX}")


def _file_name(task: Task, ending: str) -> str:
    return ".".join(filter(None, [task.name, task.kind.rules, ending]))


@dataclass(frozen=True, repr=False)
class PromptSnapshot:
    """What a test is given as `prompt`: the messages that each predictor of one program sends."""

    snapshots: Snapshots
    program_file: Path | None
    update: bool

    @property
    def path(self) -> Path:
        return self.snapshots.prompt_file(self.program_file)

    @property
    def name(self) -> str:
        return self.path.name.removesuffix(PROMPT_SUFFIX)

    @property
    def messages(self) -> str:
        if self.program_file is None:
            return self.snapshots.messages(None)
        try:
            saved = read_program(self.program_file, self.snapshots.task.module)
        except UsageError as error:
            raise SnapshotError(str(error)) from None
        if self.snapshots.is_stale(saved):
            raise SnapshotError(_stale_message(self.program_file))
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
        elif not matches_format_1(stored, messages):
            raise SnapshotError(
                "The prompt has changed. Accept it with --snapshot-update.\n"
                f"{self.path.name} (- snapshot, + now)\n{_line_diff(stored, messages)}"
            )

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


def _stale_message(path: Path) -> str:
    return f"{staleness(path)} Run with --optimize again, or test the source with --eval-program baseline."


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
