"""`evaluate()`: a run from a script or a notebook."""

import difflib
import sys
import traceback
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_connections._util.errors import CompileError, UsageError
from pytest_connections._util.keywords import with_keywords
from pytest_connections._util.option import Option
from pytest_connections.engine.collector import Written, secrets_of
from pytest_connections.engine.planning.config import (
    DEFAULT_CONCURRENCY,
    OPTIONS,
    Config,
    read_config,
    remove_old_run_file,
)
from pytest_connections.engine.planning.project import SNAPSHOT_FOLDER, find_project
from pytest_connections.engine.planning.variants import Job, build_task, in_shard, jobs_of, snapshots_of
from pytest_connections.engine.process import fewer_collections, keep_dspy_offline, signals_as_interrupts
from pytest_connections.engine.progress import Progress
from pytest_connections.engine.session import NotPlayed, Session
from pytest_connections.lm.secrets import Secrets
from pytest_connections.report.text import one_line, printable
from pytest_connections.results.run import EvalVerdict, Run
from pytest_connections.task import TaskSource

# The options whose flags are rewritten as keywords in messages.
_KEYWORD_OPTIONS = [*OPTIONS, Option("snapshot_update", metavar="", help="", short=True)]


class _KeywordProgress(Progress):
    """Progress whose warnings name the keywords of `evaluate()` in place of pytest's flags."""

    def say(self, line: str) -> None:
        """Writes a line that stays, with keywords in place of its flags."""
        super().say(with_keywords(line, _KEYWORD_OPTIONS))


class Result(Run):
    """A run that prints as its report, and shows as its page in a notebook."""

    def rows(self) -> list[dict[str, Any]]:
        """A flat record for each case, as in `pandas.DataFrame(run.rows())`."""
        fields = {"task", "model", "program", "id", "repeat", "error", "expected", "predicted", "cost", "seconds"}
        graded = {arm.id for arm in self.arms if arm.is_graded}
        rows = []
        for case in self.cases:
            success = None if case.arm in graded else case.success
            row = case.model_dump(mode="json", include=fields) | case.scores | {"success": success}
            extra = case.texts | {name: ", ".join(values) for name, values in case.slices.items()}
            for side in ("inputs", "expected", "prediction"):
                if isinstance(values := case.detail.get(side), dict):
                    extra |= {f"{side}.{name}": value for name, value in values.items()}
            rows.append(row | {name: value for name, value in extra.items() if name not in row})
        return rows

    def report(self, *, verbose: bool = False) -> str:
        """Return the report as text. With `verbose`, it has the tables that pytest's `-v` adds."""
        from pytest_connections.report import terminal  # tabulate is slow to import

        text = f"{terminal.render(self, verbose=verbose)}\n{terminal.verdict_line(self)}"
        # The report also quotes prompts and answers, which may hold a `--model` of their own.
        text = with_keywords(text, [replace(option, short=False) for option in OPTIONS])
        return text.replace(terminal.MORE_DETAIL, "run.report(verbose=True) has the detail.")

    def __str__(self) -> str:
        return self.report()

    __repr__ = __str__

    def _repr_html_(self) -> str:
        from pytest_connections.report import html  # Jinja is slow to import

        return html.embedded(self)


def evaluate(
    tasks: TaskSource | Sequence[TaskSource],
    *,
    concurrency: int = DEFAULT_CONCURRENCY,
    snapshot_update: bool = False,
    **options: Any,
) -> Result:
    """Play one task or several, and return the judged run.

    It shares the project's config, stored replies and snapshots with pytest. A failed gate or an outage is in the
    run's `verdict`. Bad usage raises a `ValueError`, before anything is spent.

    Args:
        tasks: Each is a `Task`, or makes one, as `Connections()` does.
        concurrency: How many model calls may be in flight, as pytest's `-n`.
        snapshot_update: Accept a changed program and rewrite the baseline, as `--snapshot-update`.
        options: Those of pytest, without `--eval-`: `model`, `api_base`, `gate`, `optimize`, `max_cost`, … A repeated
            option takes a list, a model may be a `dspy.LM`, and `optimizer` may be a function from a recipe to one.
    """
    keep_dspy_offline()
    sources = list(tasks) if isinstance(tasks, Sequence) else [tasks]
    task_options = [option for source in sources for option in getattr(source, "options", ())]
    try:
        config = _config(sources, options, concurrency=concurrency, snapshot_update=snapshot_update)
        return _evaluate(sources, config)
    except UsageError as error:
        raise UsageError(with_keywords(str(error), [*_KEYWORD_OPTIONS, *task_options])) from None


