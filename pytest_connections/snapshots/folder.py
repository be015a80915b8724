"""A task's files in `__snapshots__`: each accepted program, and the messages that each program sends."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from pytest_connections._util.errors import UsageError
from pytest_connections._util.hashing import fingerprint
from pytest_connections.snapshots import PROGRAM_SUFFIX, PROMPT_SUFFIX
from pytest_connections.snapshots.decision import Stored
from pytest_connections.snapshots.messages import messages_sent
from pytest_connections.snapshots.program import SavedProgram, read_program, why_stale
from pytest_connections.snapshots.source import source_id
from pytest_connections.task import Sample, Task

_LONGEST_FILE_NAME = 255


@dataclass(frozen=True)
class ChosenProgram:
    """The program that a run without --optimize plays, and the samples that it may be scored on.

    Attributes:
        saved: Its instructions and demos.
        is_compiled: Whether it comes from a file. Otherwise it is the source.
        origin: Which file that is, in words for the report.
        samples: The test samples that it has not seen.
        left_out: How many test samples it has seen.
        notes: What the report should say about it.
        stale: Why it must not be played, if the source has changed since its compile.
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
    """One task's files in a `__snapshots__` folder.

    Attributes:
        folder: The folder, which need not exist yet.
        task: The task.
    """

    folder: Path
    task: Task

    def program_file(self, model: str) -> Path:
        """The path of a model's accepted program, whether or not it exists."""
        name = quote(model.replace("/", "--"), safe="@+")
        if len(self._file(name + PROGRAM_SUFFIX).name.encode()) > _LONGEST_FILE_NAME:
            name = f"{name[-80:]}-{fingerprint(model)}"
        return self._file(name + PROGRAM_SUFFIX)

    def accepted_files(self, models: list[str]) -> list[Path]:
        """The existing program files of these models, or of every model if the list is empty."""
        if not models:
            return sorted(self.folder.glob(programs_pattern(self.task)))
        return [path for path in map(self.program_file, models) if path.exists()]

    def prompt_file(self, program_file: Path | None) -> Path:
        """The path of the prompt snapshot that goes with a program file, or with the source if that is None."""
        if program_file is None:
            return self._file(f"baseline{PROMPT_SUFFIX}")
        return program_file.with_name(program_file.name.removesuffix(PROGRAM_SUFFIX) + PROMPT_SUFFIX)

    def messages(self, saved: SavedProgram | None) -> str:
        """The text of the prompt snapshot of a saved program, or of the source if that is None."""
        program = saved.applied_to(self.task.module) if saved else self.task.module
        return messages_sent(program, self.task.kind.fixed_inputs)

    def is_stale(self, saved: SavedProgram) -> bool:
        """Whether the task's source has changed since this program was compiled."""
        return saved.is_stale(self.task.module, self.task.kind.rules_text)

    def compare_with_accepted(self, compiled: SavedProgram) -> tuple[Stored, SavedProgram | None]:
        """How the file of a compiled program's model relates to it, and the program in that file if it is readable."""
        path = self.program_file(compiled.model)
        if not path.exists():
            return Stored.MISSING, None
        try:
            accepted = read_program(path, self.task.module)
            if self.is_stale(accepted):
                return Stored.STALE, accepted
            accepted.check_fits(self.task.module)
        except UsageError:
            return Stored.DAMAGED, None
        return Stored.SAME if accepted.id == compiled.id else Stored.DIFFERENT, accepted

    @cached_property
    def source(self) -> SavedProgram:
        """The task's program as it is now. The application may have loaded a compiled program into it."""
        return self._with_examples_seen(SavedProgram.of(self.task.module))

    def choose(self, model: str, file: Path | None, *, source_only: bool) -> ChosenProgram:
        """The program to play: the given file, or else the model's accepted program, or else the source.

        Args:
            model: The model under test.
            file: The program file that the user named, if any.
            source_only: Whether to play the source whatever files there are.

        Raises:
            UsageError: The file cannot be used, or the program has seen every example.
        """
        path = None if source_only else file or next(iter(self.accepted_files([model])), None)
        return self._choose_file(path, is_named=file is not None) if path else self._choose_source()

    def _choose_source(self) -> ChosenProgram:
        samples = self.task.test_samples
        unseen = self.source.unseen(self.task, samples)
        if samples and not unseen:
            raise UsageError(f"The program of {self.task.name} has seen all these examples. Use others.")
        return ChosenProgram(self.source, False, "", unseen, len(samples) - len(unseen), [])

    def _choose_file(self, path: Path, *, is_named: bool) -> ChosenProgram:
        samples = self.task.test_samples
        saved = read_program(path, self.task.module)
        origin = f"{'the file' if is_named else 'the accepted snapshot'} {path.name}"
        is_stale = self.is_stale(saved)
        if is_named or not is_stale:
            saved.check_fits(self.task.module)
        if is_stale:  # every case would fail with the same message, so one is enough
            return ChosenProgram(saved, True, origin, samples[:1], 0, [], stale_message(path))
        saved = self._with_examples_seen(saved)
        notes = []
        if saved.seen is None:
            notes.append(f"{path.name} does not say which examples it was compiled on, so only its demos are left out.")
        unseen = saved.unseen(self.task, samples)
        if not unseen:
            raise UsageError(f"{path.name} was compiled on all these examples. Use others, or --eval-program baseline.")
        return ChosenProgram(saved, True, origin, unseen, len(samples) - len(unseen), notes)

    def _with_examples_seen(self, saved: SavedProgram) -> SavedProgram:
        """The program with its examples seen, taken from an accepted snapshot of the same prompts if need be.

        DSPy's own `save()` and `load()` lose that record.
        """
        if saved.seen is not None:
            return saved
        for path in self.accepted_files([]):
            with suppress(UsageError):  # a damaged file is reported by the run of the model that it belongs to
                accepted = read_program(path, self.task.module)
                if accepted.id == saved.id and not self._is_unchanged_source(accepted):
                    saved = saved.having_seen(accepted.examples_seen)
        return saved

    def _is_unchanged_source(self, accepted: SavedProgram) -> bool:
        """Whether a snapshot holds the very prompts that it was compiled from, and so learnt nothing from examples."""
        program = self.task.module
        is_of_this_source = accepted.source == source_id(program, self.task.kind.rules_text)
        return is_of_this_source and accepted.id == SavedProgram.of(program).id

    def _file(self, ending: str) -> Path:
        return self.folder / _file_name(self.task, ending)


def programs_pattern(task: Task) -> str:
    """The glob for a task's accepted programs."""
    return _file_name(task, f"*{PROGRAM_SUFFIX}")


def _file_name(task: Task, ending: str) -> str:
    return ".".join(filter(None, [task.name, task.kind.rules, ending]))


def stale_message(path: Path) -> str:
    """Tells the user that a snapshot is stale, and what to do about it."""
    return f"{why_stale(path)} Run with --optimize again, or test the source with --eval-program baseline."