def _evaluate(sources: list[TaskSource], config: Config) -> Result:
    """Run the tasks. If the run is refused, an earlier run's file must not be left to pass for its result."""
    secrets = secrets_of(config)
    with fewer_collections(), signals_as_interrupts():
        try:
            return _run_jobs(_jobs(sources, config, secrets), config, secrets)
        except UsageError as error:
            if config.json:
                remove_old_run_file(config.json, config.baseline, config.started)
            raise UsageError(secrets.scrub(str(error))) from None


def _config(sources: list[TaskSource], options: dict[str, Any], **facts: Any) -> Config:
    """Read the keywords of `evaluate()` over the project's config. Raises `UsageError` for an unknown one."""
    if not sources or not all(hasattr(source, "build") and not isinstance(source, type) for source in sources):
        raise UsageError("evaluate() takes a Task, or an instance such as Connections(), or a list of them.")
    task_options = [option for source in sources for option in source.options]
    known = [option.name for option in (*OPTIONS, *task_options)]
    for name in options.keys() - known:
        close = difflib.get_close_matches(name.removeprefix("eval_"), [*known, *facts], n=1)
        raise UsageError(f"evaluate() has no option {name} for these tasks." + (f" Try {close[0]}." if close else ""))
    root, configured = find_project(Path.cwd())
    return read_config(options, configured, task_options, Path.cwd(), root=root, **facts)


def _jobs(sources: list[TaskSource], config: Config, secrets: Secrets) -> list[Job]:
    """Build the tasks, and return their jobs in this run's shard."""
    tasks = [build_task(source, config) for source in sources]
    if len({task.name for task in tasks}) < len(tasks):
        raise UsageError("Two of the tasks have one name. Give each a name of its own.")
    nearest = config.root / (config.folders or ["evals"])[0] / SNAPSHOT_FOLDER
    jobs = []
    for task in tasks:
        if not (own := jobs_of(task, config, snapshots_of(task, config, nearest), secrets)):
            raise UsageError(f"The task {task.name} needs a model=.")
        jobs += own
    if not (jobs := in_shard(jobs, config)):
        raise UsageError("This shard has no case.")
    return jobs


def _run_jobs(jobs: list[Job], config: Config, secrets: Secrets) -> Result:
    """Play the jobs in one session, and write the run, even after Ctrl-C."""
    progress = _KeywordProgress(sys.stderr, in_place="ipykernel" in sys.modules or sys.stderr.isatty())
    session = Session(jobs, config, secrets, progress, choose_optimizer=lambda recipe: None)
    interrupted = False
    try:
        for count, error in enumerate(_play(jobs, session)):
            if not count:  # print only the first traceback: the rest usually have the same cause
                progress.say(printable(secrets.scrub("".join(traceback.format_exception(error)))))
    except KeyboardInterrupt:
        interrupted = True
    finally:
        session.close(interrupted=interrupted)
    written = session.finish()
    for line in written.lines:
        progress.say(one_line(line))
    if interrupted:
        progress.say("The run was interrupted. Its replies are stored, so the same call resumes it.")
        raise KeyboardInterrupt from None
    return _as_result(written)


def _as_result(written: Written) -> Result:
    """The run as `evaluate()` returns it: incomplete if a file could not be written, and with keywords for flags."""
    result = Result.model_construct(**dict(written.run))
    if not written.is_whole:
        result.verdict, result.reason = EvalVerdict.INCOMPLETE, written.lines[0]
    result.reason = result.reason and with_keywords(result.reason, _KEYWORD_OPTIONS)
    result.notes = [with_keywords(note, _KEYWORD_OPTIONS) for note in result.notes]
    result.checks = [
        c.model_copy(update={"summary": with_keywords(c.summary, _KEYWORD_OPTIONS)}) for c in result.checks
    ]
    return result


def _play(jobs: list[Job], session: Session) -> Iterator[BaseException]:
    """Play the jobs in order, and yield each exception of the user's code."""
    assert session.collector
    upcoming = iter(jobs)
    for job in jobs:
        try:
            result = session.result(job, upcoming)
        except (NotPlayed, CompileError):
            if session.has_stopped():
                return
        except Exception as error:
            yield error
        else:
            if result.exception:
                session.collector.fail(f"{job.planned.task} {job.planned.id} ({result.case.error})")
                yield result.exception
        session.release(job)
